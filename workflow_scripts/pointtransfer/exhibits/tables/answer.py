"""The answer as a table: every candidate in order, after the finding in words."""

from pointtransfer.cells.exhibits import AnswerTable
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.answer_words import finding, stated
from pointtransfer.exhibits.by_backbone import seeds_said
from pointtransfer.exhibits.collapse import collapses
from pointtransfer.exhibits.comparisons import difference, statistics
from pointtransfer.exhibits.intervals import Sample
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.ranking import Candidate, Ranking, rankings
from pointtransfer.exhibits.rows import data_kind, rounded
from pointtransfer.exhibits.style import duration, plus_minus, spelt
from pointtransfer.exhibits.tables.markup import Layout
from pointtransfer.exhibits.tables.scores import write_table


def run(cell: AnswerTable, resources: Resources) -> None:
    ranked = rankings(cell.transfers, cell.shows_test)
    findings, layouts = list(map(finding, ranked)), [_lay_out(cell, one) for one in ranked]
    rows = [_numbers(ranking, one) for ranking in ranked for one in ranking.candidates]
    write_table(cell, rows, layouts, findings)


def _lead(ranking: Ranking, one: Candidate) -> Sample | None:
    """The winner's, on the test split."""
    best = ranking.winner
    return None if one is best else difference(best.test, one.test)


def _entry(sample: Sample, sign: str = "") -> str:
    return stated(sample, plus_minus(sample.spread), sign)


def _lay_out(cell: AnswerTable, ranking: Ranking) -> Layout:
    headings = ["Validation", "Control", "Verdict", "Cost"]
    headings += ["Test", "Winner's lead on test"] * bool(ranking.winner.test)
    body = []
    for rank, one in enumerate(ranking.candidates, start=1):
        control, lead = ranking.controls.get(one), _lead(ranking, one)
        row = [str(rank), one.group.title, _entry(one.validation)]
        row += [f"{control.validation.mean:.1f}" if control else "", ranking.verdicts[one]]
        row += [duration(one.group.seconds)]
        body.append(
            row + ([_entry(one.test), _entry(lead, "+") if lead else ""] if one.test else [])
        )
    measured = (
        f"Percent {ranking.metric_title} on {describe(ranking.target)}; "
        f"{seeds_said(ranking.cells)}; "
        "95% intervals in brackets. The control is the validation score without pre-training. "
        "The cost is one seed's measured time, with its pre-training."
    )
    collapsed = collapses(one.encoder for one in ranking.cells)
    caption = " ".join([cell.caption, *notes(ranking.cells, measured), *collapsed])
    spans = [(describe(ranking.target), len(headings))]
    return Layout(["Rank", "Candidate"], spans, headings, body, caption)


def _numbers(ranking: Ranking, one: Candidate) -> dict[str, object]:
    cell, control = one.group.first, ranking.controls.get(one)
    row: dict[str, object] = {
        "target": ranking.target.name,
        "rank": ranking.candidates.index(one) + 1,
        "backbone": cell.encoder.family,
        "strategy": cell.encoder.strategy,
        "protocol": cell.protocol,
        "variant": spelt(one.group.variant),
        "verdict": ranking.verdicts[one],
        "metric": ranking.metric,
    }
    samples = {
        "validation": one.validation,
        "validation_gain": difference(one.validation, control.validation if control else None),
        "test": one.test,
        "test_gain": difference(one.test, control.test if control else None),
        "winners_test_lead": _lead(ranking, one),
    }
    for name, sample in samples.items():
        numbers = map(rounded, statistics(sample))
        row |= zip((name + end for end in ("", "_sd", "_low", "_high")), numbers, strict=True)
    return row | {
        "seeds": len(one.group.cells),
        "seconds": round(one.group.seconds, 2),
        "model": str(one.best_cell.model),
        "data": data_kind(cell.generated),
    }
