"""The procedural dataset."""

import numpy as np
import pytest

from pointtransfer.data.prepared import Prepared
from pointtransfer.registry.catalogue import CATALOGUE, NOTICE_FILE
from pointtransfer.synthetic.shapes import procedural
from pointtransfer.synthetic.shapes.designs import Design, rod
from pointtransfer.synthetic.shapes.families import seeded
from studies import make, one_cell

CLASSES = CATALOGUE["procedural"].classes


def test_every_class_gives_a_normalised_cloud():
    assert {name.rpartition("_")[0] for name in CLASSES[:18]} == procedural.KINDS.keys()
    clouds = np.array([procedural.draw_cloud(name, seeded(name, 0)) for name in CLASSES])
    assert clouds.shape == (len(CLASSES), procedural.POINTS, 3)
    np.testing.assert_allclose(clouds.mean(1), 0, atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(clouds, axis=2).max(1), 1)


def test_the_shapes_of_a_class_differ_in_size_but_not_in_design():
    for name in CLASSES[:180]:
        designs = [Design(seeded(name), seeded(name, number)) for number in range(2)]
        first, second = map(procedural.KINDS[name.rpartition("_")[0]], designs)
        assert designs[0].common.random() == designs[1].common.random()
        assert not np.array_equal(*(np.vstack([p.vertices for p in s]) for s in (first, second)))


def test_a_rod_runs_between_its_ends():
    for start, end in np.random.default_rng(0).normal(size=(20, 2, 3)):
        offsets, length = rod(start, end, 0.1).vertices - start, np.linalg.norm(end - start)
        along = offsets @ (end - start) / length
        away = np.linalg.norm(np.cross(offsets, end - start), axis=1) / length
        assert (along.min(), along.max()) == pytest.approx((0, length), abs=1e-5)
        assert away.max() == pytest.approx(0.1 / np.cos(np.pi / 8), abs=1e-5)


def test_it_is_prepared_upright_and_marked_as_generated(in_tmp):
    sizes = {"procedural": {"classes": 18, "train": 5, "test": 1}}
    source = one_cell(source="procedural", generated=sizes).encoder.source
    data = Prepared.open(make(source.prepared).folder)
    assert (source.prepared.origin.folder / NOTICE_FILE).exists()
    assert np.bincount(data.labels).tolist() == [6] * 18
    masts = data.points[data.labels == data.classes.index("mast_00")]
    assert np.median(np.ptp(masts, axis=1), axis=0).argmax() == 2
