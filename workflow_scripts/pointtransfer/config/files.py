"""Reads what the user wrote from YAML files, and names the file and line of a mistake."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from pointtransfer.config.loading import merge
from pointtransfer.core.errors import UserError

USUAL_FILE = Path("config.yaml")


def read_settings(files: Sequence[Path], typed: Mapping[str, Any]) -> dict[str, Any]:
    """This folder's config.yaml, then the other files, then what was typed after --config."""
    if not files and not USUAL_FILE.exists():
        raise UserError(
            f"there is no {USUAL_FILE} in {Path.cwd()}. Go to a study's folder, "
            "or make one with `pointtransfer init DIR`."
        )
    written: dict[str, Any] = {}
    for file in [*filter(Path.exists, [USUAL_FILE]), *files]:
        written = merge(written, read_config(file), keeps_empty=True)
    return _composed(merge(written, typed, keeps_empty=True))


def read_config(file: Path) -> dict[str, Any]:
    try:
        content = file.read_bytes()
        _refuse_misreadings(file, yaml.compose(content))
        written = yaml.safe_load(content)
    except OSError as error:
        raise UserError(f"{file.absolute()}: {error.strerror}.") from None
    except yaml.reader.ReaderError as error:
        raise UserError(
            f"{file}: {error.reason} at byte {error.position}. Save it as UTF-8."
        ) from None
    except yaml.MarkedYAMLError as error:
        raise UserError(_describe_syntax(file, error)) from None
    except ValueError as error:  # of something that looks like a date
        raise UserError(f"{file}: {error}. Put that value in quotes.") from None
    if not content.strip():
        raise UserError(f"{file} is empty. For the demo, it needs `scale: demo`.")
    if not isinstance(written, dict | None):
        raise UserError(f"{file}: expected lines of `key: value`, with a space after the colon.")
    return written or {}


def _describe_syntax(file: Path, error: yaml.MarkedYAMLError) -> str:
    marks = (mark for mark in (error.context_mark, error.problem_mark) if mark)
    lines = " to ".join(dict.fromkeys(str(mark.line + 1) for mark in marks))
    cause = ", ".join(filter(None, (error.context, error.problem)))
    hint = " Use spaces, not tabs." if "'\\t'" in cause else ""
    if error.problem_mark and "\xa0" in (error.problem_mark.buffer or ""):
        hint += " The file has a no-break space, which YAML takes for a letter."
    return f"{file}, line {lines}: {cause}.{hint}"


def _composed(value: Any) -> Any:
    """macOS gives an accent as a character of its own. A path that exists keeps its spelling."""
    if isinstance(value, Mapping):
        return {_composed(key): _composed(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_composed, value))
    if isinstance(value, str) and not os.path.lexists(os.path.expanduser(value)):  # noqa: PTH111
        return unicodedata.normalize("NFC", value)
    return value


def _refuse_misreadings(file: Path, top: yaml.Node | None) -> None:
    """YAML readers drop the first of two equal keys in silence, and take 010 for eight."""
    waiting, visited = [top], set()
    while waiting:
        if not (node := waiting.pop()) or node in visited:
            continue
        visited.add(node)
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if str(key.value) in seen:
                    raise _bad_node(file, key, "is set twice. Merge the two.")
                seen.add(str(key.value))
                waiting.append(value)
        elif node.tag.endswith(":int") and re.fullmatch(r"0+[1-7]\d+|.*:.*", node.value):
            raise _bad_node(file, node, "would be read as another number. Put it in quotes.")


def _bad_node(file: Path, node: yaml.Node, cause: str) -> UserError:
    return UserError(f"{file}, line {node.start_mark.line + 1}: '{node.value}' {cause}")
