"""report.html: a run's findings, exhibits and provenance, in one file that opens offline.

Each template is named after a module that this one imports, so that its fingerprint covers them.
"""

import base64
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from pointtransfer import __version__
from pointtransfer.cells.exhibits import Answer, Exhibit, Overview, Report
from pointtransfer.core.cell import with_needs
from pointtransfer.core.files import write_text
from pointtransfer.core.records import divergence_of, read_brief, read_record, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits import notes, published, style
from pointtransfer.exhibits.collapse import collapses
from pointtransfer.exhibits.comparisons import COLUMNS
from pointtransfer.exhibits.figures.canvas import PAGE_INCHES
from pointtransfer.exhibits.report import curves, gains, notices, opening, origins, scores, tables
from pointtransfer.exhibits.rows import frame_of
from pointtransfer.exhibits.titles import exhibit_title


def run(cell: Report, resources: Resources) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["base64"] = lambda path: base64.b64encode(path.read_bytes()).decode()
    templates.globals |= {"style": style, "notes": notes, "published": published}
    templates.globals |= {"opening": opening, "origins": origins, "exhibit_title": exhibit_title}
    templates.globals |= {"blocks_of": tables.blocks_of, "most_rows": tables.MOST_ROWS}
    write_text(cell.file, templates.get_template("page.html").render(_contents(cell)))
    write_record(cell)


def _contents(cell: Report) -> dict[str, Any]:
    # In an incomplete run, a score may be in no exhibit.
    every = [*(one for exhibit in cell.exhibits for one in exhibit.shows), *cell.metrics.shows]
    shown = list({one.target: one for one in every}.values())
    encoders = list({one.encoder.target: one.encoder for one in shown}.values())
    needed = (need for exhibit in cell.exhibits for need in exhibit.needs)
    results = [one for one in with_needs([*shown, *needed]) if not one.shared]
    exhibits = {
        name: [_section(exhibit) for exhibit in parts]
        for name, parts in groupby(cell.exhibits, attrgetter("name"))
    }
    findings = [one for parts in exhibits.values() for part in parts for one in part["findings"]]
    compared = frame_of(read_record(cell.metrics)["comparisons"], COLUMNS)
    rows = scores.rows(cell.metrics.shows, compared)
    printed = [row.printed for row in rows if row.printed]
    shows_test = any(isinstance(one, Answer) and one.shows_test for one in cell.exhibits)
    uses, schedules = origins.uses(shown, shows_test), origins.schedules(shown)
    return {
        "report": cell,
        "shown": shown,
        "encoders": encoders,
        "results": results,
        "generated": any(one.generated for one in shown)
        or any(isinstance(one, Overview) and one.generated for one in cell.exhibits),
        "kept": notices.kept(results),
        "diverged": sum(bool(divergence_of(one)) for one in results),
        "causes": notices.first_to_diverge(results),
        "collapses": collapses(encoders),
        "findings": findings,
        "gains": gains.chart(cell.metrics.shows, cell.plain, compared),
        "claims": read_record(cell.claims) if cell.claims else None,
        "exhibits": exhibits,
        "curves": curves.stages(encoders, cell.metrics.shows),
        "plot": (curves.WIDTH, curves.HEIGHT),
        "scores": rows,
        "printed": printed,
        "departures": published.departures(printed),
        "strips": read_record(cell.samples)["strips"] if cell.samples else [],
        "dataset_titles": {use.shapes.name: notes.describe(use.shapes) for use in uses},
        "uses": uses,
        "schedules": schedules,
        "lidar": notes.lidar_said(schedule for _, schedule in schedules),
        "seconds": sum(read_brief(one)["seconds"] for one in results),
        "version": __version__,
    }


def _section(exhibit: Exhibit) -> dict[str, Any]:
    """Any exhibit's record may hold `findings`, `tables` and a `listing` of names with remarks."""
    record = read_record(exhibit)  # refuses a stale one
    section = {key: record.get(key, []) for key in ("findings", "tables", "listing", "stand_ins")}
    section |= {"cell": exhibit, "notes": record.get("notes", ""), "size": None}
    if "png" in exhibit.suffixes:
        with Image.open(exhibit.file("png")) as picture:
            section |= {"size": picture.size}
            section |= {"pages": picture.width / picture.info["dpi"][0] / PAGE_INCHES}
    return section
