"""Where a report's numbers come from: the data, schedules, code and machines in its records."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.data import Selection
from pointtransfer.cells.transfer import Rescored, Transfer
from pointtransfer.config.schedules import Schedule
from pointtransfer.core.cell import Cell
from pointtransfer.core.records import read_brief
from pointtransfer.exhibits.divergence import finished
from pointtransfer.registry.catalogue import CATALOGUE


def datasets(cells: Sequence[Transfer | Analysis]) -> list[tuple[object, ...]]:
    """What each dataset was used for, with the counts that the jobs saw."""
    uses = []
    for cell in finished(cells):
        record = read_brief(cell)
        if isinstance(cell, Analysis):
            uses.append((cell.shapes, "analysis", record["shapes"], record["points"]))
        else:
            uses.append(
                (cell.fitted_on, "fitting", record.get("fitted_shapes", ""), record["points"])
            )
            uses.append((cell.scored_on, "scoring", record["scored_shapes"], record["points"]))
            if test := record.get("test"):
                tested = replace(cell.scored_on, splits=("test",))
                uses.append((tested, "the answer's test", test["scored_shapes"], record["points"]))
        if cell.encoder.source:
            record = read_brief(cell.encoder)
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


def schedules(cells: Sequence[Transfer | Analysis]) -> list[tuple[str, Schedule, str]]:
    """Each stage and schedule, with the strategies or targets that it served."""
    used: dict[tuple[str, Schedule], set[str]] = defaultdict(set)
    for shown in cells:
        cell = shown.fitted if isinstance(shown, Rescored) else shown
        if plan := cell.encoder.pretraining:
            used["pretrain", plan.schedule].add(plan.objective)
        if isinstance(cell, Transfer) and isinstance(cell.schedule, Schedule):
            used[cell.protocol, cell.schedule].add(cell.fitted_on.name)
    return [(stage, schedule, ", ".join(sorted(used[stage, schedule]))) for stage, schedule in used]


def made_with(cells: Sequence[Cell]) -> list[tuple[str, str, int]]:
    """Each kind of fact, each value that it has among the records, and how many have that value."""
    counts: Counter[tuple[str, str]] = Counter()
    for record in map(read_brief, cells):
        about = record["provenance"]
        code = about["code"]
        commit = f", commit {code['commit']}" if code["commit"] else ""
        counts["Code", f"pointtransfer {code['version']}{commit}"] += 1
        counts["Day (UTC)", record["made"][:10]] += 1
        for kind in ("packages", "hardware"):
            facts = ", ".join(f"{name} {value}" for name, value in about[kind].items())
            counts[kind.capitalize(), facts] += 1
        counts.update(("Data checksum", f"{layout} {digest}") for layout, digest in about["data"])
    return [(kind, value, count) for (kind, value), count in sorted(counts.items())]
