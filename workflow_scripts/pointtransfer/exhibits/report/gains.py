"""The finding of any run: how often each strategy beats the network that is not pre-trained."""

from collections import defaultdict
from collections.abc import Sequence

from pointtransfer.cells.training import Transfer
from pointtransfer.exhibits.comparisons import Comparison
from pointtransfer.exhibits.findings import ONE_SEED, Finding
from pointtransfer.exhibits.notes import GENERATED, weak_controls
from pointtransfer.exhibits.published import key_of
from pointtransfer.exhibits.style import counted, title


def against_controls(cells: Sequence[Transfer], compared: Sequence[Comparison]) -> list[Finding]:
    keys = {key_of(cell, metric) for cell in cells for metric in cell.metrics}
    rows = [row for row in compared if row[:7] in keys]
    by_strategy = defaultdict(list)
    for row in rows:
        if row.gain_low is not None and row.gain_high is not None:
            by_strategy[row.strategy].append((row.gain_low > 0) - (row.gain_high < 0))
    lines = [
        f"{title(strategy)} is ahead in {signs.count(1)} of {counted(len(signs), 'comparison')} "
        f"and behind in {signs.count(-1)}. The data cannot tell in {signs.count(0)}."
        for strategy, signs in by_strategy.items()
    ]
    if not lines and any(row.gain_low is not None for row in compared):
        lines = ["None is counted: each comparison is a variant, or is on pictures. See Cells."]
    cautions = [
        "Each comparison has its own paired 95% interval, listed under Cells. Among many, up to "
        "one in twenty may show a difference by chance.",
        "Variants, such as a swept setting, another layer or fewer labels, are not counted. "
        "Comparisons that share an encoder or a target are not independent.",
    ]
    cautions += weak_controls(cells)
    cautions += [GENERATED] * any(row.data == "generated" for row in rows)
    cautions += [ONE_SEED] * any(row.seeds == 1 for row in rows)
    return [Finding("Each strategy against no pre-training", lines, None, cautions)] * bool(lines)
