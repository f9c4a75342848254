"""The cells of the further exhibits. Most vary a cell that the grid has anyway."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from pointtransfer.cells.analysis import Analysis, Drift, Operations
from pointtransfer.cells.exhibits import Exhibit, Lines
from pointtransfer.cells.segmentation import Segmentation
from pointtransfer.cells.training import Variant
from pointtransfer.cells.transfer import FewLabels, InnerSvms, Thinned, Transfer
from pointtransfer.config.schedules import Schedule
from pointtransfer.studies.grid import protocols_where, shape_targets
from pointtransfer.studies.study import Study

Cells = Iterator[Transfer | Analysis]


def of_the_grid(study: Study) -> dict[str, list[Exhibit]]:
    """On its targets of shapes, at the config's own values."""
    if not shape_targets(study):
        return {}
    return {
        name: [Lines(study.results, name, caption, shown)]
        for name, (caption, cells) in OF_THE_GRID.items()
        if (shown := tuple(cells(study)))
    }


def encoder_only(cells: Sequence[Transfer]) -> tuple[Transfer, ...]:
    """The cells, and after each backbone's, those that bring a decoder again without it."""
    shown: list[Transfer] = []
    for _, group in groupby(cells, lambda cell: cell.encoder.backbone):
        own = list(group)
        shown += own + [
            replace(cell, marks=(("decoder", "fresh"),), fresh_decoder=True)
            for cell in own
            if isinstance(cell, Segmentation)
            and (plan := cell.encoder.pretraining)
            and plan.spec.trains_decoder
        ]
    return tuple(shown)


def _layers(study: Study) -> Cells:
    for cell in _grid(study, ["svm"], ["first", "last"]):
        yield cell
        if cell.layer == "first":
            marks = _mark("layer", "inner")
            data = cell.encoder, cell.fitted_on, cell.scored_on
            yield InnerSvms(*data, "svm", cell.schedule, None, False, marks)


def _drift(study: Study) -> Cells:
    for cell in _grid(study, ["finetune"]):
        yield Drift(cell.encoder, cell.scored_on, cell.fitted_on, cell)


def _labels(study: Study) -> Cells:
    settings = study.config.further
    for cell in _grid(study, protocols_where(study, lambda one: one.fits_all_labels)):
        steps = settings.label_steps if cell.protocol_spec.trains else 0
        for share in settings.label_shares:
            marks = _mark("label_share", share)
            yield replace(cell, marks=marks, few_labels=FewLabels(share, steps))
        yield cell


def _density(study: Study) -> Cells:
    for cell in _grid(study, protocols_where(study, lambda one: one.has_model)):
        same = cell.encoder, cell.fitted_on, cell.scored_on, cell.protocol, cell.schedule
        for share in study.config.further.point_shares:
            named = cell.layer, cell.rotate, _mark("point_share", share)
            yield Thinned(*same, *named, cell, share, class_mean=cell.class_mean)
        yield cell


def _compute(study: Study) -> Cells:
    settings = study.config.further
    for cell in _grid(study, ["finetune"]):
        if cell.encoder.outside or cell.encoder.shipped:  # what its pre-training cost is not known
            continue
        assert isinstance(cell.schedule, Schedule)
        usual, factors = cell.schedule.epochs, settings.epoch_factors
        factors += settings.control_epoch_factors if cell.encoder.is_untrained else ()
        for epochs in sorted({max(1, round(factor * usual)) for factor in factors} - {usual}):
            schedule = cell.schedule.but(epochs=epochs)
            yield replace(cell, marks=_mark("epochs", epochs), schedule=schedule)
        yield cell
        if study.is_first_seed(cell.encoder):
            yield Operations(cell.encoder, cell.fitted_on, cell.fitted_on)


def _grid(
    study: Study, protocols: Sequence[str], layers: Sequence[str] = ("last",)
) -> tuple[Transfer, ...]:
    grid, backbones, targets = study.config.grid, study.config.grid_backbones, shape_targets(study)
    return study.transfers(backbones, grid.strategies, targets, protocols, grid.source, layers)


def _mark(key: str, value: object) -> Variant:
    return ((key, str(value)),)


OF_THE_GRID: dict[str, tuple[str, Callable[[Study], Cells]]] = {
    "further_layers": ("Accuracy of a linear SVM on each layer's pooled features.", _layers),
    "further_drift": (
        "How much of each layer fine-tuning keeps: a lower CKA is a larger move.",
        _drift,
    ),
    "further_labels": ("Accuracy by the number of labelled shapes.", _labels),
    "further_density": ("Accuracy on sparser clouds than the model was fitted on.", _density),
    "further_compute": ("Accuracy after fine-tuning, by all the arithmetic spent.", _compute),
}
