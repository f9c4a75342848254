"""Run a study, and see where it stands. Each command reads config.yaml in this folder."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

from snakemake.cli import parse_config
from snakemake.common.configfile import load_configfile
from snakemake.exceptions import WorkflowError
from snakemake.utils import update_config

from pointtransfer.errors import UserError
from pointtransfer.running import forecast, status
from pointtransfer.study.axes import AXES, select
from pointtransfer.study.cell import with_needs
from pointtransfer.study.config import refuse_repeated_keys
from pointtransfer.study.digests import SOURCES
from pointtransfer.study.plan import Plan

_COMMANDS = {
    "plan": "list the jobs that a run would start, with estimated hours and disk",
    "run": "make whatever is missing or stale; other options go to Snakemake",
    "status": "show the grid as done, running, failed or waiting",
    "rerun": "remake the chosen cells and what depends on them; other options go to Snakemake",
}


def main() -> None:
    parser = _parser()
    options, others = parser.parse_known_args()
    if others and options.command in ("plan", "status"):
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        if options.command == "plan":
            forecast.show(_plan(options))
        elif options.command == "status":
            status.show(_plan(options))
        else:
            _snakemake(options, others + (_forced(options) if options.command == "rerun" else []))
    except UserError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:
        os._exit(0)  # piped into `head`


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("pointtransfer", description=__doc__, allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True)
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    for name, purpose in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        command.add_argument("--configfile", "--configfiles", metavar="FILE", **many)
        command.add_argument("--config", "-C", metavar="KEY=VALUE", **many)
        for axis in AXES if name == "rerun" else ():
            command.add_argument(f"--{axis}", metavar="NAME", **many)
    return parser


def _plan(options: argparse.Namespace) -> Plan:
    """From the settings as Snakemake would read them."""
    written: dict[str, Any] = {}
    usual = [] if options.configfile and not Path("config.yaml").exists() else ["config.yaml"]
    try:
        for file in [*usual, *options.configfile]:
            update_config(written, load_configfile(file))
            refuse_repeated_keys(Path(file))
        update_config(written, parse_config(options.config))
    except OSError as error:
        raise UserError(f"{Path(error.filename).absolute()}: {error.strerror}.") from None
    except (WorkflowError, ValueError) as error:
        raise UserError(str(error)) from None
    return Plan(written)


def _forced(options: argparse.Namespace) -> list[str]:
    wanted = {axis: ",".join(names).split(",") for axis in AXES if (names := vars(options)[axis])}
    if not wanted:
        raise UserError(f"choose cells with one or more of --{', --'.join(AXES)}.")
    cells = select(with_needs(_plan(options).wanted), wanted)
    return ["--forcerun", *(str(cell.target) for cell in cells)]


def _snakemake(options: argparse.Namespace, others: list[str]) -> NoReturn:
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(SOURCES.parent / "Snakefile")]
    # On a cluster, a count of cores would cap each job's threads.
    if not any(word.startswith(("--profile", "--executor", "--cores", "-c")) for word in others):
        command += ["--cores", "all"]
    command += others
    for flag in ("configfile", "config"):
        command += [f"--{flag}", *values] if (values := vars(options)[flag]) else []
    os.execv(sys.executable, command)
