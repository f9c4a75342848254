"""Which downloads a licence holds back, and what the user can do about each."""

import os
from collections.abc import Iterable

from pointtransfer.cells.data import Download
from pointtransfer.core.cell import Cell
from pointtransfer.registry.catalogue import CATALOGUE


def missing_licences(to_make: Iterable[Cell]) -> dict[str, str]:
    """The datasets among these cells that cannot be had, each with how to get it."""
    downloads = [cell for cell in to_make if isinstance(cell, Download)]
    notices = {download.name: missing_licence(download) for download in downloads}
    return {name: notice for name, notice in sorted(notices.items()) if notice}


def missing_licence(download: Download) -> str | None:
    """What the user has to do before this dataset can be had, if anything."""
    entry = CATALOGUE[download.name]
    if not download.archives:
        return (
            f"{entry.title} needs a signed agreement: see {entry.licence}. Then\n"
            f"  - set datasets: {{{download.name}: {{path: FOLDER}}}} to your copy."
        )
    absent = [a for a in download.archives if not (download.archive_folder / a.name).exists()]
    if not entry.licence or not absent or download.folder.exists():
        return None
    mirrors = absent[0].mirrors
    reachable = any(not mirror.token or os.environ.get(mirror.token) for mirror in mirrors)
    if download.licence_accepted and reachable:
        return None
    place = f"the archive at {(download.archive_folder / absent[0].name).absolute()}"
    if absent[1:]:
        folder = download.archive_folder.absolute()
        place = f"its {len(absent)} files, such as {absent[-1].name}, in {folder}"
    token = "" if reachable else f", and put your access token in {mirrors[0].token}"
    return (
        f"{entry.title} is behind a licence. Accept its terms at {entry.licence}, then either\n"
        f"  - set datasets: {{{download.name}: {{licence_accepted: true}}}}{token}, or\n"
        f"  - put {place}, or\n"
        f"  - set datasets: {{{download.name}: {{path: FOLDER}}}} to an unpacked copy."
    )
