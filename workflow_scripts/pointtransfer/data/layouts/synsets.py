"""What the ShapeNet layouts share: the synsets' names, one label a model, and lists in JSON."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Listing, ShapeFile, listing_of, passed_over

SYNSETS = {
    "02691156": "airplane",
    "02747177": "trash_bin",
    "02773838": "bag",
    "02801938": "basket",
    "02808440": "bathtub",
    "02818832": "bed",
    "02828884": "bench",
    "02843684": "birdhouse",
    "02871439": "bookshelf",
    "02876657": "bottle",
    "02880940": "bowl",
    "02924116": "bus",
    "02933112": "cabinet",
    "02942699": "camera",
    "02946921": "can",
    "02954340": "cap",
    "02958343": "car",
    "02992529": "cellphone",
    "03001627": "chair",
    "03046257": "clock",
    "03085013": "keyboard",
    "03207941": "dishwasher",
    "03211117": "display",
    "03261776": "earphone",
    "03325088": "faucet",
    "03337140": "file_cabinet",
    "03467517": "guitar",
    "03513137": "helmet",
    "03593526": "jar",
    "03624134": "knife",
    "03636649": "lamp",
    "03642806": "laptop",
    "03691459": "loudspeaker",
    "03710193": "mailbox",
    "03759954": "microphone",
    "03761084": "microwaves",
    "03790512": "motorbike",
    "03797390": "mug",
    "03928116": "piano",
    "03938244": "pillow",
    "03948459": "pistol",
    "03991062": "flowerpot",
    "04004475": "printer",
    "04074963": "remote",
    "04090263": "rifle",
    "04099429": "rocket",
    "04225987": "skateboard",
    "04256520": "sofa",
    "04330267": "stove",
    "04379243": "table",
    "04401088": "telephone",
    "04460130": "tower",
    "04468005": "train",
    "04530566": "watercraft",
    "04554684": "washer",
}
# ShapeNetPart's categories, with the count of each one's parts. It numbers all 50 in this order.
PART_COUNTS = {
    **{"airplane": 4, "bag": 2, "cap": 2, "car": 4, "chair": 4, "earphone": 3, "guitar": 3},
    **{"knife": 2, "lamp": 4, "laptop": 2, "motorbike": 6, "mug": 2, "pistol": 3, "rocket": 3},
    **{"skateboard": 3, "table": 3},
}
_ENTRY = re.compile(r"(\d{8})[/-]([^.]+).*")


def class_name(synset: str) -> str:
    """A synset outside ShapeNetCore v2 keeps its number."""
    return SYNSETS.get(synset, synset)


def part_numbers(from_one: bool = False) -> dict[str, dict[str, str]]:
    """As `Listing.parts`. One release numbers each category's parts from 1."""
    numbers = map(str, count())
    own = {name: list(islice(numbers, size)) for name, size in PART_COUNTS.items()}
    return {
        name: {str(place) if from_one else part: part for place, part in enumerate(parts, 1)}
        for name, parts in own.items()
    }


def second_entries(ids: Iterable[str]) -> set[str]:
    """Of ids such as <synset>/<model>, those whose model is also in a lower-numbered synset."""
    lowest: dict[str, str] = {}
    entries = filter(None, map(_ENTRY.fullmatch, sorted(ids)))
    return {found[0] for found in entries if lowest.setdefault(found[2], found[1]) != found[1]}


def with_one_label(listing: Listing) -> Listing:
    """The listing of files without the second entries of its models."""
    shapes = [source for source in listing.sources if isinstance(source, ShapeFile)]
    extra = second_entries(shape.id for shape in shapes)
    kept = listing_of([shape for shape in shapes if shape.id not in extra], listing.lists)
    return replace(kept, notes=[*listing.notes, *note_on(extra)])


def note_on(extra: set[str]) -> list[str]:
    return passed_over("models that are kept under another class", sorted(extra))


def synset_folders(folder: Folder) -> dict[str, Folder]:
    return {name: child for name, child in folder.folders.items() if re.fullmatch(r"\d{8}", name)}


def read_json_list(path: Path) -> list[str]:
    try:
        entries = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not JSON: {error}") from error
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise UserError(f"{path} should hold a list of strings, one a shape.")
    return entries
