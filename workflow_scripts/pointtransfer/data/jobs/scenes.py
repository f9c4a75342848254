from pointtransfer.cells.data import Local, Prepare
from pointtransfer.core.resources import Resources
from pointtransfer.data.rooms.scenes import Settings, prepare_scenes


def prepare(cell: Prepare, resources: Resources) -> None:
    origin = cell.origin
    assert isinstance(origin, Local) and origin.scenes
    settings = Settings(origin.labels, cell.up or "z", *origin.scenes)
    prepare_scenes(origin.folder, cell.folder, settings, origin.splits, resources.threads)
