"""The rows of tables/claims.csv: one for each comparison."""

from collections.abc import Iterator, Sequence
from math import isnan

import pandas as pd

from pointtransfer.exhibits.claims.effects import BENCHMARK, NEW_DATA, has_threshold, metric_of
from pointtransfer.exhibits.claims.printed import printed_verdict
from pointtransfer.exhibits.claims.verdicts import Compared, Outcome, PartOutcome
from pointtransfer.exhibits.paper_setting import in_words
from pointtransfer.exhibits.rows import data_kind, frame_of, rounded
from pointtransfer.exhibits.style import spelt

COLUMNS = (
    *("claim", "statement", "verdict", "remarks", "part", "part_verdict", "decides"),
    *("backbone", "strategy", "source", "target", "protocol", "variant", "against", "measure"),
    *("value", "rival", "control", "effect", "low", "high"),
    *("corrected_level", "corrected_low", "corrected_high", "comparison_verdict", "seeds", "data"),
    *("differences", "published_effect", "published_target", "published_by"),
    *("benchmark_low", "benchmark_high", "diverged_seeds"),
    *("new_data_verdict", "new_data_part_verdict", "new_data_comparison_verdict"),
    *("new_data_corrected_low", "new_data_corrected_high", "published_verdict", "threshold"),
)
_VARIANT = ("layer", "regularised_layer", "batch_size", "train_area")
_PREFIXES = {BENCHMARK: "", NEW_DATA: "new_data_"}

Row = dict[str, object]


def as_frame(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    return frame_of((row for outcome in outcomes for row in _rows(outcome)), list(COLUMNS))


def _rows(outcome: Outcome) -> Iterator[Row]:
    claim = outcome.claim
    about = _verdicts(outcome, "verdict") | {"claim": claim.number, "statement": claim.statement}
    about |= {"remarks": "; ".join(outcome.remarks), "published_verdict": printed_verdict(claim)}
    if not outcome.comparisons:
        yield about
        return
    for found in outcome.parts:
        of_part = about | _verdicts(found, "part_verdict") | {"part": found.part.statement}
        decides = {found.deciding: "part", outcome.deciding: "claim"}
        rows = [of_part | {"decides": decides.get(one)} | _row(one) for one in found.comparisons]
        yield from rows or [of_part]


def _verdicts(judged: Outcome | PartOutcome | Compared, column: str) -> Row:
    return {prefix + column: judged.verdict(question) for question, prefix in _PREFIXES.items()}


def _row(one: Compared) -> Row:
    key, rival = one.pairing.key._asdict(), one.pairing.rival_key._asdict()
    numbers = dict(zip(("value", "rival", "control"), one.measured.means, strict=True))
    numbers["effect"] = one.measured.estimate
    if has_threshold(one.part):
        numbers["threshold"] = one.threshold
    for prefix, ends in {
        "": one.ends(NEW_DATA),
        "benchmark_": one.ends(BENCHMARK),
        "corrected_": one.corrected_ends(BENCHMARK),
        "new_data_corrected_": one.corrected_ends(NEW_DATA),
    }.items():
        numbers |= zip((f"{prefix}low", f"{prefix}high"), ends, strict=False)
    row: Row = {
        **key,
        **{name: float(f"{one.shown(v):z.4g}") for name, v in numbers.items() if not isnan(v)},
        **_verdicts(one, "comparison_verdict"),
        "variant": spelt(
            {name: key[name] for name in _VARIANT if key[name]}
            | ({} if key["split"] == "test" else {"split": key["split"]})
        ),
        "against": spelt({name: v for name, v in rival.items() if v and v != key[name]}),
        "measure": metric_of(one.pairing) if one.part.measure == "score" else one.part.measure,
        "corrected_level": round(one.decisions[BENCHMARK].level, 6) if one.is_tested else None,
        "seeds": one.measured.seeds,
        "diverged_seeds": one.pairing.seeds - one.measured.seeds,
        "data": data_kind(one.pairing.generated),
        "differences": " ".join(in_words(one.differences)),
    }
    if printed := one.printed:
        row |= {"published_effect": rounded(printed.value), "published_by": printed.authors}
        row["published_target"] = one.paper.key.target
    return row
