from pointtransfer.data.archives import unpack
from pointtransfer.data.download import fetch
from pointtransfer.errors import UserError
from pointtransfer.files import write_text
from pointtransfer.study.catalogue import CATALOGUE
from pointtransfer.study.checksums import archive_checksum
from pointtransfer.study.data_cells import Download
from pointtransfer.study.licences import missing_licence
from pointtransfer.study.resources import Resources


def run(cell: Download, resources: Resources) -> None:
    if notice := missing_licence(cell):
        raise UserError(notice)
    archives = [fetch(archive, cell.archive_folder) for archive in cell.archives]
    unpack(archives, cell.folder, CATALOGUE[cell.name].packs[cell.pack].unpack_only)
    write_text(cell.receipt, archive_checksum(cell))
