"""The names of a comparison and of its expected range, as the claims' tables print them."""

from math import exp, inf, isfinite

from pointtransfer.cells.data import Selection
from pointtransfer.exhibits.claims.effects import has_threshold, is_ratio
from pointtransfer.exhibits.notes import class_count
from pointtransfer.exhibits.style import dataset_title, title
from pointtransfer.studies.claims import Part
from pointtransfer.studies.evidence import Key, Pairing, Result, measured_on
from pointtransfer.studies.study import MAIN_SOURCE

_USUAL = ("", "gradients", "last layer", "normals at layer 2", f"from {dataset_title(MAIN_SOURCE)}")


def name_of(part: Part, pairing: Pairing) -> str:
    """What the two sides differ in, and then what they share."""
    key, rival = pairing.key, pairing.rival_key
    ours, theirs = _words(key, pairing.chosen[0][0]), _words(rival, pairing.rivals[0][0])
    differing = [topic for topic in theirs if ours[topic] != theirs[topic] and theirs[topic]]
    first, second = (", ".join(side[topic] for topic in differing) for side in (ours, theirs))
    if has_threshold(part):
        second = f"halfway from chance to the {second}"
    shared = [word for topic, word in ours.items() if topic not in differing and word not in _USUAL]
    shared += ["generated data"] * pairing.generated
    shared += ["validation split"] * (key.split == "validation")
    shared += [part.measure] * is_ratio(part)
    return f"{first[0].upper()}{first[1:]} against {second} ({', '.join(shared)})"


def _words(key: Key, cell: Result) -> dict[str, str]:
    def dataset(name: str, shapes: Selection | None) -> str:
        count = class_count(shapes) if shapes else ""
        return dataset_title(name) + f" with {count}" * bool(count)

    forms = {
        "backbone": title(key.backbone),
        "strategy": title(key.strategy),
        "source": f"from {dataset(key.source, cell.encoder.source)}",
        "target": f"on {dataset(key.target, measured_on(cell))}",
        "protocol": title(key.protocol),
        "layer": f"{key.layer} layer",
        "regularised_layer": f"normals at layer {key.regularised_layer}",
        "batch_size": f"batch {key.batch_size}",
        "train_area": f"Area {key.train_area}",
    }
    return {field: form if getattr(key, field) else "" for field, form in forms.items()}


def claimed(part: Part) -> str:
    """Where the claim puts the effect."""
    least, most = part.expected
    if isfinite(most - least):
        return f"within ±{most:g}"
    side, end = ("above", least) if most == inf else ("below", most)
    return f"{side} ×{exp(end):g}" if is_ratio(part) else f"{side} {end:+g}".replace("+0", "0")
