"""`pointtransfer.run` and `pointtransfer.load_results`: a study's scores as a DataFrame."""

import json
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import yaml

from pointtransfer.config.files import read_settings
from pointtransfer.config.loading import load_config
from pointtransfer.core.errors import UserError
from pointtransfer.core.spreadsheets import from_text

_NAMES = ("backbone", "strategy", "source", "target", "protocol", "variant", "digest")
_LINES_IN_AN_ERROR = 20


def run(config: Mapping[str, Any] | str | Path | None = None, *options: str) -> pd.DataFrame:
    """Runs a study in this folder, as `pointtransfer run` does, and returns its scores.

    `config` is a dict of settings or a file of them. It is laid over the folder's config.yaml, if
    there is one. `options` are further words of the command, such as "--keep".
    """
    with TemporaryDirectory() as folder:
        if isinstance(config, Mapping):
            plain = json.loads(json.dumps(dict(config), default=_plain))
            config = Path(folder, "config.yaml")
            config.write_text(yaml.safe_dump(plain, sort_keys=False))
        files = [Path(config).expanduser()] if config else []
        name = load_config(read_settings(files, {})).name
        words = [sys.executable, "-m", "pointtransfer", "run", *options]
        _relay([*words, *(f"--configfile={file}" for file in files)])
    return load_results(Path("results", name))


def load_results(folder: str | Path) -> pd.DataFrame:
    """The metrics.csv of a results folder, with a row for each score. `value` is in percent."""
    path = Path(folder).expanduser() / "metrics.csv"
    if not path.is_file():
        raise UserError(f"there is no {path}. Give a folder such as results/demo, after its run.")
    # A dataset may be called NA or 007.
    missing = {name: [""] for name in ("value", "points", "classes", "scored_shapes")}
    names = dict.fromkeys(_NAMES, from_text)
    return pd.read_csv(path, converters=names, keep_default_na=False, na_values=missing)


def _plain(value: Any) -> Any:
    """A path, a range or a NumPy value, as a config file would hold it."""
    if isinstance(value, Path):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _relay(command: list[str]) -> None:
    """A notebook shows only what its own process prints."""
    last: deque[str] = deque(maxlen=_LINES_IN_AN_ERROR)
    with subprocess.Popen(
        command, text=True, errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        assert process.stdout
        try:
            for line in process.stdout:
                print(line, end="")
                last.append(line)
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)  # its jobs save their checkpoints
            process.communicate()
            raise
    if process.returncode:
        raise UserError(f"the run did not finish. Its last lines were:\n{''.join(last)}")
