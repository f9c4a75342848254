"""What a reader must be told about where an exhibit's numbers come from."""

from collections.abc import Sequence

from pointtransfer.exhibits.style import dataset_title
from pointtransfer.study.analysis_cells import Analysis
from pointtransfer.study.data_cells import Selection
from pointtransfer.study.training_cells import Transfer

GENERATED = "Generated data, not the real datasets."


def notes(cells: Sequence[Transfer | Analysis], measured: str) -> list[str]:
    width = cells[0].encoder.width
    sources = {describe(cell.encoder.source) for cell in cells if cell.encoder.source}
    lines = [GENERATED, measured] if any(cell.generated for cell in cells) else [measured]
    if sources:
        lines.append(f"Pre-trained on {', '.join(sorted(sources))}.")
    layers = {cell.encoder.regularised_layer for cell in cells} - {None}
    if len(layers) == 1:
        lines.append(f"Regularised layer: {layers.pop()}.")
    if width != 1:
        lines.append(f"Networks at {width:g} of the published width.")
    return lines


def describe(shapes: Selection) -> str:
    name = dataset_title(shapes.name)
    marks = ["generated"] * shapes.generated
    marks += [f"{len(shapes.classes)} classes"] * bool(shapes.excluded)
    return f"{name} ({', '.join(marks)})" if marks else name
