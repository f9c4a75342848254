"""A table's text as Markdown and as LaTeX. Names that hold markup stay text."""

import re
from dataclasses import dataclass

from pointtransfer.exhibits.findings import Finding

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"±": r"$\pm$", "·": r"$\cdot$", "×": r"$\times$", "†": r"$^\dagger$", "\n": " "}
)


@dataclass(frozen=True)
class Layout:
    """The text of a table, from which each format is written."""

    labels: list[str]  # of the columns that name a row
    targets: list[tuple[str, int]]  # each upper heading, and how many columns it spans
    headings: list[str]
    body: list[list[str]]
    caption: str
    shares: tuple[float, ...] = ()  # of the page's width, for labels that have to wrap in LaTeX


def finding_as_markdown(finding: Finding) -> str:
    parts = [f"## {_for_markdown(finding.heading)}", *map(_for_markdown, finding.lines)]
    parts += [f"    {finding.command}"] * bool(finding.command)
    return "\n\n".join([*parts, "".join(f"- {_for_markdown(c)}\n" for c in finding.cautions)])


def as_markdown(layout: Layout) -> str:
    if not layout.body:
        return _for_markdown(layout.caption) + "\n"
    targets = [target for target, span in layout.targets for _ in range(span)]
    headings = [f"{t}: {h}" for t, h in zip(targets, layout.headings, strict=True)]
    rule = ["---"] * len(layout.labels) + ["---:"] * len(headings)
    rows = [[*layout.labels, *headings], rule, *layout.body]
    lines = [f"| {' | '.join(map(_for_markdown, row))} |" for row in rows]
    return "\n".join([*lines, "", _for_markdown(layout.caption), ""])


def as_latex(layout: Layout) -> str:
    def line(entries: list[str]) -> str:
        return " & ".join(entries) + r" \\"

    def stacked(heading: str) -> str:
        """On two lines, so that five columns fit a page."""
        broken = heading.translate(_LATEX).replace(" (", r"\\(").replace(", ", r",\\")
        return rf"\shortstack{{{broken}}}"

    spans = [rf"\multicolumn{{{span}}}{{c}}{{{stacked(name)}}}" for name, span in layout.targets]
    wrapped = (rf"p{{{share}\linewidth}}" for share in layout.shares)
    labels = "".join(wrapped) or "l" * len(layout.labels)
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{layout.caption.translate(_LATEX)}}}",
        rf"\begin{{tabular}}{{{labels}{'r' * len(layout.headings)}}}",
        r"\hline",
        *[line([""] * len(layout.labels) + spans)] * bool(spans),
        line(
            [*(label.translate(_LATEX) for label in layout.labels), *map(stacked, layout.headings)]
        ),
        r"\hline",
        *(line([entry.translate(_LATEX) for entry in row]) for row in layout.body),
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
        "",
    ]
    return "\n".join(lines)


def _for_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text).replace("\n", " ")
