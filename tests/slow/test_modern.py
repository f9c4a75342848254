"""PointNeXt, the point transformer and its masked pre-training, and their exhibits."""

import pytest
import torch

import pointtransfer as pt
from plain_networks import mae_loss, plain_copy, pointnext_decoded, without_dropout
from pointtransfer.config.schedules import Magnitudes
from pointtransfer.models.patches import Patching
from pointtransfer.models.weights import load_decoder
from pointtransfer.pretraining.outside import filled_encoder
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.strategy import Source
from pointtransfer.registry.components import MODERN_BACKBONES
from pointtransfer.studies.modern import NAMES
from pointtransfer.tasks.segmentation.network import Segmenter
from pointtransfer.transforms.batch import Batch
from studies import make, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")


def count(*modules):
    return sum(weight.numel() for module in modules for weight in module.parameters())


def masked_task(width=0.0625, points=64, masked=0.6):
    torch.manual_seed(0)
    source = Source(2, points, magnitudes=Magnitudes(masked=masked))
    return PretrainingTask(pt.build_backbone("point_vit", width), "mae", source, None)


def test_parameter_counts_are_those_of_the_authors_code():
    with torch.device("meta"):
        names = "pointnext", "pointnext_segmentation", "point_vit", "point_vit_bert"
        pointnext, of_scenes, vit, bert = map(pt.build_backbone, names)
        assert count(pointnext, pointnext.head(40)) == 1_373_512
        assert count(Segmenter(of_scenes, 13, frozen=False)) == 792_205
        assert count(vit, vit.head(40)) == 22_099_752
        assert count(bert) == 21_858_816
        assert count(masked_task(1, 1024)) - 2 * 384 == 29_006_432  # less the class token


def test_pointnext_segments_as_its_plain_twin_with_full_and_short_groups(engine):
    torch.manual_seed(0)
    net = pt.build_backbone("pointnext_segmentation", 0.125).double()
    decoder = net.decoder().double()
    points = torch.randn(2, 256, 3).double() * torch.tensor([0.05, 0.3])[:, None, None]
    expected = pointnext_decoded(plain_copy(net), plain_copy(decoder), points)
    torch.testing.assert_close(decoder(net.encode(points, [], decoder.reads)), expected)


@pytest.mark.parametrize(
    ("width", "points", "patching", "grouping"),
    [
        (1, 128, (64, 32), (32, 1)),
        (0.5, 1024, (64, 32), (32, 1)),
        (0.5, 512, (32, 32), (32, 2**0.5)),
        (0.5, 128, (16, 16), (8, 2**0.5)),
        (0.5, 8, (8, 8), (8, 32**0.5)),
    ],
)
def test_only_a_narrow_network_on_a_small_cloud_groups_otherwise(width, points, patching, grouping):
    net = pt.build_backbone("pointnext", width)
    assert (Patching.of(net, points), net.grouping(points)) == (patching, grouping)


def test_the_masked_loss_matches_its_plain_twin(engine):
    task = without_dropout(masked_task()).double()
    plain = plain_copy(task)
    batch = Batch(torch.randn(3, 64, 3).double(), torch.zeros(3))
    views = task.strategy.views(batch)
    task.strategy.views = lambda batch: views
    seen = views.points.unflatten(1, (-1, 17))
    losses = task(batch)["mae"], mae_loss(plain.encoder, plain.strategy, seen, views.clean)
    torch.testing.assert_close(*losses)
    sum(losses).backward()
    torch.testing.assert_close(*([p.grad for p in net.parameters()] for net in (task, plain)))


@pytest.mark.parametrize(("masked", "hidden"), [(0.6, 9), (0, 1), (0.9, 14)])
def test_masking_hides_whole_patches(masked, hidden):
    views = masked_task(masked=masked).strategy.views(Batch(torch.randn(2, 64, 3), torch.zeros(2)))
    assert views.clean.shape == (2, hidden, 17, 3)
    for own in torch.cat([views.points.view(2, 16 - hidden, 17, 3), views.clean], 1):
        centres, cloud = own[:, 0], own.flatten(0, 1).unique(dim=0)
        assert len(centres.unique(dim=0)) == 16
        nearest = (cloud - centres[:, None]).norm(dim=-1).sort().values[:, :16]
        torch.testing.assert_close((own[:, 1:] - own[:, :1]).norm(dim=-1).sort().values, nearest)


def filled(backbone, state):
    torch.save({"base_model": state}, "ckpt.pth")
    weights = {"released": {"path": "ckpt.pth", "backbone": backbone, "up": "z"}}
    grid = {"backbones": backbone, "strategies": "released", "protocols": "svm"}
    cell = smoke(weights=weights, grid=grid).report.metrics.shows[-1]
    return filled_encoder(cell.encoder, torch.device("cpu"))


@pytest.mark.parametrize(
    ("backbone", "prefix", "head", "name"),
    [
        ("pointnext", "encoder.", "prediction.head.0.0.weight", "encoder.5.0.convs.1.1.bias"),
        ("pointnext_segmentation", "encoder.", "head.head.2.0.bias", "encoder.4.0.skipconv.0.bias"),
        ("point_vit", "module.", "cls_head_finetune.8.bias", "blocks.blocks.11.attn.qkv.weight"),
        ("point_vit_bert", "", "cls_head_finetune.3.bias", "reduce_dim.weight"),
    ],
)
def test_the_authors_names_fill_every_tensor(backbone, prefix, head, name):
    net = pt.build_backbone(backbone, 0.125)
    own, aliases = net.state_dict(), net.public_names().aliases
    theirs = {prefix + aliases[key][0]: tensor.uniform_(1, 2) for key, tensor in own.items()}
    theirs |= {key: theirs[key][None, None] for key in theirs if "cls_" in key}
    torch.testing.assert_close(filled(backbone, theirs | {head: torch.ones(2)}).state_dict(), own)
    del theirs[prefix + name]
    with pytest.raises(pt.UserError, match="The file lacks these"):
        filled(backbone, theirs)


def test_ptv3_takes_its_authors_convolutions_and_decoder():
    net = pt.build_backbone("ptv3", 0.125)
    decoder, public, theirs = net.decoder(), net.public_names(), {}
    for part, aliases in (net, public.aliases), (decoder, public.decoder):
        for key, tensor in part.state_dict().items():
            theirs[f"module.backbone.{aliases[key][0]}"] = tensor.uniform_(1, 2)
            if tensor.ndim == 3:
                side = round(len(tensor) ** (1 / 3))
                cube = tensor.unflatten(0, [side] * 3).movedim(-1, 0)
                theirs[f"module.backbone.{aliases[key][0]}"] = cube
    torch.save({"state_dict": theirs | {"module.seg_head.bias": torch.ones(20)}}, "ckpt.pth")

    def stored(**more):
        weights = {"released": {"path": "ckpt.pth", "backbone": "ptv3", "up": "z", **more}}
        grid = {"backbones": "ptv3", "strategies": "released", "protocols": "svm"}
        return make(smoke(weights=weights, grid=grid).report.metrics.shows[-1].encoder).weights

    file, fresh = stored(), net.decoder()
    assert load_decoder(file, fresh)
    torch.testing.assert_close(pt.load_encoder(file).state_dict(), net.state_dict())
    torch.testing.assert_close(fresh.state_dict(), decoder.state_dict())
    assert not load_decoder(stored(ignore=["dec"]), fresh)
    with pytest.raises(pt.UserError, match="a part of its decoder"):
        stored(ignore=["dec.dec0.up.proj_skip.1"])
    del theirs["module.backbone.dec.dec3.block1.mlp.0.fc2.bias"]
    torch.save(theirs, "ckpt.pth")
    with pytest.raises(pt.UserError, match=r"lacks these: decoder\.ups\.0\.blocks\.1\.contract"):
        stored()


def test_point_maes_pretraining_has_no_class_token_and_still_loads():
    net = pt.build_backbone("point_vit", 0.125)
    own = {key: one for key, one in net.state_dict().items() if not key.startswith("class_")}
    theirs = {f"MAE_encoder.{net.public_names().aliases[key][0]}": own[key] for key in own}
    theirs |= {"mask_token": torch.ones(1, 1, 48), "MAE_decoder.norm.weight": torch.zeros(48)}
    loaded = filled("point_vit", theirs).state_dict()
    torch.testing.assert_close({key: loaded[key] for key in own}, own)


def test_mae_is_refused_where_it_cannot_work(in_tmp):
    (in_tmp / "net.py").touch()
    plugins = {"theirs": {"backbone": "net.py", "class": "Net"}}
    with pytest.raises(pt.UserError, match="the strategy 'mae' reads inner layers"):
        smoke(plugins=plugins, grid={"backbones": "theirs", "strategies": "mae"}, exhibits="grid")
    with pytest.raises(pt.UserError, match="only 'strl' and 'simclr' learn from 'scannet'"):
        smoke(grid={"source": "scannet", "strategies": "mae"})


def test_mae_and_the_backbones_take_their_published_recipes():
    grid = {"backbones": "pointnext, point_vit", "strategies": "mae", "protocols": "finetune"}
    cells = smoke(grid=grid, recipe="published").report.metrics.shows
    taken = {c.encoder.backbone: c.schedule for c in cells}
    assert {n: (s.optimizer, s.lr, s.epochs, s.clip_norm) for n, s in taken.items()} == {
        "pointnext": ("adamw", 0.001, 600, 1),
        "point_vit": ("adamw", 0.0005, 300, 10),
    }
    plan = cells[-1].encoder.pretraining
    assert (plan.schedule.optimizer, plan.magnitudes.masked) == ("adamw", 0.6)


def test_the_exhibits_show_the_later_backbones_and_leave_the_papers_alone():
    def backbones(report):
        return {cell.encoder.family for exhibit in report.exhibits for cell in exhibit.shows}

    alone, papers, both = (smoke(exhibits=e).report for e in ("modern", "all", "all, modern"))
    assert (backbones(alone), alone.claims) == (set(MODERN_BACKBONES), None)
    assert {exhibit.name for exhibit in alone.exhibits} == set(NAMES)
    assert backbones(smoke(exhibits="modern", backbones="pointnext").report) == {"pointnext"}
    assert backbones(papers).isdisjoint(MODERN_BACKBONES)
    assert both.claims.shows == papers.claims.shows
    assert "mae" not in dict(smoke(exhibits="fig1").report.exhibits[0].axes)["strategy"]
    with pytest.raises(pt.UserError, match="'modern' needs shapes"):
        smoke(exhibits="modern", grid={"targets": "s3dis"})
