"""The public datasets: their classes, their terms and where their archives are kept."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field, field_validator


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


class Entry(_Record):
    """A dataset. `licence` is where its terms are accepted. The first pack is the default."""

    title: str
    credit: str
    classes: tuple[str, ...]
    licence: str | None = None
    packs: dict[str, Pack] = Field(min_length=1)


CATALOGUE: dict[str, Entry] = {
    name: Entry.model_validate(entry)
    for name, entry in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()).items()
}
