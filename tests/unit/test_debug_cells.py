"""Which cell `pointtransfer debug` takes a path for."""

import pytest

import pointtransfer as pt
from pointtransfer.cli.debug import _cell_at
from studies import smoke


def test_a_cell_is_named_by_its_folder_or_a_file_and_a_miss_gets_the_nearest(in_tmp):
    grid = {"backbones": "pointnet", "strategies": "scratch", "protocols": "svm, finetune"}
    plan = smoke(grid=grid | {"targets": "modelnet40"}, exhibits="grid", score_on="validation")
    cell = plan.report.metrics.shows[-1]
    folder = cell.target.parent
    assert _cell_at(plan, folder) == _cell_at(plan, cell.target.absolute()) == cell
    with pytest.raises(pt.UserError, match=r"The nearest is \S+/finetune@split=validation\.$"):
        _cell_at(plan, folder.with_name("finetune"))
