"""Kinds of procedural furniture and household objects. Each stands on z = 0 and faces along x."""

from itertools import pairwise

import numpy as np

from pointtransfer.synthetic.shapes.designs import (
    Design,
    at_corners,
    block,
    extruded,
    in_ring,
    mirrored,
    rod,
)
from pointtransfer.synthetic.shapes.parts import (
    BOWL,
    BOX,
    CONE,
    CYLINDER,
    PARTS,
    SPHERE,
    TRAY,
    Mesh,
    lathe,
)

_TUBE = lathe([(1, -1), (1, 1)], 10)
_ROUND_TRAY = lathe([(0, -1), (0.8, -1), (1, -0.4), (1, 1)], 10)


def _support(d: Design, x: float, y: float, height: float) -> list[Mesh]:
    """What carries a top with half-sides `x` and `y`."""
    thick, inset, post = d.size(0.015, 0.06), d.share(0.7, 0.97), d.pick(BOX, CYLINDER)
    match d.pick("legs", "legs", "braced", "splayed", "panels", "pedestal", "star"):
        case "legs":
            return at_corners(block(thick, thick, 0, height, post), x * inset, y * inset)
        case "braced":
            level = height * d.share(0.15, 0.6)
            brace = block(x * inset, d.pick(thick, y * inset), level, level + thick)
            legs = at_corners(block(thick, thick, 0, height, post), x * inset, y * inset)
            return [*legs, *mirrored(brace.moved((0, y * inset - brace.vertices[:, 1].max(), 0)))]
        case "splayed":
            leg = rod((x, y, 0), (x * d.share(-0.9, 0.7), y * inset, height), thick, post)
            return [one for side in mirrored(leg) for one in mirrored(side, 0)]
        case "panels":
            return mirrored(block(x * inset, thick / 2, 0, height).moved((0, y * inset, 0)))
        case "pedestal":
            foot, stem = d.share(0.4, 0.9), thick * d.size(1, 4)
            return [block(x * foot, y * foot, 0, thick, post), block(stem, stem, 0, height, post)]
    spoke = rod((0, 0, height * d.share(0.1, 0.4)), (min(x, y), 0, 0), thick)
    return [*in_ring(spoke, d.count(3, 5)), block(thick, thick, height / 8, height, post)]


def table(d: Design) -> list[Mesh]:
    x, height = d.size(0.3, 0.6), d.size(0.4, 1.1)
    y, top = x * d.size(0.9, 2.8), height + d.size(0.02, 0.14)
    parts = [block(x, y, height, top, d.pick(BOX, BOX, CYLINDER)), *_support(d, x, y, height)]
    if d.has(0.4):  # drawers
        wide = y * d.share(0.2, 0.4)
        unit = block(x, wide, height * d.share(0, 0.7), height).moved((0, y - wide, 0))
        parts += mirrored(unit)[: d.count(1, 2)]
    if d.has(0.25):
        parts.append(block(0.01, y, height * d.share(0, 0.6), height).moved((-x, 0, 0)))
    if d.has(0.15):
        deep = x * d.share(0.1, 0.5)
        parts.append(block(deep, y, top, top + d.size(0.15, 0.8)).moved((deep - x, 0, 0)))
    if d.has(0.15):  # a wing
        wing = [parts[0].scaled(np.array([1.5, 0.3, 1])), block(0.02, 0.3 * y, 0, height)]
        parts += [wing[0].moved((2 * x, 0.7 * y, 0)), wing[1].moved((3.4 * x, 0.7 * y, 0))]
    return parts


def seat(d: Design) -> list[Mesh]:
    x, height, thick = d.size(0.35, 0.5), d.size(0.5, 1.0), d.size(0.03, 0.15)
    y, top = x * d.pick(1, 1, 1, 3) * d.size(0.9, 1.2), height + thick
    parts = [block(x, y, height, top, d.pick(BOX, BOX, CYLINDER)), *_support(d, x, y, height)]
    tall, lean = d.size(0.5, 1.3), d.share(0, 0.3)
    if d.has(0.85):
        low, slats = tall * d.pick(0, 0, 0.4, 0.7), d.count(2, 5)
        foot, head = np.array([-x, 0, top]), np.array([-x - lean * tall, 0, top + tall])
        start = foot + (head - foot) * low / tall
        parts.append(rod(start, head, thick / 2, BOX).scaled(np.array([1, 2 * y / thick, 1])))
        parts += [rod(foot, head, 0.025).moved((0, at, 0)) for at in np.linspace(-y, y, slats)]
    if d.has(0.45):
        level = top + d.size(0.25, 0.45)
        parts += mirrored(rod((-x, y, level), (x, y, level), 0.04, BOX))
        parts += mirrored(block(d.pick(0.03, x / 2), 0.03, top, level).moved((x / 2, y, 0)))
    return parts


def couch(d: Design) -> list[Mesh]:
    x, lift, arm = d.size(0.4, 0.55), d.size(0.02, 0.2), d.size(0.04, 0.16)
    y, top, soft = d.size(0.45, 1.6), lift + d.size(0.2, 0.45), d.pick(BOX, BOX, CYLINDER.along(1))
    back = block(d.size(0.07, 0.16), y, lift, top + d.size(0.3, 0.6), soft).moved((-x, 0, 0))
    parts = [block(x, y, lift, top), back, *at_corners(block(0.03, 0.03, 0, lift), x, y)]
    if d.has(0.8):
        parts += mirrored(block(x, arm, lift, top + d.size(0.12, 0.35)).moved((0, y + arm, 0)))
    cushions = d.count(0, 3)
    for place in range(cushions):
        at = y * ((2 * place + 1) / cushions - 1)
        parts.append(block(0.9 * x, 0.95 * y / cushions, top, top + 0.1).moved((0.1 * x, at, 0)))
    if d.has(0.25):
        long = d.size(0.3, 0.8)
        parts.append(block(long, 0.35 * y, lift, top).moved((x + long, 0.65 * y, 0)))
    return parts


def bed(d: Design) -> list[Mesh]:
    y, lift = d.size(0.45, 0.95), d.size(0.03, 0.3)
    top = lift + d.size(0.15, 0.45)
    parts = [block(1, y, lift, top), *at_corners(block(0.04, 0.04, 0, lift), 0.96, y)]
    for end, chance, tall in ((-1, 0.85, d.size(0.25, 0.8)), (1, 0.4, d.size(0.05, 0.35))):
        if d.has(chance):
            parts.append(block(0.03, y, lift, top + tall).moved((end, 0, 0)))
    if d.has(0.7):
        pillow = block(0.18, 0.4 * y, top, top + d.size(0.1, 0.25), SPHERE)
        parts += mirrored(pillow.moved((-0.75, y / 2, 0)))
    if d.has(0.25):
        tall = d.size(1.1, 1.9)
        parts += at_corners(block(0.035, 0.035, 0, tall), 1, y)
        parts += [block(1, y, 0.8 * tall, 0.9 * tall)] * d.has(0.5)
    return parts


def cabinet(d: Design) -> list[Mesh]:
    x, y, lift = d.size(0.15, 0.4), d.size(0.3, 0.9), d.size(0.01, 0.3)
    top, rows = lift + d.size(0.45, 1.9), d.count(1, 5)
    levels, lip = np.linspace(lift, top, rows + 1), d.share(1, 1.12)
    parts = at_corners(block(0.025, 0.025, 0, lift), 0.9 * x, 0.9 * y)
    parts.append(block(x * lip, y * lip, top, top + 0.03))
    if d.has(0.6):
        front = d.pick(0.01, 0.01, 0.9 * x)  # a panel, or a whole drawer
        parts.append(block(x, y, lift, top))
        for low, high in pairwise(levels):
            parts.append(block(front, 0.9 * y, low + 0.02, high - 0.02).moved((x - front, 0, 0)))
            parts.append(block(0.02, 0.2 * y, high - 0.1, high - 0.07).moved((x + 0.02, 0, 0)))
    else:
        parts += [block(x, y, level, level + 0.02) for level in levels[:-1]]
        walls = np.linspace(-y, y, d.count(2, 4))
        parts += [block(x, 0.01, lift, top).moved((0, at, 0)) for at in walls]
        parts += [block(0.01, y, lift, top).moved((-x, 0, 0))] * d.has(0.6)
    if d.has(0.15):
        parts.append(
            block(0.02, y * d.share(0.5, 1), top, top + d.size(0.3, 0.9)).moved((-x, 0, 0))
        )
    return parts


def basin(d: Design) -> list[Mesh]:
    x, deep, hollow = d.size(0.3, 0.5), d.size(0.2, 0.65), d.pick(TRAY, BOWL, _ROUND_TRAY)
    y, lift = x * d.size(0.65, 2.6), d.pick(0.02, 1) * d.size(0.2, 0.8)
    top, stem = lift + deep, d.share(0.25, 0.8)
    parts = [block(x, y, lift, top, hollow), block(x * stem, y * stem, 0, lift, CYLINDER)]
    if d.has(0.7):
        parts.append(block(1.15 * x, y + 0.15 * x, lift, top, d.pick(hollow, TRAY)))
    if d.has(0.4):  # a tank
        thick = d.size(0.08, 0.2)
        parts.append(block(thick, y, top - 0.1, top + d.size(0.3, 0.8)).moved((-x - thick, 0, 0)))
    elif d.has(0.6):  # a tap
        bend = (-x, 0, top + d.size(0.1, 0.4))
        parts += [rod((-x, 0, top), bend, 0.025), rod(bend, (-x / 2, 0, bend[2]), 0.025)]
    return parts


def panel(d: Design) -> list[Mesh]:
    """Screens, signs, doors and whatever opens on a hinge."""
    y, tall, thick = d.size(0.3, 0.7), d.size(0.5, 1.3), d.size(0.01, 0.12)
    lift, lean = d.pick(0.02, 1, 1) * d.size(0.1, 0.5), d.pick(0, 1) * d.share(0, 0.4)
    sheet = rod((0, 0, lift), (-lean * tall, 0, lift + tall), thick, BOX)
    parts = [sheet.scaled(np.array([1, y / thick, 1]))]
    if d.has(0.8):
        x, wide = d.size(0.12, 0.4), y * d.share(0.3, 1)
        foot = block(x, wide, 0, 0.03, d.pick(BOX, CYLINDER)).moved((x * d.pick(0, 0, 1), 0, 0))
        parts += [foot, block(0.03, d.size(0.03, 0.12), 0, lift + tall / 3).moved((-thick, 0, 0))]
    if d.has(0.25):
        x = d.size(0.05, 0.35)
        parts.append(block(x, 0.7 * y, lift + 0.1 * tall, lift + 0.8 * tall).moved((-x, 0, 0)))
    return parts


def vessel(d: Design) -> list[Mesh]:
    """Turned on a lathe."""
    tall, knots = d.size(0.5, 4), d.count(2, 6)
    heights = np.cumsum([0] + [d.size(0.3, 1.5) for _ in range(knots - 1)])
    radii = [d.share(0.12, 0.9) for _ in range(knots)]
    profile = [(0.0, 0.0), *zip(radii, heights * tall / heights[-1], strict=True)]
    parts = [lathe(profile + [(0, tall)] * d.has(0.4), d.pick(4, 12, 12, 12))]
    if d.has(0.3):
        grip = PARTS["torus"].along(1).scaled(tall * d.size(0.12, 0.25))
        parts += mirrored(grip.moved((max(radii), 0, tall / 2)), 0)[: d.count(1, 2)]
    if d.has(0.15):
        parts.append(rod((0, 0, tall / 3), (max(radii) + d.size(0.3, 0.8), 0, tall), 0.08))
    return parts


def lamp(d: Design) -> list[Mesh]:
    foot, tall, thick = d.size(0.12, 0.35), d.size(0.5, 2), d.size(0.012, 0.06)
    reach = d.pick(0, 0, 1) * d.size(0.2, 0.8)
    elbow, end = (-reach * d.share(0, 0.5), 0, tall * d.share(0.5, 1)), (reach, 0, tall)
    wide, shade = d.size(0.1, 0.4), d.pick(CONE, SPHERE, _TUBE, BOWL, BOX)
    arm = [rod(elbow, end, thick), block(wide, wide, 0, d.size(0.15, 0.5), shade).moved(end)]
    arms = d.pick(1, 1, 3) if reach else 1
    base = block(foot, foot, 0, d.size(0.02, 0.3), d.pick(BOX, CYLINDER, CONE, SPHERE))
    return [base, rod((0, 0, 0), elbow, thick), *(p for part in arm for p in in_ring(part, arms))]


def stack(d: Design) -> list[Mesh]:
    """Steps, ramps and other extrusions, one on another."""
    x, y, level, shift, parts = d.size(0.4, 1.2), d.size(0.15, 1.2), 0.0, d.pick(0, 1), []
    rise, shrink, slope, start = d.size(0.1, 0.6), d.share(0.5, 0.95), d.pick(1, 1, 0.6, 0.1), x
    for _ in range(d.count(1, 7)):
        outline = [(-x, 0.0), (x, 0.0), (x * slope, rise), (-x * slope, rise)]
        parts.append(extruded(outline, y).moved((shift * (x - start), 0, level)))
        x, y, level = x * shrink, y * (1 if shift else shrink), level + rise
    return parts
