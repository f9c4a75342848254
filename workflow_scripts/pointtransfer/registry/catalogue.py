"""The spec of each dataset: what it holds, how it is read, and where its archives are kept."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, field_validator

NOTICE_FILE = "GENERATED.txt"  # marks a folder of generated data

Holds = Literal["shapes", "scenes", "pictures", "depth videos", "frames", "drives"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Mirror(_Record):
    """One address of an archive.

    The checksum belongs to the address, because mirrors repack the same shapes into other bytes.
    `token` names the environment variable that holds this mirror's bearer token.
    """

    url: str
    checksum: str | None = None
    token: str | None = None

    @field_validator("url")
    @classmethod
    def _is_web_address(cls, url: str) -> str:
        if not re.match(r"https?://[^/\s]", url):
            raise ValueError("expected an address that starts with http:// or https://")
        return url

    @field_validator("checksum")
    @classmethod
    def _is_digest(cls, checksum: str | None) -> str | None:
        if checksum is None:
            return None
        if not re.fullmatch(r"sha256:[0-9a-f]{64}|md5:[0-9a-f]{32}", checksum.lower()):
            raise ValueError("expected 'sha256:' and 64 hex digits, or 'md5:' and 32")
        return checksum.lower()


class Archive(_Record):
    """A file to download. All of its mirrors hold the same shapes."""

    name: str
    mirrors: tuple[Mirror, ...] = Field(min_length=1)

    @field_validator("name")
    @classmethod
    def _is_file_name(cls, name: str) -> str:
        if name in ("", "..") or name != Path(name).name:
            raise ValueError("expected a file name with no folder")
        return name


class Pack(_Record):
    """One form of a dataset. Forms hold different shapes, so none stands in for another."""

    layout: str
    archives: tuple[Archive, ...]  # none, if it is only ever given by path
    unpack_only: str = ".*"  # a regular expression for the paths of the entries that are read
    holds_several: bool = False  # datasets, of which the one of the config's name is read

    @field_validator("archives", mode="before")
    @classmethod
    def _spell_out(cls, archives: list[Any]) -> list[Any]:
        return [one for archive in archives for one in _series(archive)]


def _series(archive: Any) -> list[Any]:
    """One with `each` stands for several, with each of those words in place of {}."""
    if not isinstance(archive, dict) or "each" not in archive:
        return [archive]
    return [
        {
            "name": archive["name"].replace("{}", word),
            "mirrors": [m | {"url": m["url"].replace("{}", word)} for m in archive["mirrors"]],
        }
        for word in archive["each"]
    ]


class DatasetSpec(_Record):
    """All the facts about a dataset. The defaults are those of a user's own shapes.

    Functions are named as "module:function", so that planning imports none of them.
    """

    title: str
    credit: str = ""
    licence: str | None = None  # where its terms are accepted
    classes: tuple[str, ...] = ()
    packs: dict[str, Pack] = {}  # the first is the default
    holds: Holds = "shapes"
    task: str | None = None  # under this name, if it is not the usual one for what it holds
    rotates: bool = False  # whether fine-tuning turns its shapes about the vertical
    copies_each: int = 1  # the most copies of one object, where its files do not mark them
    variants: dict[str, int] = {}  # each with its own `copies_each`; the first is the default

    # Lists a folder that is known by the dataset's name. Without one, data/layouts recognises it.
    survey: str | None = None
    prepare: str = "pointtransfer.data.prepare:prepare"
    generator: str | None = None  # writes a stand-in, in the layout of the first pack
    # Of a dataset that has no real form: its shapes a class to train and to test on, at any scale
    # that does not set them.
    always_generated: tuple[int, int] | None = None

    # Sizes, for `plan`.
    examples: int = 10_000
    gigabytes: int = 0  # as downloaded and unpacked
    values_each: int | None = None  # float32 values an example, if `points` does not decide them
    generated_fewer: int = 1  # how many times fewer of those a stand-in's example has
    generated_each: int | None = None  # examples for each that is asked for; else one a class

    @field_validator("classes", mode="before")
    @classmethod
    def _number(cls, classes: Any) -> Any:
        """So many `each` of some `kinds`, in turns, so that the first few are of every kind."""
        if not isinstance(classes, dict):
            return classes
        return [f"{kind}_{n:02d}" for n in range(classes["each"]) for kind in classes["kinds"]]

    @property
    def layout(self) -> str:
        """That of the default pack."""
        return next(iter(self.packs.values())).layout


CATALOGUE: dict[str, DatasetSpec] = {
    name: DatasetSpec.model_validate(entry)
    for name, entry in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()).items()
}
OWN_SHAPES = DatasetSpec(title="your own shapes")
OWN_SCENES = DatasetSpec(
    title="your own scenes",
    holds="scenes",
    prepare="pointtransfer.data.rooms.scenes:prepare_scenes",
    values_each=4_000_000,
)


def call(function: str, *arguments: object, **offered: object) -> Any:
    """Calls a function that a spec names, with the offered values that it takes and are set."""
    found = resolve_name(function)
    taken = inspect.signature(found).parameters
    return found(*arguments, **{k: v for k, v in offered.items() if k in taken and v is not None})


def spec_of(layout: str) -> DatasetSpec:
    """A folder has the facts of the first dataset that is packed as it is, whatever its name."""
    for spec in CATALOGUE.values():
        if any(pack.layout == layout for pack in spec.packs.values()):
            return spec
    return OWN_SCENES if layout == "scenes" else OWN_SHAPES
