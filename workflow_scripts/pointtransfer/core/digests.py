"""Digests of values and of code."""

import ast
import functools
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

SOURCES = Path(__file__).parents[2]
# These plan a run or word its errors. What they decide reaches a digest as a cell's values.
_NOT_COMPUTING = (
    "pointtransfer.engines",
    "pointtransfer.core",
    "pointtransfer.registry",
    "pointtransfer.config",
    "pointtransfer.cells",
    "pointtransfer.studies",
    "pointtransfer.runner",
)
_COMPILING = ("pointtransfer.core.compiling", "pointtransfer.core.loops")  # they set the rounding


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_of_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, algorithm).hexdigest()


@functools.cache
def code_digest(modules: frozenset[str]) -> str:
    return fingerprint_of(code_files(modules))


def fingerprint_of(files: Mapping[str, str]) -> str:
    """Of the code alone, whatever its files are called."""
    return digest_of(dict.fromkeys(files.values()))


@functools.cache
def code_files(modules: frozenset[str]) -> dict[str, str]:
    """A digest, by file, of these modules and of all that they import from the package."""
    trees: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in trees:
            trees[module], imports = _parse(module)
            waiting += imports
    return {str(_source(name)).removeprefix(f"{SOURCES}/"): tree for name, tree in trees.items()}


@functools.cache
def _parse(module: str) -> tuple[str, list[str]]:
    path = _source(module)
    assert path, f"no source for {module}"
    tree, imports = _parse_source(path.read_bytes())
    # A template of the same stem belongs to the module.
    template = path.with_suffix(".html")
    beside = [template.read_text("utf-8")] if template.exists() else []
    return digest_of([tree, *beside]), imports


def forget_sources() -> None:
    """Files are then read again, but parsed again only if they have changed."""
    code_digest.cache_clear()
    code_files.cache_clear()
    _parse.cache_clear()


@functools.cache
def _parse_source(source: bytes) -> tuple[str, list[str]]:
    tree = ast.parse(source)
    return bare_code(tree), computing_modules(imported_by(tree))


def bare_code(tree: ast.Module) -> str:
    """Less comments, layout and docstrings, which it takes out of the tree."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
        elif isinstance(node, ast.JoinedStr):  # which early releases of 3.12 pad with ""
            node.values = [part for part in node.values if getattr(part, "value", None) != ""]
    return _spelt(tree)


def _spelt(node: object) -> str:
    """Alike in every Python. `ast.unparse` and `ast.dump` are not, nor are empty fields."""
    if isinstance(node, ast.AST):
        fields = (pair for pair in ast.iter_fields(node) if pair[1] not in (None, []))
        return f"{type(node).__name__}({','.join(f'{k}={_spelt(v)}' for k, v in fields)})"
    if isinstance(node, list):
        return f"[{','.join(map(_spelt, node))}]"
    return ascii(node)


def imported_by(tree: ast.AST) -> list[str]:
    """Every dotted name that may be a module."""
    named = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            named += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            named += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    return named


def computing_modules(names: Iterable[str]) -> list[str]:
    """Those that are modules of the package, and can change a result."""
    return [
        name
        for name in names
        if name.startswith("pointtransfer.")
        and (name in _COMPILING or not name.startswith(_NOT_COMPUTING))
        and _source(name)
    ]


def module_file(folder: Path, module: str) -> Path | None:
    base = folder.joinpath(*module.split("."))
    return next((p for p in (base.with_suffix(".py"), base / "__init__.py") if p.is_file()), None)


def _source(module: str) -> Path | None:
    return module_file(SOURCES, module)
