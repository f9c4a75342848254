"""How names read, and which colour a strategy has, in every exhibit."""

from collections.abc import Iterable

from pointtransfer.cells.exhibits import Look
from pointtransfer.registry.catalogue import CATALOGUE
from pointtransfer.registry.tasks import all_tasks
from pointtransfer.studies.plugins import looks_of

_TITLES = {look.name: look.label for look in looks_of()}
COLOURS = {look.name: look.colour for look in looks_of() if look.colour}
_METRICS = {name: label for task in all_tasks() for name, label in task.metrics.items()}
# Paul Tol's muted palette, made for colour-blind readers.
CLASS_COLOURS = [
    *("#332288", "#88CCEE", "#44AA99", "#117733", "#999933"),
    *("#DDCC77", "#CC6677", "#882255", "#AA4499"),
]


def adopt(looks: Iterable[Look]) -> None:
    """Gives the config's plugins their titles and colours, in this process."""
    for look in looks:
        _TITLES[look.name] = look.label
        COLOURS.update({look.name: look.colour} if look.colour else {})


def title(name: str) -> str:
    """Of a backbone, strategy or protocol."""
    return _TITLES.get(name, name)


def dataset_title(name: str) -> str:
    return CATALOGUE[name].title if name in CATALOGUE else {"imagenet": "ImageNet"}.get(name, name)


def class_title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def metric_title(name: str) -> str:
    return _METRICS.get(name, name)


def measure_title(metric: str) -> str:
    """An accuracy of a few-shot size, or under a corruption, goes by that alone."""
    return metric_title(metric).removeprefix("accuracy_").replace("_", " ")


def in_a_row(names: Iterable[str], most: int = 6) -> str:
    """Such as "a, b and c", without repeats. Any beyond `most` are only counted."""
    every = list(dict.fromkeys(names))
    if len(every) > most:
        every[most - 1 :] = [f"{len(every) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(every[:-1]), *every[-1:]]))


def spelt(variant: dict[str, str], separator: str = ";") -> str:
    return separator.join(f"{key}={value}" for key, value in variant.items())


def plus_minus(spread: float | None) -> str:
    """What follows a mean. One seed has no spread."""
    return "" if spread is None else f" ± {spread:.1f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    size, unit = (3600, "h") if seconds >= 5400 else (60, "min") if seconds >= 90 else (1, "s")
    return f"{seconds / size:.{1 if seconds < 10 * size else 0}f} {unit}"
