"""The one error that users are shown without a traceback."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Something the user can mend. The message names the file or key, and the cause."""


class Diverged(UserError):
    """A loss, a weight or an output is not finite. That is a cell's result, and no failure."""


@contextmanager
def without_traceback() -> Iterator[None]:
    """Ends the process with a message, on a fault of the user's or of a file."""
    try:
        yield
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'the output'}: {error.strerror}.")


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """A message for a name that is not among the valid ones, with the nearest of them."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.4)
    hint = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"unknown {kind} '{name}'. {hint}Choose from: {', '.join(names)}."
