"""Which downloads a licence holds back."""

from collections.abc import Iterable

from pointtransfer.cells.data import Download
from pointtransfer.core.cell import Cell
from pointtransfer.data.licences import missing_licence


def missing_licences(to_make: Iterable[Cell]) -> dict[str, str]:
    """The datasets among these cells that cannot be had, each with how to get it."""
    downloads = [cell for cell in to_make if isinstance(cell, Download)]
    notices = {download.name: missing_licence(download) for download in downloads}
    return {name: notice for name, notice in sorted(notices.items()) if notice}
