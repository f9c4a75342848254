import csv
import shlex
from itertools import product

import pytest
import torch
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from snakemake.cli import parse_config

import pointtransfer as pt
from pointtransfer.config.loading import load_config
from pointtransfer.config.schedules import Magnitudes
from pointtransfer.core.cell import with_needs
from pointtransfer.exhibits import notes
from pointtransfer.exhibits.figures import bars
from pointtransfer.exhibits.summary import Summary
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.strategy import Source
from pointtransfer.registry.components import STRATEGIES
from pointtransfer.runner.plan import Plan
from pointtransfer.studies.grid import grid_transfers
from pointtransfer.studies.study import Study
from pointtransfer.transforms.batch import Batch
from snippets import snippets
from studies import make, smoke

GRID = {"backbones": "pointnet", "strategies": "point_contrast", "protocols": "svm, finetune"}


def swept(sweep, grid=GRID, **more):
    written = {"scale": "smoke", "grid": grid | {"sweep": sweep}, **more}
    return grid_transfers(Study(load_config(written)))


def folders(cells):
    return ["/".join(cell.target.parts[4:-1]).replace("/seed0/modelnet40", "") for cell in cells]


def test_the_manuals_sweep_runs_each_cell_once():
    (text,) = snippets("configuration.md", "yaml")
    cells = with_needs(Plan(yaml.safe_load(text)).wanted)
    encoders = ["/".join(c.target.parts[4:6]) for c in cells if c.target.name == "encoder.json"]
    assert sorted(encoders) == sorted(
        f"{network}/{strategy}"
        for network in ("pointnet", "minkowski", "minkowski@voxel=0.2")
        for strategy in (
            "scratch",
            "supervised",
            "point_contrast",
            "point_contrast@pretrain.crop=0.75",
        )
    )
    assert (
        sum(cell.target.name == "metrics.json" for cell in cells if "cells" in cell.target.parts)
        == 48
    )


def test_the_manuals_command_plans():
    (line,) = snippets("configuration.md", "sh")
    words = shlex.split(line)
    config = Plan(parse_config(words[words.index("--config") + 1 :])).config
    assert (config.seeds, config.pretrain.epochs) == ((0, 1), 3)


def test_a_setting_marks_each_part_that_it_affects():
    assert folders(swept({"points": [64, 32]}, GRID | {"protocols": "svm"})) == [
        "pointnet/scratch/svm",
        "pointnet/scratch/svm@points=32",
        "pointnet/point_contrast/svm",
        "pointnet/point_contrast@points=32/svm@points=32",
    ]


def test_the_configs_own_value_is_shown_and_left_out_of_the_path():
    own = {"finetune": {"lr": 0.01}, "grid": GRID | {"protocols": "finetune"}}
    cells = swept({"finetune": {"lr": ["1e-2", 0.01, 0.003]}}, **own)[:2]
    assert folders(cells) == [
        "pointnet/scratch/finetune",
        "pointnet/scratch/finetune@finetune.lr=0.003",
    ]
    assert [cell.variant for cell in cells] == [{"finetune.lr": "0.01"}, {"finetune.lr": "0.003"}]
    assert cells[0].digest == smoke(**own).report.metrics.shows[0].digest


def test_a_stage_that_shares_a_yaml_anchor_is_left_alone():
    anchored = {"lr": 0.5}
    cells = swept({"finetune.lr": [0.1]}, pretrain=anchored, finetune=anchored)
    assert cells[-1].encoder.pretraining.schedule.lr == 0.5


AXES = {
    "points": [32, 64],
    "finetune.points": [48, 64],
    "networks.pointnet.points": [64, 16],
    "width": [0.125, 0.25],
    "voxel": [0.2, 0.1],
    "pretrain.optimizer": ["adam", "lars"],
    "pretrain.crop": [0.6],
    "regularised_layer": [2, 5, "output"],
    "segment.voxel": [0.2, 0.3],
    "datasets.modelnet40.up": ["y", "z"],
}


@settings(max_examples=12)
@given(st.lists(st.sampled_from(list(AXES)), min_size=1, max_size=3, unique=True))
def test_a_sweep_is_its_configs_written_out_and_equal_cells_alone_share_a_path(keys):
    grid = {
        "backbones": "pointnet, minkowski",
        "strategies": "point_contrast+normals, strl",
        "targets": "modelnet40, s3dis",
        "protocols": "svm, finetune",
    }

    def essence(cell):
        encoder, plan = cell.encoder, cell.encoder.pretraining
        trained = plan and (plan.objective, plan.schedule, plan.magnitudes, plan.regularised_layer)
        own = cell.protocol, cell.schedule, cell.fitted_on, getattr(cell, "voxel", None)
        return encoder.backbone, encoder.width, encoder.voxel, trained, own

    expected = set()
    for values in product(*(AXES[key] for key in keys)):
        written = {}
        for key, value in zip(keys, values, strict=True):
            *sections, last = key.split(".")
            place = written
            for section in sections:
                place = place.setdefault(section, {})
            place[last] = value
        expected |= set(map(essence, swept({}, grid, **written)))
    cells = swept({key: AXES[key] for key in keys}, grid)
    assert set(map(essence, cells)) == expected
    assert len({cell.target for cell in cells}) == len(cells) == len(expected)
    everything = [*cells, *swept({}, grid)]
    everything += [need for cell in everything for need in cell.needs]
    everything += [cell.encoder for cell in cells]
    places = {(cell.target, cell.digest) for cell in everything if not cell.shared}
    assert len(dict(places)) == len(places)


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"finetune.rl": [1]}, "finetune: unknown key 'rl'. Did you mean 'lr'"),
        ({"voxle": [1]}, "unknown key 'voxle'. Did you mean 'voxel'"),
        ({"finetune.lr": [0.1, -1]}, "finetune.lr: should be greater than 0; got -1"),
        ({"pretrain.crop": [50]}, "pretrain.crop: should be less than or equal to 1"),
        ({"finetune.crop": [0.5]}, "unknown key 'crop'"),
        ({"finetune": [1]}, "expected keys with values"),
        ({"finetune.lr": []}, "expected at least one entry"),
        ({"finetune.lr": [None]}, "expected a number, a word, true or false"),
        ({"finetune.lr": [1], "finetune": {"lr": [2]}}, "'finetune.lr' is set twice"),
        ({"seeds": [0, 1]}, "'seeds' cannot be swept: the grid has axes of its own"),
        ({"threads": [1, 2]}, "'threads' cannot be swept: it changes no score"),
        ({"datasets.modelnet40.path": ["a"]}, "cannot be swept"),
        ({"plugins.own.settings.depth": [1]}, "needs a value under its 'settings' first"),
        ({f"key{n}": [1, 2] for n in range(40)}, "1,099,511,627,776 combinations"),
    ],
)
def test_a_bad_sweep_is_refused(sweep, message):
    with pytest.raises(pt.UserError, match=f"config: grid.sweep.*{message}"):
        swept(sweep)


def test_too_many_scores_are_refused(monkeypatch):
    monkeypatch.setattr("pointtransfer.studies.grid.MOST_SWEPT_SCORES", 3)
    with pytest.raises(pt.UserError, match="more than 3 scores"):
        swept({"pretrain.lr": [1, 2]})


def test_a_key_that_changes_nothing_gets_a_note(caplog):
    assert swept({"voxel": [0.05, 0.2]}) == swept({})
    assert "'voxel' changes no cell" in caplog.text


@pytest.mark.parametrize(("rates", "counted"), [([0.01, 0.02], 2), ([0.02, 0.03], 0)])
def test_findings_and_claims_count_only_the_configs_own_value(rates, counted):
    grid = GRID | {"protocols": "finetune", "sweep": {"finetune.lr": rates}}
    report = smoke(grid=grid, finetune={"lr": 0.01}, exhibits="grid, claims").report
    assert len(report.metrics.shows) == 4
    assert len(report.plain) == len(report.claims.shows) == counted


def test_exhibits_set_each_value_beside_its_control(in_tmp):
    sweep = {"width": [0.125, 0.0625], "pretrain.crop": [0.5, 0.75], "svm.points": [64, 32]}
    plan = smoke(grid=GRID | {"protocols": "svm", "sweep": sweep}, pretrain={"epochs": 1})
    rows = list(csv.DictReader(make(plan.report.metrics).file.read_text().splitlines()))
    assert len({(row["strategy"], row["variant"]) for row in rows}) == len(rows) == 12
    assert rows[-1]["variant"] == "layer=last;width=0.0625;pretrain.crop=0.75;svm.points=32"
    assert (rows[-1]["width"], rows[-1]["points"]) == ("0.0625", "32")

    summary = Summary(plan.report.metrics.shows)
    assert [summary.row_titles(row)[1] for row in summary.rows] == [
        title.format(f"width={width}")
        for width in sweep["width"]
        for title in (
            "No pre-training, {}",
            "Point contrast, {}, pretrain.crop=0.5",
            "Point contrast, {}, pretrain.crop=0.75",
        )
    ]
    assert [*map(summary.protocol_title, summary.columns)] == [
        "SVM, svm.points=64",
        "SVM, svm.points=32",
    ]
    assert not any("width" in line for line in notes.settings(summary.cells))
    labels = [label.get_text() for label in bars.draw(summary).axes[0].get_xticklabels(minor=True)]
    assert labels[:2] == [
        "width=0.125, svm.points=64",
        "width=0.125, pretrain.crop=0.5, svm.points=64",
    ]


@pytest.mark.parametrize("objective", STRATEGIES)
def test_a_strategy_reads_exactly_the_magnitudes_listed_for_it(objective):
    def seen(**changes):
        source = Source(2, 64, magnitudes=Magnitudes(**changes))
        task = PretrainingTask(pt.build_backbone("pointnet", 0.0625), objective, source, None)
        torch.manual_seed(0)
        return task.strategy.views(Batch(torch.randn(8, 64, 3), torch.zeros(8))).points

    other = {name: 1.5 if name == "scaling" else 0.2 for name in Magnitudes.model_fields}
    read = {name for name in other if not torch.equal(seen(), seen(**{name: other[name]}))}
    assert read == set(STRATEGIES[objective].magnitudes)
