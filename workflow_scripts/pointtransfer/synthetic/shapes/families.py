"""A class is a family of shapes: a recipe, seeded by its name, of parts fixed to a body.

Its rough proportions give a little away, as a real class's do, which a deep network needs to get
started. Which parts occur, and where, tells the rest, and is what pre-training can learn.
"""

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np

from pointtransfer.synthetic.shapes.parts import BULKY, PARTS, Mesh, join

# Raising any of these makes the classes harder to tell apart.
OUTLINE_SPREAD = 0.1  # standard deviation of the logarithm of each side of the whole shape
BODY_SPREAD = 0.1  # the same for the body
PART_SPREAD = 0.1  # the same for an attached part
MOST_TURN = 60  # degrees by which a shape may face away from the front
PLACEMENT_SPREAD = 0.1  # how far a part wanders over the body, in half-sides
OMISSION_CHANCE = 0.05  # that a shape lacks one given attachment of its family
STRAY_CHANCE = 0.15  # that a shape has an attachment that says nothing about its family

FAMILY_OUTLINE_SPREAD = 0.6  # as OUTLINE_SPREAD, between families: raising it makes them easier
ATTACHMENTS = 3
ARRANGEMENTS = ("single", "mirrored", "ring", "stack")
SIDES = ((2, 1), (2, -1), (0, 1), (0, -1), (1, 1))  # (axis, sign): top, bottom, front, back, flank


@dataclass(frozen=True)
class Attachment:
    part: str
    part_axis: int
    size: float  # half a side, where the body's is about 1
    side: tuple[int, int]
    spot: np.ndarray  # (3,) where on that side, in half-sides of the body
    arrangement: str


@dataclass(frozen=True)
class Family:
    body: str
    attachments: tuple[Attachment, ...]
    outline: np.ndarray


def seeded(*key: object) -> np.random.Generator:
    """A generator that depends on `key` alone, in every process."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(key).encode()).digest()))


@cache
def family(name: str) -> Family:
    rng = seeded("family", name)
    sides = rng.choice(len(SIDES), ATTACHMENTS, replace=False)
    body = list(BULKY)[rng.integers(len(BULKY))]
    attachments = tuple(_invent_attachment(SIDES[side], rng) for side in sides)
    return Family(body, attachments, rng.lognormal(0, FAMILY_OUTLINE_SPREAD, 3))


def draw_shape(name: str, rng: np.random.Generator) -> Mesh:
    """One member of the family called `name`: z up, centred, with a diagonal of 1."""
    recipe = family(name)
    attachments = [each for each in recipe.attachments if rng.random() >= OMISSION_CHANCE]
    if rng.random() < STRAY_CHANCE:
        attachments.append(_invent_attachment(SIDES[rng.integers(len(SIDES))], rng))
    body = rng.lognormal(0, BODY_SPREAD, 3)
    pieces = [piece for each in attachments for piece in _attach(each, body, rng)]
    shape = join([BULKY[recipe.body].scaled(body), *pieces])
    outline = recipe.outline * rng.lognormal(0, OUTLINE_SPREAD, 3)
    shape = shape.scaled(outline / np.ptp(shape.vertices, axis=0))
    return shape.turned(np.radians(rng.uniform(-MOST_TURN, MOST_TURN))).normalised()


def _invent_attachment(side: tuple[int, int], rng: np.random.Generator) -> Attachment:
    return Attachment(
        part=list(PARTS)[rng.integers(len(PARTS))],
        part_axis=int(rng.integers(3)),
        size=rng.uniform(0.4, 0.65),
        side=side,
        spot=rng.uniform(-0.5, 0.5, 3),
        arrangement=ARRANGEMENTS[rng.integers(len(ARRANGEMENTS))],
    )


def _attach(attachment: Attachment, body: np.ndarray, rng: np.random.Generator) -> list[Mesh]:
    """The copies of one part, placed on a body with the given half-sides."""
    axis, sign = attachment.side
    size = attachment.size * rng.lognormal(0, PART_SPREAD, 3)
    part = PARTS[attachment.part].along(attachment.part_axis).scaled(size)
    outwards = sign * np.eye(3)[axis]
    reach = np.abs(part.vertices[:, axis]).max()

    spot = attachment.spot + rng.normal(0, PLACEMENT_SPREAD, 3)
    spot[axis] = 0.9 * sign
    across = 0 if axis == 1 else 1
    if axis == 2 and attachment.arrangement in ("mirrored", "ring"):
        spot[across] = rng.uniform(0.7, 1)  # copies near the vertical would fall on each other
    part = part.moved(spot * body + reach * outwards)

    match attachment.arrangement:
        case "mirrored":
            return [part, part.scaled(1 - 2 * np.eye(3)[across if axis == 2 else axis])]
        case "ring":
            count = int(rng.integers(3, 6))
            return [part.turned(2 * np.pi * i / count) for i in range(count)]
        case "stack":
            step = max(1.8 * reach, 0.4) * outwards
            return [part.moved(i * step) for i in range(rng.integers(2, 4))]
    return [part]
