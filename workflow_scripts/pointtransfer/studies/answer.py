"""The answer's candidates, its final models and its exhibits."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

from pointtransfer.cells.answer import (
    AnswerFigure,
    AnswerTable,
    CrossValidated,
    Final,
    Mistakes,
    Rival,
    marks_of,
)
from pointtransfer.cells.exhibits import Exhibit
from pointtransfer.cells.transfer import Hybrid, Transfer
from pointtransfer.config.loading import bad_setting
from pointtransfer.studies.grid import grid_transfers, protocols_where
from pointtransfer.studies.study import Study


def answer_exhibits(study: Study) -> dict[str, list[Exhibit]]:
    """Under the name "answer", unless none of the grid's protocols leaves a model."""
    protocols = protocols_where(study, lambda one: one.has_model)
    cells = grid_transfers(study.on_validation(), protocols) if protocols else ()
    targets = dict.fromkeys(cell.scored_on.name for cell in cells)
    finals = tuple(_final(study, [c for c in cells if c.scored_on.name == t]) for t in targets)
    if not finals:
        return {}

    def exhibit(kind: type, caption: str, *own: Final) -> Exhibit:
        shown = tuple(cell for final in own for cell in final.transfers)
        return kind(study.results, "answer", caption, shown, own[0].shows_test, own)

    made = [
        exhibit(AnswerFigure, "The leading candidates, in order of validation.", *finals),
        exhibit(AnswerTable, "Every candidate, in order of validation.", *finals),
    ]
    for final in (one for one in finals if one.task.has_confusion):
        caption = f"The winner's confusion matrix and worst mistakes on {final.data.name}."
        made.append(exhibit(Mistakes, caption, final))
    return {"answer": made}


def _final(study: Study, cells: Sequence[Transfer]) -> Final:
    """Of one target's cells on validation."""
    first, settings = cells[0], study.config.answer
    task, folds = first.task, settings.folds if first.task.cross_validation else 0
    data = first.fitted_on, first.scored_on
    rivals = tuple(
        Rival(study.results, task.name, name, *data, seed, measures, folds)
        for name, spec in task.rivals.items()
        for measures in _subsets(first.fitted_on.prepared.features * spec.takes_features)
        for seed in study.seeds(first.encoder.backbone)
    )
    transfers = [one for cell in cells for one in _by_features(cell)]
    if folds:
        if "answer" in study.config.exhibits:
            _refuse_seen_labels(cells)
        transfers = _cross_validated(transfers, rivals, folds)
    metric = str(settings.metric) if settings.metric in task.metrics else first.metrics[0]
    return Final(study.results, tuple(transfers), rivals, metric, study.config.score_on == "test")


def _subsets(features: tuple[str, ...]) -> list[tuple[str, ...]]:
    """None of them, each alone, and all."""
    return list(dict.fromkeys([(), *((name,) for name in features), features]))


def _by_features(cell: Transfer) -> Iterator[Transfer]:
    if not isinstance(cell, Hybrid):
        yield cell
        return
    for measures in _subsets(cell.measures):
        yield replace(cell, measures=measures, marks=marks_of(measures))


def _cross_validated(
    cells: Sequence[Transfer], rivals: Sequence[Rival], folds: int
) -> list[Transfer]:
    """A protocol that trains must keep up with the rivals, and with its encoder's quick ones."""
    quick = {cell: _in_folds(cell, folds) for cell in cells if not cell.protocol_spec.trains}

    def trained(cell: Transfer) -> CrossValidated:
        classical = (one for one in rivals if one.spec.learns and one.seed == cell.encoder.seed)
        frozen = (one for one in quick.values() if one.encoder == cell.encoder)
        return replace(_in_folds(cell, folds), leaders=(*classical, *frozen))

    return [quick.get(cell) or trained(cell) for cell in cells]


def _in_folds(cell: Transfer, folds: int) -> CrossValidated:
    both = replace(cell.fitted_on, splits=cell.fitted_on.splits + cell.scored_on.splits)
    same = {field.name: getattr(cell, field.name) for field in fields(Transfer)}
    same |= {"fitted_on": both, "marks": cell.marks + marks_of(folds=folds)}
    return CrossValidated(**same, of=cell, folds=folds)


def _refuse_seen_labels(cells: Sequence[Transfer]) -> None:
    for cell in cells:
        plan, origin = cell.encoder.pretraining, cell.fitted_on.prepared.origin
        if plan and plan.spec.needs_labels and plan.source.prepared.origin == origin:
            raise bad_setting(
                "answer.folds",
                f"'{plan.objective}' would learn the labels of '{cell.fitted_on.name}' that the "
                "folds are scored on. Give it another source, or set 'folds' to 0.",
            )
