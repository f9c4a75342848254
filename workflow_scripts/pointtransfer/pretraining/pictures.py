"""The image networks that need no download: a briefly trained one, and an untrained one."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.swa_utils import update_bn
from torch.utils.data import TensorDataset

from pointtransfer.config.schedules import Schedule
from pointtransfer.core.errors import UserError
from pointtransfer.data.batches import into_batches
from pointtransfer.models.efficientnet import EfficientNet
from pointtransfer.synthetic.pictures import draw_source
from pointtransfer.training.loop import train
from pointtransfer.training.seeds import seed_for

SOURCE_CLASSES, PICTURES_A_CLASS = 8, 40
# Built unchecked, because pictures have none of a schedule's settings for sampling points.
SCHEDULE = Schedule.model_construct(
    epochs=4, batch_size=32, optimizer="adam", lr=0.01, weight_decay=0.0
)
CALIBRATION_PICTURES, CALIBRATION_BATCH = 1024, 32


def pretrain_stand_in(width: float, size: int, seed: int, device: torch.device) -> EfficientNet:
    """A network trained on the generated stand-in for ImageNet, in evaluation mode."""
    images, labels = draw_source(SOURCE_CLASSES, PICTURES_A_CLASS, size)
    seed_for(seed, "image network")
    net = EfficientNet(width)
    examples = TensorDataset(torch.from_numpy(images), torch.from_numpy(labels))
    train(_Classification(net), examples, SCHEDULE, seed, device, load=_load)
    calibrate(net, images, device)  # after so few steps, the running statistics lag the weights
    return net


def calibrate(net: EfficientNet, images: np.ndarray, device: torch.device) -> None:
    """Gives the batch norms the statistics of these training pictures. No weight moves."""
    if len(images) < 2:
        raise UserError(f"batch norm needs at least two training pictures, not {len(images)}.")
    # Shuffled, since the lists are sorted by class and a batch's variance would be too small.
    order = torch.randperm(len(images), generator=torch.Generator().manual_seed(0))
    batches = into_batches(order[:CALIBRATION_PICTURES], CALIBRATION_BATCH)
    pictures = (torch.from_numpy(np.array(images[rows.numpy()])) for rows in batches)
    update_bn(pictures, net.to(device), device)
    net.eval()


class _Classification(nn.Module):
    def __init__(self, net: EfficientNet) -> None:
        super().__init__()
        self.net = net

    def forward(self, batch: list[Tensor]) -> dict[str, Tensor]:
        images, labels = batch
        return {"class": cross_entropy(self.net(images)[:, :SOURCE_CLASSES], labels)}


def _load(examples: TensorDataset, positions: Tensor, device: torch.device) -> list[Tensor]:
    return [column[positions].to(device) for column in examples.tensors]
