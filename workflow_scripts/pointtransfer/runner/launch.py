"""What the command line does with a study: read it as Snakemake would, or start Snakemake."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from pointtransfer.config.files import read_config, read_settings
from pointtransfer.config.loading import bad_setting
from pointtransfer.config.schema import Config
from pointtransfer.core.errors import UserError, unknown
from pointtransfer.core.installation import WORKFLOW
from pointtransfer.runner.plan import Plan
from pointtransfer.runner.snakemake_internals import parse_config


def plan_of(files: Sequence[Path], entries: Sequence[str], **others: str) -> Plan:
    return Plan(read_settings(files, _parsed(_nested(entries)) | others))


def snakemake(files: Sequence[Path], entries: Sequence[str], others: Sequence[str]) -> NoReturn:
    for file in files:
        read_config(file)  # Snakemake reads these first, and names neither the file nor the line
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
    # On a cluster, a count of cores would cap each job's threads.
    if not any(word.startswith(("--profile", "--executor", "--cores", "-c")) for word in others):
        command += ["--cores", "all"]
    command += others
    for flag, values in (("--configfile", files), ("--config", _nested(entries))):
        command += [flag, *map(str, values)] if values else []
    os.execv(sys.executable, command)


def _nested(entries: Sequence[str]) -> list[str]:
    """Snakemake refuses `pretrain.epochs=3`, and takes `pretrain={"epochs": 3}`."""
    spelt = []
    for entry in entries:
        path, equals, text = entry.partition("=")
        key, *below = path.split(".")
        if key not in Config.model_fields:
            raise bad_setting("", unknown("key", key, Config.model_fields))
        if not equals or (below and not text):
            raise UserError(f"--config {entry}: expected KEY=VALUE, with no space around '='.")
        if below:
            (value,) = _parsed([f"{key}={text}"]).values()
            for part in reversed(below):
                value = {part: value}
            text = json.dumps(value, ensure_ascii=False)
        spelt.append(f"{key}={text}")
    return spelt


def _parsed(entries: Sequence[str]) -> dict[str, Any]:
    return parse_config(entries) if entries else {}
