"""No method's numbers move unless core/changes.yaml says so, and no result's key moves at all."""

import json
from pathlib import Path

import pytest

from pointtransfer.core.cell import Result
from pointtransfer.core.changes import CHANGES
from pointtransfer.runner.plan import Plan
from reference_values import STORED, aspects, cells, is_superseded, measure

RECORD = "Run `python tests/reference_values.py`."
KEYS = Path(__file__).parents[1] / "stored/keys.json"


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("reference"))
        yield cells()


@pytest.mark.parametrize("path", STORED)
def test_a_method_gives_its_recorded_numbers(known, path):
    assert not is_superseded(path, known[path]), RECORD
    moved = "If this is meant, add an entry to core/changes.yaml, and record the numbers again."
    assert measure(known[path]) == pytest.approx(STORED[path]["values"], rel=5e-3, abs=1e-4), moved


def test_every_method_has_numbers(known):
    covered = {aspect for path in STORED for aspect in aspects(known[path])}
    assert {aspect for cell in known.values() for aspect in aspects(cell)} <= covered, RECORD


def test_every_change_names_methods_that_exist(known):
    methods = {method for cell in known.values() for method in cell.methods}
    named = {part for change in CHANGES for one in change.methods for part in one.split(" & ")}
    assert {method for method in named - methods if not method.startswith("layout:")} == set()


def test_the_same_settings_have_the_same_key_in_every_release(known):
    """The config is spelt out, so a new default does not move these. Never record them again."""
    stored = json.loads(KEYS.read_text())
    results = (cell for cell in Plan(stored["config"]).made_here if isinstance(cell, Result))
    assert set(stored["keys"]) <= {cell.key for cell in results}
