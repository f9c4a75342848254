"""The job that stores one of the package's own encoders as an encoder like any other."""

from pointtransfer.cells.training import Encoder
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.models.weight_files import copy_weights


def run(cell: Encoder, resources: Resources) -> None:
    assert cell.shipped
    if cell.shipped.with_checksum() != cell.shipped:
        raise UserError(f"{cell.shipped.path} was replaced after the run began. Run again.")
    copy_weights(cell.shipped.path, cell.weights, digest=cell.digest)
    write_record(cell)
