"""The base of every part of the config."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from pointtransfer.core.errors import unknown


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return values

    @classmethod
    def part_of(cls, section: "Section", keys: Iterable[str] | None = None) -> Self:
        """Only these keys of a larger section, so that the others leave a cell as it is."""
        return cls(**section.model_dump(include=set(cls.model_fields if keys is None else keys)))

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
