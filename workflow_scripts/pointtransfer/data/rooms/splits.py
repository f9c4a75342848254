"""Fixed train, validation and test splits of S3DIS's rooms."""

import hashlib
from collections.abc import Iterable, Sequence

from pointtransfer.data.splits import HELD_OUT_SHARES

TEST_AREA = "Area_5"


def name_hash(name: str) -> int:
    """The same on every machine, wherever the dataset lies."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "big")


def split_rooms(names: Sequence[str]) -> list[str]:
    """Each room's split. Validation takes a share of each training area, and at least one room."""
    areas = {name: name.partition("/")[0] for name in names}
    others = sorted((name for name in names if areas[name] != TEST_AREA), key=name_hash)
    held_out = [name for area in set(areas.values()) for name in _validation_rooms(others, area)]
    splits = dict.fromkeys(others, "train") | dict.fromkeys(held_out or others[:1], "validation")
    return [splits.get(name, "test") for name in names]


def split_by_area(names: Iterable[str], training: int, test: int) -> list[str]:
    """Each room's split when one area trains and one tests. The other rooms get ""."""
    areas = {name: name.partition("/")[0] for name in names}
    held_out = _validation_rooms(areas, f"Area_{training}", fewest=1)
    splits = {f"Area_{training}": "train", f"Area_{test}": "test"}
    return ["validation" if name in held_out else splits.get(areas[name], "") for name in areas]


def _validation_rooms(names: Iterable[str], area: str, fewest: int = 0) -> list[str]:
    own = sorted((name for name in names if name.partition("/")[0] == area), key=name_hash)
    return own[: max(fewest, round(HELD_OUT_SHARES["validation"] * len(own)))]
