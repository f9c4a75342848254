"""report.html: every exhibit of a run, in one file that opens offline."""

import base64
from collections import defaultdict
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import jinja2

from pointtransfer import __version__
from pointtransfer.exhibits import tables
from pointtransfer.exhibits.collapse import collapses
from pointtransfer.exhibits.metrics import read_scores
from pointtransfer.exhibits.summary import Summary
from pointtransfer.files import write_text
from pointtransfer.study.analysis_cells import Analysis
from pointtransfer.study.catalogue import CATALOGUE
from pointtransfer.study.data_cells import Selection
from pointtransfer.study.exhibit_cells import Exhibit, Overview, Report, Table
from pointtransfer.study.records import read_record, write_record
from pointtransfer.study.resources import Resources
from pointtransfer.study.schema import Schedule
from pointtransfer.study.training_cells import Transfer


def run(cell: Report, resources: Resources) -> None:
    source = Path(__file__).with_suffix(".html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    shown = [one for exhibit in cell.exhibits for one in exhibit.shows]
    page = template.render(
        report=cell,
        generated=any(one.generated for one in shown)
        or any(isinstance(one, Overview) and one.generated for one in cell.exhibits),
        exhibits=[
            (name, [_section(exhibit) for exhibit in parts])
            for name, parts in groupby(cell.exhibits, attrgetter("name"))
        ],
        collapses=collapses(one.encoder for one in shown),
        labels=tables.LABELS,
        datasets=_datasets(shown),
        schedules=_schedules(shown),
        scores=read_scores(cell.metrics.shows),
        version=__version__,
    )
    write_text(cell.file, page)
    write_record(cell)


def _section(exhibit: Exhibit) -> dict[str, Any]:
    read_record(exhibit)  # refuses a stale one
    section = {"caption": exhibit.caption, "png": None, "table": None}
    if isinstance(exhibit, Table):
        return section | {"table": tables.lay_out(exhibit, Summary(exhibit.transfers))}
    return section | {"png": base64.b64encode(exhibit.file("png").read_bytes()).decode()}


def _datasets(cells: list[Transfer | Analysis]) -> list[tuple[object, ...]]:
    """What each dataset was used for, with the counts that the jobs saw."""
    uses = []
    for cell in cells:
        record = read_record(cell)
        if isinstance(cell, Analysis):
            uses.append((cell.shapes, "analysis", record["shapes"], record["points"]))
        else:
            uses.append((cell.fitted_on, "fitting", record["fitted_shapes"], record["points"]))
            uses.append((cell.scored_on, "scoring", record["scored_shapes"], record["points"]))
        if cell.encoder.source:
            record = read_record(cell.encoder)
            dropped = record.get("dropped_frames")
            use = "pre-training" + f" (frames dropped: {dropped})" * (dropped is not None)
            uses.append((cell.encoder.source, use, record["shapes"], record["points"]))
    rows = {
        (shapes.name, _origin(shapes), use, " + ".join(shapes.splits), count, points)
        for shapes, use, count, points in uses
    }
    return sorted(rows, key=str)


def _origin(shapes: Selection) -> str:
    if shapes.generated:
        return "generated"
    return f"real ({CATALOGUE[shapes.name].credit})" if shapes.name in CATALOGUE else "real"


def _schedules(cells: list[Transfer | Analysis]) -> list[tuple[str, Schedule, str]]:
    """Each stage and schedule, with the strategies or targets that it served."""
    used: dict[tuple[str, Schedule], set[str]] = defaultdict(set)
    for cell in cells:
        if plan := cell.encoder.pretraining:
            used["pretrain", plan.schedule].add(plan.objective)
        if isinstance(cell, Transfer) and isinstance(cell.schedule, Schedule):
            used[cell.protocol, cell.schedule].add(cell.fitted_on.name)
    return [(stage, schedule, ", ".join(sorted(used[stage, schedule]))) for stage, schedule in used]
