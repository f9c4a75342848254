"""The answer as a table: every candidate in order, after the finding in words."""

import numpy as np

from pointtransfer.cells.answer import AnswerTable
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.answer_words import finding, metrics_of, stated
from pointtransfer.exhibits.by_backbone import seeds_said
from pointtransfer.exhibits.collapse import collapses
from pointtransfer.exhibits.comparisons import difference, statistics, status_beside
from pointtransfer.exhibits.divergence import DIVERGED
from pointtransfer.exhibits.intervals import Sample
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.ranking import (
    SPLITS,
    STOPPED,
    Candidate,
    Group,
    Ranking,
    RivalGroup,
    confusion_of,
)
from pointtransfer.exhibits.rows import data_kind, rounded
from pointtransfer.exhibits.style import duration, metric_title, plus_minus, spelt
from pointtransfer.exhibits.tables.markup import Layout
from pointtransfer.exhibits.tables.scores import write_table


def run(cell: AnswerTable, resources: Resources) -> None:
    ranked = list(map(Ranking, cell.finals))
    findings = [finding(one, len(ranked) == 1) for one in ranked]
    layouts = [_lay_out(cell, one) for one in ranked]
    layouts += [_by_class(one) for one in ranked if one.task.has_confusion]
    rows = [_numbers(ranking, group) for ranking in ranked for group in ranking.groups]
    write_table(cell, rows, layouts, findings)


def _lead(ranking: Ranking, one: Candidate) -> Sample | None:
    """The winner's, on the test split."""
    best = ranking.winner
    return None if one is best else difference(best.test, one.test)


def _entry(sample: Sample | None, sign: str = "") -> str:
    return stated(sample, plus_minus(sample.spread), sign) if sample else ""


def _control_entry(ranking: Ranking, group: Group) -> str:
    if control := ranking.control_of(group):
        return f"{control.validation.mean:.1f}"
    return _fate(untrained) if (untrained := ranking.control_groups.get(group)) else ""


def _fate(group: Group) -> str:
    """Of one that is no candidate."""
    return DIVERGED if group.diverged else STOPPED


def _lay_out(cell: AnswerTable, ranking: Ranking) -> Layout:
    others = metrics_of(ranking)[1:]
    headings = ["Validation", *map(_capitalised, others), "Control", "Verdict", "Cost"]
    headings += ["Test", "Winner's lead on test"] * ranking.has_test
    body = []
    for rank, group in enumerate(ranking.groups, start=1):
        one, control = ranking.candidate_of(group), _control_entry(ranking, group)
        cost, on_test = duration(group.seconds), ["", ""]
        if one:
            more = (f"{group.sample_of(one.outcomes['validation'], m).mean:.1f}" for m in others)
            scores = [_entry(one.validation), *more]
            row = [str(rank), group.title, *scores, control, ranking.verdicts[one]]
            on_test = [_entry(one.test), _entry(_lead(ranking, one), "+")]
        else:
            scores = [group.divergence or group.stopped, *[""] * len(others)]
            row = ["-", group.title, *scores, control, _fate(group)]
        body.append([*row, cost, *on_test * ranking.has_test])
    measured = (
        f"Percent {metric_title(ranking.metric)} on {describe(ranking.target)}; "
        f"{seeds_said(ranking.cells)}; "
        f"{f'validation in {ranking.folds} folds; ' * bool(ranking.folds)}"
        "95% intervals in brackets. The control is the validation score without pre-training. "
        "The cost is one seed's measured time, with its pre-training."
    )
    collapsed = collapses(one.encoder for one in ranking.cells)
    caption = " ".join([cell.caption, *notes(ranking.cells, measured), *collapsed])
    spans = [(describe(ranking.target), len(headings))]
    return Layout(["Rank", "Candidate"], spans, headings, body, caption)


def _capitalised(metric: str) -> str:
    return metric_title(metric)[0].upper() + metric_title(metric)[1:]


def _by_class(ranking: Ranking) -> Layout:
    """On the examples that give the estimate, or else on validation."""
    outcome, where = ranking.outcome(), f"the {ranking.last_split} split"
    if ranking.folds and ranking.unbiased:
        outcome = outcome | ranking.unbiased.outcomes["test"][ranking.winner.best_seed]
        where = f"the {ranking.task.unit}s that give the estimate"
    counts = confusion_of(outcome)
    hits, true, taken = counts.diagonal(), counts.sum(1), counts.sum(0)
    wholes = np.array([true, taken, true + taken - hits]).T
    body = [
        [name, f"{whole[0]:,}", *(f"{100 * hit / part:.1f}" if part else "" for part in whole)]
        for name, hit, whole in zip(outcome["classes"], hits, wholes, strict=True)
    ]
    headings = ["Count", "Recall", "Precision", "IoU"]
    caption = (
        f"Each class on {where}, in percent. Recall is the share of a class that is found, and "
        "precision the share of its predictions that are right. IoU counts both kinds of mistake."
    )
    return Layout(["Class"], [(describe(ranking.target), len(headings))], headings, body, caption)


def _numbers(ranking: Ranking, group: Group) -> dict[str, object]:
    cell, one, control = group.first, ranking.candidate_of(group), ranking.control_of(group)
    row: dict[str, object] = {
        "target": ranking.target.name,
        "rank": ranking.candidates.index(one) + 1 if one else None,
        "backbone": None if isinstance(group, RivalGroup) else cell.encoder.family,
        "strategy": None if isinstance(group, RivalGroup) else cell.encoder.strategy,
        "protocol": cell.protocol,
        "variant": spelt(group.whole_variant),
        "verdict": ranking.verdicts[one] if one else _fate(group),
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
        **_other_metrics(ranking, one),
        "status": group.stopped or status_beside(group, ranking.control_groups.get(group)),
    }


def _other_metrics(ranking: Ranking, one: Candidate | None) -> dict[str, float | None]:
    samples = {
        f"{split}_{metric}": one.sample(split, metric) if one else None
        for metric in metrics_of(ranking)[1:]
        for split in SPLITS
    }
    return {name: rounded(sample.mean) if sample else None for name, sample in samples.items()}
