"""The encoders that come with the package."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open

import pointtransfer as pt
from pointtransfer.models.weights import save_encoder
from pointtransfer.registry.catalogue import CATALOGUE
from pointtransfer.registry.shipped import SHIPPED_BY_NAME
from pointtransfer.synthetic.shapes.families import seeded
from pointtransfer.synthetic.shapes.procedural import draw_cloud
from pointtransfer.tasks.classification.svm import fit_svm
from pointtransfer.training.statistics import calibrate

each_encoder = pytest.mark.parametrize("shipped", SHIPPED_BY_NAME.values(), ids=SHIPPED_BY_NAME)


@each_encoder
def test_the_registry_describes_the_file(shipped):
    with safe_open(shipped.path, "numpy") as file:
        about = file.metadata()
    said = about["backbone"], float(about["width"]), int(about["points"])
    assert said == (shipped.backbone, shipped.width, shipped.points)
    assert (about["up"], about["pretrained_on"]) == ("z", "generated shapes")


def test_they_are_small():
    assert sum(one.path.stat().st_size for one in SHIPPED_BY_NAME.values()) < 10e6


@each_encoder
@torch.no_grad()
def test_it_tells_new_generated_shapes_apart_better_than_its_control(shipped):
    names = CATALOGUE["procedural"].classes[:36]
    drawn = [draw_cloud(name, seeded("new", name, n))[:256] for n in range(6) for name in names]
    clouds, labels = torch.tensor(np.array(drawn)).float(), np.tile(np.arange(36), 6)
    torch.manual_seed(0)
    control = pt.build_backbone(shipped.backbone, shipped.width)
    calibrate(control, lambda at: control(clouds[at]), 108)

    def accuracy(encoder):
        features = encoder.eval()(clouds).numpy()
        return (fit_svm(features[:108], labels[:108])(features[108:]) == labels[108:]).mean()

    assert accuracy(pt.load_encoder(shipped.name)) > accuracy(control) + 0.1


def test_a_name_yields_to_the_users_own_weights_but_not_to_any_folder(in_tmp):
    Path("dgcnn").mkdir()
    assert pt.load_encoder("dgcnn").width == SHIPPED_BY_NAME["dgcnn"].width
    Path("dgcnn").rmdir()
    save_encoder(Path("dgcnn"), pt.build_backbone("pointnet", 0.125), "pointnet", "")
    assert pt.load_encoder("dgcnn").width == 0.125
