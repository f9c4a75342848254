import pytest
import torch

import pointtransfer as pt
from pointtransfer.config.schedules import Schedule
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.training.loop import train
from pointtransfer.transforms.batch import Batch


def test_training_keeps_the_keys_of_attention_bounded():
    torch.manual_seed(0)
    task = Classification(pt.build_backbone("pct", 0.125), 2, frozen=False, rotate=False)
    batch = Batch(torch.randn(4, 64, 3), torch.arange(4) % 2)
    schedule = Schedule(points=64, epochs=3, batch_size=4, optimizer="adam", lr=0.3, weight_decay=0)
    train(task, range(4), schedule, 0, torch.device("cpu"), lambda *_: batch)
    norms = [attention.key.weight.norm().item() for attention in task.encoder.attentions]
    assert norms == pytest.approx([1] * 4)
