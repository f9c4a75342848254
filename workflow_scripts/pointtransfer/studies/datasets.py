"""Resolves a dataset's name to where its shapes come from and which classes are kept."""

import difflib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

from pointtransfer.cells.data import (
    Download,
    Generate,
    Local,
    Origin,
    Prepare,
    SceneSettings,
    Selection,
)
from pointtransfer.cells.split_record import SplitRecord
from pointtransfer.config.loading import bad_setting
from pointtransfer.config.schema import Config, Dataset
from pointtransfer.core.digests import digest_of
from pointtransfer.core.errors import UserError, unknown
from pointtransfer.data.checksums import archive_checksum, local_checksum
from pointtransfer.data.layouts import GENERIC, OWN_LAYOUTS, Survey, survey
from pointtransfer.registry.catalogue import (
    CATALOGUE,
    NOTICE_FILE,
    OWN_SCENES,
    OWN_SHAPES,
    DatasetSpec,
    Holds,
    spec_of,
)
from pointtransfer.registry.plugins import Plugin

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

    @property
    def spec(self) -> DatasetSpec:
        return spec_of(self.origin.layout)

    @property
    def holds(self) -> Holds:
        return self.spec.holds

    def select(self, points: int, *splits: str) -> Selection:
        prepared = Prepare(self.data_dir, self.origin, self.prefer, self.up, points)
        return Selection(self.name, prepared, self.classes, self.excluded, splits)


def resolve_datasets(config: Config) -> dict[str, Resolved]:
    for name in config.generated or ():
        if name not in CATALOGUE:
            raise bad_setting("generated", unknown("dataset", name, CATALOGUE))
    written = dict.fromkeys(CATALOGUE, Dataset()) | config.datasets
    if "none" in written:
        raise bad_setting("datasets.none", "that is the source of scratch cells; use another name.")
    _refuse_misspelt(config)
    resolved = {
        name: _keep_classes(name, dataset, _whole(name, dataset, config))
        for name, dataset in written.items()
        if not dataset.subset_of
    }
    resolved |= _with_split_records(resolved)
    for name, dataset in written.items():
        if parent := dataset.subset_of:
            if parent not in resolved:
                raise bad_setting(
                    f"datasets.{name}.subset_of", unknown("dataset", parent, resolved)
                )
            resolved[name] = _keep_classes(name, dataset, resolved[parent])
    return resolved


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
    if dataset.path:
        origin, classes = _local(name, dataset, config)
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
    packs = spec_of(origin.layout).packs.values()
    prefer = name if any(p.holds_several for p in packs if p.layout == origin.layout) else None
    return Resolved(name, config.data_dir, origin, prefer, dataset.up, classes)


def _local(name: str, dataset: Dataset, config: Config) -> tuple[Local, tuple[str, ...]]:
    assert dataset.path
    key = f"datasets.{name}"
    try:
        reader = Plugin.at(dataset.reader) if dataset.reader else None
    except UserError as error:
        raise bad_setting(f"{key}.reader", str(error)) from None
    own_survey = CATALOGUE.get(name, OWN_SHAPES).survey
    if own_survey and (reader or dataset.labels):
        raise bad_setting(key, "'reader' and 'labels' are for your own data; use another name.")
    try:
        if own_survey:
            classes, files = resolve_name(own_survey)(dataset.path)
            found = Survey(next(iter(CATALOGUE[name].packs.values())).layout, classes, "z", files)
        else:
            found = survey(dataset.path, name, dataset.labels, reader)
    except UserError as error:
        hint = "" if own_survey else _other_name(dataset.path)
        raise bad_setting(f"{key}.path", f"{error}{hint}") from None
    scenes = None
    if spec_of(found.layout) is OWN_SCENES:
        chosen = (tuple(sorted(names)) for names in (dataset.classes or (), dataset.exclude))
        scenes = SceneSettings(dataset.block or 1.0, *chosen)
    elif dataset.block:
        raise bad_setting(f"{key}.block", f"it is for your own scenes, and this is {found.layout}.")
    checksum = local_checksum(dataset.path, found.files, config.data_dir)
    above = (*found.files, dataset.path)[0].absolute().parents
    generated = any((folder / NOTICE_FILE).exists() for folder in above)
    local = Local(dataset.path, checksum, found.layout, generated, dataset.labels, reader, scenes)
    single = [file for file in found.files if file.suffix.lower() not in (".h5", ".hdf5")]
    is_own = found.layout in (GENERIC, *OWN_LAYOUTS)
    return replace(local, files=len(single) * is_own), found.classes


def _other_name(path: Path) -> str:
    """Some datasets are read only under their own names."""
    for name, spec in CATALOGUE.items():
        with suppress(UserError):
            if spec.survey and resolve_name(spec.survey)(path):
                return f"\nIt holds {spec.title}, so name it '{name}'."
    return ""


def _with_split_records(datasets: dict[str, Resolved]) -> dict[str, Resolved]:
    """Names for the same files share one record, or one's test shapes could train another."""
    by_version: dict[str, dict[str, Local]] = {}
    for name, dataset in datasets.items():
        own = dataset.origin
        is_split = dataset.spec is OWN_SCENES or (dataset.classes and dataset.holds == "shapes")
        if isinstance(own, Local) and is_split:
            version = digest_of([own.checksum, own.labels, own.reader and own.reader.digest])
            by_version.setdefault(version, {})[name] = own
    recorded = {}
    for version, origins in by_version.items():
        paths = [SPLIT_RECORDS / f"{name}.csv" for name in sorted(origins)]
        record = SplitRecord.at(next(filter(Path.exists, paths), paths[0]), version)
        for name, origin in origins.items():
            recorded[name] = replace(datasets[name], origin=replace(origin, splits=record))
    return recorded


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
    if download.receipt.exists() and all(path.exists() for path in download.archive_paths):
        checksum = archive_checksum(download)
        if checksum != download.receipt.read_text():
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
            if one not in whole.classes:
                raise bad_setting(f"datasets.{name}.{key}", unknown("class", one, whole.classes))
    kept = set(dataset.classes or whole.classes) - set(dataset.exclude)
    if not kept:
        raise bad_setting(f"datasets.{name}.exclude", "it leaves no class.")
    excluded = {*whole.classes, *whole.excluded} - kept
    return replace(whole, name=name, classes=tuple(sorted(kept)), excluded=tuple(sorted(excluded)))
