"""<class>/[train|test/]<file>, as in ModelNet's OFF archives, or train|test/<class>/<file>."""

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import (
    NOTES,
    SHAPE_FILE,
    SPLIT_NAMES,
    Listing,
    ShapeFile,
    listing_of,
    passed_over,
)
from pointtransfer.io.class_lists import refuse_two_spellings
from pointtransfer.io.text import composed, some

UP = "z"
DEEPEST = 4

Parts = tuple[str, ...]


def fits(folder: Folder) -> bool:
    """At least half of the folders that hold shapes hold them only where a class would."""
    if all(name.lower() in SPLIT_NAMES and not c.folders for name, c in folder.folders.items()):
        return False  # one class's own folder
    places = [_places(child, name) for name, child in folder.folders.items()]
    verdicts = [all(class_and_split(parts) for parts, _ in found) for found in places if found]
    return any(verdicts) and 2 * sum(verdicts) >= len(verdicts)


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    shapes: list[ShapeFile] = []
    misplaced = [name for name in folder.matching(SHAPE_FILE) if not name.lower().endswith(NOTES)]
    split, unsplit, used = set[str](), set[str](), set[str]()
    for top, child in folder.folders.items():
        for parts, place in _places(child, top):
            used.add(top)
            ids = {name: "/".join((*parts, name)) for name in place.matching(SHAPE_FILE)}
            meaning = class_and_split(parts)
            if meaning is None:
                misplaced += ids.values()
                continue
            class_name, given = composed(meaning[0]), meaning[1]
            (split if given else unsplit).add(class_name)
            shapes += [ShapeFile(place.path / n, ids[n], class_name, given or "train") for n in ids]
    if misplaced:
        raise UserError(
            f"{folder.path} has shapes outside <class>/[train|test/]: {some(misplaced)}. "
            "If its folders are not classes, set 'labels' to none, or to the points' label column."
        )
    if split and unsplit:
        raise UserError(
            f"{folder.path} mixes classes with train and test folders ({some(split)}) and shapes "
            f"outside them (in {some(unsplit)}). Split every class, or none."
        )
    refuse_two_spellings(folder.path, split | unsplit)
    unused = [name for name in folder.folders if name not in used]
    return listing_of(shapes, notes=passed_over("folders with no shape in a known format", unused))


def _places(folder: Folder, name: str) -> list[tuple[Parts, Folder]]:
    """The folders at or below this one that hold shape files."""
    places = folder.walk(DEEPEST - 1)
    return [((name, *parts), place) for parts, place in places if place.matching(SHAPE_FILE)]


def class_and_split(parts: Parts) -> tuple[str, str | None] | None:
    """What a folder's place means, if anything. "train" may be the class of vehicles."""
    splits = [SPLIT_NAMES.get(part.lower()) for part in parts]
    match splits:
        case [None] | ["train"]:
            return parts[0], None
        case [_, str(split)]:
            return parts[0], split
        case [str(split), None]:
            return parts[1], split
    return None
