"""The code in the manual, for tests to run."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def snippets(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def write_files(page, folder):
    """Saves the snippets whose first line names a file. Returns the other Python ones."""
    others = []
    for code in snippets(page, "(?:python|yaml)"):
        if named := re.match(r"# (\w+\.\w+)\n", code):
            (folder / named[1]).write_text(code)
        else:
            others.append(code)
    return others
