"""Whether an attempt saw the examples that its cell would see now, where its key cannot say.

That is so in two cases. Pre-training leaves out the shapes that a target is scored on, and a new
target may or may not share some with the source. And release 0.2.0 could prepare a folder while
some of its files were away. Only the prepared data can tell, so the answer may have to wait for it.
"""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pointtransfer.cells.data import Local, Prepare, Selection
from pointtransfer.cells.training import Encoder, Pretraining
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.cell import Cell
from pointtransfer.core.digests import digest_of
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import write_text
from pointtransfer.core.store import STORE, Attempt
from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import open_source
from pointtransfer.runner import migration

# What a manifest says that no result depends on.
_REMARKS = ("format", "dropped_rows", "split_rows")
_VALUES_AT_ONCE = 2**22


def verdict(cell: Cell, attempt: Attempt) -> bool | list[Prepare]:
    """Whether it saw them, or else the data that must be prepared before that is known."""
    awaited = []
    for question, data, answer in _questions(cell, attempt):
        memo = STORE / "checks" / digest_of(question)
        if memo.exists():
            holds = json.loads(memo.read_bytes())
        elif missing := [one for one in data if not one.target.exists()]:
            awaited += missing
            continue
        else:
            try:
                holds = answer()
            except UserError:
                return False  # for now. The job says what is wrong with the data.
            with suppress(OSError):  # the results may be another's, and read-only
                write_text(memo, json.dumps(holds))
        if not holds:
            return False
    return awaited or True


def source_of(cell: Cell) -> dict[str, Any]:
    """The shapes that an encoder is pre-trained on, for its record."""
    plan = cell.pretraining if isinstance(cell, Encoder) else None
    if not plan or plan.source.holds != "shapes":
        return {}
    shapes = open_source(plan, logging.DEBUG)
    return {"shapes": len(shapes), "source_digest": digest_of(shapes.checksums.tolist())}


_Question = tuple[Any, list[Prepare], Callable[[], bool]]


def _questions(cell: Cell, attempt: Attempt) -> list[_Question]:
    questions: list[_Question] = []
    if isinstance(cell, Encoder) and (plan := cell.pretraining):
        now, then = _avoided_now(plan), _avoided_then(plan, attempt)
        if now != then:
            is_nested = now <= then or then <= now
            question = [attempt.id, sorted(now)]
            questions.append(
                (question, [*plan.prepared], lambda: _leaves_out_the_same(cell, attempt, is_nested))
            )
    if attempt.record["format"] == 1 and (own := _own_data(cell)):
        question = [attempt.id, [one.key for one in own]]
        questions.append((question, own, lambda: _was_read_whole(cell, attempt, own)))
    return questions


def _avoided_now(plan: Pretraining) -> set[str]:
    return {digest_of([one.prepared.key, one.excluded, one.splits]) for one in plan.avoids}


def _avoided_then(plan: Pretraining, attempt: Attempt) -> set[str]:
    keys = attempt.record.get("data_keys")
    keys = keys or {migration.former_digest(one): one.key for one in plan.prepared}
    return {
        digest_of([keys.get(one["prepared"], one["prepared"]), one["excluded"], one["splits"]])
        for one in attempt.record["settings"]["pretraining"]["avoids"]
    }


def _leaves_out_the_same(cell: Encoder, attempt: Attempt, is_nested: bool) -> bool:
    now, then = source_of(cell), attempt.record
    if "source_digest" in then:
        return now["source_digest"] == then["source_digest"]
    # Format 1 has only the count. Where one set of targets holds the other, that is enough.
    assert cell.source
    is_known = is_nested or now["shapes"] == len(open_shapes(cell.source))
    return is_known and now["shapes"] == then.get("shapes")


def _own_data(cell: Cell) -> list[Prepare]:
    """That the cell itself learns from or is scored on."""
    parts = [getattr(cell, name, None) for name in ("source", "fitted_on", "scored_on", "shapes")]
    prepared = dict.fromkeys(part.prepared for part in parts if isinstance(part, Selection))
    return [one for one in prepared if isinstance(one.origin, Local)]


def _was_read_whole(cell: Cell, attempt: Attempt, own: list[Prepare]) -> bool:
    """By the record's counts, and by the copy that release 0.2.0 prepared if that is there."""
    with suppress(OSError, ValueError):
        if not all(_is_same_copy(migration.former_manifest(one), one.target) for one in own):
            return False
    counts = source_of(cell)
    if isinstance(cell, Transfer) and cell.scored_on.holds == "shapes":
        scored = open_shapes(cell.scored_on)
        counts = {"classes": list(scored.classes), "scored_shapes": len(scored)}
        if not cell.few_labels:
            counts["fitted_shapes"] = len(open_shapes(cell.fitted_on))
    return all(attempt.record.get(name, count) == count for name, count in counts.items())


_compared: dict[tuple[Path, Path], bool] = {}  # many results share one copy


def _is_same_copy(former: Path, manifest: Path) -> bool:
    """A manifest has `families` if it has near copies, which release 0.2.0 did not look for."""
    pair = former.absolute(), manifest.absolute()
    if pair not in _compared:
        then, now = (json.loads(path.read_bytes()) for path in pair)
        entries = then.keys() & now.keys() - {*_REMARKS}
        arrays = [path for path in former.parent.glob("*.npy") if path.stem != "fingerprints"]
        is_alike = "families" not in now and all(then[name] == now[name] for name in entries)
        _compared[pair] = is_alike and all(
            _is_close(path, manifest.with_name(path.name)) for path in arrays
        )
    return _compared[pair]


def _is_close(one: Path, other: Path) -> bool:
    """Another processor may round a coordinate's last digit the other way."""
    these, those = (np.load(path, mmap_mode="r").reshape(-1) for path in (one, other))
    parts = (slice(n, n + _VALUES_AT_ONCE) for n in range(0, len(these), _VALUES_AT_ONCE))
    return len(these) == len(those) and all(
        np.allclose(these[part], those[part], atol=1e-5, equal_nan=True) for part in parts
    )
