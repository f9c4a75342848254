"""Fixed, stratified train, validation and test splits."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from pointtransfer.cells.split_record import SPLITS as SPLITS
from pointtransfer.cells.split_record import SplitRecord
from pointtransfer.core.spreadsheets import as_text

HELD_OUT_SHARES = {"test": 0.2, "validation": 0.1}


def assign_splits(
    labels: Sequence[int],
    checksums: Sequence[str],
    given: Sequence[str],
    earlier: Sequence[str] = (),
    families: Sequence[str] = (),
) -> np.ndarray:
    """Each shape's split. Whichever held-out split `given` lacks is taken from its "train".

    A family, by default the shapes of one checksum, stays together and counts once in each of its
    classes. `earlier` has the split that each shape was put in before, or "". Those stay put, and
    the new ones bring each class as near to its shares as they can.
    """
    label_of, family_of = np.array(labels), np.array(families or checksums)
    splits = np.array(given, dtype=f"U{max(map(len, SPLITS))}")
    before = np.array(earlier if len(earlier) else [""] * len(splits))
    # A shape with two labels cannot be scored, so it is never held out.
    labels_of = _sets(checksums, labels)
    has_two = np.array([len(labels_of[checksum]) > 1 for checksum in checksums])
    free = set(family_of.tolist()) - set(family_of[has_two | (before != "")].tolist())
    is_usable = ~is_copy_of_held_out(family_of, splits)

    for split, share in HELD_OUT_SHARES.items():
        if split not in given:
            is_open = (splits == "train") & is_usable
            kept = set(family_of[before == split].tolist())
            taken = _take(
                label_of[is_open].tolist(), family_of[is_open].tolist(), share, kept, free
            )
            is_new = (before == "") & np.isin(family_of, list(taken))
            splits[is_open & (is_new | (before == split))] = split
    return splits


def _take(
    labels: list[int], families: list[str], share: float, kept: set[str], free: set[str]
) -> set[str]:
    """`kept`, and the lowest `free` families that bring each class to its share, rarest first."""
    members, classes, taken = _sets(labels, families), _sets(families, labels), set(kept)
    left = {label: len(own - kept) for label, own in members.items()}
    for label in sorted(members, key=lambda label: (len(members[label]), label)):
        count = len(members[label])
        for family in sorted((members[label] & free) - taken):
            if count - left[label] >= max(1, round(share * count)):
                break
            if all(left[other] > 1 for other in classes[family]):  # never a class's last
                taken.add(family)
                left |= {other: left[other] - 1 for other in classes[family]}
    return taken


def _sets(keys: Sequence[Any], values: Sequence[Any]) -> dict[Any, set[Any]]:
    found = defaultdict(set)
    for key, value in zip(keys, values, strict=True):
        found[key].add(value)
    return found


def recorded_splits(
    record: SplitRecord | None,
    labels: Sequence[int],
    ids: Sequence[str],
    first_ids: Sequence[str],
    checksums: Sequence[str],
    originals: np.ndarray,
    families: np.ndarray,
    given: Sequence[str],
) -> np.ndarray:
    """As `assign_splits`. A shape is known again by its checksum or, once edited, by its name.

    It is looked up under the name that it first had in this version, so renaming moves nothing.
    """
    copies = originals.tolist()
    if record is None or set(HELD_OUT_SHARES) <= set(given):
        return assign_splits(labels, copies, given, families=families.tolist())
    rows = record.earlier_rows()
    by_name = {name: split for name, split, *_ in rows}
    by_checksum = {checksum: split for _, split, checksum, *_ in rows}
    # An edited reader may give other coordinates within one version.
    decided = {name: split for name, split, _ in record.own_rows()[::-1]}
    first_names = list(map(_as_recorded, first_ids))
    side: dict[str, str] = {}
    for known, keys in ((by_name | decided, first_names), (by_checksum, checksums)):
        side |= {one: known[key] for one, key in zip(copies, keys, strict=True) if key in known}
    earlier = [side.get(one, "") for one in copies]
    splits = assign_splits(labels, copies, given, earlier, families.tolist())
    for names in (first_names, list(map(_as_recorded, ids))):
        entries = zip(names, splits.tolist(), checksums, strict=True)
        made = [row for row, own in zip(entries, given, strict=True) if own == "train"]
        new = [row for row in made if not by_name.get(row[0]) == by_checksum.get(row[2]) == row[1]]
        # A version with nothing new repeats a row, or later versions' rows would count as earlier.
        record.add(new or made[:1])
    return splits


def _as_recorded(name: str) -> str:
    return as_text(name.encode(errors="replace").decode())


def is_copy_of_held_out(originals: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Marks each shape that has a copy in a later split, and so must not be used in its own."""
    marked = np.zeros(len(splits), bool)
    for index, split in enumerate(SPLITS[1:], 1):
        marked |= np.isin(splits, SPLITS[:index]) & np.isin(originals, originals[splits == split])
    return marked
