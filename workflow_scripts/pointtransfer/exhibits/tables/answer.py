"""The answer as a table: every candidate in order, after the finding in words."""

from pointtransfer.cells.exhibits import AnswerTable
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.answer_words import finding, stated
from pointtransfer.exhibits.by_backbone import seeds_said
from pointtransfer.exhibits.collapse import collapses
from pointtransfer.exhibits.comparisons import difference, statistics, status_beside
from pointtransfer.exhibits.divergence import DIVERGED
from pointtransfer.exhibits.intervals import Sample
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.ranking import SPLITS, Candidate, Ranking, rankings
from pointtransfer.exhibits.rows import data_kind, rounded
from pointtransfer.exhibits.seed_groups import SeedGroup
from pointtransfer.exhibits.style import duration, metric_title, plus_minus, spelt
from pointtransfer.exhibits.tables.markup import Layout
from pointtransfer.exhibits.tables.scores import write_table


def run(cell: AnswerTable, resources: Resources) -> None:
    ranked = rankings(cell.transfers, cell.shows_test)
    findings, layouts = list(map(finding, ranked)), [_lay_out(cell, one) for one in ranked]
    rows = [_numbers(ranking, group) for ranking in ranked for group in ranking.groups]
    write_table(cell, rows, layouts, findings)


def _lead(ranking: Ranking, one: Candidate) -> Sample | None:
    """The winner's, on the test split."""
    best = ranking.winner
    return None if one is best else difference(best.test, one.test)


def _entry(sample: Sample | None, sign: str = "") -> str:
    return stated(sample, plus_minus(sample.spread), sign) if sample else ""


def _control_entry(ranking: Ranking, group: SeedGroup) -> str:
    if control := ranking.control_of(group):
        return f"{control.validation.mean:.1f}"
    return DIVERGED * (group in ranking.control_groups)


def _lay_out(cell: AnswerTable, ranking: Ranking) -> Layout:
    headings = ["Validation", "Control", "Verdict", "Cost"]
    headings += ["Test", "Winner's lead on test"] * ranking.has_test
    body = []
    for rank, group in enumerate(ranking.groups, start=1):
        one, control = ranking.candidate_of(group), _control_entry(ranking, group)
        cost, on_test = duration(group.seconds), ["", ""]
        if one:
            row = [str(rank), group.title, _entry(one.validation), control, ranking.verdicts[one]]
            on_test = [_entry(one.test), _entry(_lead(ranking, one), "+")]
        else:
            row = ["-", group.title, group.divergence, control, DIVERGED]
        body.append([*row, cost, *on_test * ranking.has_test])
    measured = (
        f"Percent {metric_title(ranking.metric)} on {describe(ranking.target)}; "
        f"{seeds_said(ranking.cells)}; "
        "95% intervals in brackets. The control is the validation score without pre-training. "
        "The cost is one seed's measured time, with its pre-training."
    )
    collapsed = collapses(one.encoder for one in ranking.cells)
    caption = " ".join([cell.caption, *notes(ranking.cells, measured), *collapsed])
    spans = [(describe(ranking.target), len(headings))]
    return Layout(["Rank", "Candidate"], spans, headings, body, caption)


def _numbers(ranking: Ranking, group: SeedGroup) -> dict[str, object]:
    cell, one, control = group.first, ranking.candidate_of(group), ranking.control_of(group)
    row: dict[str, object] = {
        "target": ranking.target.name,
        "rank": ranking.candidates.index(one) + 1 if one else None,
        "backbone": cell.encoder.family,
        "strategy": cell.encoder.strategy,
        "protocol": cell.protocol,
        "variant": spelt(group.variant),
        "verdict": ranking.verdicts[one] if one else DIVERGED,
        "metric": ranking.metric,
    }
    samples: dict[str, Sample | None] = {}
    for split in SPLITS:
        own, untrained = (getattr(side, split) if side else None for side in (one, control))
        samples |= {split: own, f"{split}_gain": difference(own, untrained)}
    samples["winners_test_lead"] = _lead(ranking, one) if one else None
    for name, sample in samples.items():
        numbers = map(rounded, statistics(sample))
        row |= zip((name + end for end in ("", "_sd", "_low", "_high")), numbers, strict=True)
    return row | {
        "seeds": len(group.cells),
        "seconds": round(group.seconds, 2),
        "model": str(one.best_cell.model) if one else None,
        "data": data_kind(cell.generated),
        "status": status_beside(group, ranking.control_groups.get(group)),
    }
