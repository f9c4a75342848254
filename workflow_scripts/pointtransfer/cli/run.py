"""`pointtransfer run` and `pointtransfer rerun`, which hand over to Snakemake."""

import argparse

from pointtransfer.core.cell import with_needs
from pointtransfer.core.errors import UserError
from pointtransfer.runner import launch
from pointtransfer.studies.axes import AXES, select


def main(options: argparse.Namespace) -> None:
    choice = [f"on_code_change={options.on_code_change}"] if options.on_code_change else []
    forced = _forcing(options) if options.command == "rerun" else []
    launch.snakemake(options.configfile, options.config + choice, options.others + forced)


def _forcing(options: argparse.Namespace) -> list[str]:
    """Snakemake's options for remaking the cells that have the chosen names on their axes."""
    chosen = vars(options)
    wanted = {axis: ",".join(chosen[axis]).split(",") for axis in AXES if chosen[axis]}
    if not wanted:
        raise UserError(f"choose cells with one or more of --{', --'.join(AXES)}.")
    cells = with_needs(launch.plan_of(options.configfile, options.config).wanted)
    return ["--forcerun", *(str(cell.target) for cell in select(cells, wanted))]
