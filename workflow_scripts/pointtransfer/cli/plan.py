"""`pointtransfer plan`: lists the jobs that a run would start, with what they may cost."""

import argparse

from tabulate import tabulate

from pointtransfer.cells.training import Encoder
from pointtransfer.core.cell import with_needs
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.claims.power import detectable_effects
from pointtransfer.runner import outdated
from pointtransfer.runner.launch import plan_of
from pointtransfer.studies.costs import cost_of
from pointtransfer.studies.gpu_memory import gpu_memory_of


def main(options: argparse.Namespace) -> None:
    plan = plan_of(options.configfile, options.config)
    on_gpu = Resources(device=plan.config.device).needs_gpu
    costs = {
        cell: cost_of(cell, plan.config, on_gpu) for cell in plan.ledger().to_make(plan.wanted)
    }
    encoders = (cell for cell in with_needs(costs) if isinstance(cell, Encoder))
    if any(cell.own or cell.outside for cell in encoders):
        from pointtransfer.pretraining.trial import try_out  # it loads PyTorch

        print(*try_out(costs, plan.config.device), "", sep="\n")
    rows = [
        [str(cell.target), c.gpus, c.threads, c.memory_mb / 1000, c.seconds / 3600, c.disk_mb]
        for cell, c in costs.items()
    ]
    if rows:
        headers = ["makes", "GPUs", "CPUs", "memory (GB)", "hours", "disk (MB)"]
        if on_gpu:
            headers += ["GPU memory (GB)", "in parts"]
            needs = (gpu_memory_of(cell, plan.config) for cell in costs)
            for row, need in zip(rows, needs, strict=True):
                row += [need.whole_mb / 1000, need.least_mb / 1000]
        formats = ("", "", "", ".0f", ".3f", ".1f", ".0f", ".0f")
        print(tabulate(rows, headers, floatfmt=formats), end="\n\n")
    print(outdated.explained(plan), end="")
    gpu_hours = sum(cost.seconds * cost.gpus for cost in costs.values()) / 3600
    core_hours = sum(cost.seconds * cost.threads for cost in costs.values()) / 3600
    gigabytes = sum(cost.disk_mb for cost in costs.values()) / 1000
    print(
        f"{len(costs)} jobs: roughly {gpu_hours:,.1f} GPU hours, {core_hours:,.2f} core hours "
        f"and {gigabytes:,.2f} GB of disk."
    )
    if rows and plan.config.device == "auto" and not on_gpu:
        print("This machine has no GPU. For a cluster's figures, add --config device=cuda.")
    if plan.report.claims and (effects := detectable_effects(plan.report.claims)):
        print(f"\n{effects}")
    for reason in plan.withheld:
        print(f"Left out: {reason}")
    for notice in plan.notices.values():
        print(notice)
