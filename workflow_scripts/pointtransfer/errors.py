"""The one error that users are shown without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Something the user can mend. The message names the file or key, and the cause."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """A message for a name that is not among the valid ones, with the nearest of them."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.4)
    hint = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"unknown {kind} '{name}'. {hint}Choose from: {', '.join(names)}."
