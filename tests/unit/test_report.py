import json
import re
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import pytest

from invented import predictions, present, rows, scored
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits import report as report_package
from pointtransfer.exhibits.titles import exhibit_title
from pointtransfer.studies.exhibits import GROUPS
from studies import make, smoke

RIGHT = {"scratch": 50, "supervised": 90, "dae": 9}
GRID = {"backbones": "pointnet", "strategies": "supervised, dae", "protocols": "finetune"}


def outcome(cell):
    history = [{"classification": loss + cell.encoder.seed, "rank": 9} for loss in (3, 2, 1)]
    return predictions(RIGHT[cell.encoder.strategy] + cell.encoder.seed) | {"history": history}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("report")):
        return folder / present(scored(outcome, grid=GRID, seeds=[0, 1], name="x" * 80))


@pytest.fixture
def page(results):
    return (results / "report.html").read_text()


def test_the_report_needs_no_other_file(page):
    links = re.findall(r'(?:src|href)="([^"]*)', page)
    assert {link[:13] for link in links if link[0] != "#"} == {"data:image/pn", "data:text/csv"}
    assert all(f'id="{link[1:]}"' in page for link in links if link[0] == "#")


def test_without_an_answer_it_leads_with_the_gains_over_the_control(results, page):
    gains = {row["strategy"]: row["gain"] for row in rows(results / "comparisons.csv")}
    assert gains == {"scratch": "", "supervised": "40.0", "dae": "-41.0"}
    lead = page[: page.index('<h2 id="grid"')]
    assert "Supervised is ahead of no pre-training in 1 of 1 comparison and behind in 0" in lead
    assert "Point-DAE is ahead of no pre-training in 0 of 1 comparison and behind in 1" in lead
    top = lead[: lead.index("<h2")]
    assert "PointNet, with 2 seeds. Pre-training: Supervised and Point-DAE." in top
    assert "Scored on 100 test shapes of ModelNet40 (generated, 4 classes)." in top
    assert re.findall(r"clear (\w+) is (\S+)", top) == [("gain", "+40.0"), ("loss", "-41.0")]


def test_the_claims_follow_the_gains_and_those_out_of_view_are_folded(page):
    assert re.findall('<h2 id="(.*?)"', page)[:3] == ["gains", "claims", "grid"]
    assert re.findall(r"<span>Claim (\d+): ", page) == ["3"]
    assert "<summary>Not run: 1, 2, 4," in page


def test_settings_are_in_one_place_and_below_a_table_that_travels_alone(results, page):
    captions = " ".join(re.findall("<figcaption>(.*?)</figcaption>", page))
    assert "2 seeds" in captions and "width" not in captions
    assert "width 0.125, not 1" in page[page.index('<h2 id="settings"') :]
    assert "\n\nSettings. Networks at 0.125 of" in (results / "tables/grid.md").read_text()
    assert "\n% Settings. Networks at 0.125 of" in (results / "tables/grid.tex").read_text()


def test_every_exhibit_has_a_title_and_a_new_one_goes_by_its_name():
    assert all(len(exhibit_title(name).split()) > 2 for one in GROUPS.values() for name in one)
    assert exhibit_title("my_sweep") == "My sweep"


def test_the_reports_fingerprint_covers_every_template():
    covered = {Path(name).stem for name in smoke().report.code_files if "exhibits/report/" in name}
    assert {path.stem for path in Path(report_package.__file__).parent.glob("*.html")} <= covered


def test_a_published_score_is_marked_and_credited(page):
    assert '<td class="number theirs" data-value="90.3">90.3†</td>' in page
    assert "not from this run, but from Hadgi, Li and Ovsjanikov" in page


def test_a_curve_is_the_mean_and_range_of_its_seeds(page):
    # Losses run from 4 at the top, y = 0, to 1 at the bottom, y = 110.
    assert re.findall(r'<polyline[^>]* points="(.*?)"', page) == 3 * ["0,18 120,55 240,92"]
    assert 'points="0,0 120,37 240,73 240,110 120,73 0,37"' in page


@pytest.mark.parametrize("exhibit", ["grid", "answer"])
def test_a_cell_need_not_be_a_classifier(exhibit, in_tmp, monkeypatch):
    monkeypatch.setattr(Transfer, "metrics", ("map25",))
    task = replace(Transfer.task, has_confusion=False, metrics={"map25": "map25"})
    monkeypatch.setattr(Transfer, "task", task)
    results = present(scored(grid=GRID, exhibits=exhibit))
    compared = rows(results / "comparisons.csv")[1]
    assert [compared[key] for key in ("metric", "gain", "gain_low")] == ["map25", "3.0", ""]
    assert "<td>map25</td>" in (results / "report.html").read_text()


def test_a_whole_and_current_run_has_no_warning(page):
    assert not re.search("incomplete|Kept from|Diverged", page)


def test_kept_results_are_counted_with_their_version_and_changed_files(in_tmp):
    plan = scored(outcome, grid=GRID)
    first, second, old = (cell.target for cell in plan.report.metrics.shows)
    for path in (first, second, old):
        record = json.loads(path.read_text())
        code, record["digest"] = record["provenance"]["code"], "earlier"
        code |= {"version": "0.2.0" if path == old else "0.2.9", "digest": "other"}
        code.pop("files") if path == old else code["files"].update({f"{path.parts[-5]}<.py": "1"})
        path.write_text(json.dumps(record))
    for cell in (plan.report.metrics, report := alone(plan.report)):
        resolve_name(cell.job)(cell, Resources())
    top = report.file.read_text().split("<h2")[0]
    kept = re.findall(r"earlier code:</strong> (.*?), made by pointtransfer (.*)\.", top)
    assert kept == [("1 of 6 results", "0.2.0"), ("2 of 6 results", "0.2.9")]
    assert re.findall("<code>(.*?)</code>", top) == ["scratch&lt;.py", "supervised&lt;.py"]
    assert top.count("did not record its files") == 1
    assert {row["digest"] for row in rows(report.metrics.file)} == {"earlier"}


def alone(report, **more):
    return replace(report, exhibits=(), claims=None, samples=None, **more)


@pytest.mark.parametrize("finished", [0, 2])
def test_a_run_with_failed_cells_says_first_that_it_is_incomplete(finished, in_tmp):
    whole = (scored(outcome, grid=GRID) if finished else smoke(grid=GRID)).report
    metrics = replace(whole.metrics, shows=whole.metrics.shows[:finished])
    report = make(alone(whole, metrics=metrics, withheld=("grid needs <a>, which failed",)))
    top = report.file.read_text().split("<h2")[0]
    assert "This run is incomplete" in top and "<li>grid needs &lt;a&gt;, which failed" in top
    assert ("Generated data" in top) == bool(finished)
    for file, last in ((metrics.file, "status"), (metrics.comparisons_file, "data")):
        heading, *lines = file.read_text().splitlines()
        assert heading.endswith(last) and len(lines) == finished


def test_a_gain_needs_the_same_seeds_on_both_sides(in_tmp):
    metrics = scored(outcome, grid=GRID, seeds=[0, 1, 2]).report.metrics
    failed = {("scratch", 0), ("supervised", 1), ("dae", 0)}
    left = [one for one in metrics.shows if (one.encoder.strategy, one.encoder.seed) not in failed]
    compared = rows(make(replace(metrics, shows=tuple(left))).comparisons_file)
    assert {row["strategy"]: (row["seeds"], row["gain"]) for row in compared} == {
        "scratch": ("2", ""),
        "supervised": ("2", ""),
        "dae": ("2", "-41.0"),
    }
