import pytest

from pointtransfer.config.slurm import Slurm
from pointtransfer.runner.plan import Plan
from pointtransfer.runner.slurm import request
from pointtransfer.studies.costs import Cost, cost_of

pytestmark = pytest.mark.usefixtures("in_tmp")


def costs(**settings):
    plan = Plan({"scale": "paper", "seeds": [0], **settings})
    return {str(cell.target): cost_of(cell, plan.config, on_gpu=True) for cell in plan.cells}


def test_only_jobs_that_run_a_network_ask_for_gpus():
    for target, cost in costs(gpus_a_job=2).items():
        pretrains = target.endswith("encoder.json") and target.split("/")[3] not in (
            "none",
            "imagenet",
        )
        if any(part in target for part in ("@point_share=", "@layer=inner", "/drift/", "/final/")):
            assert cost.gpus == 1, target
        elif pretrains or any(part in target for part in ("/finetune", "/probe", "preflight")):
            assert (cost.gpus, cost.threads) == (2, 8), target
        else:
            assert cost.gpus == ("/features" in target or "/gradient" in target), target


def test_time_follows_the_work():
    def seconds(backbone, epochs):
        cell = f"results/paper/cells/shapenet/{backbone}/supervised/seed0/encoder.json"
        return costs(pretrain={"epochs": epochs})[cell].seconds

    assert seconds("dgcnn", 200) == pytest.approx(2 * seconds("dgcnn", 100), rel=0.01)
    assert seconds("pointnet", 100) < seconds("dgcnn", 100) < seconds("pointmlp", 100)


def test_each_attempt_asks_for_more_up_to_the_limits():
    settings = Slurm(account="lab", gpu_partition="a100", most_hours=5, most_memory_gb=20)
    asked = [request(Cost(3600, 8000, gpus=1), settings, attempt) for attempt in (1, 2, 3)]
    assert [(one["runtime"], one["mem_mb"]) for one in asked] == [
        (130, 8000),
        (260, 16000),
        (300, 20000),
    ]
    assert (asked[0]["slurm_account"], asked[0]["slurm_partition"]) == ("lab", "a100")
    assert request(Cost(), settings, 1)["slurm_partition"] is None
