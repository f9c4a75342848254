"""Keeps a user's names from running as formulas when a CSV file is opened."""

import re


def as_text(name: str) -> str:
    return f"'{name}" if re.match(r"[=@\t\r]|[+-](?![\d.]*$)", name) else name


def from_text(text: str) -> str:
    """The name that `as_text` wrote so."""
    return text[1:] if as_text(text[1:]) == text else text
