"""Times a small grid with the fork server, and with each job in a process of its own."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from pipeline import run

GRID = {"backbones": ["pointnet", "dgcnn"], "strategies": ["supervised", "point_contrast"]}


def seconds(forks: bool) -> float:
    with TemporaryDirectory() as scratch:
        # The server does not start where its socket's path would be too long.
        temporary = Path(scratch, "t" * (1 if forks else 120))
        temporary.mkdir()
        with patch.dict(os.environ, TMPDIR=str(temporary)):
            return run(Path(scratch), scale="smoke", grid=GRID)


if __name__ == "__main__":
    seconds(forks=True)  # so that the kernels are cached
    forked, apart = seconds(forks=True), seconds(forks=False)
    print(f"forked_seconds,apart_seconds,gain\n{forked:.1f},{apart:.1f},{apart / forked:.1f}")
