"""What a pairing measures, in this run's records and in the published tables."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from pointtransfer.cells.training import Transfer
from pointtransfer.core.records import read_brief
from pointtransfer.exhibits import intervals
from pointtransfer.exhibits.claims.decisions import Effect
from pointtransfer.exhibits.intervals import Sample
from pointtransfer.exhibits.published import Printed, printed_for
from pointtransfer.exhibits.seed_groups import SeedGroup
from pointtransfer.studies.claims import EARLY_LAYERS, SEPARATING_SHARE, Part
from pointtransfer.studies.evidence import Pairing, Result, measured_on


class Measured(NamedTuple):
    """Scores are in percent. Gradient norms are logarithms, so that their effect is a ratio's."""

    effect: Effect
    chosen: float
    rival: float
    control: float | None
    is_one_unit: bool = False  # its interval is then the whole range, and says nothing

    @property
    def means(self) -> tuple[float, float, float | None]:
        return self.chosen, self.rival, self.control


def is_ratio(part: Part) -> bool:
    return part.measure.startswith("gradient")


def metric_of(pairing: Pairing) -> str:
    return "miou" if pairing.key.kind == "rooms" else "accuracy"


def measure(part: Part, pairing: Pairing) -> Measured:
    if is_ratio(part):
        chosen, rival, control = (
            np.array([_log_norm(part, cell) for seeds in side for cell in seeds])
            for side in (pairing.chosen, pairing.rivals, pairing.controls)
        )
        effect = functools.partial(intervals.over_seeds, chosen - rival)
        return Measured(
            effect, chosen.mean(), rival.mean(), fmean(control) if len(control) else None
        )
    ours, theirs = _sample(pairing.chosen, pairing), _sample(pairing.rivals, pairing)
    share, offset = _bar(part, pairing)
    bar = replace(theirs, values=share * theirs.values + offset, influence=share * theirs.influence)
    untrained = _sample(pairing.controls, pairing).mean if pairing.controls else None
    effect = functools.partial(intervals.interval, ours - bar)
    return Measured(effect, ours.mean, theirs.mean, untrained, ours.units < 2)


def printed_effect(part: Part, paper: Pairing) -> Printed | None:
    """The difference of two printed scores. The studies' plots have no printed values."""
    means = []
    for side in (paper.chosen, paper.rivals):
        found = [one for seeds in side if (one := printed_for(seeds[0], metric_of(paper)))]
        if len(found) < len(side):
            return None
        means.append(fmean(one.value for one in found))
    share, offset = _bar(part, paper)
    return replace(found[0], value=means[0] - share * means[1] - offset)


def _bar(part: Part, pairing: Pairing) -> tuple[float, float]:
    """The chosen score is set against this share of the rival's, plus this offset."""
    if part.measure != "separation":
        return 1, 0
    chance = 100 / len(measured_on(pairing.cells[0]).classes)
    return SEPARATING_SHARE, (1 - SEPARATING_SHARE) * chance


def _sample(side: Sequence[Sequence[Result]], pairing: Pairing) -> Sample:
    arms = (
        SeedGroup(tuple(cell for cell in seeds if isinstance(cell, Transfer))) for seeds in side
    )
    return intervals.average([arm.sample(metric_of(pairing)) for arm in arms])


def _log_norm(part: Part, cell: Result) -> float:
    """Of the geometric mean over the early layers' maps."""
    record = read_brief(cell)
    norms = np.array(record["gradient_norms"])
    norms = norms * record["weight_norms"] if part.measure == "gradient × weight" else norms
    early = norms[np.array(record["layers"]) <= EARLY_LAYERS]
    return float(np.log(np.maximum(early, np.finfo(np.float32).tiny)).mean())
