"""What the tests of the result store share."""

import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from pointtransfer.config.files import read_config
from pointtransfer.runner.plan import Plan
from pointtransfer.training import loop

# A whole study, as release 0.2.0 left it. Never regenerate it.
RELEASE_2 = Path(__file__).parent / "stored/release_0.2.0"


def old_study(folder):
    """Copies it there, and gives a function that plans it with other settings."""
    shutil.rmtree(folder / "scans", ignore_errors=True)
    shutil.copytree(RELEASE_2, folder, dirs_exist_ok=True)
    return lambda **settings: Plan(read_config(folder / "config.yaml") | settings)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files if path.suffix != ".log"}


@contextmanager
def interrupted(monkeypatch, at_step):
    """Presses Ctrl-C in the middle of a training step."""
    average_evenly = loop.average_evenly

    def press(task, step, at_least):
        if step == at_step:
            signal.raise_signal(signal.SIGINT)
        return average_evenly(task, step, at_least)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "average_evenly", press)
        yield
