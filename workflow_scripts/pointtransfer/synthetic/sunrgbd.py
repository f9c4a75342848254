"""A generated stand-in for SUN RGB-D, in its official formats, for demos and tests."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from pointtransfer.core.errors import UserError
from pointtransfer.data.detection.sunrgbd import FARTHEST_METRES, LAYOUT, METADATA, SCENES, SPLIT
from pointtransfer.synthetic.furniture import furnish
from pointtransfer.synthetic.ray_casting import Thing, cast
from pointtransfer.synthetic.stand_ins import stand_in

WIDTH, HEIGHT, FOCAL = 160, 120, 116.0
INTRINSICS = np.array([[FOCAL, 0, (WIDTH + 1) / 2], [0, FOCAL, (HEIGHT + 1) / 2], [0, 0, 1]])
FEWEST_PIXELS = 50  # of an object that is labelled
LOST_SHARE = 0.02
NOISE_AT_A_METRE = 0.001  # and it grows with the square of the depth
_BOX = [(field, object) for field in ("classname", "centroid", "coeffs", "orientation")]
_RECORD = [
    (field, object) for field in ("sequenceName", "depthpath", "K", "Rtilt", "groundtruth3DBB")
]


def generate_sunrgbd(folder: Path, *, train: int, test: int) -> None:
    """Writes `train` and `test` frames. `folder` is absent or empty."""
    if min(train, test) < 1:
        raise UserError(f"cannot generate {train} + {test} frames: {LAYOUT} needs one of each.")
    with stand_in(LAYOUT, folder) as draft:
        records, splits = [], {}
        for split, count in (("alltrain", train), ("alltest", test)):
            scenes = [f"{SCENES}/generated/{split}_{index:05}" for index in range(count)]
            records += [_write_scene(draft, scene) for scene in scenes]
            splits[split] = np.array([f"/{scene}" for scene in scenes], object)
        for name, content in (
            (METADATA, {"SUNRGBDMeta": np.array(records, _RECORD)}),
            (SPLIT, splits),
        ):
            (draft / name).parent.mkdir(parents=True)
            savemat(draft / name, content)


def _write_scene(draft: Path, scene: str) -> tuple[Any, ...]:
    """Writes the depth map, and returns its record."""
    rng = np.random.default_rng([*scene.encode()])
    things, origin = furnish(rng), np.array([0, 0, rng.uniform(1.1, 1.6)])
    pitch, roll = rng.uniform(-22, -8), rng.normal(0, 1.5)
    tilt = Rotation.from_euler("xy", [pitch, roll], degrees=True).as_matrix()
    down, right = (
        np.mgrid[1 : HEIGHT + 1, 1 : WIDTH + 1].reshape(2, -1) - INTRINSICS[1::-1, 2:]
    ) / FOCAL
    lengths = np.sqrt(right**2 + 1 + down**2)
    hits = cast(things, origin, (tilt @ ([right, np.ones_like(right), -down] / lengths)).T)

    depth = hits.distances / lengths
    depth[(depth > FARTHEST_METRES) | (rng.random(len(depth)) < LOST_SHARE)] = 0
    depth += NOISE_AT_A_METRE * depth**2 * rng.standard_normal(len(depth))
    millimetres = np.rint(depth * 1000).astype(np.uint16).reshape(HEIGHT, WIDTH)
    name = f"{scene}/depth/0000001.png"
    (draft / name).parent.mkdir(parents=True)
    Image.fromarray(millimetres << 3 | millimetres >> 13).save(draft / name, compress_level=1)

    visible = [
        thing for thing, seen in zip(things, hits.seen, strict=True) if seen >= FEWEST_PIXELS
    ]
    boxes = np.array([_annotation(thing, origin) for thing in visible if thing.name], _BOX)
    return scene, f"/{name}", INTRINSICS, tilt, boxes


def _annotation(thing: Thing, origin: np.ndarray) -> tuple[Any, ...]:
    box = thing.box
    heading = np.array([np.cos(box[6]), np.sin(box[6]), 0])
    return thing.name, box[:3] - origin, box[[4, 3, 5]] / 2, heading
