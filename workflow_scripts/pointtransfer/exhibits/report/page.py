"""report.html: a run's findings, exhibits and provenance, in one file that opens offline."""

import base64
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from pointtransfer import __version__
from pointtransfer.cells.exhibits import Exhibit, Overview, Report
from pointtransfer.core.cell import with_needs
from pointtransfer.core.files import write_text
from pointtransfer.core.records import divergence_of, read_brief, read_record, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits import published, style
from pointtransfer.exhibits.by_backbone import listed, seeds_of
from pointtransfer.exhibits.collapse import collapses
from pointtransfer.exhibits.comparisons import COLUMNS
from pointtransfer.exhibits.figures.canvas import PAGE_INCHES
from pointtransfer.exhibits.report import curves, notices, origins
from pointtransfer.exhibits.report.gains import against_controls
from pointtransfer.exhibits.rows import frame_of


def run(cell: Report, resources: Resources) -> None:
    source = Path(__file__).with_suffix(".html").read_text("utf-8")
    template = jinja2.Template(
        source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    # In an incomplete run, a score may be in no exhibit.
    every = [*(one for exhibit in cell.exhibits for one in exhibit.shows), *cell.metrics.shows]
    shown = list({one.target: one for one in every}.values())
    encoders = list({one.encoder.target: one.encoder for one in shown}.values())
    results = [one for one in with_needs(shown) if not one.shared]
    exhibits = {
        name: [_section(exhibit) for exhibit in parts]
        for name, parts in groupby(cell.exhibits, attrgetter("name"))
    }
    findings = [one for parts in exhibits.values() for part in parts for one in part["findings"]]
    comparisons = frame_of(read_record(cell.metrics)["comparisons"], COLUMNS)
    printed = {
        published.key_of(one, metric): found
        for one in cell.metrics.shows
        for metric in one.metrics
        if (found := published.printed_for(one, metric))
    }
    page = template.render(
        report=cell,
        style=style,
        generated=any(one.generated for one in shown)
        or any(isinstance(one, Overview) and one.generated for one in cell.exhibits),
        seeds=sorted({encoder.seed for encoder in encoders}),
        unequal_seeds=listed(seeds_of(shown)),
        kept=notices.kept(results),
        diverged=sum(bool(divergence_of(one)) for one in results),
        causes=notices.first_to_diverge(results),
        collapses=collapses(encoders),
        findings=findings or against_controls(cell.plain, comparisons),
        has_answer=bool(findings),
        claims=read_record(cell.claims) if cell.claims else None,
        printed=printed,
        credit=published.credit(printed.values()),
        departures=published.departures(printed.values()),
        exhibits=exhibits,
        curves=curves.stages(encoders, cell.metrics.shows),
        plot=(curves.WIDTH, curves.HEIGHT),
        comparisons=list(comparisons.itertuples(index=False)),
        strips=read_record(cell.samples)["strips"] if cell.samples else [],
        datasets=origins.datasets(shown),
        schedules=origins.schedules(shown),
        made_with=origins.made_with(results),
        seconds=[read_brief(one)["seconds"] for one in results],
        version=__version__,
    )
    write_text(cell.file, page)
    write_record(cell)


def _section(exhibit: Exhibit) -> dict[str, Any]:
    """Any exhibit's record may hold `findings`, `tables` and a `listing` of names with remarks."""
    record = read_record(exhibit)  # refuses a stale one
    section = {key: record.get(key, []) for key in ("findings", "tables", "listing")}
    section |= {"caption": exhibit.caption, "png": None, "stand_ins": record.get("stand_ins", {})}
    if "png" in exhibit.suffixes:
        with Image.open(exhibit.file("png")) as picture:
            pages = picture.width / picture.info["dpi"][0] / PAGE_INCHES
        content = base64.b64encode(exhibit.file("png").read_bytes()).decode()
        section |= {"png": content, "pages": pages}
    return section
