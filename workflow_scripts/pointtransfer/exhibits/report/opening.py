"""The report's first screen: what was run, on which data, and what was found."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.data import Local, Selection
from pointtransfer.cells.transfer import Transfer
from pointtransfer.exhibits.by_backbone import seeds_of
from pointtransfer.exhibits.claims.decisions import CONTRADICTED, SUPPORTED
from pointtransfer.exhibits.claims.verdicts import NOT_RUN, WORDS
from pointtransfer.exhibits.divergence import OK
from pointtransfer.exhibits.gains import Gain
from pointtransfer.exhibits.notes import describe, source_title
from pointtransfer.exhibits.report.origins import Use
from pointtransfer.exhibits.style import counted, dataset_title, in_a_row, title


def what_was_run(cells: Sequence[Transfer | Analysis]) -> str:
    if not cells:
        return "Nothing was trained or scored."
    backbones = in_a_row(title(cell.encoder.family) for cell in cells)
    strategies = [title(one.encoder.strategy) for one in cells if not one.encoder.is_untrained]
    protocols = [title(cell.protocol) for cell in cells if isinstance(cell, Transfer)]
    least, most = (of(seeds_of(cells).values()) for of in (min, max))
    seeds = f"{least} to " * (least < most) + counted(most, "seed")
    return (
        f"{backbones}, with {seeds}. Pre-training: {in_a_row(strategies) or 'none'}."
        + f" Scored by: {in_a_row(protocols)}." * bool(protocols)
    )


def on_which_data(cells: Sequence[Transfer | Analysis], used: Sequence[Use]) -> str:
    scored: dict[str, dict[str, str]] = {}  # by dataset and split
    scorings = (use for use in used if use.scored_as)
    # Of several counts the largest stands, since a cross-validation may stop early.
    for shapes, _, count, _, split in sorted(scorings, key=lambda use: -int(use.examples)):
        unit = shapes.holds.removesuffix("s")
        sizes = scored.setdefault(describe(shapes), {})
        sizes.setdefault(split, counted(int(count), f"{split} {unit}"))
    named = {
        "Pre-trained on": [source_title(c.encoder) for c in cells if c.encoder.source_name],
        "Scored on": [
            f"{in_a_row(scored[name].values())} of {name}" if name in scored else name
            for name in {describe(c.scored_on): 0 for c in cells if isinstance(c, Transfer)}
        ],
    }
    if not scored:
        named["Analysed on"] = [describe(c.shapes) for c in cells if isinstance(c, Analysis)]
    lines = [f"{verb} {in_a_row(names, 4)}." for verb, names in named.items() if names]
    return " ".join([*lines, *_subsets(use.shapes for use in used)])


def _subsets(selections: Iterable[Selection]) -> list[str]:
    """A subset's name need not say where its shapes come from."""
    by_whole: dict[str, list[str]] = {}
    for shapes in (one for one in selections if one.excluded):
        origin = shapes.prepared.origin
        whole = origin.folder.name if isinstance(origin, Local) else origin.name
        if whole != shapes.name:
            by_whole.setdefault(dataset_title(whole), []).append(dataset_title(shapes.name))
    return [f"The shapes of {in_a_row(own)} are from {whole}." for whole, own in by_whole.items()]


def what_was_found(gains: Sequence[Gain]) -> list[str]:
    """How the comparisons fall, and then the largest gain and loss whose intervals exclude zero."""
    tested = [gain for gain in gains if gain.low is not None]
    lines = [tally("Pre-training", tested)] * bool(tested)
    for sign, kind in ((1, "gain"), (-1, "loss")):
        if clear := [gain for gain in tested if gain.sign == sign]:
            one = max(clear, key=lambda gain: abs(gain.points or 0))
            cell = one.cell
            lines.append(
                f"The largest clear {kind} is {one.text} points: {title(cell.encoder.family)}, "
                f"{one.label}, {title(cell.protocol)} on {describe(cell.scored_on)}."
            )
    if unbounded := sum(gain.points is not None and gain.low is None for gain in gains):
        lines.append(f"There is no interval for {counted(unbounded, 'comparison')}.")
    if lost := sum(gain.status != OK for gain in gains):
        lines.append(
            f"{counted(lost, 'comparison')} could not be made, because a seed of the strategy or "
            "of its control diverged."
        )
    return lines


def tally(subject: str, tested: Sequence[Gain]) -> str:
    signs = Counter(gain.sign for gain in tested)
    return (
        f"{subject} is ahead of no pre-training in {signs[1]} of "
        f"{counted(len(tested), 'comparison')} and behind in {signs[-1]}."
        + f" The data cannot tell in {signs[0]}."
        * bool(signs[0])
    )


def of_claims(verdicts: Sequence[str]) -> str:
    """From each claim's verdict on this benchmark."""
    counts = Counter(verdicts)
    supported, contradicted = counts[WORDS[SUPPORTED]], counts[WORDS[CONTRADICTED]]
    run = len(verdicts) - counts[NOT_RUN]
    return f"This run bears on {run} of the papers' {len(verdicts)} claims." + (
        f" In its own setting, it supports {supported}, contradicts {contradicted} and leaves "
        f"{run - supported - contradicted} open."
    ) * bool(run)
