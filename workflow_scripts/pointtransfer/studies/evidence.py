"""Which of a run's cells count as evidence, and which the claims set against which."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pointtransfer.cells.analysis import Analysis, GradientNorms
from pointtransfer.cells.data import Selection
from pointtransfer.cells.segmentation import Segmentation
from pointtransfer.cells.transfer import Svm, Transfer
from pointtransfer.registry.components import SCRATCH
from pointtransfer.studies.claims import CLAIMS, UNTRAINED, Part

Result = Transfer | Analysis

_KINDS = {"pictures": "pictures", "scenes": "rooms"}  # by what a dataset holds
_PLAIN_MARKS = {"network", "study"}
_KNOWN_MARKS = {*_PLAIN_MARKS, "batch_size", "train_area"}
_METRICS = ("accuracy", "miou")
_CAD_MODELS = {"shapenet", "modelnet40", "modelnet10"}


class Key(NamedTuple):
    """What the seeds of a cell share. A field that does not apply is empty."""

    backbone: str
    network: str
    strategy: str
    source: str
    target: str
    kind: str
    protocol: str
    layer: str
    regularised_layer: str
    batch_size: str
    train_area: str
    study: str
    split: str


Seeds = dict[int, Result]
Side = list[list[Result]]  # seed groups, which are averaged seed by seed


@dataclass(frozen=True, eq=False)
class Pairing:
    """Cells and their rivals, on the seeds that all have."""

    key: Key
    rival_key: Key
    chosen: Side
    rivals: Side
    controls: Side
    pools: tuple[list[Side], list[Side]]  # what the chosen, and the rivals, share a variance with

    @property
    def cells(self) -> list[Result]:
        return [cell for seeds in (*self.chosen, *self.rivals, *self.controls) for cell in seeds]

    @property
    def seeds(self) -> int:
        return len(self.chosen[0])

    @property
    def generated(self) -> bool:
        return any(cell.generated for cell in self.cells)


def evidence_among(cells: Iterable[Result], regularised_layer: int | str) -> tuple[Result, ...]:
    """Those that some claim compares. `regularised_layer` is the config's own."""
    found = by_key(cell for cell in cells if not _is_swept(cell, str(regularised_layer)))
    made = (one for claim in CLAIMS for part in claim.parts for one in pairings(part, found))
    return tuple({cell.target: cell for one in made for cell in one.cells}.values())


def plain_among(cells: Iterable[Transfer], regularised_layer: int | str) -> tuple[Transfer, ...]:
    """Those on point clouds that vary no setting. A variant would count its cell once more."""
    own = str(regularised_layer)

    def is_plain(cell: Transfer) -> bool:
        plan = cell.encoder.pretraining
        layer = plan and plan.regularised_layer
        return (
            {key for key, _ in (*cell.encoder.marks, *cell.marks)} <= _PLAIN_MARKS
            and (not layer or own in (str(layer), cell.encoder.regularised_layer))
            and cell.layer != "first"
            and cell.scored_on.holds != "pictures"
            and not _is_swept(cell, own)
        )

    return tuple(filter(is_plain, cells))


def by_key(cells: Iterable[Result]) -> dict[Key, Seeds]:
    found: dict[Key, Seeds] = defaultdict(dict)
    for cell in cells:
        marks = dict([*cell.encoder.marks, *(cell.marks if isinstance(cell, Transfer) else ())])
        if _is_of_known_kind(cell) and {*marks} <= _KNOWN_MARKS:
            found[_key(cell, marks)][cell.encoder.seed] = cell
    return dict(found)


def pairings(part: Part, found: dict[Key, Seeds]) -> list[Pairing]:
    """A part names built-in backbones and strategies, so no plugin is ever among these."""
    groups: dict[tuple[Key, Key], list[tuple[Key, Key]]] = defaultdict(list)
    for key in (key for key, seeds in found.items() if _is_chosen(part, key, seeds)):
        # Each area holds out rooms of its own for validation, so those scores do not pair up.
        has_own_rooms = key.train_area and key.split == "validation"
        averaged = {part.mean_over: ""} if part.mean_over and not has_own_rooms else {}
        for rival in (key._replace(**change) for change in part.rivals):
            if rival != key and rival in found:
                groups[key._replace(**averaged), rival._replace(**averaged)].append((key, rival))
    made = []
    for names, pairs in groups.items():
        chosen, rivals = zip(*pairs, strict=True)
        controls = [key for key in (k._replace(**UNTRAINED) for k in chosen) if key in found]
        sides = [[found[key] for key in side] for side in (chosen, rivals, controls)]
        if seeds := sorted(set.intersection(*(set(one) for side in sides for one in side))):
            ours, theirs, untrained = ([[one[s] for s in seeds] for one in d] for d in sides)
            # An average varies less than a seed group, so it pools only with the other average.
            pools = [theirs], [ours]
            if len(pairs) == 1:
                pools = _pooled_with(chosen[0], found), _pooled_with(rivals[0], found)
            made.append(Pairing(*names, ours, theirs, untrained, pools))
    return made


def measured_on(cell: Result) -> Selection:
    return cell.scored_on if isinstance(cell, Transfer) else cell.shapes


def _pooled_with(key: Key, found: dict[Key, Seeds]) -> list[Side]:
    """The other seed groups that differ from this one only in their pre-training."""

    def pool(one: Key) -> tuple[Key, bool]:
        # Frozen random features can vary far more, or far less, than trained ones.
        is_random = one.strategy == SCRATCH and one.protocol != "finetune"
        return one._replace(**UNTRAINED), is_random

    own = pool(key)
    others = (other for other in found if other != key and other.network == key.network)
    return [[list(found[other].values())] for other in others if pool(other) == own]


def _is_of_known_kind(cell: Result) -> bool:
    """A subclass measures something else."""
    if isinstance(cell, Transfer):
        return type(cell) in (Transfer, Svm, Segmentation) and cell.metrics[0] in _METRICS
    return type(cell) is GradientNorms


def _key(cell: Result, marks: dict[str, str]) -> Key:
    encoder, shapes = cell.encoder, measured_on(cell)
    fitted_on = cell.fitted_on if isinstance(cell, Transfer) else cell.training
    return Key(
        backbone=encoder.family,
        network=encoder.backbone,
        strategy=encoder.strategy,
        source=encoder.source_name,
        target=shapes.name,
        kind=_KINDS.get(shapes.holds, "shapes"),
        protocol=cell.protocol if isinstance(cell, Transfer) else cell.name,
        layer=(cell.layer or "") if isinstance(cell, Transfer) else "",
        regularised_layer=encoder.regularised_layer or "",
        batch_size=marks.get("batch_size", ""),
        train_area=marks.get("train_area", ""),
        study="strl" if "batch_size" in marks else marks.get("study", ""),
        split="test" if "validation" in fitted_on.splits else "validation",
    )


def _is_chosen(part: Part, key: Key, seeds: Seeds) -> bool:
    return (
        key.backbone in part.backbones
        and all(getattr(key, field) in names for field, names in part.chosen.items())
        and (not part.on_like_data or _has_like_data(next(iter(seeds.values()))))
    )


def _has_like_data(cell: Result) -> bool:
    source, target = cell.encoder.source, measured_on(cell)
    assert source
    is_one_dataset = source.prepared.origin == target.prepared.origin
    return is_one_dataset or {source.name, target.name} <= _CAD_MODELS


def _is_swept(cell: Result, own_layer: str) -> bool:
    """A sweep's cell at the config's own values is the plain cell, and counts."""
    if not isinstance(cell, Transfer):
        return False
    plan, layer = cell.encoder.pretraining, dict(cell.values.pretraining).get("regularised_layer")
    is_marked = cell.swept or cell.encoder.swept or (plan and plan.swept)
    return bool(is_marked) or layer not in (None, own_layer)
