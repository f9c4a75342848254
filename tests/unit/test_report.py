import html
import json
import re
import shutil
import subprocess
from contextlib import chdir

import pytest

from invented import predictions, present, rows, scored
from pointtransfer.cells.training import Transfer

RIGHT = {"scratch": 50, "supervised": 90, "dae": 9}
GRID = {"backbones": "pointnet", "strategies": "supervised, dae", "protocols": "finetune"}
# Works the page in frames of two widths, and leaves what it saw in the title.
DRIVER = """<iframe width=1280 srcdoc="{0}"></iframe><iframe width=360 srcdoc="{0}"></iframe>
<script>onload = () => document.title = JSON.stringify([frames[0], frames[1]].map(frame => {{
  const page = frame.document, table = page.getElementById("sortable");
  const shown = () => [...table.tBodies[0].rows].filter(row => row.offsetHeight)
    .map(row => row.cells[1].textContent).join(" ");
  const sortBy = name => {{
    [...table.querySelectorAll("button")].find(button => button.textContent == name).click();
    return shown();
  }};
  const sorted = ["Mean", "Mean", "Gain", "Gain", "Strategy"].map(sortBy);
  const filter = page.getElementById("filter");
  filter.value = "POINTNET super";
  filter.dispatchEvent(new Event("input"));
  page.querySelectorAll("details").forEach(one => one.open = true);
  const overflows = page.documentElement.scrollWidth > page.documentElement.clientWidth;
  const broken = [...page.images].filter(image => !image.naturalWidth).length;
  return {{sorted, filtered: shown(), overflows, broken}};
}}))</script>"""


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
    assert [link[:14] for link in links if link[0] != "#"] == ["data:image/png"]
    assert all(f'id="{link[1:]}"' in page for link in links if link[0] == "#")


def test_without_an_answer_it_leads_with_the_gains_over_the_control(results, page):
    gains = {row["strategy"]: row["gain"] for row in rows(results / "comparisons.csv")}
    assert gains == {"scratch": "", "supervised": "40.0", "dae": "-41.0"}
    lead = page[: page.index('<h2 id="grid"')]
    assert "Supervised is ahead in 1 of 1 comparison and behind in 0" in lead
    assert "Point-DAE is ahead in 0 of 1 comparison and behind in 1" in lead


def test_the_claims_in_view_come_first_and_the_rest_are_folded(page):
    lead = page[page.index("<h2") : page.index('<h2 id="findings"')]
    assert re.findall(r"<span>(\d+)\. ", lead) == ["3"]
    assert "<summary>Not run: 1, 2, 4," in lead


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
    results = present(scored(grid=GRID, exhibits=exhibit))
    compared = rows(results / "comparisons.csv")[1]
    assert [compared[key] for key in ("metric", "gain", "gain_low")] == ["map25", "3.0", ""]
    assert "<td>map25</td>" in (results / "report.html").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_wide_and_narrow(page, tmp_path):
    driver = tmp_path / "driver.html"
    driver.write_text("<meta charset=utf-8>" + DRIVER.format(html.escape(page)))
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile", *offline]
    done = subprocess.run(
        ["chromium", *options, "--dump-dom", driver.as_uri()], capture_output=True, timeout=120
    )
    seen = json.loads(re.search(rb"<title>(\[.*?)</title>", done.stdout)[1])
    orders = ["supervised scratch dae", "dae scratch supervised"]
    orders += ["supervised dae scratch", "dae supervised scratch", "dae scratch supervised"]
    expected = {"sorted": orders, "filtered": "supervised", "overflows": False, "broken": 0}
    assert seen == [expected, expected]
