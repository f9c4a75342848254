"""The finding of any run: how often each strategy beats the network that is not pre-trained."""

from collections.abc import Sequence

import pandas as pd

from pointtransfer.cells.transfer import Transfer
from pointtransfer.exhibits.divergence import OK
from pointtransfer.exhibits.findings import ONE_SEED, Finding
from pointtransfer.exhibits.notes import GENERATED, outside_weights
from pointtransfer.exhibits.published import key_of
from pointtransfer.exhibits.rows import KEYS
from pointtransfer.exhibits.style import counted, title
from pointtransfer.registry.components import SCRATCH


def against_controls(cells: Sequence[Transfer], compared: pd.DataFrame) -> list[Finding]:
    """Counts the rows of comparisons.csv that are about `cells`, by each one's first metric."""
    keys = [key_of(cell, metric) for cell in cells for metric in cell.metrics[:1]]
    rows = compared[compared.set_index(KEYS).index.isin(keys)]
    lines = []
    for strategy, own in rows[rows.gain_low.notna()].groupby("strategy", sort=False):
        ahead, behind = sum(own.gain_low > 0), sum(own.gain_high < 0)
        lines.append(
            f"{title(str(strategy))} is ahead in {ahead} of {counted(len(own), 'comparison')} "
            f"and behind in {behind}. The data cannot tell in {len(own) - ahead - behind}."
        )
    if not lines and all(rows.status == OK) and any(compared.gain_low.notna()):
        lines = ["None is counted: each comparison is a variant, or is on pictures. See Cells."]
    if lost := sum((rows.status != OK) & (rows.strategy != SCRATCH)):
        lines.append(
            f"{counted(lost, 'comparison')} could not be made, because a seed of the strategy or "
            "of its control diverged."
        )
    cautions = [
        "Each comparison has its own paired 95% interval, listed under Cells. Among many, up to "
        "one in twenty may show a difference by chance.",
        "Variants, such as a swept setting, another layer or fewer labels, are not counted. "
        "Comparisons that share an encoder or a target are not independent.",
    ]
    cautions += outside_weights(cells)
    cautions += [GENERATED] * any(rows.data == "generated")
    cautions += [ONE_SEED] * any(rows.seeds == 1)
    return [Finding("Each strategy against no pre-training", lines, None, cautions)] * bool(lines)
