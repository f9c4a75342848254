import functools
import re
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from invented import invent, predictions, rows, scored
from pointtransfer.cells import exhibits as exhibit_cells
from pointtransfer.cells.training import Transfer
from pointtransfer.core.cell import with_needs
from pointtransfer.core.errors import UserError
from pointtransfer.exhibits.claims import decisions
from pointtransfer.exhibits.claims.verdicts import judge
from pointtransfer.exhibits.intervals import over_seeds
from pointtransfer.exhibits.paper_setting import differences, in_words, paper_cells
from pointtransfer.exhibits.published import printed_for
from pointtransfer.runner.plan import Plan
from pointtransfer.studies.claims import CLAIMS
from pointtransfer.studies.evidence import by_key, pairings
from pointtransfer.studies.exhibits import MAIN, STRL
from studies import make, smoke, write_boxes

ROOT = Path(__file__).parents[2]
TRANSFER = yaml.safe_load((ROOT / "examples/modelnet_transfer.yaml").read_text())
# Of 1,000 shapes, under the probe and in fine-tuning.
RIGHT = {
    "scratch": (700, 800),
    "supervised": (900, 800),
    "supervised+normals": (900, 802),
    "point_contrast": (800, 900),
}


def measured(cell):
    strategy, seed = cell.encoder.strategy, cell.encoder.seed
    if isinstance(cell, Transfer):
        right = RIGHT[strategy][cell.protocol == "finetune"] + seed
        return predictions(right, 1000) | {"classes": ["a", "b"]}
    # Supervised gradients are half as large, only because the weights are eight times as large.
    scale, weight = (0.5 + seed / 1000, 8) if strategy == "supervised" else (1, 1)
    norms = {"gradient_norms": [scale, 4 * scale, 99 / scale], "weight_norms": [weight] * 3}
    return norms | {"layers": [1, 2, 3], "maps": ["a", "b", "c"], "shapes": 9}


def judged(claims, outcome=measured):
    for cell in claims.shows:
        invent(cell, points=64, **outcome(cell))
    return {outcome.claim.number: outcome for outcome in judge(claims.shows)}


@pytest.fixture(scope="module")
def transfer(tmp_path_factory):
    """The example's run at three seeds, with a third backbone of one seed."""
    with chdir(folder := tmp_path_factory.mktemp("claims")):
        grid = TRANSFER["grid"] | {"backbones": "pointnet, dgcnn, pct"}
        changes = {"grid": grid, "exhibits": "grid, grid_gradients", "seeds": [0, 1, 2]}
        claims = Plan(TRANSFER | changes).report.claims
        kept = (c for c in claims.shows if c.encoder.family != "pct" or not c.encoder.seed)
        claims = replace(claims, shows=tuple(kept))
        outcomes = judged(claims)
        return outcomes, folder / make(claims).file("csv")


def test_the_transfer_example_gives_each_kind_of_verdict(transfer):
    outcomes, _ = transfer
    assert {n: one.verdict for n, one in outcomes.items() if one.verdict != "not run"} == {
        1: "supported",
        2: "supported",
        3: "contradicted",
        5: "contradicted",
        6: "contradicted",
        12: "supported",
    }
    assert [part.verdict for part in outcomes[6].parts][2:] == ["inconclusive"] * 2
    assert all(one.remarks == ["proxy setting"] for one in outcomes.values() if one.comparisons)


def test_weight_scale_alone_does_not_support_a_claim_on_gradients(transfer):
    raw, product = transfer[0][5].parts
    assert (raw.verdict, product.verdict) == ("supported", "contradicted")
    effects = [row["effect"] for row in rows(transfer[1]) if row["claim"] == "5" and row["decides"]]
    assert effects == ["0.501", "4.008"]


def test_a_backbone_of_one_seed_is_shown_and_does_not_count(transfer):
    found = {row["backbone"]: row for row in rows(transfer[1]) if row["claim"] == "1"}
    shown = ("value", "rival", "control", "effect", "comparison_verdict", "corrected_low")
    assert [found["pct"][key] for key in shown] == [
        "90.0",
        "80.0",
        "70.0",
        "10.0",
        "no verdict",
        "",
    ]
    assert float(found["dgcnn"]["corrected_level"]) == pytest.approx(1 - 2 * 0.05 / 12, abs=1e-6)


def test_the_differences_from_the_published_setting_are_listed(transfer):
    listed = " ".join(transfer[0][2].differences)
    for words in (
        "target ten_classes (10 classes), not ModelNet40 (40 classes)",
        "source other_thirty (30 classes), not ShapeNetCore v2 (55 classes)",
        "width 0.25, not 1",
        "Fine-tune: points 256, not 1024; epochs 10, not 200; optimizer adam, not sgd.",
        "1 of the 6 published comparisons; none with MinkowskiNet, PCT, ScanObjectNN.",
    ):
        assert words in listed


def test_every_format_has_all_twelve(transfer):
    table = transfer[1]
    assert {int(row["claim"]) for row in rows(table)} == set(range(1, 13))
    for suffix, row in (("md", r"\| \d+ \| "), ("tex", r"\d+ & ")):
        assert len(re.findall(f"(?m)^{row}", table.with_suffix(f".{suffix}").read_text())) == 12
    assert table.with_suffix(".tex").read_text().isascii()


def test_a_published_effect_has_a_column_of_its_own(transfer):
    row = next(r for r in rows(transfer[1]) if r["claim"] == "6" and r["measure"] == "accuracy")
    theirs = [row[f"published_{key}"] for key in ("effect", "target", "by")]
    assert (row["effect"], theirs) == ("0.2", ["0.56", "modelnet40", "Hadgi et al."])


@pytest.mark.parametrize(
    ("settings", "why"),
    [({"scale": "smoke", "seeds": [0, 1]}, "generated data"), ({"seeds": [0]}, "one seed")],
)
def test_no_verdict_says_why_and_shows_the_effect(settings, why, in_tmp):
    grid = {"backbones": "pointnet", "strategies": "supervised, point_contrast"}
    grid = TRANSFER["grid"] | grid | {"protocols": "probe", "source": "ten_classes"}
    datasets = {"ten_classes": {"subset_of": "modelnet40"}}
    plan = Plan({"scale": "paper", "grid": grid, "datasets": datasets} | settings)
    first = judged(plan.report.claims)[1]
    assert (first.verdict, first.remarks) == ("no verdict", [why])
    assert first.deciding.decision.interval.estimate == pytest.approx(10)


def paper(exhibits, **more):
    accepted = dict.fromkeys(["shapenet", "scanobjectnn", "s3dis"], {"licence_accepted": True})  # noqa: RUF024
    accepted["shapenet"] = {"licence_accepted": True, "pack": "hdf5"}
    return Plan({"scale": "paper", "exhibits": exhibits, "datasets": accepted, **more})


def test_the_published_setting_is_no_proxy_and_a_missing_part_is_no_support(in_tmp):
    def outcome(cell):
        if cell.layer:
            return predictions({"first": 800, "last": 900}[cell.layer], 1000)
        return predictions(900 if cell.encoder.regularised_layer == "2" else 800, 1000)

    outcomes = judged(
        paper("table7, table2", seeds=[0, 1], backbones="dgcnn").report.claims, outcome
    )
    assert (outcomes[7].verdict, outcomes[7].remarks) == ("supported", [])
    assert "†" not in outcomes[7].deciding.printed.text()
    in_3d, in_2d = outcomes[4].parts
    assert (in_3d.verdict, in_2d.verdict) == ("supported", "not run")
    assert in_3d.deciding.decision.interval.estimate == pytest.approx(80 - (90 + 2.5) / 2)
    assert outcomes[4].verdict == "inconclusive"
    assert "tested in part" in outcomes[4].remarks


@pytest.mark.parametrize(("split", "comparisons"), [("test", 1), ("validation", 5)])
def test_training_areas_are_averaged_only_where_they_score_the_same_rooms(
    split, comparisons, in_tmp
):
    def outcome(cell):
        rooms = 2 + cell.areas[0] * (split == "validation")  # each area holds out its own
        return {"metrics": {}, "confusions": [[[9, n], [1, 9]] for n in range(rooms)]}

    claims = smoke(exhibits="strl_table1", score_on=split).report.claims
    assert len(judged(claims, outcome)[9].parts[1].comparisons) == comparisons
    assert ("Area 5" in make(claims).file("md").read_text()) == (split == "validation")


def test_one_room_gives_no_interval_and_settles_nothing(in_tmp):
    def outcome(cell):
        right = 9 if cell.encoder.pretraining else 1  # an mIoU of 45% or of 25%
        return {"metrics": {}, "confusions": [[[right, 1], [0, 0]]]}

    claims = paper("table1", seeds=[0, 1], backbones="pointnet").report.claims
    assert judged(claims, outcome)[3].verdict == "inconclusive"
    markdown = make(claims).file("md").read_text()
    assert "+20.0 (one room gives no interval)" in markdown
    assert "100.0" not in markdown
    (row,) = (row for row in rows(claims.file("csv")) if row["decides"] == "claim")
    ends = ("low", "high", "corrected_level", "corrected_low", "corrected_high")
    assert [row[key] for key in ("effect", *ends)] == ["20.0", "", "", "", "", ""]


def test_each_part_has_its_published_comparisons():
    counts = {
        claim.number: [
            len(pairings(part, by_key(c for name in claim.exhibits for c in paper_cells(name))))
            for part in claim.parts
        ]
        for claim in CLAIMS
    }
    assert list(counts.values()) == [
        *([20], [6], [6], [10, 1], [9, 9], [2, 2, 3, 10], [4]),
        *([6, 6, 3, 3, 3, 3, 3], [2, 1], [6, 1], [3], [5]),
    ]


def test_every_printed_score_finds_its_cell_and_only_a_change_is_marked():
    cells = {c for name in MAIN | STRL for c in paper_cells(name) if isinstance(c, Transfer)}
    printed = [one for c in cells for metric in c.metrics if (one := printed_for(c, metric))]
    listed = {(*list(row.values())[1:],) for row in rows(exhibit_cells.PUBLISHED_SCORES)}
    listed = [row for row in listed if row[5] != "regularised_layer=2"]  # a second name
    assert sorted(one.value for one in printed) == sorted(float(row[-1]) for row in listed)
    assert not any(one.differences for one in printed)
    cell = paper_cells("table7")[-1]
    shorter = replace(cell, schedule=cell.schedule.model_copy(update={"epochs": 5}))
    assert in_words(differences(shorter, cell)) == ["Fine-tune: epochs 5, not 200."]


def test_published_scores_stand_apart_from_ours(in_tmp):
    (table,) = scored(exhibits="table2", backbones="dgcnn").report.exhibits
    markdown = make(table).file("md").read_text()
    assert "|  | published by Hadgi et al. | 81.2† | 89.9† |" in markdown
    assert "width 0.125, not 1" in markdown
    untrained, _, contrast = rows(table.file("csv"))
    assert [name for name, value in contrast.items() if value == "89.87"] == [
        "published(modelnet40/svm/last/accuracy)"
    ]
    assert (contrast["published_by"], untrained["published_by"]) == ("Hadgi et al.", "")


def test_claims_train_nothing_and_appear_only_where_one_is_in_view(in_tmp):
    report = smoke(exhibits="table3, fig5").report
    assert set(with_needs(report.claims.shows)) <= set(with_needs(report.exhibits))
    own = {"datasets": {"boxes": {"path": write_boxes(in_tmp / "boxes")}}}
    own["grid"] = {"targets": "boxes", "backbones": "pointnet"}
    assert smoke(exhibits="answer", **own).report.claims is None
    assert smoke(exhibits="fig3").report.claims is None
    assert smoke(exhibits="fig3, claims").report.claims.shows == ()
    asked = by_key(smoke(exhibits="answer, claims", **own).report.claims.shows)
    assert {key.split for key in asked} == {"validation"}
    assert not pairings(CLAIMS[11].parts[0], asked)  # nothing says that boxes resemble ShapeNet
    with pytest.raises(UserError, match="name some"):
        smoke(exhibits="claims")


def test_swept_variants_and_plugins_are_not_evidence(in_tmp):
    def evidence(**more):
        grid = {"backbones": "pointnet, dgcnn", "protocols": "finetune"} | more.pop("grid", {})
        return {cell.target for cell in smoke(grid=grid, **more).report.claims.shows}

    sweep = {"regularised_layer": [1, 2], "finetune.epochs": [1, 2], "width": [0.125, 0.25]}
    plugin = {"mae": {"strategy": ROOT / "examples/point_mae.py"}}
    assert evidence(grid={"sweep": sweep}) == evidence(plugins=plugin) == evidence()


def test_the_further_exhibits_variants_are_not_evidence(in_tmp):
    further = smoke(exhibits="further, grid, table1, table2").report.claims.shows
    assert set(further) >= set(smoke(exhibits="grid, table1, table2").report.claims.shows)
    assert not any(cell.marks for cell in further)


def test_the_interval_over_seeds_is_students():
    values = np.array([0.3, -0.1, 0.9, 0.4])
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.99)
    assert over_seeds(values, 0.99)[1:] == pytest.approx(tuple(expected))


@given(
    st.sampled_from([1, 2, 12]),
    st.lists(st.lists(st.integers(-12, 12), min_size=1, max_size=2), min_size=1, max_size=5),
)
def test_the_rule_across_backbones_is_a_partial_conjunction_test(number, means):
    (part,) = CLAIMS[number - 1].parts
    values = [[mean + np.array([-1.5, -0.4, 0.3, 0.5, 1.2]) for mean in own] for own in means]
    needed = {1: len(means) // 2 + 1, 2: len(means), 12: 1}[number]

    def p_values(side):
        least = part.expected[0]
        return [[stats.ttest_1samp(v, least, alternative=side).pvalue for v in o] for o in values]

    spare = len(means) - needed + 1
    p_for = spare * sorted(map(max, p_values("greater")))[needed - 1]
    p_against = needed * sorted(len(p) * min(p) for p in p_values("less"))[spare - 1]
    effects = [(str(n), functools.partial(over_seeds, v)) for n, o in enumerate(values) for v in o]
    decided = decisions.decide(part, 1, effects)
    sign = decisions.deciding(part, [name for name, _ in effects], decided).sign
    assert sign == int(p_for < 0.05 / 12) - int(p_against < 0.05 / 12)


def test_matches_needs_the_whole_interval_within_the_margin():
    def sign(mean, spread):
        effect = functools.partial(over_seeds, mean + spread * np.array([-1, 0, 1]))
        return decisions.decide(CLAIMS[9].parts[0], 2, [("pointnet", effect)])[0].sign

    cases = [(0.5, 0.01), (0, 1), (1.2, 0.001), (-1.2, 0.001), (1.2, 0.1)]
    assert [sign(*case) for case in cases] == [1, 0, -1, -1, 0]


def test_the_manual_states_every_claim():
    manual = (ROOT / "docs/claims.md").read_text()
    for claim in CLAIMS:
        assert f"| {claim.number} | {claim.statement} |" in manual
