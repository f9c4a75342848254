"""The job that pre-trains an encoder on pairs of depth frames."""

from pointtransfer.data.scans.pairs import load_pairs
from pointtransfer.data.scans.prepared import Scans
from pointtransfer.pretraining.pretrain import fit
from pointtransfer.pretraining.strategy import Source
from pointtransfer.study.resources import Resources
from pointtransfer.study.training_cells import Encoder


def run(cell: Encoder, resources: Resources) -> None:
    assert cell.pretraining
    scans = Scans.open(cell.pretraining.source.prepared.folder)
    source = Source(0, cell.pretraining.schedule.points, is_temporal=True)
    fit(cell, resources, scans, source, load_pairs, dropped_frames=scans.dropped_frames)
