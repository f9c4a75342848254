from pointtransfer.data.rooms.scenes import Settings, prepare_scenes
from pointtransfer.study.data_cells import Local, Prepare
from pointtransfer.study.resources import Resources


def prepare(cell: Prepare, resources: Resources) -> None:
    origin = cell.origin
    assert isinstance(origin, Local) and origin.scenes
    settings = Settings(origin.labels, cell.up or "z", *origin.scenes)
    prepare_scenes(origin.folder, cell.folder, settings, origin.splits, resources.threads)
