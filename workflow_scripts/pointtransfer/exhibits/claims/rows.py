"""The rows of tables/claims.csv: one for each comparison."""

from collections.abc import Sequence

from pointtransfer.exhibits.claims.effects import metric_of
from pointtransfer.exhibits.claims.verdicts import NOT_RUN, Compared, Outcome, PartOutcome
from pointtransfer.exhibits.paper_setting import in_words
from pointtransfer.exhibits.rows import data_kind, rounded
from pointtransfer.exhibits.style import spelt

COLUMNS = (
    *("claim", "statement", "verdict", "remarks", "part", "part_verdict", "decides"),
    *("backbone", "strategy", "source", "target", "protocol", "variant", "against", "measure"),
    *("value", "rival", "control", "effect", "low", "high"),
    *("corrected_level", "corrected_low", "corrected_high", "comparison_verdict", "seeds", "data"),
    *("differences", "published_effect", "published_target", "published_by"),
)
_VARIANT = ("layer", "regularised_layer", "batch_size", "train_area")


def as_rows(outcomes: Sequence[Outcome]) -> list[Sequence[object]]:
    rows = (row for outcome in outcomes for row in _rows(outcome))
    return [COLUMNS, *([row.get(name) for name in COLUMNS] for row in rows)]


def _rows(outcome: Outcome) -> list[dict[str, object]]:
    claim = outcome.claim
    about: dict[str, object] = {"claim": claim.number, "statement": claim.statement}
    about |= {"verdict": outcome.verdict, "remarks": "; ".join(outcome.remarks)}
    if outcome.verdict == NOT_RUN:
        return [about]
    return [about | row for part in outcome.parts for row in _part_rows(part, outcome.deciding)]


def _part_rows(found: PartOutcome, deciding: Compared | None) -> list[dict[str, object]]:
    about: dict[str, object] = {"part": found.part.statement, "part_verdict": found.verdict}
    decides = {found.deciding: "part", deciding: "claim"}
    rows = [about | {"decides": decides.get(one)} | _row(one) for one in found.comparisons]
    return rows or [about]


def _row(one: Compared) -> dict[str, object]:
    key, rival = one.pairing.key._asdict(), one.pairing.rival_key._asdict()
    numbers = dict(zip(("value", "rival", "control"), one.measured.means, strict=True))
    numbers["effect"] = one.decision.interval.estimate
    numbers |= zip(("low", "high"), one.plain_ends, strict=False)
    numbers |= zip(("corrected_low", "corrected_high"), one.corrected_ends, strict=False)
    row: dict[str, object] = {
        **key,
        **{name: float(f"{one.shown(v):z.4g}") for name, v in numbers.items() if v is not None},
        "variant": spelt(
            {name: key[name] for name in _VARIANT if key[name]}
            | ({} if key["split"] == "test" else {"split": key["split"]})
        ),
        "against": spelt({name: v for name, v in rival.items() if v and v != key[name]}),
        "measure": metric_of(one.pairing) if one.part.measure == "score" else one.part.measure,
        "corrected_level": round(one.decision.level, 6) if one.corrected_ends else None,
        "comparison_verdict": one.verdict,
        "seeds": one.pairing.seeds,
        "data": data_kind(one.pairing.generated),
        "differences": " ".join(in_words(one.differences)),
    }
    if printed := one.printed:
        row |= {"published_effect": rounded(printed.value), "published_by": printed.authors}
        row["published_target"] = one.paper.key.target
    return row
