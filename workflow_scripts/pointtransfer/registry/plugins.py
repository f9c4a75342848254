"""A user's Python file, as a value that a cell can hold. Nothing runs until it is loaded."""

import ast
import functools
import importlib
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from types import ModuleType
from typing import Any

from pointtransfer.core import digests
from pointtransfer.core.cell import INCIDENTAL, UNKEYED, OutsideCode
from pointtransfer.core.errors import UserError


@dataclass(frozen=True)
class Plugin(OutsideCode):
    path: Path = field(metadata=INCIDENTAL)  # absolute
    # Of its syntax tree, and of what it imports from the package and from files beside it.
    digest: str = field(metadata=UNKEYED)
    beside: tuple[str, ...] = field(metadata=INCIDENTAL)  # the modules of those files
    own_digest: str = field(metadata=INCIDENTAL)  # without the package, so it outlasts an upgrade

    @classmethod
    def at(cls, path: str | Path) -> "Plugin":
        path = Path(path).expanduser().resolve()
        trees = _with_neighbours(path)
        named = [name for tree in trees.values() for name in digests.imported_by(tree)]
        # The package's top level stands for all that it exports.
        ours = {*digests.computing_modules(named), *{"pointtransfer"} & set(named)}
        own = digests.digest_of({name: digests.bare_code(tree) for name, tree in trees.items()})
        digest = digests.digest_of([own, digests.code_digest(frozenset(ours))])
        files = {path.name: own, **digests.code_files(frozenset(ours))}
        beside = tuple(sorted(filter(None, trees)))
        return cls(path, digest, beside, own, files=tuple(sorted(files.items())))

    def load(self) -> ModuleType:
        """Runs the file, once in a process. Refuses code other than the digest's."""
        if Plugin.at(self.path) != self:
            raise UserError(f"{self.path} was edited after the run began. Run again.")
        return _run(self)

    @contextmanager
    def blamed(self, doing: str) -> Iterator[None]:
        """Turns whatever goes wrong into a `UserError` with the file and its line."""
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            files = {self.path, *(digests.module_file(self.path.parent, n) for n in self.beside)}
            frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f[0]) in files]
            place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else self.path
            raise UserError(f"{place}: {doing}: {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class PluginModel:
    plugin: Plugin
    settings: tuple[tuple[str, bool | int | float | str], ...]  # keyword arguments of its class
    spec: Any = field(metadata=INCIDENTAL)  # a `BackboneSpec` or a `StrategySpec`


def syntax_of(path: Path) -> ast.Module:
    if path.suffix != ".py":
        raise UserError(f"{path}: expected a Python file, ending in .py.")
    try:
        return ast.parse(path.read_bytes(), path)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        raise UserError(f"{path}{line}: {error.msg}.") from None


def _with_neighbours(path: Path) -> dict[str, ast.Module]:
    """By module. The plugin's own is "", since its file's name changes no result."""
    trees: dict[str, ast.Module] = {}
    waiting = [("", path)]
    while waiting:
        module, file = waiting.pop()
        if module in trees:
            continue
        trees[module] = tree = syntax_of(file)
        _make_imports_absolute(tree, file, path.parent)
        waiting += _files_of(digests.imported_by(tree), path.parent)
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                for name, _ in _files_of(digests.imported_by(node), path.parent):
                    raise UserError(f"{file}: import '{name}' at the top, not in '{node.name}'.")
    return trees


def _files_of(modules: Iterable[str], folder: Path) -> list[tuple[str, Path]]:
    """With their packages, which an import runs too."""
    names = (name for module in modules for name in accumulate(module.split("."), "{}.{}".format))
    others = (name for name in names if name.partition(".")[0] != "pointtransfer")
    return [(name, file) for name in others if (file := digests.module_file(folder, name))]


def _make_imports_absolute(tree: ast.Module, file: Path, folder: Path) -> None:
    package = file.parent.relative_to(folder).parts
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            if node.level > len(package):
                cause = "import a file beside it by its plain name, without a dot."
                raise UserError(f"{file}, line {node.lineno}: {cause}")
            above = package[: len(package) + 1 - node.level]
            node.module, node.level = ".".join(filter(None, [*above, node.module])), 0


@functools.cache
def _run(plugin: Plugin) -> ModuleType:
    name = "pointtransfer_plugin_" + digests.digest_of([str(plugin.path), plugin.digest])
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(plugin.path)
    with _importing_beside(plugin), plugin.blamed("it cannot be loaded"):
        exec(compile(plugin.path.read_bytes(), plugin.path, "exec"), vars(module))
    return module


@contextmanager
def _importing_beside(plugin: Plugin) -> Iterator[None]:
    """Only meanwhile, so that two plugins can each have a `utils.py` of their own."""
    folder, tops = str(plugin.path.parent), {name.partition(".")[0] for name in plugin.beside}

    def take_out() -> dict[str, ModuleType]:
        return {n: sys.modules.pop(n) for n in list(sys.modules) if n.partition(".")[0] in tops}

    namesakes, wrote_none = take_out(), sys.dont_write_bytecode
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True  # bytecode would hide an edit made within the same second
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(folder)
        sys.dont_write_bytecode = wrote_none
        take_out()
        sys.modules.update(namesakes)
