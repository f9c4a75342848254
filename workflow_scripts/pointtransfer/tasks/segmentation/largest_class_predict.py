"""`predict` for the model of largest_class.py."""

from collections.abc import Iterator
from itertools import repeat

from pointtransfer.io.formats import read_points
from pointtransfer.tasks.stored import Columns, Inputs, Stored


def predict(stored: Stored, inputs: Inputs) -> Iterator[Columns]:
    """A block for each file. The confidence is the class's share of the training points."""
    shares = stored.arrays["frequencies"]
    for file in inputs.files:
        points = read_points(file, inputs.columns)
        same = {"class": stored.classes[shares.argmax()], "confidence": shares.max()}
        xyz = dict(zip("xyz", points.T.tolist(), strict=True))
        alike = {name: repeat(value, len(points)) for name, value in same.items()}
        yield {"file": repeat(file, len(points)), **xyz, **alike}
