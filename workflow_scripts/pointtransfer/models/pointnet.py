"""PointNet (Qi et al., 2017), without transform networks."""

from collections.abc import Iterator

from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Decoder, Layer, LazyLayer
from pointtransfer.models.heads import JoinDecoder, classifier
from pointtransfer.models.units import Unit, units
from pointtransfer.ops.groups import Groups, Stored


class PointNet(Backbone):
    full_layers = 5

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        self.widths = tuple(map(self.scaled, (64, 64, 64, 128, 1024)))
        self.trunk = nn.ModuleList(units(3, *self.widths[:-1]))
        self.last = Unit(self.widths[-2], self.widths[-1])

    def layers(self, points: Tensor) -> Iterator[Layer]:
        rows: Groups = Stored(points)
        for unit in self.trunk:
            assert isinstance(unit, Unit)
            rows = unit.lazy(rows)
            yield LazyLayer(rows.whole)
        yield LazyLayer(lambda: self.last.lazy(rows).whole(), lambda: self.last.pooled(rows))

    def decoder(self, dropout: float = 0.0) -> Decoder:
        return JoinDecoder(self, reads=(2,), widths=(512, 256, 128), slope=0.0)

    def head(self, classes: int) -> nn.Module:
        return classifier([Unit(self.widths[-1], self.hidden(512))], classes)
