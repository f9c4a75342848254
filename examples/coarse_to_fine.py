"""The strategy of shipped_encoders.yaml: classify the source's shapes, on ever more points.

Most steps see a fresh, small share of each cloud, which is several times quicker. The last see all
of it, so that the weights and the batch statistics suit whole clouds.
"""

import torch
from torch import nn
from torch.nn import functional

from pointtransfer.extend import Strategy, keep, posed

STAGES = ((0.6, 0.25), (0.92, 0.5), (1.0, 1.0))  # up to this share of the run, this of the points


class CoarseToFine(Strategy):
    def __init__(self, encoder, source):
        super().__init__(encoder, source)
        # Without the usual head's dropout, since a short run on many shapes underfits.
        self.head = nn.Sequential(
            nn.Linear(encoder.feature_width, 512, bias=False),
            nn.BatchNorm1d(512),
            nn.ReLU(),
            nn.Linear(512, source.classes),
        )
        self.register_buffer("done", torch.zeros(()))  # a buffer, so that a checkpoint holds it

    def views(self, batch):
        share = next(share for until, share in STAGES if self.done <= until)
        order = torch.rand_like(batch.points[..., 0]).argsort(1)
        return posed(keep(batch, order[:, : round(share * order.shape[1])]), self.magnitudes)

    def forward(self, outputs, views):
        return functional.cross_entropy(self.head(*outputs), views.labels, label_smoothing=0.1)

    def after_step(self, encoder, done):
        self.done.fill_(done)
