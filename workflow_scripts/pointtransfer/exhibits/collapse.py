"""Whether a self-supervised encoder came to give every cloud much the same embedding."""

from collections.abc import Iterable

from pointtransfer.exhibits.style import title
from pointtransfer.study.records import read_record
from pointtransfer.study.training_cells import Encoder

LEAST_SPREAD = 0.1
LEAST_RANK = 2.0


def collapses(encoders: Iterable[Encoder]) -> list[str]:
    """A sentence for each encoder that was collapsed in any epoch."""
    lines = []
    for encoder in {one.target: one for one in encoders if one.pretraining}.values():
        history = read_record(encoder).get("history", [])
        fallen = [
            number
            for number, epoch in enumerate(history, start=1)
            if "spread" in epoch and (epoch["spread"] < LEAST_SPREAD or epoch["rank"] < LEAST_RANK)
        ]
        if fallen:
            assert encoder.pretraining
            about = f"batch {encoder.pretraining.schedule.batch_size}, seed {encoder.seed}"
            ending = "to the end" if fallen[-1] == len(history) else "and then recovered"
            lines.append(
                f"{title(encoder.family)} with {title(encoder.strategy)} ({about}) collapsed in "
                f"epoch {fallen[0]} of {len(history)}, {ending}."
            )
    return lines
