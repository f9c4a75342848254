"""A class for every point of scenes in files."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.core.files import replacing
from pointtransfer.core.progress import with_progress
from pointtransfer.data.engine import blaming, refuse_damage
from pointtransfer.data.rooms.prepared import FEWEST_BLOCK_POINTS
from pointtransfer.io.parts import copy_with_classes, read_parts
from pointtransfer.tasks.segmentation.labellers import labeller_of
from pointtransfer.tasks.segmentation.spooling import Spool
from pointtransfer.tasks.stored import USUAL_VOTES, Columns, Inputs, Stored

log = logging.getLogger(__name__)

_NARROWEST = 0.1  # of a block
_MOST_BEYOND = 3  # the factor by which a channel may lie beyond those of all the training tiles


def predict(stored: Stored, inputs: Inputs) -> Iterator[Columns]:
    """Blocks of rows, with a row for each finite point, in its file's order and coordinates.

    After an unreadable file the rest are only read, so that one error lists them all.
    """
    names, label = np.array(stored.classes, object), labeller_of(stored, inputs.device)
    inputs, damage = _completed(stored, inputs), list[str]()
    for file in with_progress(inputs.files, len(inputs.files), "Labelling scenes"):
        try:
            with _spooled(file, stored, inputs) as spool:
                found = () if damage else spool.labelled(label)
                parts = zip(found, read_parts(file, inputs.columns), strict=False)
                for (labels, confidence), part in parts:
                    finite = labels >= 0
                    xyz = dict(zip("xyz", part.vertices[finite].T.tolist(), strict=True))
                    own = {
                        "class": names[labels[finite]],
                        "confidence": confidence[finite].tolist(),
                    }
                    yield {"file": repeat(file, finite.sum()), **xyz, **own}
        except (OSError, ValueError) as error:
            damage.append(f"{file}: {error}")
    refuse_damage("Some files cannot be labelled", damage)


def annotate(stored: Stored, inputs: Inputs, output: Path) -> None:
    """Writes a copy of the one LAS, LAZ or PLY file, with each point's class."""
    classes, label = stored.classes, labeller_of(stored, inputs.device)
    inputs = _completed(stored, inputs)
    (file,) = inputs.files
    numbered = {name: int(name) for name in classes if name.isdecimal()}
    numbered |= json.loads(stored.about.get("codes", "{}"))
    codes = [numbered[name] for name in classes] if numbered.keys() >= set(classes) else None

    def found() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        with _spooled(file, stored, inputs) as spool:
            yield from spool.labelled(label)

    with replacing(output) as draft, blaming(f"cannot label {file} as {output}"):
        copy_with_classes(file, draft, classes, codes, found())


def _completed(stored: Stored, inputs: Inputs) -> Inputs:
    """With training's up axis, unless another is given."""
    if inputs.points:
        raise UserError("--points is for shapes. Every point of a scene gets a class.")
    if (inputs.scale, inputs.votes) != (1, USUAL_VOTES):
        raise UserError("--scale and --votes are for shapes. For another unit, give --block.")
    up, block = inputs.up or stored.about["up"], _block(stored, inputs)
    if not 0 < block < np.inf:
        raise UserError(f"--block is {block:g}; expected a length above 0.")
    log.info("Reading %d scenes as %s up, in blocks of %g", len(inputs.files), up, block)
    return inputs._replace(up=up)


def _block(stored: Stored, inputs: Inputs) -> float:
    return float(stored.about["block"]) if inputs.block is None else inputs.block


@contextmanager
def _spooled(file: Path, stored: Stored, inputs: Inputs) -> Iterator[Spool]:
    block, with_colours = _block(stored, inputs), stored.about["colours"] == "yes"
    channels = json.loads(stored.about.get("channels", "[]"))
    with TemporaryDirectory(prefix="pointtransfer-") as scratch:
        spool = Spool(Path(scratch), str(inputs.up), block, with_colours, channels)
        spool.fill(read_parts(file, inputs.columns))
        if dropped := spool.dropped_rows:
            log.warning("%d rows of %s are not finite, or are missed returns", dropped, file)
        if with_colours and not spool.has_colours:
            if stored.network is None:  # a forest that reads colours relies on them
                raise ValueError("the model reads each point's colour, and it has none")
            log.warning("The model was trained with colours, and %s has none.", file)
        if not inputs.block:
            _require_unit(spool, block)
        _require_channels(spool, json.loads(stored.about.get("magnitudes", "{}")))
        yield spool


def _require_channels(spool: Spool, of_training: dict[str, list[float]]) -> None:
    """LAS has zeros for a channel that was not measured, and intensities of 8 to 16 bits."""
    for name, found in spool.magnitudes.items():
        least, most = of_training.get(name, (0, np.inf))
        if not found:
            raise ValueError(f"the model reads each point's {name}, and it has only zeros")
        if not least / _MOST_BEYOND <= found <= most * _MOST_BEYOND:
            raise ValueError(
                f"its {name} is about {found:.3g}, and that of the training tiles was {least:.3g} "
                f"to {most:.3g}, so it is probably on another scale. Convert it first"
            )


def _require_unit(spool: Spool, block: float) -> None:
    """A model is as sure of a scene in the wrong unit as of any other, and wrong."""
    if (typical := spool.typical_block()) < FEWEST_BLOCK_POINTS / 4:
        fault = f"a typical block holds {typical:.0f} of its points, too few for the model"
    elif spool.extent.max() < _NARROWEST:
        fault = f"it is only {spool.extent.max() * block:.3g} wide"
    else:
        return
    raise ValueError(
        f"{fault}. The model was trained on blocks of {block:g} × {block:g}, so the file is "
        "probably in another unit. Give --block that side in the file's unit, such as "
        f"{1000 * block:g} for millimetres in place of metres, or {block:g} if the unit is right"
    )
