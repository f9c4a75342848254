import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pointtransfer.transforms import boxes


def slow_boxes(cloud, present, sides, places, least, keep_inside):
    low, extents = cloud[present].min(0), np.ptp(cloud[present], axis=0)
    for side, place in zip(sides, places, strict=True):
        start = low + place * (1 - side) * extents
        inside = ((cloud > start) & (cloud < start + side * extents)).all(1)
        left = present & (inside == keep_inside)
        if least <= left.sum() < present.sum():
            return left
    return present


@pytest.mark.usefixtures("engine")
@given(st.integers(0, 999), st.integers(1, 60), st.booleans(), st.sampled_from([0, 0.5, 1]))
def test_the_first_box_that_works_is_applied(seed, least, cropping, chance):
    torch.manual_seed(seed)
    xyz = torch.randn(6, 3, 60, dtype=torch.float64) * torch.tensor([[1], [5], [0.2]]) + 3
    present = torch.rand(6, 60) < 0.8
    state = torch.get_rng_state()
    left = (boxes.crop if cropping else boxes.cutout)(xyz, present, least, chance)

    torch.set_rng_state(state)
    if cropping:
        s = xyz.new_empty(6, 10).uniform_(0.6, 1.1)
        a = xyz.new_empty(6, 10).uniform_(0.75, 1.33)
        sides = torch.stack([s, s * a, s / a], -1)
    else:
        sides = xyz.new_empty(6, 10, 3).uniform_(0.3, 0.6)
    places, wanted = torch.rand_like(sides), torch.rand(6) < chance
    for i in range(6):
        arrays = (values[i].numpy() for values in (xyz.mT, present, sides, places))
        expected = slow_boxes(*arrays, least, cropping) if wanted[i] else present[i]
        assert left[i].tolist() == expected.tolist()


@pytest.mark.parametrize("remove", [boxes.crop, boxes.cutout])
def test_a_flat_cloud_lies_inside_no_box(remove):
    xyz = torch.rand(4, 3, 50) * torch.tensor([[1], [1], [0]])
    assert remove(xyz, torch.ones(4, 50, dtype=torch.bool), 1, 1).all()
