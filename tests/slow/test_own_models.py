"""Plugins of backbones and strategies: the manual's pair, and examples/point_mae.py."""

import subprocess
import sys

import pytest
import torch
import yaml
from safetensors import safe_open

import pointtransfer as pt
from pointtransfer import extend
from pointtransfer.core.cell import with_needs
from pointtransfer.core.records import read_record
from pointtransfer.exhibits import style
from pointtransfer.pretraining import contract
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.registry.components import LAST_LAYER, STRATEGIES
from pointtransfer.registry.plugins import Plugin, PluginModel
from pointtransfer.studies.costs import cost_of
from pointtransfer.training.statistics import calibrate
from snippets import ROOT, snippets, write_files
from studies import make, smoke

EXAMPLE = ROOT / "examples/point_mae.py"
SMALL = {"blocks": 2, "patches": 10, "patch_points": 8}
PLUGINS = {"local": {"backbone": "local_net.py"}, "upright": {"strategy": "which_way_up.py"}}
WITH_TORCH_LAYERS = """
import torch
from torch import nn
from pointtransfer.extend import Backbone

class Plain(Backbone):
    def __init__(self, width):
        super().__init__(width)
        self.widths = (8, 16)
        self.second, self.unused, self.first = nn.Linear(8, 16), nn.Linear(2, 2), nn.Linear(3, 8)
        self.norm, self.tied = nn.BatchNorm1d(8), self.first

    def layers(self, points):
        rows = self.norm(self.first(points).mT).mT
        yield rows
        yield self.second(rows.relu())
"""


@pytest.fixture(autouse=True)
def folder(in_tmp, monkeypatch):
    monkeypatch.setattr("pointtransfer.pretraining.scratch.TRIAL_POINTS", 32)
    write_files("extending.md", in_tmp)
    return in_tmp


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def plan_of(grid=(), plugins=PLUGINS, **more):
    grid = {"backbones": "local", "strategies": "upright", "protocols": "svm"} | dict(grid)
    return smoke(plugins=plugins, grid=grid, **more)


def digests(**more):
    grid = {"backbones": "local, pointnet", "strategies": "upright, supervised"}
    return {str(c.target): c.digest for c in with_needs(plan_of(grid, **more).wanted)}


def changed(before, after):
    return {path for path in before if before[path] != after[path]}


def batch_of(points=48):
    torch.manual_seed(0)
    clouds = torch.randn(4, points, 3)
    return extend.Batch(
        clouds, torch.tensor([0, 1, 2, 0]), torch.nn.functional.normalize(clouds, dim=-1)
    )


def transformer():
    return Plugin.at(EXAMPLE).load().PatchTransformer(0.125, **SMALL)


def masked_task(encoder, layer=None):
    own = PluginModel(Plugin.at(EXAMPLE), (("blocks", 1),), None)
    return PretrainingTask(encoder, "masked", extend.Source(3, 48), layer, own)


@pytest.mark.parametrize(
    ("file", "name"), [("local_net.py", "local"), ("which_way_up.py", "upright")]
)
def test_an_edit_reruns_only_its_cells(folder, file, name):
    before = digests()
    edit(folder / file, "\nclass ", "\n# A comment.\nclass ")
    assert digests() == before
    edit(folder / file, "\nclass ", "\nX = 1\nclass ")
    trained = {path for path in changed(before, digests()) if "/cells/" in path}
    assert trained == {path for path in before if f"/{name}/" in path} != set()


def test_looks_redraw_exhibits_and_train_nothing(monkeypatch):
    looks = {"label": "Up", "colour": "#000080", "cost": 3}
    plugins = PLUGINS | {"upright": PLUGINS["upright"] | looks}
    redone = changed(digests(), digests(plugins=plugins))
    assert {path.partition("records/")[2] for path in redone} == {
        "figures/grid.json",
        "figures/grid_gains.json",
        "tables/grid.json",
        "report.json",
    }
    for table in ("COLOURS", "_TITLES"):
        monkeypatch.setattr(style, table, dict(getattr(style, table)))
    style.adopt(plan_of(plugins=plugins).looks)
    assert (style.title("upright+normals"), style.title("local")) == ("Up + normals", "local")
    assert (style.COLOURS["upright"], style.COLOURS["upright+normals"]) == ("#000080", "#7f7fbf")


def test_cost_scales_the_estimate():
    def seconds(cost):
        plan = plan_of(plugins=PLUGINS | {"local": PLUGINS["local"] | {"cost": cost}})
        return cost_of(plan.report.metrics.shows[-1].encoder, plan.config, on_gpu=True).seconds

    assert seconds(3) - seconds(2) == pytest.approx(seconds(2) - seconds(1))
    assert seconds(2) > seconds(1)


def test_planning_runs_no_plugin_and_imports_no_torch():
    code = (
        "import sys, yaml; from pointtransfer.runner.plan import Plan;"
        "Plan(yaml.safe_load(open('config.yaml'))); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_plugins_join_the_defaults_and_the_exhibits_of_all_five():
    plan = smoke(plugins=PLUGINS)
    shown = {e.name for e in plan.report.exhibits for c in e.shows if c.encoder.family == "local"}
    assert shown == {"fig2", "fig3", "fig6", "table1", "table2", "grid"}
    assert "upright" in plan.config.grid.strategies
    assert {plugin.path.name for plugin in plan.preflight.plugins} == {
        "local_net.py",
        "which_way_up.py",
    }


def test_a_clusters_first_job_loads_the_plugins(folder):
    edit(folder / "which_way_up.py", "import torch\n", "import torch, absent_on_the_node\n")
    (folder / "data").mkdir()
    with pytest.raises(pt.UserError, match=r"which_way_up.py, line 4: .*absent_on_the_node"):
        make(plan_of().preflight)


def test_a_plugins_setting_can_be_swept():
    plugins = PLUGINS | {"my.net": PLUGINS["local"] | {"settings": {"neighbours": "8"}}}
    grid = {"backbones": "my.net", "sweep": {"plugins.my.net.settings.neighbours": [8, 4]}}
    first, *_, last = plan_of(grid, plugins).report.metrics.shows
    assert first.encoder.folder.parts[-3] == "my.net"
    assert last.encoder.folder.parts[-3] == "my.net@plugins.my.net.settings.neighbours=4"
    assert pt.load_encoder(make(last.encoder).weights, plugin="local_net.py").neighbours == 4


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"local": {"backbone": "absent.py"}}, r"plugins.local: .*absent.py: No such file"),
        ({"local": "local_net.py"}, r"plugins.local: expected either \{backbone: FILE.py\}"),
        ({"local": {"bakbone": "local_net.py"}}, "Did you mean 'backbone'"),
        ({"dgcnn": PLUGINS["local"]}, "plugins.dgcnn: that name is built in"),
        ({"local": PLUGINS["upright"]}, "grid.backbones: unknown backbone 'local'"),
        ({"local": PLUGINS["local"] | {"label": r"$\input$"}}, "label: expected up to 40 letters"),
        ({"upright": PLUGINS["upright"] | {"colour": "red"}}, "colour: expected a colour such as"),
        ({"upright": PLUGINS["upright"] | {"magnitudes": ["crp"]}}, "Did you mean 'crop'"),
    ],
)
def test_a_bad_entry_is_refused(entry, message):
    with pytest.raises(pt.UserError, match=message):
        plan_of(plugins=PLUGINS | entry)


def test_a_backbone_of_torchs_own_layers_gets_every_protocol_and_analysis(folder):
    (folder / "local_net.py").write_text(WITH_TORCH_LAYERS)
    grid = {
        "strategies": "strl",
        "protocols": "svm, probe, finetune",
        "targets": "modelnet40, s3dis",
    }
    brief = {stage: {"epochs": 1} for stage in ("pretrain", "probe", "finetune", "segment")}
    brief["segment"]["batch_size"] = 64
    plan = plan_of(grid, exhibits="grid, grid_gradients, grid_tsne", **brief)
    shown = [cell for exhibit in plan.report.exhibits[1:] for cell in exhibit.shows]
    records = {
        "/".join(cell.target.parts[-3:-1]): read_record(make(cell))
        for cell in shown
        if cell.encoder.pretraining
    }
    assert set(records) == {
        *(f"modelnet40/{name}" for name in ("svm", "probe", "finetune", "gradients", "tsne")),
        *("modelnet40/gradient_controls", "s3dis/probe", "s3dis/finetune"),
    }
    gradients = records["modelnet40/gradients"]
    assert (gradients["maps"], gradients["layers"]) == (["first.weight", "second.weight"], [1, 2])


def test_the_untrained_control_gets_true_statistics_in_torchs_batch_norm():
    norm, rows = torch.nn.BatchNorm1d(1), torch.full((64, 1), 5.0)
    calibrate(norm, lambda positions: norm(rows[positions]), len(rows))
    assert norm.running_mean.item() == pytest.approx(5)


def test_weights_run_no_code_but_the_file_that_is_named(folder, caplog):
    weights = make(plan_of().report.metrics.shows[0].encoder).weights
    with safe_open(weights, "pt") as file:
        assert "local_net" not in str(file.metadata())
    with pytest.raises(pt.UserError, match=r"'local', is a plugin.*plugin=\"file.py\""):
        pt.load_encoder(weights)
    moved = (folder / "local_net.py").rename(folder / "moved.py")
    assert pt.load_encoder(weights, plugin=moved)(torch.rand(2, 20, 3)).shape == (2, 64)
    assert not caplog.text
    edit(moved, ".amax(2)", ".mean(2)")
    pt.load_encoder(weights, plugin=moved)
    assert "not the code that these weights were trained with" in caplog.text
    with pytest.raises(pt.UserError, match=r"expected one subclass .*Backbone; it defines none"):
        pt.load_encoder(weights, plugin="which_way_up.py")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("local_net", "def layers", "def forward", "LocalNet cannot be built: .*abstract.*layers"),
        ("local_net", "        yield rows\n", "", "layers yields 1 outputs, and widths lists 2"),
        ("local_net", "yield rows", "yield rows.mT", r"layer 1 gives \(4, 8, 64\)"),
        ("local_net", "yield rows", "yield rows[:, :9]", "Yield fewer points as Coarse"),
        ("local_net", "yield rows", "yield Coarse(points, rows)", "set full_layers = 0"),
        ("local_net", ".amax(2)", ".amax(7)", r"line \d+: it fails on clouds .*IndexError"),
        ("local_net", ".amax(2)", ".amax(2) + torch.rand(1)", "random in evaluation"),
        ("local_net", ".amax(2)", ".amax(2).flip(0)", "depend on the other clouds"),
        ("local_net", "Unit(3, self.widths[0])", "Unit(3, 8).forward", "does not hold all its"),
        ("local_net", "self.wide", "self.decoder", "no layer may be named 'decoder'"),
        ("which_way_up", "views.labels)", "views.labels, reduction='none')", "of one number"),
        ("which_way_up", "outputs[0]", "outputs[0].detach()", "gives the backbone no gradient"),
        ("which_way_up", "labels=axes)", "labels=axes).points", "views must return a Batch"),
        ("which_way_up", "labels=axes)", "labels=axes, normals=None)", "needs a normal for each"),
        ("which_way_up", "labels=axes)", "labels=axes, normals=batch.normals)", "and not normals"),
        ("which_way_up", "width, 3)", "width + 1, 3)", r"line \d+: it fails on its first batch"),
    ],
)
def test_a_broken_contract_is_named_before_training(folder, monkeypatch, file, old, new, message):
    monkeypatch.setattr("pointtransfer.training.job.train", None)
    edit(folder / "local_net.py", "import Backbone,", "import Backbone, Coarse,")
    edit(folder / f"{file}.py", old, new)
    with pytest.raises(pt.UserError, match=f"{file}.py.*{message}"):
        make(plan_of({"strategies": "upright+normals"}).report.metrics.shows[-1].encoder)


def test_a_regularised_layer_is_checked_against_a_plugins_depth():
    def encoder(layer):
        plan = plan_of({"strategies": "upright+normals"}, regularised_layer=layer)
        return plan.report.metrics.shows[-1].encoder

    assert "upright+normals@regularised_layer=output" in make(encoder("output")).target.parts
    with pytest.raises(pt.UserError, match="regularised_layer: the backbone has 2 layers"):
        make(encoder(3))


def test_the_manual_names_all_of_the_interface():
    manual = (ROOT / "docs/extending.md").read_text("utf-8")
    assert [name for name in extend.__all__ if f"`{name}" not in manual] == []


def test_the_examples_command_runs_at_the_smoke_scale(folder):
    (folder / "examples").symlink_to(EXAMPLE.parent)
    file = folder / snippets("extending.md", "sh")[1].split()[-1]
    small = {"scale": "smoke", "points": 32, "width": 0.0625}
    cell = smoke(**yaml.safe_load(file.read_text()) | small).report.metrics.shows[-1]
    losses = [epoch["masked"] for epoch in read_record(make(cell).encoder)["history"]]
    assert losses[-1] < losses[0] / 2


def test_the_example_keeps_the_contract():
    contract.check_backbone(Plugin.at(EXAMPLE), transformer, batch_of().points)


@pytest.mark.parametrize("objective", STRATEGIES)
def test_the_examples_backbone_learns_from_every_strategy(objective):
    task = PretrainingTask(transformer(), objective, extend.Source(3, 48), LAST_LAYER)
    losses = task(batch_of())
    (losses[objective] + losses["normals"]).backward()
    assert all(weight.grad.isfinite().all() for weight in task.encoder.parameters())


def test_the_examples_strategy_keeps_the_contract_and_hides_six_patches_in_ten():
    task = masked_task(transformer(), 2)
    contract.check_strategy(Plugin.at(EXAMPLE), task, batch_of())
    views = task.strategy.views(batch_of())
    assert (views.points.shape, views.clean.shape) == ((4, 4 * 8, 3), (4, 6, 8, 3))
    features = task.encoder.encode(views.points, per_point=[3], **task.strategy.options)
    assert torch.equal(features.xyz[3], views.points.view(4, 4, 8, 3).mean(2))
