"""No pre-training: the weights from which every strategy with the same seed starts."""

from pointtransfer.models.backbone import Backbone
from pointtransfer.models.build import build_backbone
from pointtransfer.models.weights import save_encoder
from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources
from pointtransfer.study.training_cells import Encoder
from pointtransfer.training.seeds import seed_for


def initial_encoder(cell: Encoder) -> Backbone:
    seed_for(cell.seed, "encoder")
    encoder = build_backbone(cell.backbone, cell.width)
    encoder.voxel = cell.voxel
    return encoder


def run(cell: Encoder, resources: Resources) -> None:
    save_encoder(cell.weights, initial_encoder(cell), cell.backbone, cell.digest)
    write_record(cell)
