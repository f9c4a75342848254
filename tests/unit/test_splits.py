from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pointtransfer.data.splits import assign_splits

SHAPES = st.lists(st.tuples(st.integers(0, 2), st.text("abc", max_size=3)), min_size=1)


def split(shapes):
    labels, checksums = zip(*shapes, strict=True)
    return assign_splits(labels, checksums, ["train"] * len(shapes)).tolist()


def test_shares_hold_in_each_class():
    splits = split([(row // 100, str(row)) for row in range(150)])
    assert Counter(splits[:100]) == {"train": 72, "validation": 8, "test": 20}
    assert Counter(splits[100:]) == {"train": 36, "validation": 4, "test": 10}


def test_given_splits_are_kept():
    own = ["train"] * 20 + ["validation", "test"]
    assert assign_splits([0] * 22, list(map(str, range(22))), own).tolist() == own
    splits = assign_splits([0] * 21, list(map(str, range(21))), [*own[:20], "test"])
    assert np.flatnonzero(splits == "test").tolist() == [20]
    assert (splits == "validation").sum() == 2


@given(SHAPES, st.randoms())
def test_order_copies_and_other_classes_change_nothing(shapes, random):
    shapes = [(label, f"{checksum}{label}") for label, checksum in shapes]
    split_of = dict(zip(shapes, split(shapes), strict=True))
    one_class = [shape for shape in shapes if shape[0] == shapes[0][0]] + shapes[:1]
    random.shuffle(one_class)
    assert split(one_class) == [split_of[shape] for shape in one_class]


@given(SHAPES)
def test_copies_stay_together_whatever_their_classes(shapes):
    sides = set(zip((checksum for _, checksum in shapes), split(shapes), strict=True))
    assert len(sides) == len(dict(sides))


def test_new_shapes_move_no_old_one_and_restore_the_shares():
    checksums = list(map(str, range(100)))
    first = split([(0, checksum) for checksum in checksums[50:]])
    splits = assign_splits([0] * 100, checksums, ["train"] * 100, [""] * 50 + first).tolist()
    assert splits[50:] == first
    assert Counter(splits) == {"train": 72, "validation": 8, "test": 20}


@given(SHAPES)
def test_every_class_keeps_a_training_shape(shapes):
    trained = {label for (label, _), s in zip(shapes, split(shapes), strict=True) if s == "train"}
    assert trained == {label for label, _ in shapes}
