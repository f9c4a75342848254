"""Resolves a dataset's name to where its shapes come from and which classes are kept."""

import difflib
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from pointtransfer.cells.data import Download, Generate, Local, Origin, Prepare, Selection
from pointtransfer.cells.split_record import SplitRecord, knows, vanished
from pointtransfer.config.datasets import FEATURES
from pointtransfer.config.loading import bad_setting
from pointtransfer.config.schema import Config, Dataset
from pointtransfer.core.errors import unknown
from pointtransfer.data.checksums import archive_checksum
from pointtransfer.data.identity import first_checksum
from pointtransfer.data.layouts import GENERIC
from pointtransfer.data.layouts.class_folders import class_and_split
from pointtransfer.data.validation import no_longer_has
from pointtransfer.io.text import composed
from pointtransfer.registry.catalogue import (
    CATALOGUE,
    OWN_SCENES,
    OWN_SHAPES,
    DatasetSpec,
    Holds,
    spec_of,
)
from pointtransfer.registry.tasks import Task, task_for, task_named
from pointtransfer.studies.local_datasets import resolve_local

SPLIT_RECORDS = Path("splits")  # beside results/, since data_dir may be deleted at any time


@dataclass(frozen=True)
class Resolved:
    name: str
    data_dir: Path
    origin: Origin
    prefer: str | None
    up: str | None
    classes: tuple[str, ...]
    excluded: tuple[str, ...] = ()
    version: str = ""  # of a user's shapes or scenes, for the split record
    vanished: frozenset[str] = frozenset()  # classes that it once had
    features: tuple[str, ...] = ()
    task: Task | None = None  # that it is scored on as a target

    @property
    def spec(self) -> DatasetSpec:
        return spec_of(self.origin.layout)

    @property
    def holds(self) -> Holds:
        return self.spec.holds

    def select(self, points: int, *splits: str) -> Selection:
        prepared = Prepare(self.data_dir, self.origin, self.prefer, self.up, points, self.features)
        return Selection(self.name, prepared, self.classes, self.excluded, splits)


def resolve_datasets(config: Config) -> dict[str, Resolved]:
    for name in config.generated or ():
        if name not in CATALOGUE:
            raise bad_setting("generated", unknown("dataset", name, CATALOGUE))
    written = dict.fromkeys(CATALOGUE, Dataset()) | config.datasets
    if "none" in written:
        raise bad_setting("datasets.none", "that is the source of scratch cells; use another name.")
    _refuse_misspelt(config)
    whole = {
        name: _whole(name, dataset, config)
        for name, dataset in written.items()
        if not dataset.subset_of
    }
    for name, dataset in written.items():  # a variant has other files, and so is read by itself
        if dataset.variant and (parent := dataset.subset_of) in whole:
            settings = written[parent].model_copy(update={"variant": dataset.variant})
            whole[name] = replace(_whole(parent, settings, config), name=name)
    whole |= _with_split_records(whole)
    resolved = {name: _keep_classes(name, written[name], whole[name]) for name in whole}
    for name, dataset in written.items():
        if name not in whole and (parent := dataset.subset_of):
            if parent not in resolved:
                raise bad_setting(
                    f"datasets.{name}.subset_of", unknown("dataset", parent, resolved)
                )
            resolved[name] = _keep_classes(name, dataset, resolved[parent])
    if "answer" in config.exhibits:
        _refuse_leaking_validation([resolved[n] for n in config.grid.targets if n in resolved])
    return resolved


def _refuse_leaking_validation(targets: list[Resolved]) -> None:
    for target in targets:
        if (copies := target.select(0).copies_each) > 1:
            raise bad_setting(
                "grid.targets",
                f"'answer' cannot choose on '{target.name}'. Its files hold up to {copies} "
                "unmarked copies of each object, so its validation shapes are in training too. "
                "Use 'exhibits: [grid]' for its test scores, or choose on another target.",
            )


def _refuse_misspelt(config: Config) -> None:
    """`ModelNet40: {path: ...}` would otherwise be ignored, and other shapes used in its place."""
    parents = [dataset.subset_of for dataset in config.datasets.values()]
    for name in config.datasets.keys() - {*CATALOGUE, *parents, config.grid.source}:
        close = difflib.get_close_matches(name.lower(), CATALOGUE, 1, cutoff=0.85)
        if close and name not in config.grid.targets:
            raise bad_setting(f"datasets.{name}", f"nothing uses it. Did you mean '{close[0]}'?")


def _whole(name: str, dataset: Dataset, config: Config) -> Resolved:
    key = f"datasets.{name}"
    origin: Origin
    version = ""
    if dataset.path:
        origin, classes, version = resolve_local(name, dataset, config)
    elif name not in CATALOGUE:
        raise bad_setting(key, f"{unknown('dataset', name, CATALOGUE)} Your own needs a 'path'.")
    else:
        origin, classes = _download(name, dataset, config), CATALOGUE[name].classes
        if config.generated:
            size = config.generated[name]
            if size.classes > len(classes):
                raise bad_setting(f"generated.{name}.classes", f"it has only {len(classes)}.")
            classes = classes if CATALOGUE[name].holds == "frames" else classes[: size.classes]
            origin = Generate(config.data_dir, name, classes, size.train, size.test)
        elif counts := CATALOGUE[name].always_generated:
            origin = Generate(config.data_dir, name, classes, *counts)
    packs = spec_of(origin.layout).packs.values()
    prefer = name if any(p.holds_several for p in packs if p.layout == origin.layout) else None
    if variant := dataset.variant:
        if not (variants := list(spec_of(origin.layout).variants)):
            raise bad_setting(f"{key}.variant", "this dataset has no variants.")
        if variant not in variants:
            raise bad_setting(f"{key}.variant", unknown("variant", variant, variants))
        prefer = None if variant == variants[0] else variant
    task = _task(name, dataset, spec_of(origin.layout).holds)
    if dataset.features and not (task and task.classifies_shapes):
        raise bad_setting(f"{key}.features", "only shapes take them, to be classified.")
    features = tuple(name for name in FEATURES if name in dataset.features)
    whole = Resolved(name, config.data_dir, origin, prefer, dataset.up, classes, version=version)
    return replace(whole, features=features, task=task)


def _task(name: str, dataset: Dataset, holds: Holds) -> Task | None:
    if not (named := dataset.task or CATALOGUE.get(name, OWN_SHAPES).task):
        return task_for(holds)
    if (task := task_named(named)).holds != holds:
        cause = f"'{named}' is a task on {task.holds}, and this dataset holds {holds}."
        raise bad_setting(f"datasets.{name}.task", cause)
    return task


def _with_split_records(datasets: dict[str, Resolved]) -> dict[str, Resolved]:
    """Names for the same files share one record, or one's test shapes could train another."""
    by_version: dict[str, dict[str, Local]] = {}
    for name, dataset in datasets.items():
        own = dataset.origin
        is_split = dataset.spec is OWN_SCENES or (dataset.classes and dataset.holds == "shapes")
        if isinstance(own, Local) and is_split:
            by_version.setdefault(dataset.version, {})[name] = own
    recorded = {}
    for version, origins in by_version.items():
        paths = [SPLIT_RECORDS / f"{name}.csv" for name in sorted(origins)]
        # A dataset that was renamed goes on with the record that knows its files.
        known = (path for path in sorted(SPLIT_RECORDS.glob("*.csv")) if knows(path, version))
        record = SplitRecord.at(next(chain(filter(Path.exists, paths), known, paths)), version)
        for name, origin in origins.items():
            whole, origin = datasets[name], replace(origin, splits=record)
            recorded[name] = replace(whole, origin=origin, vanished=_vanished(whole, record))
    return recorded


def _vanished(dataset: Resolved, record: SplitRecord) -> frozenset[str]:
    known = record.classes()
    if known is None:  # in a record of release 0.2.0, only the folders' names tell
        is_by_folder = dataset.origin.layout == GENERIC
        known = {_class_folder(file) for file in record.files() if is_by_folder} - {""}
    return frozenset(vanished(known, set(dataset.classes)))


def _class_folder(file: str) -> str:
    *folders, _ = composed(file.removeprefix("'")).split("/")  # the quote is for spreadsheets
    return meaning[0] if (meaning := class_and_split(tuple(folders))) else ""


def _download(name: str, dataset: Dataset, config: Config) -> Download:
    packs = CATALOGUE[name].packs
    pack = dataset.pack or next(iter(packs))
    if pack not in packs:
        raise bad_setting(f"datasets.{name}.pack", unknown("pack", pack, packs))
    archives = packs[pack].archives
    if dataset.mirrors:
        if len(archives) != 1:
            raise bad_setting(
                f"datasets.{name}.mirrors",
                "it is not one archive; place it by hand, or give a 'path'.",
            )
        (archive,) = archives
        archives = (archive.model_copy(update={"mirrors": dataset.mirrors}),)
    own = tuple(sorted({mirror.checksum or mirror.url for mirror in dataset.mirrors}))
    download = Download(config.data_dir, archives, dataset.licence_accepted, name, pack, own)
    if (first := first_checksum(download)) and all(
        path.exists() for path in download.archive_paths
    ):
        checksum = archive_checksum(download)
        if checksum != first:
            return replace(download, replaced_by=checksum)
    return download


def _keep_classes(name: str, dataset: Dataset, whole: Resolved) -> Resolved:
    if whole.spec is OWN_SCENES and not dataset.subset_of:
        return whole
    narrowed = dataset.classes or dataset.exclude or dataset.subset_of
    if whole.holds != "shapes" and (narrowed or (dataset.up and whole.holds != "scenes")):
        raise bad_setting(
            f"datasets.{name}", "only shapes take 'classes', 'exclude', 'up' or 'subset_of'."
        )
    if not whole.classes or whole.holds == "frames":
        if narrowed:
            raise bad_setting(f"datasets.{name}", "its shapes have no labels to choose by.")
        return whole
    for key, named in (("classes", dataset.classes or ()), ("exclude", dataset.exclude)):
        for one in named:
            if one not in whole.classes and one not in whole.vanished:
                raise bad_setting(f"datasets.{name}.{key}", unknown("class", one, whole.classes))
    expected = {*whole.classes, *(() if dataset.subset_of else whole.vanished)}
    kept = set(dataset.classes or expected) - set(dataset.exclude)
    if gone := kept & whole.vanished:
        raise bad_setting(f"datasets.{name}", f"it {no_longer_has(gone)}")
    if not kept:
        raise bad_setting(f"datasets.{name}.exclude", "it leaves no class.")
    excluded = {*whole.classes, *whole.excluded} - kept
    return replace(whole, name=name, classes=tuple(sorted(kept)), excluded=tuple(sorted(excluded)))
