"""The shapes that an encoder is pre-trained on, with every held-out shape kept out."""

import logging
from dataclasses import replace

import numpy as np

from pointtransfer.cells.data import Normals
from pointtransfer.cells.training import Pretraining
from pointtransfer.core.errors import UserError
from pointtransfer.data.copies import components, originals, pairs_in
from pointtransfer.data.families import public_names
from pointtransfer.data.near_copies import near_pairs
from pointtransfer.data.shapes import Shapes, open_shapes

log = logging.getLogger(__name__)


def open_source(plan: Pretraining, level: int = logging.WARNING) -> Shapes:
    shapes = open_shapes(plan.source)
    barred = np.zeros(len(shapes), bool)
    for selection in plan.avoids:
        held_out = open_shapes(selection)
        barred |= shapes.occur_in(held_out) | _shows_objects_of(shapes, held_out)
        barred |= np.isin(_public_names(shapes), list(filter(None, _public_names(held_out))))
    if barred.all():
        raise UserError(f"every shape of '{plan.source.name}' is held out for scoring.")
    if barred.any():
        message = "Leaving out %d shapes of '%s' that a target is scored on, such as %s"
        log.log(level, message, barred.sum(), plan.source.name, ", ".join(shapes.ids[barred][:5]))
    return shapes.at(~barred)


def with_normals(shapes: Shapes, cell: Normals) -> Shapes:
    try:
        normals = np.lib.format.open_memmap(cell.target, mode="r")
        if normals.shape != shapes.dataset.points.shape:
            raise ValueError(f"its shape is {normals.shape}")
    except (OSError, ValueError) as error:
        raise UserError(f"{cell.target} is damaged ({error}). Delete it and run again.") from None
    return replace(shapes, normals=normals)


def refuse_overlap(plan: Pretraining, scored: Shapes) -> None:
    """The last defence, for datasets that the plan took to be unrelated."""
    if plan.is_temporal:
        return
    seen = scored.ids[scored.occur_in(open_source(plan, logging.DEBUG))]
    if len(seen):
        raise UserError(
            f"the source '{plan.source.name}' holds {len(seen)} of the shapes to be scored, "
            f"such as {', '.join(seen[:5])}. Take them out of the source."
        )


def _shows_objects_of(shapes: Shapes, held_out: Shapes) -> np.ndarray:
    """Marks the shapes that are in one family with a held-out shape, across the two datasets."""
    own, other = shapes.dataset, held_out.dataset
    if own.sketches is None or other.sketches is None or (own.published and other.published):
        return np.zeros(len(shapes), bool)
    size = len(own.labels)
    exact = originals(
        np.concatenate([own.checksums, other.checksums]),
        np.concatenate([own.fingerprints, other.fingerprints]),
    )
    distinct, first = np.unique(exact, return_index=True)
    labels = np.concatenate([own.labels, len(own.classes) + other.labels])
    near = near_pairs(np.concatenate([own.sketches, other.sketches])[first], labels[first])
    for part in np.split(exact, [size]):  # a pair within one dataset was judged in preparing it
        near = near[:, ~np.isin(distinct, part)[near].all(axis=0)]
    within = pairs_in(own.originals), size + pairs_in(other.originals)
    families = components(len(exact), pairs_in(exact), first[near], *within)
    return np.isin(families[shapes.rows], families[size + held_out.rows])


def _public_names(shapes: Shapes) -> list[str]:
    return public_names(shapes.dataset.first_ids[shapes.rows])
