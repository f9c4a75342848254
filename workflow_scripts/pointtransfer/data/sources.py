"""The shapes that an encoder is pre-trained on, with every held-out shape kept out."""

import logging
import re
from dataclasses import replace

import numpy as np

from pointtransfer.cells.data import Normals
from pointtransfer.cells.training import Pretraining
from pointtransfer.core.errors import UserError
from pointtransfer.data.shapes import Shapes, open_shapes
from pointtransfer.registry.catalogue import CATALOGUE

log = logging.getLogger(__name__)

# ModelNet's and ShapeNet's names for a shape, which tell it apart in any sampling of its mesh.
# Only with ModelNet's classes, since two unrelated folders may each have a scan_0001.
_MODELNET_NAME = rf"(?:{'|'.join(CATALOGUE['modelnet40'].classes)})_\d{{4}}"
_PUBLIC_NAME = re.compile(rf"(?:^|[/-])({_MODELNET_NAME}|[0-9a-f]{{24,32}})(?:\.\w+|/.*)?$")


def open_source(plan: Pretraining, level: int = logging.WARNING) -> Shapes:
    shapes = open_shapes(plan.source)
    barred = np.zeros(len(shapes), bool)
    for selection in plan.avoids:
        held_out = open_shapes(selection)
        barred |= shapes.occur_in(held_out)
        barred |= np.isin(_public_names(shapes), list(filter(None, _public_names(held_out))))
    if barred.all():
        raise UserError(f"every shape of '{plan.source.name}' is held out for scoring.")
    if barred.any():
        message = "Leaving out %d shapes of '%s' that a target is scored on, such as %s"
        log.log(level, message, barred.sum(), plan.source.name, ", ".join(shapes.ids[barred][:5]))
    return replace(shapes, rows=shapes.rows[~barred], labels=shapes.labels[~barred])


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


def _public_names(shapes: Shapes) -> list[str]:
    matches = map(_PUBLIC_NAME.search, np.char.lower(shapes.dataset.first_ids[shapes.rows]))
    return [match[1] if match else "" for match in matches]
