"""The pre-trained encoders that come with the package. examples/shipped_encoders.py makes them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from pointtransfer.core.cell import UNKEYED
from pointtransfer.registry.specs import StrategySpec
from pointtransfer.registry.weights import checksum_of

SHIPPED = "shipped"  # where a strategy's name stands
SHIPPED_SOURCE = "procedural"  # the generated dataset that they were trained on
SHIPPED_STRATEGY = StrategySpec(
    SHIPPED,
    "Shipped encoder",
    None,
    "#117733",
    learns_from=("shapes", "depth videos", "drives"),  # it does not read the grid's source
)


@dataclass(frozen=True)
class ShippedEncoder:
    name: str = field(metadata=UNKEYED)
    backbone: str
    width: float
    points: int = field(metadata=UNKEYED)  # of each shape in its training
    checksum: str = ""  # of its file, once it is in a cell

    @property
    def path(self) -> Path:
        return Path(__file__).parents[1] / "encoders" / f"{self.name}.safetensors"

    def with_checksum(self) -> "ShippedEncoder":
        return replace(self, checksum=checksum_of(self.path))


_ENCODERS = [ShippedEncoder("dgcnn", "dgcnn_shapes", 0.5, 512)]
SHIPPED_BY_NAME = {one.name: one for one in _ENCODERS}
SHIPPED_BY_BACKBONE = {one.backbone: one for one in _ENCODERS}


def path_of_weights(given: str | Path) -> Path:
    """A shipped encoder's name means its file, unless the user has weights at that very path."""
    path = Path(given).expanduser()
    if str(given) not in SHIPPED_BY_NAME or path.is_file() or any(path.glob("*.safetensors")):
        return path
    return SHIPPED_BY_NAME[str(given)].path
