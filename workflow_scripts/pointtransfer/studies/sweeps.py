"""The config once for each combination of `grid.sweep`, as if the user had written its values."""

import functools
import math
import re
from collections.abc import Mapping
from itertools import product
from typing import Any

from pointtransfer.cells.training import Variant
from pointtransfer.config.loading import bad_setting, load_config
from pointtransfer.config.schema import Config
from pointtransfer.core.errors import UserError, unknown

MOST_COMBINATIONS = 256

_UNSWEEPABLE = {
    r"(seeds|backbones|grid)(\..*)?": "the grid has axes of its own; list the values there.",
    r"networks\..+\.seeds": "list a backbone's seeds under 'networks'.",
    r"scale|score_on|generated\b.*": "its scores cannot be compared. Give each run a 'name'.",
    r"datasets\b(?!\..+\.up$).*": "name a dataset for each value, and list those in the grid.",
    r"plugins\b(?!\..+\.settings\.).*": "of a plugin, only its 'settings' can be swept.",
    r"(name|exhibits|device|threads|gpus_a_job|checkpoint_seconds|slurm|data_dir|analysis|strl_\w+"
    r"|further)(\..*)?": "it changes no score of the grid.",
}


class Sweep:
    """Values are known by their text, as paths and tables spell them."""

    def __init__(self, config: Config) -> None:
        self._config, written = config, config.grid.sweep
        if (count := math.prod(map(len, written.values()))) > MOST_COMBINATIONS:
            cause = f"it has {count:,} combinations, and at most {MOST_COMBINATIONS} are allowed."
            raise bad_setting("grid.sweep", cause)
        self._values = {key: self._checked(key, written[key]) for key in sorted(written)}

    @property
    def combinations(self) -> list[Variant]:
        axes = [[(key, text) for text in values] for key, values in self._values.items()]
        return list(product(*axes))

    def config_at(self, marks: Variant) -> Config:
        return self._with({key: self._values[key][text] for key, text in marks})

    def _checked(self, key: str, values: tuple[Any, ...]) -> dict[str, Any]:
        for pattern, cause in _UNSWEEPABLE.items():
            if re.fullmatch(pattern, key):
                raise bad_setting("grid.sweep", f"'{key}' cannot be swept: {cause}")
        if key.startswith("plugins."):
            plugins = self._config.plugins.items()
            known = [f"plugins.{name}.settings.{s}" for name, own in plugins for s in own.settings]
            if key not in known:
                hint = "A plugin's setting needs a value under its 'settings' first."
                raise bad_setting("grid.sweep", f"{unknown('key', key, known)} {hint}")
        # Read back, so that 1e-3 and 0.001 are one value.
        configs = [self._with({key: value}).model_dump() for value in values]
        read = [functools.reduce(dict.__getitem__, self._parts(key), one) for one in configs]
        return {_spelt(key, value): value for value in read}

    def _with(self, settings: Mapping[str, Any]) -> Config:
        written = dict(self._config._written)
        for key, value in settings.items():
            *sections, last = self._parts(key)
            place = written
            for section in sections:
                # A copy, since YAML's anchors make one mapping stand in several places.
                below = place.get(section)
                place[section] = dict(below) if isinstance(below, Mapping) else {}
                place = place[section]
            place[last] = value
        try:
            return load_config(written)
        except UserError as error:
            raise UserError(str(error).replace("config: ", "config: grid.sweep: ")) from None

    def _parts(self, key: str) -> list[str]:
        """The name of a dataset or a plugin may hold dots."""
        names = [*self._config.datasets, *self._config.plugins]
        dotted = "".join(rf"{re.escape(name)}(?=\.)|" for name in names if "." in name)
        return re.findall(rf"{dotted}[^.]+", key) or [key]


def _spelt(key: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
    if not re.fullmatch(r"[\w.+-]+", text):
        cause = "goes into a folder's name, so use only letters, digits, '_', '.', '+' and '-'."
        raise bad_setting("grid.sweep", f"{key}: '{text}' {cause}")
    return text
