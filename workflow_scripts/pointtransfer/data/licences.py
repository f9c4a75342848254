"""What a user has to do before a dataset behind a licence can be downloaded."""

import os

from pointtransfer.cells.data import Download
from pointtransfer.registry.catalogue import CATALOGUE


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
