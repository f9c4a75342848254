"""A generated stand-in for S3DIS, in its native layout, for demos and tests."""

from collections import Counter
from pathlib import Path

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.data.rooms.s3dis import ANNOTATIONS, LAYOUT, ROOM_COUNTS
from pointtransfer.data.rooms.splits import TEST_AREA
from pointtransfer.synthetic.furnishing import scan_room
from pointtransfer.synthetic.stand_ins import stand_in

TRAINING_AREAS = [area for area in ROOM_COUNTS if area != TEST_AREA]
ROW = "%.3f %.3f %.3f %d %d %d\n"


def generate_rooms(folder: Path, *, train: int, test: int) -> None:
    """Writes `test` rooms in Area 5 and `train` in the others. `folder` is absent or empty."""
    if train < 2 or test < 1:
        raise UserError(
            f"cannot generate {train} training and {test} test rooms: {LAYOUT} needs at least "
            "2 and 1, as one training room is held out for validation."
        )
    areas = [TRAINING_AREAS[i % len(TRAINING_AREAS)] for i in range(train)] + [TEST_AREA] * test
    with stand_in(LAYOUT, folder) as draft:
        for area, count in Counter(areas).items():
            for number in range(1, count + 1):
                rng = np.random.default_rng([*area.encode(), number])
                _write_room(draft / area / f"office_{number}", rng)
        _damage(draft / TEST_AREA / "office_1" / ANNOTATIONS / "ceiling_1.txt")


def _write_room(folder: Path, rng: np.random.Generator) -> None:
    (folder / ANNOTATIONS).mkdir(parents=True)
    seen: Counter[str] = Counter()
    texts = []
    for name, rows in scan_room(rng):
        seen[name] += 1
        texts.append("".join(ROW % tuple(row) for row in rows.tolist()).encode())
        (folder / ANNOTATIONS / f"{name}_{seen[name]}.txt").write_bytes(texts[-1])
    (folder / f"{folder.name}.txt").write_bytes(b"".join(texts))


def _damage(path: Path) -> None:
    """Puts a NUL between two colours, as the real archive has."""
    path.write_bytes(b"\0".join(path.read_bytes().rsplit(b" ", 1)))
