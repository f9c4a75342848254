"""What a ranking means, in plain words."""

import os
import shlex
from collections.abc import Iterator, Sequence

from pointtransfer.core.records import read_brief
from pointtransfer.exhibits.findings import ONE_SEED, Finding
from pointtransfer.exhibits.intervals import Sample, interval
from pointtransfer.exhibits.notes import GENERATED, describe, outside_weights
from pointtransfer.exhibits.ranking import Ranking
from pointtransfer.exhibits.seed_groups import SeedGroup
from pointtransfer.exhibits.style import counted, duration, metric_title

MOST_NAMED = 4
FEW_SCORED_WHOLE, FEW_SCORED_IN_PART = 200, 20  # units that are right or wrong, and other units


def finding(ranking: Ranking) -> Finding:
    if not ranking.candidates:
        heading = f"No winner on {describe(ranking.target)}"
        lines = ["Every candidate diverged in at least one seed. Try a lower learning rate."]
        return Finding(heading, lines, None, [GENERATED] * any(c.generated for c in ranking.cells))
    chosen = ranking.chosen
    lines = [_on_validation(ranking), _on_test(ranking), _against_control(ranking)]
    if diverged := ranking.diverged:
        lines.append(
            f"{counted(len(diverged), 'other candidate')} diverged in at least one seed, and so "
            f"took no part in the choice: {_named(diverged)}."
        )
    lines.append(
        f"Its best model on validation is that of seed {chosen.encoder.seed}, fitted on the "
        f"{counted(read_brief(chosen)['fitted_shapes'], 'training ' + ranking.task.unit)} alone:"
    )
    plugin = (
        ["--plugin", os.path.relpath(chosen.encoder.plugin.path)] if chosen.encoder.plugin else []
    )
    heading = f"The winner on {describe(ranking.target)}: {ranking.winner.group.title}"
    if guess := ranking.unbeaten_guess:
        name, split, score = guess
        heading = f"No candidate beats always answering '{name}' on {describe(ranking.target)}"
        lines.insert(
            0,
            f"That answer scores {score:.1f}% {metric_title(ranking.metric)} on the {split} split. "
            f"The best candidate on validation, {ranking.winner.group.title}, does no better "
            "there, so its scores below do not show that it has learnt anything.",
        )
    return Finding(
        heading=heading,
        lines=lines,
        command=shlex.join(["pointtransfer", "predict", *plugin, str(chosen.model), "FILES"]),
        cautions=list(_cautions(ranking)),
    )


def stated(sample: Sample, after_mean: str, sign: str = "") -> str:
    """The mean, and its interval if it has one."""
    _, low, high = interval(sample)
    within = f" ({low:{sign}z.1f} to {high:{sign}z.1f})" if sample.units > 1 else ""
    return f"{sample.mean:{sign}z.1f}{after_mean}{within}"


def _score(ranking: Ranking, sample: Sample) -> str:
    return stated(sample, f"% {metric_title(ranking.metric)}")


def _on_validation(ranking: Ranking) -> str:
    winner, tied, others = ranking.winner, ranking.tied, len(ranking.candidates) - 1
    units = counted(read_brief(ranking.chosen)["scored_shapes"], f"validation {ranking.task.unit}")
    line = f"It scores {_score(ranking, winner.validation)} on the {units}. "
    scored = " with a score" * bool(ranking.diverged)
    if not others:
        return line + f"It is the only candidate{scored}."
    if not tied:
        return line + f"Every other candidate{scored} is clearly behind it."
    some = f"{len(tied)} of the {others} others: {_named([one.group for one in tied])}"
    some = some if len(tied) < others else f"any other candidate{scored}"
    line += f"That split cannot tell it from {some}."
    cheapest = min(tied, key=lambda one: one.group.seconds)
    if 2 * cheapest.group.seconds < winner.group.seconds:
        line += (
            f" The cheapest of those, {cheapest.group.title}, takes "
            f"{duration(cheapest.group.seconds)} to the winner's {duration(winner.group.seconds)}."
        )
    return line


def _on_test(ranking: Ranking) -> str:
    if not (test := ranking.winner.test):
        return "No test score is shown: 'score_on' is 'validation', or there is no test split."
    units = counted(ranking.outcome()["scored_shapes"], f"test {ranking.task.unit}")
    line = f"On the {units}, which played no part in the choice, it scores {_score(ranking, test)}."
    leads = {one: interval(test - one.test) for one in ranking.candidates[1:] if one.test}
    if beaten := sum(lead.low > 0 for lead in leads.values()):
        line += f" There it is ahead of {beaten} of {counted(len(leads), 'other')}, pair by pair."
    if better := [one.group for one, lead in leads.items() if lead.high < 0]:
        line += f" There it falls behind {_named(better)}. The choice stands, since a score that"
        line += " is picked on the test split is too high."
    return line


def _against_control(ranking: Ranking) -> str:
    winner = ranking.winner
    if (untrained := ranking.control_groups.get(winner.group)) and untrained.diverged:
        return f"Without pre-training the same network {untrained.divergence}, so no gain is known."
    if not (control := ranking.control_of(winner.group)):
        return "It is not pre-trained, and no pre-trained candidate scores more on validation."
    own, other = winner.test or winner.validation, control.test or control.validation
    gain = interval(own - other)
    verdict = "The data cannot tell whether pre-training helps it"
    if winner.test and (gain.low > 0 or gain.high < 0):
        verdict = f"Pre-training {'helps' if gain.low > 0 else 'harms'} it"
    elif gain.low > 0:
        verdict = "Pre-training seems to help it, on the split that picked it"
    return (
        f"{verdict}. Without any, the same network scores {other.mean:.1f}% on the "
        f"{ranking.last_split} split, so the gain is {stated(own - other, ' points', '+')}."
    )


def _cautions(ranking: Ranking) -> Iterator[str]:
    sample, unit = ranking.winner.validation, ranking.task.unit
    seeds, units = sample.influence.shape
    if any(cell.generated for cell in ranking.cells):
        yield GENERATED
    yield from outside_weights(ranking.cells)
    if sample.step and 1 < units < FEW_SCORED_WHOLE:
        yield (
            f"The validation split is small: one {unit} moves a score by {sample.step:.1f} "
            f"points, so other {unit}s could well give another winner."
        )
    if not sample.step and units < FEW_SCORED_IN_PART:
        yield (
            f"The validation split has {counted(units, unit)}. One {unit} gives no interval, "
            f"and fewer than {FEW_SCORED_IN_PART} give one that is somewhat too narrow."
        )
    if len(ranking.candidates) > 1:
        yield "The best of several validation scores tends to be too high. Quote a test score."
    if seeds == 1:
        yield ONE_SEED
    if seeds == 2:
        yield "Two seeds give very wide intervals. A third narrows them most."


def _named(groups: Sequence[SeedGroup]) -> str:
    names = [group.title for group in groups[:MOST_NAMED]]
    rest = len(groups) - len(names)
    return "; ".join(names) + f"; and {rest} more" * bool(rest)
