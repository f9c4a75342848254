"""Kinds of procedural vehicles, buildings, plants and figures. Each stands on z = 0."""

import numpy as np

from pointtransfer.synthetic.shapes.designs import (
    Design,
    at_corners,
    block,
    extruded,
    in_ring,
    leaves,
    mirrored,
    rod,
)
from pointtransfer.synthetic.shapes.parts import BOWL, BOX, CONE, CYLINDER, PYRAMID, SPHERE, Mesh

_WHEEL = CYLINDER.along(1)
_LEAVES = 250


def vehicle(d: Design) -> list[Mesh]:
    x, y, wheel = d.size(1.7, 4), d.pick(0.15, 1, 1, 1, 1) * d.size(0.8, 1.1), d.size(0.3, 0.5)
    waist, nose = wheel + d.size(0.45, 1.1), d.share(0.8, 1)
    roof, back, front = waist + d.size(0.4, 1.1), -x * d.share(0.4, 1), x * d.share(0.2, 0.9)
    rakes = d.share(0, 0.3) * (front - back), d.share(0.05, 0.35) * (front - back)
    body = [(-x, 0.7 * wheel), (x, 0.7 * wheel), (x * nose, waist * nose), (-x, waist)]
    cabin = [(back, waist), (front, waist), (front - rakes[1], roof), (back + rakes[0], roof)]
    tyres = at_corners(block(wheel, 0.12, 0, 2 * wheel, _WHEEL), x * d.share(0.55, 0.8), y)
    parts = [extruded(body, y), extruded(cabin, 0.88 * y), *tyres]
    if d.has(0.25):  # a load
        parts.append(block(0.6 * x, y, waist, roof + d.size(0.1, 1)).moved((-0.4 * x, 0, 0)))
    return parts


def craft(d: Design) -> list[Mesh]:
    """A long body with wings, fins or a superstructure."""
    radius, hull = d.size(0.06, 0.25), d.pick(SPHERE.along(0), CYLINDER.along(0), BOWL)
    parts = [block(1, radius, -radius, radius, hull)]
    for span in (d.size(0.4, 1.2), d.size(0.15, 0.45))[: d.count(0, 2)]:
        at, chord = d.share(-0.2, 0.3) if len(parts) == 1 else -0.85, span * d.size(0.1, 0.3)
        wing = rod((at, 0, 0), (at - span * d.share(0, 0.6), span, 0), chord, BOX)
        parts += mirrored(wing.scaled(np.array([1, 1, 0.08])))
    for _ in range(d.count(1, 2)):
        fin = block(d.size(0.05, 0.4), radius * d.size(0.08, 0.8), 0, radius + d.size(0.1, 0.6))
        parts.append(fin.moved((d.share(-0.9, 0.3), 0, 0)))
    return parts


def building(d: Design) -> list[Mesh]:
    parts, eaves, pitch = [], d.size(0.3, 1.8), d.pick(0.02, 1, 1) * d.size(0.3, 1)
    for wing in range(d.count(1, 3)):
        x, y, tall = d.size(0.4, 1), d.size(0.6, 1.8), eaves * d.share(0.6, 1)
        gable = extruded([(-1.0, -1.0), (1.0, -1.0), (d.pick(0.0, 0.0, -1.0), 1.0)], 1)
        roof = block(1.08 * x, 1.05 * y, tall, tall + pitch * x, d.pick(gable, gable, PYRAMID))
        place = np.array([d.share(-1.2, 1.2), d.share(-1.2, 1.2), 0]) * bool(wing)
        parts += [one.turned(wing * np.pi / 2).moved(place) for one in (block(x, y, 0, tall), roof)]
    if d.has(0.3):
        wide = d.size(0.05, 0.3)
        parts.append(block(wide, wide, 0, eaves + d.size(0.5, 1.5)).moved((0.2, 0.4, 0)))
    return parts


def plant(d: Design) -> list[Mesh]:
    trunk, wide, tall = d.size(0.05, 1.2), d.size(0.35, 1.1), d.size(0.7, 2.2)
    taper, hollow, thick = d.pick(0, 0, 0.9), d.share(0.1, 0.5), d.size(0.015, 0.06)
    clumps = d.count(1, 5)
    spots = d.own.normal(size=(_LEAVES, 3))
    spots *= d.own.random((_LEAVES, 1)) ** hollow / np.linalg.norm(spots, axis=1, keepdims=True)
    centres = d.own.normal(0, 0.45 * (clumps > 1), (clumps, 3))
    spots = spots / clumps**0.3 + centres[np.arange(_LEAVES) % clumps]
    spots[:, :2] *= 1 - taper * spots[:, 2:].clip(-1, 1)
    scale, middle = np.array([wide, wide, tall / 2]), np.array([0, 0, trunk + tall / 2])
    parts = [leaves(spots * scale + middle, d.size(0.03, 0.08), d.own)]
    parts.append(block(thick, thick, 0, middle[2], CYLINDER))
    parts += [rod((0, 0, trunk), one * scale + middle, thick / 2) for one in centres]
    if d.has(0.2):
        pot = d.size(0.2, 0.5)
        parts.append(block(pot, pot, -d.size(0.3, 0.9), 0, d.pick(BOWL, CYLINDER, BOX)))
    return parts


def mast(d: Design) -> list[Mesh]:
    thick = d.size(0.005, 0.03)
    parts = [rod((0, 0, 0), (*d.own.normal(0, 0.015, 2), 1), thick)]
    for _ in range(d.count(0, 2)):
        level, reach, size = d.share(0.6, 1), d.size(0.04, 0.4), d.size(0.015, 0.07)
        end = (reach, 0, level + reach * d.share(0, 0.4))
        head = block(size, size * d.pick(0.1, 1), -size, size, d.pick(BOX, SPHERE, CONE))
        arms = d.pick(1, 1, 2, 3)
        parts += [
            *in_ring(rod((0, 0, level), end, 0.6 * thick), arms),
            *in_ring(head.moved(end), arms),
        ]
    return parts


def barrier(d: Design) -> list[Mesh]:
    """Fences, walls and hedges, straight or with a corner."""
    tall, thick, posts = d.size(0.12, 0.9), d.size(0.005, 0.025), d.count(2, 12)
    parts = [block(thick, thick, 0, tall).moved((at, 0, 0)) for at in np.linspace(0, 2, posts)]
    match d.pick("rails", "rails", "wall", "hedge"):
        case "rails":
            levels = np.linspace(tall, 0, d.count(1, 4), endpoint=False)
            parts += [rod((0, 0, level), (2, 0, level), thick, BOX) for level in levels]
        case "wall":
            parts.append(block(1, thick, tall * d.share(0, 0.4), tall).moved((1, 0, 0)))
        case "hedge":
            spots = d.own.random((_LEAVES, 3)) * (2, d.size(0.03, 0.3), tall)
            parts.append(leaves(spots, 0.03, d.own))
    if d.has(0.3):
        angle, long = d.share(1.3, 2.8), np.array([d.share(0.3, 1), 1, 1])
        parts += [part.scaled(long).turned(angle) for part in parts]
    return parts


def figure(d: Design) -> list[Mesh]:
    """On two legs or on four."""
    legs, body, thick = d.size(0.4, 1), d.size(0.5, 1), d.size(0.12, 0.25)
    limb, is_upright = thick * d.share(0.25, 0.5), d.has(0.5)
    hip = np.array([0, 0, legs])
    chest = hip + ((0, 0, body) if is_upright else (1.3 * body, 0, 0))
    head = chest + np.array([0 if is_upright else 0.2, 0, d.size(0.15, 0.4)])
    parts = [rod(hip, chest, thick), rod(chest, head, limb), SPHERE.scaled(0.7 * thick).moved(head)]
    hand = np.array([0, d.share(0.1, 0.7), d.share(-0.7, 0.1)]) if is_upright else -hip
    for joint, reach in ((hip, -hip), (chest, hand)):
        for side in (-1, 1):
            start = joint + np.array([0, side * 0.8 * thick, 0])
            parts.append(rod(start, start + reach * (1, side, 1) + d.own.normal(0, 0.07, 3), limb))
    return parts
