"""What a reader of the report must know first: results that diverged, and those that were kept."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pointtransfer.core.cell import Cell
from pointtransfer.core.records import changed_files, divergence_of, read_brief


class Kept(NamedTuple):
    version: str
    results: int
    files: list[str]  # that have changed since; empty if that version did not list its files


def kept(results: Sequence[Cell]) -> list[Kept]:
    """For each version of pointtransfer, the results that stand although their code changed."""
    by_version = defaultdict(list)
    for cell in results:
        if (files := changed_files(cell)) is not None:
            by_version[read_brief(cell)["provenance"]["code"]["version"]].append(files)
    return [
        Kept(version, len(each), sorted({file for files in each for file in files}))
        for version, each in sorted(by_version.items())
    ]


def first_to_diverge(results: Sequence[Cell]) -> list[tuple[str, str]]:
    """The folder and the cause of each cell that diverged although its inputs had not."""
    return sorted(
        (str(cell.target.parent), cause)
        for cell in results
        if (cause := divergence_of(cell))
        and not any(divergence_of(need) for need in cell.needs if not need.shared)
    )
