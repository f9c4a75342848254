"""No figure draws a box in place of a character, whichever fonts are installed."""

from dataclasses import replace

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas

from invented import invent_all, rows
from pointtransfer.exhibits.figures.glyphs import letters_within, make_readable
from studies import make, smoke

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("error:Glyph")]


@pytest.fixture
def fonts(monkeypatch):
    """The files of the installed fonts. At first there are none."""
    installed, manager = [], font_manager.fontManager
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: installed)
    monkeypatch.setattr(manager, "ttflist", list(manager.ttflist))
    return installed


def write_font(path, letters):
    pen, font = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    pen.lineTo((500, 900))
    pen.lineTo((900, 0))
    pen.closePath()
    font.setupGlyphOrder(names := [".notdef", "triangle"])
    font.setupCharacterMap(dict.fromkeys(map(ord, letters), "triangle"))
    font.setupGlyf(dict.fromkeys(names, pen.glyph()))
    font.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    font.setupHorizontalHeader(ascent=900, descent=-100)
    font.setupNameTable({"familyName": path.stem, "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


def labels_drawn():
    panel = (canvas := Canvas()).subplots()
    panel.set_xticks([0, 1, 2], ["椅子", "つくえ_2", "é"])
    panel.set_title("椅子, taken for つくえ")
    key = make_readable(canvas)
    FigureCanvasAgg(canvas).draw()
    return key, panel.get_title(), [label.get_text() for label in panel.get_xticklabels()]


def test_without_a_font_numbers_stand_for_the_names(fonts):
    key = {"⟨1⟩": "椅子", "⟨2⟩": "つくえ"}
    assert labels_drawn() == (key, "⟨1⟩, taken for ⟨2⟩", ["⟨1⟩", "⟨2⟩_2", "é"])


def test_each_name_is_drawn_by_a_font_that_has_it(fonts, in_tmp):
    (in_tmp / "damaged.ttf").write_text("no font")
    fonts += [str(in_tmp / "damaged.ttf"), write_font(in_tmp / "Han.ttf", "椅子く")]
    fonts.append(write_font(in_tmp / "LastResort.ttf", "つくえ"))
    assert labels_drawn() == ({"⟨1⟩": "つくえ"}, "椅子, taken for ⟨1⟩", ["椅子", "⟨1⟩_2", "é"])
    fonts.append(write_font(in_tmp / "Kana.ttf", "つえ"))
    assert labels_drawn() == ({}, "椅子, taken for つくえ", ["椅子", "つくえ_2", "é"])


def test_the_csv_and_the_report_give_the_key(fonts):
    grid = {"backbones": "pointnet", "strategies": "scratch"}
    report = replace(smoke(exhibits="grid_tsne", grid=grid).report, claims=None, samples=None)
    places = {"ids": ["x", "y"], "classes": ["桌子", "椅子"], "places": [[0, 1], [2, 3]]}
    places |= {"shapes": 2, "points": 64}
    invent_all(report.exhibits[0].shows, lambda cell: places, lambda cell: False)
    assert "⟨1⟩ = 桌子; ⟨2⟩ = 椅子." in make(report).file.read_text()
    assert [(row["class"], row["key"]) for row in rows(report.exhibits[0].file("csv"))] == [
        ("桌子", "⟨1⟩ = 桌子; ⟨2⟩ = 椅子"),
        ("椅子", ""),
    ]


def test_a_wide_character_takes_the_room_of_two():
    assert [letters_within(12, text) for text in ("", "chair", "椅子", "椅子ab")] == [12, 12, 6, 8]
