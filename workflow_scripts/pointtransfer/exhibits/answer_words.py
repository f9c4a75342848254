"""What a ranking means, in plain words."""

import os
import shlex
from collections.abc import Iterator, Sequence

from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.records import read_brief
from pointtransfer.exhibits.findings import ONE_SEED, Finding
from pointtransfer.exhibits.intervals import Sample, interval
from pointtransfer.exhibits.notes import GENERATED, describe, outside_weights
from pointtransfer.exhibits.ranking import Candidate, Group, Ranking, RivalGroup, confusion_of
from pointtransfer.exhibits.style import counted, duration, metric_title

MOST_NAMED = 4
FEW_SCORED_WHOLE, FEW_SCORED_IN_PART = 200, 20  # units that are right or wrong, and other units


def finding(ranking: Ranking, is_alone: bool) -> Finding:
    """`is_alone` says that the run has no other target, so that its folder names the model."""
    lines = [
        _against_largest_class(ranking),
        expectation(ranking),
        _on_validation(ranking),
        _on_test(ranking),
        _against_classical(ranking),
        _against_control(ranking),
        _of_features(ranking),
        *_left_out(ranking),
        _of_final_model(ranking),
    ]
    final, chosen = ranking.final, ranking.chosen
    plugin = chosen.encoder.plugin if isinstance(chosen, Transfer) else None
    words = ["--plugin", os.path.relpath(plugin.path)] if plugin else []
    words += [str(final.results if is_alone else final.model), "FILES"]
    return Finding(
        heading=heading(ranking),
        lines=list(filter(None, lines)),
        command=shlex.join(["pointtransfer", "predict", *words]),
        cautions=list(_cautions(ranking)),
    )


def heading(ranking: Ranking) -> str:
    group, data = ranking.winner.group, describe(ranking.target)
    if _unbeaten_guess(ranking):
        return f"No candidate beats always answering {_constant_answer(ranking)} on {data}"
    if isinstance(group, RivalGroup):
        clearly = "clearly " * ranking.spared
        return f"No network {clearly}beats the classical model on {data}: {group.title}"
    return f"The winner on {data}: {group.title}"


def expectation(ranking: Ranking) -> str:
    in_areas = getattr(ranking.target.prepared.origin, "areas", None)
    unit = "area" if in_areas else ranking.task.unit
    if not (unbiased := ranking.unbiased):
        return "No test score is shown: 'score_on' is 'validation', or there is no test split."
    first, *others = filter(None, (_score(unbiased, "test", name) for name in metrics_of(ranking)))
    count = unbiased.outcomes["test"][0]["scored_shapes"]
    is_test = unbiased.outcomes["test"] is ranking.winner.outcomes.get("test")
    basis = f"That is its score on the {counted(count, f'test {unit}')}, which played no part in"
    if not is_test:
        basis = f"That is measured on {counted(count, unit)}, each left out of both the fitting and"
    scores = " and ".join([first, *others])
    where = "areas of the same scenes" if in_areas else f"{unit}s like these"
    elsewhere = " Another site will probably score lower." if in_areas else ""
    return f"On new {where}, expect {scores}. {basis} the choice.{elsewhere}"


def metrics_of(ranking: Ranking) -> list[str]:
    """The one that decides comes first."""
    return list(dict.fromkeys([ranking.metric, *ranking.task.metrics]))


def stated(sample: Sample, after_mean: str, sign: str = "") -> str:
    """The mean, and its interval if it has one."""
    _, low, high = interval(sample)
    within = f" ({low:{sign}z.1f} to {high:{sign}z.1f})" if sample.units > 1 else ""
    return f"{sample.mean:{sign}z.1f}{after_mean}{within}"


def _score(one: Candidate, split: str, metric: str = "") -> str:
    sample = one.sample(split, metric or one.metric)
    return stated(sample, f"% {metric_title(metric or one.metric)}") if sample else ""


def _unbeaten_guess(ranking: Ranking) -> tuple[str, float] | None:
    """A split on which the winner does no better than the largest class, and that one's score."""
    guess = ranking.best_rival(learns=False)
    for split in guess.outcomes if guess else ():
        own, least = (getattr(one, split).mean for one in (ranking.winner, guess))
        if own <= least + 1e-9:
            return split, least
    return None


def _constant_answer(ranking: Ranking) -> str:
    guess = ranking.best_rival(learns=False)
    assert guess
    if answer := ranking.task.rivals[guess.group.first.protocol].answer:
        return answer
    record = guess.outcomes["validation"][0]
    return f"'{record['classes'][confusion_of(record).sum(0).argmax()]}'"


def _against_largest_class(ranking: Ranking) -> str:
    if not (guess := _unbeaten_guess(ranking)):
        return ""
    split, score = guess
    line = f"That answer scores {score:.1f}% {metric_title(ranking.metric)} on the {split} split. "
    if split == "validation":
        return line + "Nothing does better there, so the final model gives that answer every time."
    return line + (
        f"The best candidate on validation, {ranking.winner.group.title}, does no better there, "
        "so its scores below do not show that it has learnt anything."
    )


def _on_validation(ranking: Ranking) -> str:
    winner, tied, others = ranking.winner, ranking.tied, len(ranking.candidates) - 1
    count, unit = read_brief(ranking.chosen)["scored_shapes"], ranking.task.unit
    where = f"on the {counted(count, f'validation {unit}')}"
    if ranking.folds:
        where = f"in {ranking.folds}-fold cross-validation on {counted(count, unit)}"
    line = f"It was chosen for its {_score(winner, 'validation')} {where}. "
    scored = " with a score" * bool(ranking.diverged or ranking.stopped)
    if not others:
        return line + f"It is the only candidate{scored}."
    if not tied:
        return line + f"Every other candidate{scored} is clearly behind it."
    some = f"{len(tied)} of the {others} others: {_named([one.group for one in tied])}"
    some = some if len(tied) < others else f"any other candidate{scored}"
    line += f"Validation cannot tell it from {some}."
    learners = (one for one in tied if one is not ranking.best_rival(learns=False))
    cheapest = min(learners, key=lambda one: one.group.seconds, default=winner)
    if 2 * cheapest.group.seconds < winner.group.seconds:
        line += (
            f" The cheapest of those, {cheapest.group.title}, takes "
            f"{duration(cheapest.group.seconds)} to the winner's {duration(winner.group.seconds)}."
        )
    return line


def _on_test(ranking: Ranking) -> str:
    if not (test := ranking.winner.test):
        return ""
    units = counted(ranking.outcome()["scored_shapes"], f"test {ranking.task.unit}")
    line = f"On the {units} it scores {_score(ranking.winner, 'test')}."
    leads = {one: interval(test - one.test) for one in ranking.candidates[1:] if one.test}
    if beaten := sum(lead.low > 0 for lead in leads.values()):
        line += f" There it is ahead of {beaten} of {counted(len(leads), 'other')}, pair by pair."
    if better := [one.group for one, lead in leads.items() if lead.high < 0]:
        line += f" There it falls behind {_named(better)}. The choice stands, since a score that"
        line += " is picked on the test split is too high."
    return line


def _against_classical(ranking: Ranking) -> str:
    """Or, if a rival wins, against the best network."""
    winner, is_rival = ranking.winner, isinstance(ranking.winner.group, RivalGroup)
    networks = (one for one in ranking.candidates if not isinstance(one.group, RivalGroup))
    if not (other := next(networks, None) if is_rival else ranking.best_rival(learns=True)):
        return ""
    if ranking.spared:
        return (
            f"The best network, {other.group.title}, scores {other.validation.mean:.1f}% on "
            f"validation. On so few {ranking.task.unit}s, that lead may be luck."
        )
    lead = stated(winner.validation - other.validation, " points", "+")
    name = f"best network, {other.group.title}," if is_rival else "best classical model"
    return f"The {name} scores {other.validation.mean:.1f}% on validation, so the lead is {lead}."


def _against_control(ranking: Ranking) -> str:
    winner = ranking.winner
    if isinstance(winner.group, RivalGroup):
        return ""
    if not (untrained := ranking.control_groups.get(winner.group)):
        return "It is not pre-trained, and no pre-trained candidate scores as much on validation."
    if not (control := ranking.candidate_of(untrained)):
        fate = untrained.divergence or untrained.stopped
        return f"Without pre-training the same network {fate}, so no gain is known."
    # The folds hold several times as many examples as the test split.
    split = "validation" if ranking.folds else ranking.last_split
    own, other = getattr(winner, split), getattr(control, split)
    gain = interval(own - other)
    verdict = "The data cannot tell whether pre-training helps it"
    if split == "test" and (gain.low > 0 or gain.high < 0):
        verdict = f"Pre-training {'helps' if gain.low > 0 else 'harms'} it"
    elif gain.low > 0:
        verdict = "Pre-training seems to help it, on the split that picked it"
    return (
        f"{verdict}. Without any, the same network scores {other.mean:.1f}% on the "
        f"{split} split, so the gain is {stated(own - other, ' points', '+')}."
    )


def _of_features(ranking: Ranking) -> str:
    offered = dict.fromkeys(name for group in ranking.groups for name in group.features)
    if not (taken := ranking.winner.group.features):
        return f"It does not read the files' {' or '.join(offered)}." * bool(offered)
    plain = next(one for one in ranking.candidates if not one.group.features)
    return (
        f"It reads the files' {' and '.join(taken)}, so new files must hold the same, in the same "
        f"units. The best candidate that reads only the form scores {plain.validation.mean:.1f}% "
        "on validation."
    )


def _left_out(ranking: Ranking) -> Iterator[str]:
    fates = {"diverged in at least one seed": ranking.diverged}
    fates["fell clearly behind before the last fold"] = ranking.stopped
    for fate, groups in fates.items():
        if groups:
            count = counted(len(groups), "other candidate")
            yield f"{count} {fate}, and so took no part in the choice: {_named(groups)}."


def _of_final_model(ranking: Ranking) -> str:
    record = read_brief(ranking.final)
    count, splits = counted(record["fitted_shapes"], ranking.task.unit), record["fitted_splits"]
    *first, last = splits
    if not first:
        return f"The final model is the winner's own, fitted on the {count} of the training split:"
    return f"The final model is fitted on the {count} of the {', '.join(first)} and {last} splits:"


def _cautions(ranking: Ranking) -> Iterator[str]:
    sample, unit = ranking.winner.validation, ranking.task.unit
    seeds, units = sample.influence.shape
    if any(cell.generated for cell in ranking.cells):
        yield GENERATED
    yield from outside_weights(ranking.cells)
    origin = ranking.target.prepared.origin
    sources = filter(None, (cell.encoder.source for cell in ranking.cells))
    if ranking.folds and any(source.prepared.origin == origin for source in sources):
        yield f"Pre-training saw the folds' {unit}s without their labels, but no test {unit}."
    if sample.step and 1 < units < FEW_SCORED_WHOLE:
        yield (
            f"There is little to validate on: one {unit} moves a score by {sample.step:.1f} "
            f"points, so other {unit}s could well give another winner."
        )
    if not sample.step and units < FEW_SCORED_IN_PART:
        yield (
            f"The validation split has {counted(units, unit)}. One {unit} gives no interval, "
            f"and fewer than {FEW_SCORED_IN_PART} give one that is somewhat too narrow."
        )
    yield "The best of several validation scores tends to be too high, so do not quote it."
    if seeds == 1:
        yield ONE_SEED
    if seeds == 2:
        yield "Two seeds give very wide intervals. A third narrows them most."


def _named(groups: Sequence[Group]) -> str:
    names = [group.title for group in groups[:MOST_NAMED]]
    rest = len(groups) - len(names)
    return "; ".join(names) + f"; and {rest} more" * bool(rest)
