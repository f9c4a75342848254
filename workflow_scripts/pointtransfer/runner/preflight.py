"""The first job on a cluster: can a compute node do what the others will ask of it?"""

import os
from pkgutil import resolve_name

from pointtransfer.cells.preflight import Preflight
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources


def run(cell: Preflight, resources: Resources) -> None:
    for folder in cell.datasets:
        if not os.access(folder, os.R_OK):
            raise UserError(f"a compute node cannot read {folder}. Put it on a shared disk.")
    if not os.access(cell.data_dir, os.W_OK):
        raise UserError(f"a compute node cannot write to {cell.data_dir}. Put it on a shared disk.")
    for name in cell.imports:
        try:
            resolve_name(name)
        except ImportError as error:
            raise UserError(f"the environment does not work on a compute node: {error}") from None
    for plugin in cell.plugins:
        plugin.load()

    from pointtransfer.training.devices import claim_device, dismiss_helpers

    claim_device(resources)
    dismiss_helpers()
    write_record(cell)
