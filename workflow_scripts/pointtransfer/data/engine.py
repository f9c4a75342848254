"""What every preparation does: find the dataset, read all of it, and write a prepared folder.

A dataset's own module lists its files and reads one of them. It hands that function to `read_all`,
appends what comes back to a `Draft`, and ends with the draft's `finish`.
"""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.core.files import naming
from pointtransfer.core.progress import with_progress
from pointtransfer.data.checksums import Planned
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.manifests import MANIFEST_FILE, write_header
from pointtransfer.data.parallel import map_in_order

MOST_LEVELS = 3  # of folders above a dataset
# Small items are read in less time than it takes to hand one over, and large ones fill the memory.
SMALL_ITEMS_A_TASK, LARGE_ITEMS_AHEAD = 4, 4

Item = TypeVar("Item")
Result = TypeVar("Result")
logger = logging.getLogger(__name__)


class Inventory(NamedTuple):
    """What the folder of a named dataset holds, as far as its lists and its files' names say."""

    classes: tuple[str, ...]
    files: tuple[Path, ...]  # sorted; all whose content the prepared dataset depends on


@contextmanager
def blaming(path: object, *others: type[Exception]) -> Iterator[None]:
    """Names the file in what goes wrong while it is read."""
    kinds: tuple[type[Exception], ...] = (OSError, ValueError, *others)
    try:
        yield
    except kinds as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}.") from error


def find_folder(root: Path, fits: Callable[[Folder], bool], missing: str) -> Folder:
    """The shallowest folder that fits, from `root` down. `missing` is the message if none does."""
    level = [Folder(root)]
    with blaming(root):
        for _ in range(MOST_LEVELS + 1):
            found = list(filter(fits, level))
            if len(found) > 1:
                listed = "".join(f"\n  {folder.path}" for folder in found)
                raise UserError(f"{root} holds several datasets. Give the path of one:{listed}")
            if found:
                return found[0]
            level = [child for folder in level for child in folder.folders.values()]
    raise UserError(f"{root} {missing}")


def read_all(
    read: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int,
    *,
    processes: bool = False,
    large: bool = False,
    damage: Sequence[str] = (),
    most_named: int | None = None,
) -> Iterator[Result]:
    """Each item's result, in order. It goes on past a UserError, so that one error names them all.

    Threads are enough unless `read` holds the interpreter's lock. `damage` is what is known
    already, and reading stops once `most_named` items are damaged.
    """
    size = 1 if large else SMALL_ITEMS_A_TASK
    tasks = (items[start : start + size] for start in range(0, len(items), size))
    pool = ProcessPoolExecutor if processes else ThreadPoolExecutor
    ahead = LARGE_ITEMS_AHEAD if large else None
    done = map_in_order(partial(_attempt, read), tasks, workers, pool, ahead)
    damage = list(damage)
    for result in with_progress(chain.from_iterable(done), len(items), "Reading"):
        if isinstance(result, UserError):
            damage.append(str(result))
        elif not damage:
            yield result
        if len(damage) == most_named:
            refuse_damage(f"{most_named} files are damaged. The rest were not read", damage)
    refuse_damage("some files are damaged", damage)


def refuse_damage(problem: str, damage: Sequence[str]) -> None:
    if damage:
        listed = "\n  ".join(sorted(set(damage)))
        raise UserError(f"{problem}. Mend, replace or remove these:\n  {listed}")


def _attempt(read: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | UserError]:
    results: list[Result | UserError] = []
    for item in items:
        try:
            results.append(read(item))
        except UserError as error:
            results.append(UserError(str(error)))  # without its traceback, which holds the data
    return results


class Draft(ExitStack):
    """A scratch folder, whose arrays and manifest `finish` moves into `out`.

    `files` are those that were listed. Nothing is stored unless they are the `planned` ones.
    """

    def __init__(self, out: Path, planned: Planned | None, files: Iterable[Path]) -> None:
        super().__init__()
        if planned:
            planned.require_listed(files)
        self._unconfirmed = planned
        out.parent.mkdir(parents=True, exist_ok=True)
        self.enter_context(naming(out))
        scratch = TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent)
        self.out, self.folder = out, Path(self.enter_context(scratch))
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._files: dict[str, tuple[BinaryIO, np.dtype]] = {}

    def append(self, **arrays: np.ndarray) -> None:
        """Adds rows to each <name>.npy, so that no array need be in memory whole."""
        for name, rows in arrays.items():
            if name not in self._files:
                opened = self.enter_context((self.folder / f"{name}.npy").open("wb"))
                self._files[name], self.shapes[name] = (opened, rows.dtype), (0, *rows.shape[1:])
                write_header(opened, rows.dtype, self.shapes[name])
            self._files[name][0].write(rows.tobytes())
            self.shapes[name] = (self.shapes[name][0] + len(rows), *rows.shape[1:])

    def confirm(self) -> None:
        """Refuses files that changed while they were read. It comes before anything is recorded."""
        if self._unconfirmed:
            self._unconfirmed.require_unchanged()
        self._unconfirmed = None

    def finish(self, version: int, manifest: Mapping[str, Any]) -> None:
        """`manifest` has at least `splits`, with an entry for each example."""
        self.confirm()
        for name, (file, dtype) in self._files.items():
            file.seek(0)  # NumPy leaves room in a header for the first axis to grow
            write_header(file, dtype, self.shapes[name])
            file.close()
        old, new = self.out / MANIFEST_FILE, self.folder / MANIFEST_FILE
        new.write_text(json.dumps({"format": version, **manifest}))
        self.out.mkdir(exist_ok=True)
        # The manifest goes first and comes last, so a killed job leaves no mixture that opens.
        # An equal one stays: a run with the same digest has made the folder, and may be reading it.
        if old.exists() and old.read_bytes() != new.read_bytes():
            old.unlink(missing_ok=True)
        for path in [*self.folder.glob("*.npy"), new]:
            path.replace(self.out / path.name)
        logger.info("Prepared %s: %s", self.out, dict(Counter(manifest["splits"])))
