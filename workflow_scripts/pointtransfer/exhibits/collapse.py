"""Whether a self-supervised encoder came to give every cloud much the same embedding."""

from collections.abc import Iterable

from pointtransfer.cells.training import Encoder
from pointtransfer.core.records import read_brief
from pointtransfer.exhibits.style import title

LEAST = {"spread": 0.1, "rank": 2.0, "feature_spread": 0.01}


def collapses(encoders: Iterable[Encoder]) -> list[str]:
    """A sentence for each encoder that was collapsed in any epoch."""
    lines = []
    for encoder in {one.target: one for one in encoders if one.pretraining}.values():
        history = read_brief(encoder).get("history", [])
        fallen = [
            number
            for number, epoch in enumerate(history, start=1)
            if any(epoch[name] < least for name, least in LEAST.items() if name in epoch)
        ]
        if fallen:
            about = "/".join(encoder.folder.parts[-4:])
            ending = "to the end" if fallen[-1] == len(history) else "and then recovered"
            lines.append(
                f"{title(encoder.family)} with {title(encoder.strategy)} ({about}) collapsed in "
                f"epoch {fallen[0]} of {len(history)}, {ending}."
            )
    return lines
