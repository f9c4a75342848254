"""The cells of the image control: the first-layer test, on a network for pictures."""

from dataclasses import dataclass

from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Extraction
from pointtransfer.registry.components import IMAGE_NETWORK, SCRATCH

IMAGE_BACKBONE = IMAGE_NETWORK.name
IMAGE_PIXELS = 224
STAND_IN_PIXELS, STAND_IN_WIDTH = 32, 0.125


@dataclass(frozen=True)
class ImageEncoder(Encoder):
    job = "pointtransfer.analysis.image_control:make_encoder"
    spec = IMAGE_NETWORK

    trained: bool
    stand_in_size: int | None  # trained here on generated pictures this wide, in place of ImageNet

    @property
    def strategy(self) -> str:
        return "supervised" if self.trained else SCRATCH

    @property
    def source_name(self) -> str:
        return "imagenet" if self.trained else ""

    @property
    def generated(self) -> bool:
        return self.stand_in_size is not None


class ImageExtraction(Extraction):
    job = "pointtransfer.analysis.image_control:extract"
