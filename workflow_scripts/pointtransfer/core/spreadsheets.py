"""Keeps a user's names from running as formulas when a CSV file is opened."""

import re


def as_text(name: str) -> str:
    return f"'{name}" if re.match(r"[=@\t\r]|[+-](?![\d.]*$)", name) else name
