"""Runs one cell. Every rule's command is `python -m pointtransfer.job`."""

import argparse
import faulthandler
import logging
import pickle
import sys
from pathlib import Path

from pointtransfer import engines, warm
from pointtransfer.errors import UserError
from pointtransfer.study import components
from pointtransfer.study.resources import Resources


def run() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cell", type=Path, help="a file written when the workflow was read")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--log", type=Path, required=True)
    options = parser.parse_args()
    cell = pickle.loads(options.cell.read_bytes())

    log = _start_log(options.log)
    # Taken before the code is loaded, so that an edit during the job is not credited to it.
    log.debug("Digest %s of %s", cell.digest, cell.settings)
    try:
        with engines.using(**dict(cell.uses_engines)):
            components.load(cell.job)(cell, Resources(options.threads, options.device))
    except UserError as error:
        log.error("Error: %s", error)
        return 1
    except Exception:
        log.exception("Error:")
        return 1
    return 0


def _start_log(path: Path) -> logging.Logger:
    """Everything goes to the file. The terminal, which jobs share, gets progress and faults."""
    file = logging.FileHandler(path, "w", encoding="utf-8")
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    assert file.stream
    faulthandler.enable(file.stream)
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.INFO)
    terminal.setFormatter(logging.Formatter("[%(job)s] %(message)s", defaults={"job": path}))
    logging.basicConfig(handlers=[file, terminal], force=True)
    logging.captureWarnings(True)
    log = logging.getLogger("pointtransfer")
    log.setLevel(logging.DEBUG)
    return log


if __name__ == "__main__":
    status = warm.hand_over()
    sys.exit(run() if status is None else status)
