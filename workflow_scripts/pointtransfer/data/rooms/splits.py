"""Fixed train, validation and test splits of rooms."""

import hashlib
from collections.abc import Iterable, Sequence

from pointtransfer.data.rooms.s3dis import TEST_AREA, Room
from pointtransfer.data.splits import HELD_OUT_SHARES


def name_hash(room: Room) -> int:
    return _hash(room.name)


def _hash(name: str) -> int:
    """The same on every machine, wherever the dataset lies."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "big")


def split_rooms(rooms: Sequence[Room]) -> list[str]:
    """Each room's split. Validation takes a share of each training area, and at least one room."""
    others = sorted((room for room in rooms if room.area != TEST_AREA), key=name_hash)
    held_out = []
    for area in {room.area for room in others}:
        names = [room.name for room in others if room.area == area]
        held_out += names[: round(HELD_OUT_SHARES["validation"] * len(names))]
    held_out = held_out or [room.name for room in others[:1]]
    return [
        "test" if room.area == TEST_AREA else "validation" if room.name in held_out else "train"
        for room in rooms
    ]


def split_by_area(names: Iterable[str], training: int, test: int) -> list[str]:
    """Each room's split when one area trains and one tests. The other rooms get ""."""
    areas = {name: name.partition("/")[0] for name in names}
    own = sorted((name for name in areas if areas[name] == f"Area_{training}"), key=_hash)
    held_out = own[: max(1, round(HELD_OUT_SHARES["validation"] * len(own)))]
    splits = {f"Area_{training}": "train", f"Area_{test}": "test"}
    return ["validation" if name in held_out else splits.get(areas[name], "") for name in areas]
