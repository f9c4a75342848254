"""A table's text, and its Markdown. Names that hold markup stay text."""

import re
from dataclasses import dataclass

from pointtransfer.exhibits.findings import Finding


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
        return as_paragraph(layout.caption)
    targets = [target for target, span in layout.targets for _ in range(span)]
    headings = [f"{t}: {h}" for t, h in zip(targets, layout.headings, strict=True)]
    rule = ["---"] * len(layout.labels) + ["---:"] * len(headings)
    rows = [[*layout.labels, *headings], rule, *layout.body]
    lines = [f"| {' | '.join(map(_for_markdown, row))} |" for row in rows]
    return "\n".join([*lines, "", _for_markdown(layout.caption), ""])


def as_paragraph(text: str) -> str:
    return _for_markdown(text) + "\n"


def _for_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text).replace("\n", " ")
