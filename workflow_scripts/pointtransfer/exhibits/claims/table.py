"""tables/claims: a verdict for each claim, and every comparison behind it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from math import exp, inf, isfinite
from typing import Any

from pointtransfer.cells.exhibits import Claims
from pointtransfer.core.files import write_text
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.claims.effects import is_ratio
from pointtransfer.exhibits.claims.rows import as_rows
from pointtransfer.exhibits.claims.verdicts import NOT_RUN, Compared, Outcome, judge
from pointtransfer.exhibits.findings import Finding
from pointtransfer.exhibits.published import DIFFERS, credit
from pointtransfer.exhibits.rows import write_csv
from pointtransfer.exhibits.style import dataset_title, title
from pointtransfer.exhibits.tables.latex import as_latex
from pointtransfer.exhibits.tables.markup import Layout, as_markdown, finding_as_markdown
from pointtransfer.studies.claims import CLAIMS, ERROR, Part
from pointtransfer.studies.evidence import Key
from pointtransfer.studies.study import MAIN_SOURCE

_USUAL = ("", "gradients", "last layer", "normals at layer 2", f"from {dataset_title(MAIN_SOURCE)}")


def run(cell: Claims, resources: Resources) -> None:
    outcomes = judge(cell.shows)
    write_csv(cell.file("csv"), as_rows(outcomes))
    tested = [outcome for outcome in outcomes if outcome.verdict != NOT_RUN]
    summary, markdown = _summary(outcomes), []
    for outcome in tested:
        heading = f"{outcome.claim.number}. {outcome.claim.statement}"
        finding = Finding(heading, [f"Verdict: {_verdict(outcome)}."], None, outcome.differences)
        markdown += [finding_as_markdown(finding), *map(as_markdown, _details(outcome))]
    write_text(cell.file("md"), "\n".join([as_markdown(summary), *markdown]))
    write_text(cell.file("tex"), as_latex(summary))
    write_record(
        cell,
        tally=_tally(outcomes),
        notes=_notes(outcomes),
        tested=list(map(_for_report, tested)),
        not_run=[(o.claim.number, o.claim.statement) for o in outcomes if o.verdict == NOT_RUN],
    )


def _for_report(outcome: Outcome) -> dict[str, Any]:
    assert outcome.deciding
    return {
        "number": outcome.claim.number,
        "statement": outcome.claim.statement,
        "verdict": outcome.verdict,
        "remarks": outcome.remarks,
        "comparison": _named(outcome.deciding),
        "expected": _expected(outcome.deciding.part),
        "numbers": _entries(outcome.deciding),
        "differences": outcome.differences,
        "tables": list(map(asdict, _details(outcome))),
    }


def _summary(outcomes: Sequence[Outcome]) -> Layout:
    body = []
    for outcome in outcomes:
        one = outcome.deciding
        effect, plain, corrected, printed = _entries(one) if one else [""] * 4
        measured = f"{_named(one)}: {effect}" + f" ({plain})" * bool(plain) if one else ""
        measured += f"; corrected, {corrected}" * bool(corrected)
        measured += f". Published: {printed}" * bool(printed)
        claim = outcome.claim
        body.append([str(claim.number), claim.statement, _verdict(outcome), measured])
    caption = " ".join([_tally(outcomes), *_notes(outcomes)])
    labels = ["No.", "Claim", "Verdict", "Deciding comparison: effect (95% interval)"]
    return Layout(labels, [], [], body, caption, shares=(0.04, 0.33, 0.14, 0.42))


def _details(outcome: Outcome) -> list[Layout]:
    """A table for each part. One that was not run is only its caption."""
    layouts = []
    for found in outcome.parts:
        part, body = found.part, []
        for one in found.comparisons:
            scores = [_level(one, value) for value in one.measured.means]
            row = [_named(one), one.obstacle or one.verdict, str(one.pairing.seeds), *scores]
            body.append([*row, *_entries(one)])
        across = f", for {part.across} backbone{'s' * (part.across == 'most')}"
        caption = f"{part.statement}{across * (len(part.backbones) > 1)}: {found.verdict}."
        caption += f" The claim puts the effect {_expected(part)}." * bool(body)
        headings = [
            "Seeds",
            "First",
            "Second",
            "No pre-training",
            "Effect",
            "95%",
            "Corrected",
            "Effect",
        ]
        spans = [("This run", len(headings) - 1), ("Published", 1)]
        layouts.append(Layout(["Comparison", "Verdict"], spans, headings, body, caption))
    return layouts


def _tally(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(outcome.verdict for outcome in outcomes)
    order = ("supported", "contradicted", "inconclusive", "no verdict", NOT_RUN)
    listed = ", ".join(f"{name} {counts[name]}" for name in order if counts[name])
    return f"The studies' {len(outcomes)} claims, on this run: {listed}."


def _notes(outcomes: Sequence[Outcome]) -> list[str]:
    remarks = {remark for outcome in outcomes for remark in outcome.remarks}
    printed = [p for outcome in outcomes for one in outcome.comparisons if (p := one.printed)]
    notes = [
        "An effect is the first less the second, in points, or their ratio (×) for gradient "
        f"norms. Verdicts rest on corrected intervals, which keep the chance of any wrong one "
        f"among all {len(CLAIMS)} under {ERROR:.0%}. Inconclusive does not mean no effect."
    ]
    if "proxy setting" in remarks:
        notes.append("A verdict in a proxy setting is about this run's setting, not the studies'.")
    if "generated data" in remarks:
        notes.append("Generated data gives no verdict.")
    if any(one.pairing.seeds < 2 for outcome in outcomes for one in outcome.comparisons):
        notes.append("One seed gives no verdict, and its interval covers the scored split alone.")
    if printed:
        notes.append(credit(printed))
    return notes + [f"{DIFFERS} In another setting."] * any(one.differences for one in printed)


def _verdict(outcome: Outcome) -> str:
    return outcome.verdict + f" ({', '.join(outcome.remarks)})" * bool(outcome.remarks)


def _named(one: Compared) -> str:
    """What the two sides differ in, and then what they share."""
    key, rival = one.pairing.key, one.pairing.rival_key
    ours, theirs = _words(key), _words(rival)
    differing = [topic for topic in theirs if ours[topic] != theirs[topic] and theirs[topic]]
    first, second = (", ".join(side[topic] for topic in differing) for side in (ours, theirs))
    if one.part.measure == "separation":
        second = f"halfway from chance to the {second}"
    shared = [word for topic, word in ours.items() if topic not in differing and word not in _USUAL]
    shared += ["generated data"] * one.pairing.generated
    shared += ["validation split"] * (key.split == "validation")
    shared += [one.part.measure] * is_ratio(one.part)
    return f"{first[0].upper()}{first[1:]} against {second} ({', '.join(shared)})"


def _words(key: Key) -> dict[str, str]:
    forms = {
        "backbone": title(key.backbone),
        "strategy": title(key.strategy),
        "source": f"from {dataset_title(key.source)}",
        "target": f"on {dataset_title(key.target)}",
        "protocol": title(key.protocol),
        "layer": f"{key.layer} layer",
        "regularised_layer": f"normals at layer {key.regularised_layer}",
        "batch_size": f"batch {key.batch_size}",
        "train_area": f"Area {key.train_area}",
    }
    return {field: form if getattr(key, field) else "" for field, form in forms.items()}


def _expected(part: Part) -> str:
    least, most = part.expected
    if isfinite(most - least):
        return f"within ±{most:g}"
    side, end = ("above", least) if most == inf else ("below", most)
    return f"{side} ×{exp(end):g}" if is_ratio(part) else f"{side} {end:+g}".replace("+0", "0")


def _entries(one: Compared) -> list[str]:
    """The effect, its plain and its corrected interval, and the published effect."""

    def text(value: float) -> str:
        return f"×{one.shown(value):.3g}" if is_ratio(one.part) else f"{value:+z.1f}"

    def between(ends: tuple[float, ...]) -> str:
        return " to ".join(map(text, ends))

    effect, printed = one.decision.interval.estimate, one.printed
    theirs = f"{printed.text('+z.1f')} on {dataset_title(one.paper.key.target)}" if printed else ""
    plain = between(one.plain_ends)
    if one.measured.is_one_unit:
        plain = f"one {one.pairing.key.kind.removesuffix('s')} gives no interval"
    return [text(effect), plain, between(one.corrected_ends), theirs]


def _level(one: Compared, value: float | None) -> str:
    return "" if value is None else f"{one.shown(value):{'.3g' if is_ratio(one.part) else '.1f'}}"
