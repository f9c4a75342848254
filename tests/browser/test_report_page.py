"""The report in a real browser: with several seeds, with an answer, and with thousands of cells."""

import json
import re
import shutil
import subprocess
from contextlib import chdir
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pytest

from invented import invent, predictions, rows
from pointtransfer.analysis import pictures
from pointtransfer.cells.answer import Mistakes, Rival
from pointtransfer.cells.exhibits import Figure
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core import provenance
from pointtransfer.core.cell import with_needs
from pointtransfer.core.records import FORMAT
from pointtransfer.core.resources import Resources
from pointtransfer.registry.components import PAPER_BACKBONES
from studies import smoke

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")

FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
WIDE, NARROW = {"width": 1440, "height": 900}, {"width": 390, "height": 844}
A4_TEXT = {"width": 703, "height": 1016}
RIGHT = {"scratch": 50, "supervised": 60, "point_contrast": 51, "shape_contrast": 9}
THREE = "supervised, point_contrast, shape_contrast"
STUDIES = {
    "seeds": {
        "exhibits": "grid, table2",
        "seeds": [0, 1, 2],
        "backbones": "pointnet, minkowski",
        "grid": {"strategies": THREE, "protocols": "svm, finetune"},
    },
    "answer": {
        "name": "x" * 60,
        "exhibits": "answer",
        "answer": {"folds": 2},
        "grid": {"backbones": "pointnet", "strategies": THREE, "protocols": "svm"},
    },
    "thousands": {
        "seeds": range(25),
        "grid": {
            "backbones": PAPER_BACKBONES,
            "strategies": THREE,
            "targets": "modelnet40, modelnet10",
            "protocols": "finetune",
            "sweep": {"finetune.epochs": [1, 7]},
        },
    },
}
# Whatever reaches past the page's edge, or hides part of its width.
CLIPPED = """() => [...document.body.querySelectorAll("*:not(svg *, td, td *)")].filter(one => {
  const {left, right, width} = one.getBoundingClientRect();
  const hides = one.scrollWidth > one.clientWidth + 1 && getComputedStyle(one).display == "block";
  const is_turned = matchMedia("print").matches && one.closest(".wide");
  return width && !is_turned && (left < 0 || right > innerWidth || hides && !one.matches(".track"));
}).map(one => one.outerHTML.slice(0, 100)).slice(0, 3)"""


def outcome(cell):
    sizes = {"shapes": 9, "fitted_shapes": 9, "points": 64, "classes": ["a", "b"], "seconds": 1}
    sizes["folds"] = [0, 1] * 50
    if isinstance(cell, Rival):
        return sizes | predictions(5) | {"test": predictions(5)}
    if not isinstance(cell, Transfer):
        return sizes | {"fitted_splits": ["train"]}
    sizes["history"] = [{"classification": loss + cell.encoder.seed} for loss in (3, 2, 1)]
    right = RIGHT[cell.encoder.strategy] + cell.encoder.seed - 5 * (cell.layer == "first")
    scores = predictions(right) | {"ids": list(map(str, range(100))), "worst": []}
    return sizes | scores | {"test": scores}


def write_quickly(cell, about):
    """A real record's heading would take most of these tests' time."""
    code = about["code"] | {"digest": cell.fingerprint, "files": {}}
    record = {"format": FORMAT, "digest": "", "made": "2000-01-01", **outcome(cell)}
    cell.target.parent.mkdir(parents=True, exist_ok=True)
    cell.target.write_text(json.dumps(record | {"provenance": about | {"code": code}}))


def reported(name):
    """Figures of real shapes are left out, and so is a figure of thousands of cells."""
    report = smoke(**STUDIES[name]).report
    left_out = Figure if name == "thousands" else Mistakes
    exhibits = tuple(one for one in report.exhibits if not isinstance(one, left_out))
    report = replace(report, exhibits=exhibits)
    about = provenance.of(report.metrics.shows[0])
    for cell in with_needs([cell for one in exhibits for cell in one.needs]):
        if not cell.shared:
            write_quickly(cell, about)
    picture = pictures.of_shape(np.random.default_rng(0).uniform(-0.5, 0.5, (64, 3)))
    strip = {"dataset": "modelnet40", "generated": True, "strategy": None}
    invent(report.samples, strips=[strip | {"tiles": [["a box", pictures.as_base64(picture)]]}])
    for cell in filter(None, (*exhibits, report.claims, report.metrics, report)):
        resolve_name(cell.job)(cell, Resources())
    return report.file.absolute()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    made = {}

    def file_of(name):
        if name not in made:
            with chdir(tmp_path_factory.mktemp(name)):
                made[name] = reported(name)
        return made[name]

    return file_of


@pytest.fixture
def visit(browser, files):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))

    def go(name, size=WIDE):
        page.set_viewport_size(size)
        page.goto(files(name).as_uri())
        return page

    yield go
    page.close()
    assert not errors


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def shown_rows(page):
    script = "rows => rows.filter(r => r.offsetHeight).map(r => [...r.cells].map(c => c.innerText))"
    return page.locator("#sortable tbody tr").evaluate_all(script)


@pytest.mark.parametrize("name", STUDIES)
def test_the_first_screen_has_the_finding_and_nothing_is_clipped(name, visit):
    page = visit(name)
    opening = page.locator("#opening").inner_text()
    assert "PointNet" in opening and "ModelNet40 (generated, 4 classes)" in opening
    assert ("The winner on" if name == "answer" else "gain is +10.0 (") in opening
    assert ("100 cross-validated shapes" in opening) == (name == "answer")
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    for size in (WIDE, NARROW):
        page.set_viewport_size(size)
        settle(page)
        finding = page.locator(".found > *").first.bounding_box()
        assert finding["y"] + finding["height"] < size["height"]
        assert page.evaluate(CLIPPED) == []
    page.emulate_media(media="print")
    page.set_viewport_size(A4_TEXT)
    assert page.evaluate(CLIPPED) == []


def test_each_dot_and_line_stands_at_its_gain_and_interval(visit, files):
    panel = visit("seeds").locator(".gains").first
    compared = rows(files("seeds").with_name("comparisons.csv"))
    expected = [r for r in compared if r["gain"] and r["variant"] == "layer=last"]
    expected = sorted(expected, key=lambda row: row["backbone"] != "pointnet")

    def centre(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2

    ticks = panel.locator(".axis .track small").all()
    axis = [centre(tick) for tick in ticks], [float(tick.inner_text()) for tick in ticks]
    assert len(expected) == 6
    for line, row in zip(panel.locator(".gain").all(), expected, strict=True):
        box = line.locator("i").bounding_box()
        drawn = np.interp([centre(line.locator("u")), box["x"], box["x"] + box["width"]], *axis)
        numbers = [float(row[key]) for key in ("gain", "gain_low", "gain_high")]
        assert drawn == pytest.approx(numbers, abs=0.3)
        assert ("clear" in line.get_attribute("class")) == (numbers[1] > 0 or numbers[2] < 0)


def test_every_kind_of_figure_enlarges_and_every_exhibits_data_downloads(visit, files):
    page = visit("seeds", NARROW)
    for kind in (".gains .picture", ".exhibit", ".curve", ".tile"):
        small = page.locator(kind).first
        small.click()
        large = page.locator("dialog[open] .picture")
        assert large.evaluate("one => one.scrollWidth") > 1.5 * small.bounding_box()["width"]
        page.keyboard.press("Escape")
    assert page.locator("figure .picture").count() == page.locator("figure .enlarge").count()
    saved = set()
    for link in page.locator("a[download]").all():
        with page.expect_download() as download:
            link.click()
        saved.add((download.value.suggested_filename, download.value.path().read_bytes()))
    folder = files("seeds").parent
    written = ((one.relative_to(folder).parts, one.read_bytes()) for one in folder.rglob("*.csv"))
    assert saved == {("_".join(parts), content) for parts, content in written}


def test_the_filter_takes_the_pages_words_and_counts_its_rows(visit):
    page = visit("seeds")
    every = shown_rows(page)
    for typed, wanted in {
        "fine-tune MinkowskiNet": {"Fine-tune", "MinkowskiNet"},
        "minkowski finetune": {"Fine-tune", "MinkowskiNet"},
        "Fine-tuning": {"Fine-tune"},
        "point contrast pointnet": {"Point contrast", "PointNet"},
        "No pre-training": {"No pre-training"},
        "<b>(": {"nothing"},
    }.items():
        page.fill("#filter", typed)
        expected = [row for row in every if wanted <= set(row)]
        assert shown_rows(page) == expected and bool(expected) == ("nothing" not in wanted)
        count = f"{len(expected)} of {len(every)} rows, filtered by “{typed}”"
        assert page.inner_text("#count") == count


def test_the_filter_agrees_with_its_rows_after_back(visit, files):
    page = visit("seeds")
    page.fill("#filter", "MinkowskiNet")
    page.click("nav >> text=Settings")
    page.fill("#filter", "fine-tune MinkowskiNet")
    page.goto(files("seeds").with_name("figures").joinpath("grid.png").as_uri())
    for _ in range(2):  # from another page, and then within this one
        page.go_back()
        settle(page)
        words, left = page.input_value("#filter").lower().split(), shown_rows(page)
        assert "minkowskinet" in words and page.inner_text("#count").startswith(f"{len(left)} of")
        assert len(left) == (4 if "fine-tune" in words else 11)


def test_thousands_of_cells_sort_and_filter(visit, files):
    assert len(rows(files("thousands").with_name("metrics.csv"))) == 2000
    page = visit("thousands")
    page.fill("#filter", "DGCNN ModelNet10 epochs=7")
    for heading, order in (("Mean", [72, 63, 62, 21]), ("Gain", [72, 63, 21, 62])):
        page.get_by_role("button", name=heading, exact=True).click()
        assert [float(row[7].split()[0]) for row in shown_rows(page)] == order
    assert page.inner_text("#count").startswith("4 of 80 rows")


def test_claim_four_adds_up_as_displayed(visit, files):
    claim = visit("seeds").locator("#claim-4")
    claim.locator("summary").click()
    headings = claim.locator("thead tr:last-child th").all_inner_texts()[2:7]
    assert headings == ["Chance", "Last layer", "First layer (A)", "Halfway (B)", "A − B"]
    lines = claim.locator("tbody tr").all()
    assert len(lines) == 4
    for line in lines:
        chance, last, first, halfway, effect = map(float, line.locator("td").all_inner_texts()[2:7])
        assert (chance, halfway, effect) == (25, (chance + last) / 2, first - halfway)
    stored = rows(files("seeds").parent / "tables/claims.csv")
    gaps = [(float(r["value"]) - float(r["threshold"]), r) for r in stored if r["threshold"]]
    assert [(row["claim"], float(row["effect"])) for _, row in gaps] == [("4", g) for g, _ in gaps]
    assert len(gaps) == 4


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
def test_print_keeps_the_filter_the_intervals_and_each_heading_with_its_figure(visit, tmp_path):
    def printed(paper):
        page.pdf(path=tmp_path / "report.pdf", format=paper)
        command = ["pdftotext", "-layout", tmp_path / "report.pdf", "-"]
        sheets = subprocess.check_output(command, text=True).split("\f")[:-1]
        return [[" ".join(line.split()) for line in one.strip().splitlines()] for one in sheets]

    page = visit("seeds")
    with_rows = [text for text in map(" ".join, printed("A5")) if "layer=last" in text]
    assert len(with_rows) > 1 and all("Seconds" in text for text in with_rows)
    page.fill("#filter", "fine-tune MinkowskiNet")
    expected, headings = shown_rows(page), page.locator("h2, h3").all_inner_texts()
    sheets = printed("A4")
    assert not {lines[-1] for lines in sheets} & set(headings)
    (scores,) = ("\n".join(lines) for lines in sheets if "All scores" in lines)
    assert "4 of 22 rows, filtered by “fine-tune MinkowskiNet”" in scores
    assert len(re.findall("(?m)^MinkowskiNet", scores)) == 4 and "PointNet" not in scores
    assert all(" ".join(filter(None, row[7:])) in scores for row in expected)
    assert any("Halfway" in line for lines in sheets for line in lines)  # folded on a screen
