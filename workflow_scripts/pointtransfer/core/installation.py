"""Where the workflow's files are: inside an installed package, or at a checkout's root."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
IS_INSTALLED = (PACKAGE / "workflow").is_dir()  # setup.py puts it there
WORKFLOW = PACKAGE / "workflow" if IS_INSTALLED else PACKAGE.parents[1]


def engine_installer(engine: str) -> str:
    """The command that puts it into this environment. An installed package has no Makefile."""
    if engine == "triton":
        pins = WORKFLOW / "envs/requirements.txt"
        return shlex.join([sys.executable, "-m", "pip", "install", engine, "-c", str(pins)])
    return shlex.join(["bash", str(WORKFLOW / f"envs/engines/{engine}.sh"), sys.prefix])


def package_alone() -> Path:
    """A folder for another environment's PYTHONPATH. site-packages would shadow all it has."""
    if not IS_INSTALLED:
        return PACKAGE.parent
    link = Path(".snakemake", "code", *PACKAGE.parts[1:]).absolute()
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(PACKAGE)
    return link.parent
