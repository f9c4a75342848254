"""Keeps a figure's text readable where Matplotlib's own font lacks its characters."""

import re
from contextlib import suppress
from itertools import product
from unicodedata import east_asian_width

from matplotlib import font_manager, rcParams
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text

STAND_IN_NOTE = "A number in ⟨ ⟩ stands for text that no installed font has. The CSV gives the key."


def make_readable(canvas: Canvas) -> dict[str, str]:
    """Falls back on installed fonts. Text that none has becomes ⟨1⟩, ⟨2⟩ and so on.

    Returns the text that each of those stands for.
    """
    axes = [axis for panel in canvas.axes for axis in (panel.xaxis, panel.yaxis)]
    ticks = {(a, minor): a.get_ticklabels(minor) for a, minor in product(axes, (False, True))}
    texts = [one for one in canvas.findobj(Text) if one.get_visible()]
    lacking = {letter for one in texts for letter in one.get_text()} - {"\n"}
    lacking -= _drawn_by(rcParams["font.family"], lacking)
    if not lacking:
        return {}
    families = list(rcParams["font.family"])
    for family in _installed_families():
        if drawn := _drawn_by([family], lacking):
            families.append(family)
            lacking -= drawn
    for one in texts:
        one.set_fontfamily(families)
    if not lacking:
        return {}

    stand_ins: dict[str, str] = {}
    # A whole word goes, since what is left of one could read as another.
    word = re.compile(rf"[^\W!-~]*(?:[{re.escape(''.join(sorted(lacking)))}][^\W!-~]*)+")
    for one in texts:
        numbered = word.sub(
            lambda found: stand_ins.setdefault(found[0], f"⟨{len(stand_ins) + 1}⟩"), one.get_text()
        )
        one.set_text(numbered)
    for (axis, minor), labels in ticks.items():  # an axis writes its labels anew when it is drawn
        if any("⟨" in label.get_text() for label in labels):
            axis.set_ticklabels([label.get_text() for label in labels], minor=minor)
    return {stand_in: text for text, stand_in in stand_ins.items()}


def letters_within(width: int, text: str) -> int:
    """How many of the text's characters are as wide as `width` Latin ones."""
    wide = sum(east_asian_width(letter) in "WF" for letter in text)
    return width * len(text) // (len(text) + wide) if wide else width


def _installed_families() -> list[str]:
    """Matplotlib's own list misses the fonts that were installed after it was made."""
    manager, paths = font_manager.fontManager, set(font_manager.findSystemFonts())
    for path in paths - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError, NotImplementedError):  # damaged, or only bitmaps
            manager.addfont(path)
    names = {font.name for font in manager.ttflist if font.fname in paths and font.weight == 400}
    usable = (name for name in names if not re.search("last ?resort", name, re.I))  # all boxes
    return sorted(usable, key=lambda name: ("Sans" not in name, name))


def _drawn_by(families: list[str], letters: set[str]) -> set[str]:
    path = font_manager.findfont(font_manager.FontProperties(family=families))
    font = font_manager.get_font(path)
    return {letter for letter in letters if font.get_char_index(ord(letter))}
