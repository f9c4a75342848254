"""The job that fetches and unpacks a public dataset."""

from pointtransfer.cells.data import Download
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import write_text
from pointtransfer.core.resources import Resources
from pointtransfer.data.checksums import archive_checksum
from pointtransfer.data.identity import first_checksum
from pointtransfer.data.inventory import take_inventory
from pointtransfer.data.licences import missing_licence
from pointtransfer.io.archives import unpack
from pointtransfer.io.download import fetch
from pointtransfer.registry.catalogue import CATALOGUE


def run(cell: Download, resources: Resources) -> None:
    if notice := missing_licence(cell):
        raise UserError(notice)
    archives = [fetch(archive, cell.archive_folder) for archive in cell.archives]
    unpack(archives, cell.folder, CATALOGUE[cell.name].packs[cell.pack].unpack_only)
    take_inventory(cell.folder)
    write_text(cell.receipt, archive_checksum(cell))
    first_checksum(cell)
