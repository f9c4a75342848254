"""What a run schedules and which files survive, with the cells made in this process."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from pointtransfer.cells.training import Encoder
from pointtransfer.cli import main as cli
from pointtransfer.core import changes, store
from pointtransfer.core.cell import Result
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import changed_files, divergence_of, read_record
from pointtransfer.core.resources import Resources
from pointtransfer.runner import making, outdated, views
from pointtransfer.runner.ledger import Ledger
from pointtransfer.runner.plan import Plan
from stored_studies import RELEASE_2, contents, interrupted, old_study
from studies import write_boxes

pytestmark = pytest.mark.usefixtures("in_tmp")
GRID = {"backbones": "pointnet", "strategies": "supervised", "protocols": "probe"}
OWN = {"datasets": {"own": {"path": "scans"}}, "grid": GRID | {"source": "own", "targets": "own"}}
SUPERVISED = Path("results/smoke/cells/own/pointnet/supervised/seed0")
PLUGIN = """
from pointtransfer.extend import Backbone, Unit

class Net(Backbone):
    def __init__(self, width):
        super().__init__(width)
        self.widths, self.unit = (8,), Unit(3, 8)

    def layers(self, points):
        yield self.unit(points)
"""


@pytest.fixture(autouse=True)
def scans(in_tmp):
    return write_boxes(in_tmp / "scans")


def plan_of(**settings):
    return Plan({"scale": "smoke", "device": "cpu", **OWN, **settings})


def results_of(plan):
    return [cell for cell in plan.made_here if isinstance(cell, Result)]


def scheduled(plan):
    return [cell for cell in plan.ledger().to_make(results_of(plan)) if not cell.shared]


def run(plan=None, **settings):
    """Makes the results, as a run does, and gives those that it had to compute."""
    plan = plan or plan_of(**settings)
    if plan.config.on_code_change == "keep":
        outdated.keep(plan)
    ledger = plan.ledger()
    cells = ledger.to_make(results_of(plan))
    views.update(plan, ledger)
    for cell in cells:
        making.make(cell, Resources(device="cpu"))
    return [cell for cell in cells if not cell.shared]


def encoder_of(plan):
    return next(c for c in plan.made_here if isinstance(c, Encoder) and c.pretraining)


def test_a_mistyped_setting_that_is_put_back_costs_nothing():
    assert len(run()) == 4
    shown, stored = contents("results/smoke/cells"), contents(store.ATTEMPTS)
    typo = plan_of(pretrain={"epochs": 22})
    views.update(typo, typo.ledger())
    assert not [path for path in SUPERVISED.rglob("*") if path.is_file()]
    assert run() == []
    assert contents("results/smoke/cells") == shown and contents(store.ATTEMPTS) == stored


def test_both_settings_stay_in_the_store():
    run()
    assert len(run(pretrain={"epochs": 1})) == 2
    assert run() == run(pretrain={"epochs": 1}) == []
    assert len(read_record(encoder_of(plan_of(pretrain={"epochs": 1})))["history"]) == 1


def test_a_typo_in_a_plugin_that_is_put_back_costs_nothing():
    def plan(code):
        Path("net.py").write_text(code)
        grid = OWN["grid"] | {"backbones": "net"}
        return plan_of(plugins={"net": {"backbone": "net.py"}}, grid=grid)

    run(plan(PLUGIN))
    shown = contents("results/smoke/cells")
    typo = plan(PLUGIN.replace("self.unit(points)", "self.unti(points)"))
    assert {one.reason for one in outdated.of(typo)} == {"Its code has changed: net.py."}
    with pytest.raises(UserError, match="unti"):
        run(typo)
    assert not contents("results/smoke/cells")
    assert run(plan(PLUGIN)) == [] and contents("results/smoke/cells") == shown


def test_names_are_no_part_of_a_key(scans):
    run()
    renamed = {"datasets": {"mine": {"path": "scans"}}}
    renamed["grid"] = GRID | {"source": "mine", "targets": "mine"}
    assert run(name="other", **renamed) == []
    assert len(list(Path("results/other/cells").rglob("mine/probe/model.safetensors"))) == 2


def test_a_study_shows_no_result_that_it_did_not_ask_for():
    run(exhibits="grid,grid_gradients")
    assert run(name="other") == []
    assert not list(Path("results/other").rglob("analysis.json"))


def test_renaming_a_data_file_trains_nothing(scans):
    run()
    (scans / "flat/train/flat_train_0.npy").rename(scans / "flat/train/zebra.npy")
    assert run() == []


def test_a_dataset_that_has_grown_can_be_renamed_too():
    run()
    np.save("scans/flat/train/new.npy", np.random.default_rng(1).random((80, 3)))
    run()
    grid = GRID | {"source": "mine", "targets": "mine"}
    assert run(datasets={"mine": {"path": "scans"}}, grid=grid) == []


def test_a_class_that_is_away_from_a_generated_folder_fails_its_preparation():
    plan = plan_of(grid=GRID | {"strategies": "scratch", "targets": "modelnet10"})
    prepared = plan.report.metrics.shows[0].fitted_on.prepared
    making.make(prepared.origin, Resources())
    away = next(prepared.origin.folder.rglob("bathtub"))
    away.rename("away")
    with pytest.raises(UserError, match=r"bathtub\S+ is missing"):
        run(plan)
    Path("away").rename(away)
    run(plan)
    assert len(read_record(plan.report.metrics.shows[0])["classes"]) == 4


def test_a_short_run_leaves_the_checkpoint_of_a_long_one(monkeypatch, caplog):
    long = {"pretrain": {"epochs": 9}}
    with interrupted(monkeypatch, at_step=4):
        run(**long)
    (checkpoint,) = store.ATTEMPTS.rglob("*.checkpoint")
    run()
    assert checkpoint.exists()
    with caplog.at_level("INFO"):
        run(**long)
    assert "Resuming after step 5" in caplog.text and not checkpoint.exists()


def test_a_forced_result_is_stored_beside_the_first():
    run()
    cell = encoder_of(plan_of())
    first = read_record(cell)["made"]
    making.make(cell, Resources(device="cpu"), is_forced=True)
    made = {attempt.made for attempt in store.attempts_at(cell.key)}
    assert made == {first, read_record(cell)["made"]} and len(made) == 2
    assert [one.target for one in run()] == [SUPERVISED / "own/probe/metrics.json"]


def test_a_result_whose_storing_was_killed_is_stored_by_the_next_run(monkeypatch):
    def die(source, path):
        shutil.copytree(path.parents[1], path.parents[2] / ".left")  # a kill cleans nothing up
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store, "copy_file", die)
        run()
    (finished,) = Path("results/smoke").rglob("encoder.json")
    assert not list(store.ATTEMPTS.glob("*/[!.]*/encoder.safetensors"))
    assert finished not in [cell.target for cell in run()]
    shutil.rmtree("results/smoke")
    assert run() == []


@pytest.mark.parametrize("folder", ["results", "results/smoke"])
def test_a_copied_folder_is_as_good(folder, in_tmp, monkeypatch):
    run()
    Path("scans/flat/train/flat_train_0.npy").rename("scans/flat/train/zebra.npy")
    for name in (folder, "scans", "splits"):
        shutil.copytree(name, in_tmp / "there" / name)
    monkeypatch.chdir("there")
    assert run() == []
    run(pretrain={"epochs": 1})
    assert run() == []


def test_either_copy_of_a_result_mends_the_other():
    run()
    weights = encoder_of(plan_of()).weights
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-9])
    assert run() == [] and weights.read_bytes() == whole
    for stored in store.ATTEMPTS.rglob("encoder.safetensors"):
        stored.write_bytes(b"")
    run()
    weights.unlink()
    assert run() == [] and weights.read_bytes() == whole


def test_a_result_outside_the_config_goes_only_with_its_encoder():
    run(grid=OWN["grid"] | {"protocols": "probe,finetune"}, backbones="pointnet", seeds=[0, 1])
    other_seed = SUPERVISED.with_name("seed1") / "own/finetune/metrics.json"
    run()
    assert (SUPERVISED / "own/finetune/metrics.json").exists()
    run(pretrain={"epochs": 1})
    assert not (SUPERVISED / "own/finetune/metrics.json").exists() and other_seed.exists()


def test_a_result_of_a_newer_release_is_not_overwritten():
    run()
    record = SUPERVISED / "encoder.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="newer pointtransfer"):
        run()


def test_divergence_is_a_result_that_its_dependents_share():
    plan = plan_of(pretrain={"lr": 1e30})
    run(plan)
    causes = {cell.encoder.strategy: divergence_of(cell) for cell in plan.report.metrics.shows}
    assert causes["scratch"] is None and "loss is nan" in causes["supervised"]
    assert not list(SUPERVISED.rglob("model.safetensors"))
    assert not list(store.ATTEMPTS.rglob("*.checkpoint"))
    assert run(plan) == []


class TestChangedCode:
    @pytest.fixture(autouse=True)
    def costly(self, monkeypatch):
        monkeypatch.setattr(outdated, "SECONDS_UNASKED", 0)

    def test_a_reworded_warning_is_asked_about_and_can_be_kept(self, edit):
        run()
        edit("training/checkpoints.py", "WARNING = 'in other words'\n")
        plan = plan_of()
        assert {one.cell.target for one in outdated.of(plan)} == {
            cell.target for cell in scheduled(plan)
        }
        asked = outdated.question(outdated.of(plan), plan)
        assert "The code of 3 results has changed" in asked and "--keep" in asked
        assert "The changed files are pointtransfer/training/checkpoints.py." in asked
        assert run(on_code_change="keep") == run() == []
        assert changed_files(encoder_of(plan)) == ["pointtransfer/training/checkpoints.py"]

        edit("training/checkpoints.py", "AGAIN = 1\n")
        assert len(outdated.of(plan_of())) == 3

    def test_redoing_leaves_the_earlier_results_for_the_earlier_code(self, edit):
        run()
        shown = contents("results/smoke/cells")
        undo = edit("pretraining/supervised.py", "EDIT = 1\n")
        plan = plan_of(on_code_change="redo")
        assert outdated.question(outdated.of(plan), plan) is None
        assert len(run(plan)) == 2
        undo()
        assert run() == [] and contents("results/smoke/cells") == shown

    @pytest.mark.parametrize("name", ["smoke", "trial"])
    def test_a_short_trial_of_an_edit_leaves_the_long_results_to_be_kept(self, edit, name):
        run()
        edit("models/pointnet.py", "EDIT = 1\n")
        run(name=name, probe={"epochs": 1}, grid=OWN["grid"] | {"strategies": "scratch"})
        assert {one.cell for one in outdated.of(plan_of())} == set(scheduled(plan_of()))
        assert run(on_code_change="keep") == run() == []

    def test_a_study_under_a_new_name_is_asked_too(self, edit):
        run()
        edit("training/checkpoints.py", "EDIT = 1\n")
        assert len(outdated.of(plan_of(name="other"))) == 3
        assert run(name="other", on_code_change="keep") == []

    def test_another_studys_plugin_of_the_same_name_is_never_kept(self):
        settings = {"plugins": {"net": {"backbone": "net.py"}}, "on_code_change": "keep"}
        settings["grid"] = OWN["grid"] | {"backbones": "net"}
        Path("net.py").write_text(PLUGIN)
        run(**settings)
        Path("net.py").write_text(PLUGIN.replace("8", "9"))
        assert len(run(name="other", **settings)) == 4

    def test_two_plugins_files_of_one_name_both_count(self):
        def fingerprint(strategy):
            for folder, code in (("a", PLUGIN), ("b", strategy)):
                Path(folder).mkdir(exist_ok=True)
                Path(folder, "model.py").write_text(code)
            plugins = {"net": {"backbone": "a/model.py"}, "mine": {"strategy": "b/model.py"}}
            grid = OWN["grid"] | {"backbones": "net", "strategies": "mine"}
            return plan_of(plugins=plugins, grid=grid).report.metrics.shows[-1].fingerprint

        assert fingerprint("LOSS = 1") != fingerprint("LOSS = -5")

    def test_a_cheap_change_is_not_asked_about(self, edit, monkeypatch):
        run()
        edit("models/pointnet.py", "EDIT = 1\n")
        monkeypatch.setattr(outdated, "SECONDS_UNASKED", 15 * 60)
        assert outdated.explained(plan_of()).endswith("The next run makes these again.\n")

    @pytest.mark.parametrize(
        ("module", "count"),
        [
            ("data/layouts/class_folders.py", 3),
            ("data/layouts/scanobjectnn.py", 0),
            ("data/rooms/s3dis.py", 0),
            ("synthetic/shapes/families.py", 0),
            ("registry/catalogue.py", 0),
            ("models/dgcnn.py", 0),
        ],
    )
    def test_only_its_own_reader_is_part_of_a_fingerprint(self, edit, module, count):
        run()
        edit(module, "def unused(): ...\n")
        assert len(outdated.of(plan_of())) == len(scheduled(plan_of())) == count

    def test_a_kept_checkpoint_is_resumed(self, edit, monkeypatch, caplog):
        with interrupted(monkeypatch, at_step=2):
            run(grid=OWN["grid"] | {"protocols": "svm"})
        edit("training/loop.py", "EDIT = 1\n")
        plan = plan_of()
        (one,) = (one for one in outdated.of(plan) if not one.attempt.is_finished)
        assert one.attempt.seconds > 0 and Ledger().unfinished(one.cell) is None
        with caplog.at_level("INFO"):
            run(on_code_change="keep")
        assert "Resuming after step 3" in caplog.text

    def test_results_whose_numbers_a_release_changed_cannot_be_kept(self, edit, monkeypatch):
        run()
        edit("pretraining/supervised.py", "EDIT = 1\n")  # which the control's probe does not run
        change = changes.Change("9.0.0", ["protocol:probe"], "The probe is scaled.")
        monkeypatch.setattr(changes, "CHANGES", [*changes.CHANGES, change])
        monkeypatch.setattr(outdated, "__version__", "9.0.0")
        asked = outdated.question(outdated.of(plan_of()), plan_of())
        assert "2 results cannot be kept" in asked and "The probe is scaled." in asked
        assert "has changed the numbers of the others, so keeping them is safe" in asked
        assert {cell.protocol for cell in run(on_code_change="keep")} == {"probe"}
        assert len(list(store.ATTEMPTS.glob("*/*/metrics.json"))) == 4


class TestANewTarget:
    def with_target(self, folder):
        datasets = OWN["datasets"] | {"new": {"path": folder}}
        return plan_of(datasets=datasets, grid=OWN["grid"] | {"targets": "own,new"})

    def test_that_shares_no_shape_leaves_pretraining_alone(self, in_tmp):
        run()
        write_boxes(in_tmp / "others", classes=("a", "b", "c", "d"))
        shutil.rmtree("others/a"), shutil.rmtree("others/b")
        assert {cell.scored_on.name for cell in run(self.with_target("others"))} == {"new"}
        shutil.rmtree("data")
        assert self.with_target("others").ledger().to_make(results_of(plan_of())) == []
        assert run() == []

    def test_that_holds_out_a_source_shape_gets_a_new_encoder(self, scans):
        run()
        shutil.copytree(scans, "others")
        Path("others/flat/train/flat_train_0.npy").rename("others/flat/test/seen.npy")
        plan = self.with_target("others")
        with pytest.raises(UserError, match=r"its input \S+/encoder.json no longer stands"):
            run(plan)
        assert encoder_of(plan) in run(plan)
        assert read_record(encoder_of(plan))["shapes"] == 11
        assert run() == [] and read_record(encoder_of(plan_of()))["shapes"] == 12

    def test_that_changes_leaves_an_encoder_which_leaves_out_the_same_shapes(self, scans):
        shutil.copytree(scans, "others")
        Path("others/flat/train/flat_train_0.npy").rename("others/flat/test/seen.npy")
        run(self.with_target("others"))
        np.save("others/flat/train/new.npy", np.random.default_rng(1).random((80, 3)))
        assert {cell.scored_on.name for cell in run(self.with_target("others"))} == {"new"}
        assert scheduled(self.with_target("others")) == []


class TestRelease2:
    @pytest.fixture
    def plan(self, in_tmp, monkeypatch):
        monkeypatch.setattr(changes, "CHANGES", [])  # so that each result could be kept
        return old_study(in_tmp)

    def test_its_results_are_outdated_and_not_absent(self, plan):
        assert {one.reason for one in outdated.of(plan())} == {"Release 0.2.0 made it."}
        assert len(outdated.of(plan())) == len(results_of(plan())) == 8

    def test_its_results_are_kept_whole_and_a_new_seed_trains_alone(self, plan):
        released = contents(RELEASE_2 / "results/old/cells")
        assert run(plan(on_code_change="keep")) == []
        shutil.rmtree("results/old")
        assert run(plan()) == [] and contents("results/old/cells") == released
        assert {cell.target.parts[6] for cell in run(plan(seeds=[0, 1]))} == {"seed1"}

    def test_results_that_the_config_does_not_ask_for_move_into_the_store_too(self, plan):
        run(plan(width=0.125))
        assert run(plan(on_code_change="keep")) == []
        assert contents("results/old/cells") == contents(RELEASE_2 / "results/old/cells")

    @pytest.mark.parametrize(
        "settings", [{"points": 20}, {"datasets": {"own": {"path": "scans", "up": "y"}}}]
    )
    def test_other_data_does_not_match(self, plan, settings):
        plan = plan(on_code_change="keep", **settings)
        assert set(plan.report.metrics.shows) <= set(scheduled(plan))
        assert {one.can_be_kept for one in outdated.of(plan)} == {False}  # yet it is asked about

    @pytest.mark.parametrize("has_copy", [True, False])
    def test_a_score_from_a_copy_that_lacked_a_class_does_not_stand(self, plan, has_copy):
        lacking = [*Path("data/prepared").glob("*/manifest.json")]
        if not has_copy:
            lacking = list(Path("results").rglob("*/own/*/*.json"))
            shutil.rmtree("data")
        for path in lacking:
            path.write_text(
                json.dumps(json.loads(path.read_text()) | {"classes": ["flat", "tall"]})
            )
        run(plan(on_code_change="keep"))  # on trust, until it has prepared the data again
        assert set(plan().report.metrics.shows) <= set(run(plan()))


class TestClean:
    @pytest.fixture
    def clean(self, capsys):
        Path("config.yaml").write_text(json.dumps({"scale": "smoke", **OWN}))

        def clean(*words):
            cli.main(["clean", *words])
            return capsys.readouterr().out

        return clean

    def test_it_deletes_what_nothing_uses_and_says_how_much(self, clean):
        run(pretrain={"epochs": 1})
        run()
        before = contents(store.ATTEMPTS)
        listing = clean("--dry-run")
        assert f"result    {SUPERVISED}/encoder.json" in listing
        assert "this deletes 2 items, which take 0." in listing
        assert contents(store.ATTEMPTS) == before
        assert "Deleted 2 items" in clean()
        assert clean() == "There is nothing to delete.\n"
        assert run() == [] and len(run(pretrain={"epochs": 1})) == 2

    def test_it_spares_what_a_typo_withdrew_and_what_is_only_outdated(self, clean, edit):
        run()
        typo = plan_of(width=0.5)
        views.update(typo, typo.ledger())
        edit("models/pointnet.py", "EDIT = 1\n")
        assert clean() == "There is nothing to delete.\n"

    def test_it_spares_another_study_until_its_folder_is_deleted(self, clean):
        run(name="other", width=0.25)
        run(name="other", width=0.5)
        assert clean() == "There is nothing to delete.\n"
        shutil.rmtree("results/other")
        assert "Deleted 8 items" in clean()
