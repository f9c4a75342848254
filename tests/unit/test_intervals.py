import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pointtransfer.exhibits import intervals
from pointtransfer.exhibits.intervals import Sample, accuracy, interval, jackknife, seed_noise

SIMULATION = Path(__file__).parents[2] / "benchmarks/interval_coverage.py"
simulate = SimpleNamespace(**runpy.run_path(SIMULATION))


def of_means(scores):
    tallies = np.stack([scores, np.ones_like(scores)], -1)
    return jackknife(tallies, lambda sums: sums[..., 0] / sums[..., 1])


def width(sample):
    _, low, high = interval(sample)
    return high - low


def test_one_seed_gives_the_paired_t_interval_over_units():
    first, second = np.random.default_rng(0).normal(50, 5, (2, 1, 12))
    expected = stats.ttest_rel(first[0], second[0]).confidence_interval(0.9)
    assert interval(of_means(first) - of_means(second), 0.9)[1:] == pytest.approx(expected)


def test_equal_units_give_the_t_interval_over_seeds():
    seeds = np.array([48.0, 50.0, 55.0])
    expected = stats.ttest_1samp(seeds, 0).confidence_interval()
    assert interval(of_means(np.tile(seeds[:, None], 9)))[1:] == pytest.approx(expected)


@given(st.integers(0, 99))
def test_a_rooms_influence_is_what_leaving_it_out_changes(seed):
    def slow_miou(rooms):
        total = rooms.sum(0)
        unions = [total[c].sum() + total[:, c].sum() - total[c, c] for c in range(4)]
        return 100 * np.mean([total[c, c] / union for c, union in enumerate(unions) if union])

    rooms = np.random.default_rng(seed).integers(1, 9, (5, 4, 4))
    rooms[1:, 3], rooms[1:, :, 3] = 0, 0  # a class that one room alone has
    without = np.array([slow_miou(np.delete(rooms, room, 0)) for room in range(5)])
    sample = intervals.mean_iou(rooms[None])
    assert sample.mean == pytest.approx(slow_miou(rooms))
    assert sample.influence[0] == pytest.approx(4 * (without.mean() - without))
    right = 100 * rooms.sum(0).trace() / rooms.sum()
    assert intervals.point_accuracy(rooms[None]).mean == pytest.approx(right)


@given(st.integers(0, 99), st.integers(1, 5), st.integers(1, 30))
def test_intervals_are_ordered_bounded_and_antisymmetric(seed, seeds, shapes):
    first, second = map(accuracy, np.random.default_rng(seed).random((2, seeds, shapes)) < 0.8)
    estimate, low, high = interval(first)
    assert 0 <= low <= estimate <= high <= 100 and low < high
    estimate, low, high = interval(first - second)
    assert interval(second - first) == pytest.approx((-estimate, -high, -low))
    assert interval(intervals.average([first, first])) == pytest.approx(interval(first))


def test_a_perfect_score_on_few_shapes_is_not_certain():
    assert interval(accuracy(np.ones((3, 40), bool))) == pytest.approx((100, 92.5, 100), abs=0.02)


def test_copies_are_no_new_evidence():
    right = np.random.default_rng(0).random((1, 60)) < 0.7
    copied = right.repeat(5, 1)
    assert width(accuracy(copied, np.arange(300) // 5)) == pytest.approx(width(accuracy(right)))
    assert width(accuracy(copied, copies=5)) == pytest.approx(width(accuracy(right)), rel=0.01)
    assert width(accuracy(copied)) < width(accuracy(right)) / 2


def test_pairing_finds_a_gap_that_the_scores_intervals_hide():
    first, second = (accuracy(np.arange(200)[None] < right) for right in (110, 100))
    assert interval(first).low < interval(second).estimate
    assert interval(first - second).low > 0
    assert intervals.is_behind(second, first, rivals=1)
    assert not intervals.is_behind(second, first, rivals=500)


def test_samples_of_other_units_are_not_paired():
    with pytest.raises(ValueError, match="same seeds and units"):
        Sample(np.zeros(1), np.zeros((1, 5))) - Sample(np.zeros(3), np.zeros((3, 5)))


def benchmark_margin(first, second, others=(), step=0):
    noises = seed_noise(first, [second, *others], step), seed_noise(second, [first, *others], step)
    return intervals.on_benchmark(0, noises).high


def test_two_equally_noisy_groups_give_the_two_sample_t_interval():
    first = np.random.default_rng(0).normal(size=5)
    expected = stats.ttest_ind(first, first[::-1]).confidence_interval().high
    assert benchmark_margin(first, first[::-1]) == pytest.approx(expected)


@given(st.integers(0, 99), st.integers(2, 6), st.integers(0, 9))
def test_a_quiet_pool_never_narrows_a_group_below_its_own_spread(seed, seeds, others):
    own, *pool = np.random.default_rng(seed).normal(size=(1 + others, seeds))
    assert seed_noise(own, pool).margin(0.95) >= stats.norm.ppf(0.975) * stats.sem(own)
    alone = stats.ttest_1samp(own, 0).confidence_interval().high - own.mean()
    assert seed_noise(own, [np.zeros(seeds)] * 999).margin(0.95) == pytest.approx(alone, rel=0.01)


def test_a_diverged_seed_is_left_out_and_one_seed_bounds_nothing():
    own, other = np.array([1.0, 2, 4]), np.array([3.0, 3.5])
    with_gaps = seed_noise(np.r_[np.nan, own], [np.r_[other, np.nan], np.full(3, np.nan)])
    assert with_gaps == pytest.approx(seed_noise(own, [other]))
    assert seed_noise(own[:1], [other]).margin(0.95) == np.inf


def test_a_collapsed_seed_widens_its_own_group_and_no_other():
    own, *pool = np.random.default_rng(0).normal(90, 0.4, (5, 6))
    collapsed = own - 10 * (np.arange(6) == 0)
    assert seed_noise(own, [*pool, collapsed]) == pytest.approx(seed_noise(own, pool))
    assert seed_noise(collapsed, pool).margin(0.95) > 10 / 6


def test_seeds_that_tie_on_few_shapes_are_not_certain():
    assert benchmark_margin(np.full(2, 90.0), np.full(2, 87.5), step=2.5) > 2.5


@pytest.mark.parametrize(
    ("seeds", "shapes", "spread"),
    [(1, 20, 0), (1, 500, 0), (2, 500, 0.2), (3, 20, 0.04), (3, 500, 0.2), (5, 80, 0.2)],
)
def test_coverage_of_a_difference(seeds, shapes, spread):
    rng = np.random.default_rng(0)
    coverage, half_width = simulate.on_shapes(rng, (1.2, 0.9), seeds, shapes, spread, studies=400)
    assert coverage >= 92.5
    assert half_width < 50


def test_the_simulation_tells_a_plain_bootstrap_from_a_sound_interval():
    rng = np.random.default_rng(0)
    assert simulate.bootstrap(rng, (1.2, 0.9), 3, 400, 0.2, studies=400)[0] < 90
