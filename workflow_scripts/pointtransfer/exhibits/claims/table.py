"""tables/claims: two verdicts for each claim, and every comparison behind them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from math import isnan
from typing import Any

from pointtransfer.cells.exhibits import Claims
from pointtransfer.core.files import write_text
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.claims import verdicts
from pointtransfer.exhibits.claims.decisions import slack
from pointtransfer.exhibits.claims.effects import (
    BENCHMARK,
    NEW_DATA,
    QUESTIONS,
    chance,
    has_threshold,
    is_ratio,
)
from pointtransfer.exhibits.claims.printed import FAILS, printed_effects, printed_verdict
from pointtransfer.exhibits.claims.rows import as_frame
from pointtransfer.exhibits.claims.verdicts import NOT_RUN, Compared, Outcome, PartOutcome
from pointtransfer.exhibits.claims.wording import claimed, name_of
from pointtransfer.exhibits.findings import Finding
from pointtransfer.exhibits.published import FROM_ELSEWHERE, credit
from pointtransfer.exhibits.rows import write_frame
from pointtransfer.exhibits.style import dataset_title
from pointtransfer.exhibits.tables.latex import as_latex
from pointtransfer.exhibits.tables.markup import Layout, as_markdown, finding_as_markdown
from pointtransfer.studies.claims import CLAIMS, ERROR, Claim, Part

_MEANINGS = {
    verdicts.REPLICATION: "A replication is a test at the published setting, whatever its verdict.",
    verdicts.PROXY: "A verdict in a proxy setting is about this run's setting, not the studies'.",
    verdicts.DIVERGED: "A claim with a diverged seed cannot be supported.",
    verdicts.GENERATED: "Generated data gives no verdict.",
}
_ACROSS = {
    "every backbone": ", for each backbone",
    "most backbones": ", for most backbones",
    "some backbone": ", for at least one backbone",
    "most settings": " in most settings",
}


def run(cell: Claims, resources: Resources) -> None:
    outcomes = verdicts.judge(cell.shows)
    write_frame(cell.file("csv"), as_frame(outcomes))
    tested = [outcome for outcome in outcomes if outcome.comparisons]
    summary, markdown = _summary(outcomes), []
    for outcome in tested:
        heading = f"{outcome.claim.number}. {outcome.claim.statement}"
        line = f"On this benchmark: {_verdict(outcome)}. On new data: {outcome.verdict(NEW_DATA)}."
        finding = Finding(heading, [line], None, outcome.differences)
        markdown += [finding_as_markdown(finding), *map(as_markdown, _details(outcome))]
    write_text(cell.file("md"), "\n".join([as_markdown(summary), *markdown]))
    write_text(cell.file("tex"), as_latex(summary, cell.name))
    write_record(
        cell,
        tally=_tally(outcomes),
        verdicts=[outcome.verdict() for outcome in outcomes],
        notes=_notes(outcomes),
        tested=list(map(_for_report, tested)),
        not_run=[(o.claim.number, o.claim.statement) for o in outcomes if not o.comparisons],
    )


def _for_report(outcome: Outcome) -> dict[str, Any]:
    deciding = outcome.deciding
    assert deciding
    beside = [f"{NEW_DATA}: {outcome.verdict(NEW_DATA)}"] * (not deciding.obstacle)
    return {
        "number": outcome.claim.number,
        "statement": outcome.claim.statement,
        "verdict": outcome.verdict(),
        "remarks": outcome.remarks + beside,
        "comparison": name_of(deciding.part, deciding.pairing),
        "expected": claimed(deciding.part),
        "sides": _means(deciding)[-2:],
        "numbers": [_effect(deciding), *_intervals(deciding, BENCHMARK), _published(deciding)],
        "differences": outcome.differences,
        "tables": list(map(asdict, _details(outcome))),
    }


def _summary(outcomes: Sequence[Outcome]) -> Layout:
    body = []
    for outcome in outcomes:
        claim, measured = outcome.claim, ""
        if one := outcome.deciding:
            corrected, printed = _intervals(one, BENCHMARK)[1], _published(one)
            measured = f"{name_of(one.part, one.pairing)}: {_effect(one)}"
            measured += f" ({corrected})" * bool(corrected)
            measured += f". Published: {printed}" * bool(printed)
        answers = _verdict(outcome), outcome.verdict(NEW_DATA), printed_verdict(claim)
        body.append([str(claim.number), claim.statement, *answers, measured])
    caption = " ".join([_tally(outcomes), *_notes(outcomes)])
    labels = ["No.", "Claim", *map(str.capitalize, QUESTIONS), "In the paper's tables"]
    labels.append("Deciding comparison: effect (corrected interval)")
    return Layout(labels, [], [], body, caption, shares=(0.04, 0.22, 0.14, 0.14, 0.08, 0.26))


def _details(outcome: Outcome) -> list[Layout]:
    """A table for each part, and one of the seeds that diverged, if any did."""
    layouts = [_part_table(outcome.claim, found) for found in outcome.parts]
    diverged = {
        str(cell.target.parent.relative_to(cell.encoder.results)): cause
        for one in outcome.comparisons
        for cell, cause in one.measured.diverged.items()
    }
    caption = "These cells diverged. Their seeds are left out of both sides of a comparison."
    listing = Layout(["Cell", "Cause"], [], [], list(map(list, diverged.items())), caption)
    return layouts + [listing] * bool(diverged)


def _part_table(claim: Claim, found: PartOutcome) -> Layout:
    """For a part that was not run, it is only a caption."""
    part, body = found.part, []
    for one in found.comparisons:
        seeds = str(one.measured.seeds) + f" of {one.pairing.seeds}" * bool(one.measured.diverged)
        row = [name_of(part, one.pairing), seeds, *_means(one), _effect(one)]
        for question in QUESTIONS:
            plain, corrected = _intervals(one, question)
            plain += " (95%)" * bool(one.ends(question))
            row += [corrected or plain, one.obstacle or one.verdict(question)]
        body.append([*row, _published(one)])
    means = ["No pre-training", "A", "B"]
    if has_threshold(part):
        means = ["Chance", "Last layer", "First layer (A)", "Halfway (B)"]
    spans = {"This run": ["Seeds", *means, "A ÷ B" if is_ratio(part) else "A − B"]}
    spans |= {question.capitalize(): ["Interval", "Verdict"] for question in QUESTIONS}
    spans["Published"] = ["Effect"]
    caption = f"{part.statement}{_ACROSS[part.across] * (len(part.backbones) > 1)}."
    if body:
        caption += f" The claim puts the effect {claimed(part)}."
        caption += "".join(f" {q.capitalize()}: {found.verdict(q)}." for q in QUESTIONS)
    else:
        caption += " This was not run."
    return Layout(
        ["A against B"],
        [(name, len(headings)) for name, headings in spans.items()],
        [heading for headings in spans.values() for heading in headings],
        body,
        f"{caption} {_in_the_paper(claim, part)}",
    )


def _in_the_paper(claim: Claim, part: Part) -> str:
    if not (effects := printed_effects(claim, part)):
        return "The paper prints no values for it."
    against = [
        f"{name_of(part, one)} is {effect:+z.2f}"
        for one, effect in effects.items()
        if slack(part.expected, effect) <= 0
    ]
    return (
        f"In the paper's tables it {printed_verdict(claim, part)}, with "
        f"{len(effects) - len(against)} of {len(effects)} comparisons in its favour."
        + f" Not in its favour: {'; '.join(against)}."
        * bool(against)
    )


def _tally(outcomes: Sequence[Outcome]) -> str:
    def listed(question: str) -> str:
        counts = Counter(outcome.verdict(question) for outcome in outcomes)
        order = ("supported", "contradicted", "inconclusive", verdicts.NO_VERDICT, NOT_RUN)
        return ", ".join(f"{name} {counts[name]}" for name in order if counts[name])

    return (
        f"The studies' {len(outcomes)} claims, {BENCHMARK}: {listed(BENCHMARK)}. "
        f"{NEW_DATA.capitalize()}: {listed(NEW_DATA)}."
    )


def _notes(outcomes: Sequence[Outcome]) -> list[str]:
    remarks = {remark for outcome in outcomes for remark in outcome.remarks}
    comparisons = [one for outcome in outcomes for one in outcome.comparisons]
    notes = [
        "An effect is A minus B in points, or A over B (×) for gradient norms. Each number is "
        "rounded on its own, so a last digit may be off by one. The verdict on this "
        "benchmark holds the test set fixed. The one on new data also allows for the choice of "
        "test shapes or rooms, except for gradient norms. Verdicts rest on corrected intervals, "
        f"which are set to keep the chance of any wrong verdict among all {len(CLAIMS)} under "
        f"{ERROR:.0%}. Inconclusive does not mean that there is no effect.",
        *(meaning for remark, meaning in _MEANINGS.items() if remark in remarks),
    ]
    if any(one.pairing.seeds < 2 for one in comparisons):
        notes.append("One seed gives no verdict, and its interval covers the scored split alone.")
    for claim in (claim for claim in CLAIMS if printed_verdict(claim) == FAILS):
        notes.append(f"The paper's own tables do not bear out claim {claim.number}.")
    printed = [found for one in comparisons if (found := one.printed)]
    notes += [credit(printed)] * bool(printed)
    is_marked = any(one.differences for one in printed)
    return notes + [FROM_ELSEWHERE] * is_marked


def _verdict(outcome: Outcome) -> str:
    return outcome.verdict() + f" ({', '.join(outcome.remarks)})" * bool(outcome.remarks)


def _number(one: Compared, effect: float) -> str:
    return f"×{one.shown(effect):.3g}" if is_ratio(one.part) else f"{effect:+z.2f}"


def _effect(one: Compared) -> str:
    return _number(one, one.measured.estimate) if one.measured.seeds else "diverged"


def _intervals(one: Compared, question: str) -> list[str]:
    """The 95% interval and the corrected one."""
    both = one.ends(question), one.corrected_ends(question)
    plain, corrected = (" to ".join(_number(one, end) for end in ends) for ends in both)
    if one.is_tested and not plain:
        plain = f"one {one.pairing.key.kind.removesuffix('s')} gives no interval"
    return [plain, corrected]


def _means(one: Compared) -> list[str]:
    """With as many digits as the effect has. The last two are A and B."""
    chosen, rival, control = one.measured.means
    before = [chance(one.pairing), rival] if has_threshold(one.part) else [control]
    form = ".3g" if is_ratio(one.part) else ".2f"
    means = [*before, chosen, one.threshold]
    return ["" if isnan(mean) else f"{one.shown(mean):{form}}" for mean in means]


def _published(one: Compared) -> str:
    printed = one.printed
    return f"{printed.text('+z.2f')} on {dataset_title(one.paper.key.target)}" if printed else ""
