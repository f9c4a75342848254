"""A user's Python file, as a value that a cell can hold. Nothing runs until it is loaded."""

import ast
import functools
import importlib
import json
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from pointtransfer.core import digests
from pointtransfer.core.cell import INCIDENTAL, UNKEYED, OutsideCode
from pointtransfer.core.errors import UserError

ORDERS = ("channels_last", "channels_first")
WHOLE_MODULE = "self"  # in the place of a submodule's name


class NeedsGpu(UserError):
    pass


@dataclass(frozen=True)
class Plugin(OutsideCode):
    path: Path = field(metadata=INCIDENTAL)  # absolute
    # Of its syntax tree, and of what it imports from the package and from files beside it.
    digest: str = field(metadata=UNKEYED)
    beside: tuple[str, ...] = field(metadata=INCIDENTAL)  # the modules of those files
    own_digest: str = field(metadata=INCIDENTAL)  # without the package, so it outlasts an upgrade
    root: Path | None = field(default=None, metadata=INCIDENTAL)  # of a repository's imports
    imports_late: bool = field(default=False, metadata=INCIDENTAL)  # its own files, in a function

    @classmethod
    def in_repository(cls, path: str | Path, root: Path | None = None) -> "Plugin":
        """A file that was not written for us. By default, `root` holds its outermost package."""
        path = Path(path).expanduser().resolve()
        packages = list(takewhile(lambda one: (one / "__init__.py").exists(), path.parents))
        root = root.resolve() if root else path.parents[len(packages)]
        if root not in path.parents:
            raise UserError(f"{path} is not inside its 'root', {root}.")
        return cls.at(path, root)

    @classmethod
    def at(cls, path: str | Path, root: Path | None = None) -> "Plugin":
        path = Path(path).expanduser().resolve()
        trees, late = _with_neighbours(path, root)
        named = [name for tree in trees.values() for name in digests.imported_by(tree)]
        # The package's top level stands for all that it exports.
        ours = {*digests.computing_modules(named), *{"pointtransfer"} & set(named)}
        own = digests.digest_of({name: digests.bare_code(tree) for name, tree in trees.items()})
        digest = digests.digest_of([own, digests.code_digest(frozenset(ours))])
        files = {path.name: own, **digests.code_files(frozenset(ours))}
        beside = tuple(sorted(filter(None, trees)))
        return cls(path, digest, beside, own, root, late, files=tuple(sorted(files.items())))

    @property
    def folders(self) -> list[Path]:
        return _folders(self.path, self.root)

    def load(self) -> ModuleType:
        """Runs the file, once in a process. Refuses code other than the digest's."""
        if Plugin.at(self.path, self.root) != self:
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
            files = {self.path, *(file for _, file in _files_of(self.beside, self.folders))}
            frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f[0]) in files]
            place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else self.path
            cause = f"{type(error).__name__}: {error}"
            if _WITHOUT_GPU.search(cause):
                raise NeedsGpu(f"{place}: this code runs only on a GPU: {cause}") from error
            if isinstance(error, ImportError) and self.root:
                cause += ". Install it, or set 'root' to the folder that its imports start from."
            raise UserError(f"{place}: {doing}: {cause}") from error

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Its files can be imported only meanwhile, so two plugins can each have a `utils.py`."""
        folders, tops = list(map(str, self.folders)), {n.partition(".")[0] for n in self.beside}

        def take_out() -> dict[str, ModuleType]:
            return {n: sys.modules.pop(n) for n in list(sys.modules) if n.partition(".")[0] in tops}

        namesakes, wrote_none = take_out(), sys.dont_write_bytecode
        sys.modules.update(_IMPORTED.get(self, {}))
        sys.path[:0] = folders
        sys.dont_write_bytecode = True  # bytecode would hide an edit made within the same second
        try:
            yield
        finally:
            for folder in folders:
                sys.path.remove(folder)
            sys.dont_write_bytecode = wrote_none
            _IMPORTED[self] = take_out()
            sys.modules.update(namesakes)


_IMPORTED: dict[Plugin, dict[str, ModuleType]] = {}
_WITHOUT_GPU = re.compile(
    r"not compiled with CUDA|no NVIDIA driver|No CUDA GPUs|CPU not supported|be a CUDA tensor"
    r"|type torch\.cuda\.\w+ not available",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ModuleUse:
    """How a plain `nn.Module` serves as a backbone. `models/taps.py` says how layers are named."""

    class_name: str
    input: str
    layers: tuple[str, ...]
    feature: str
    points: int | None  # if it takes only that many

    @property
    def taps(self) -> tuple[str, ...]:
        """Every backbone has a first and a last layer, which here may be one and the same."""
        inner = tuple(layer for layer in self.layers if layer != self.feature)
        return *(inner or [self.feature]), self.feature


@dataclass(frozen=True)
class Nested:
    """A setting that is a list or a mapping. As text it has a hash, and a key covers its zeros."""

    as_json: str


@dataclass(frozen=True)
class PluginModel:
    plugin: Plugin
    settings: tuple[tuple[str, bool | int | float | str | Nested], ...]
    spec: Any = field(metadata=INCIDENTAL)  # a `BackboneSpec` or a `StrategySpec`
    module: ModuleUse | None = None  # if it is a plain `nn.Module`

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of its class."""
        return {k: json.loads(v.as_json) if isinstance(v, Nested) else v for k, v in self.settings}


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


def _with_neighbours(path: Path, root: Path | None) -> tuple[dict[str, ast.Module], bool]:
    """The trees by module, and whether a function imports any of them.

    The plugin's own is "", since its file's name changes no result.
    """
    trees: dict[str, ast.Module] = {}
    folders, is_late = _folders(path, root), False
    waiting = [*_files_of(filter(None, [_package_of(path, root)]), folders), ("", path)]
    while waiting:
        module, file = waiting.pop()
        if module in trees:
            continue
        trees[module] = tree = syntax_of(file)
        _make_imports_absolute(tree, file, path, root)
        waiting += _files_of(digests.imported_by(tree), folders)
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                for name, _ in _files_of(digests.imported_by(node), folders):
                    if not root:
                        raise UserError(
                            f"{file}: import '{name}' at the top, not in '{node.name}'."
                        )
                    is_late = True
    return trees, is_late


def _folders(path: Path, root: Path | None) -> list[Path]:
    """Where its imports are looked for, in order."""
    return list(dict.fromkeys([root or path.parent, path.parent]))


def _package_of(path: Path, root: Path | None) -> str:
    return ".".join(path.parent.relative_to(root or path.parent).parts)


def _files_of(modules: Iterable[str], folders: Sequence[Path]) -> list[tuple[str, Path]]:
    """With their packages, which an import runs too."""
    names = (name for module in modules for name in accumulate(module.split("."), "{}.{}".format))
    others = (name for name in names if name.partition(".")[0] != "pointtransfer")
    found = ((n, [digests.module_file(folder, n) for folder in folders]) for n in others)
    return [(name, next(filter(None, files))) for name, files in found if any(files)]


def _make_imports_absolute(tree: ast.Module, file: Path, path: Path, root: Path | None) -> None:
    package = file.parent.relative_to(root or path.parent).parts
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            if node.level > len(package):
                cause = "import a file beside it by its plain name, without a dot."
                cause = "set 'root' to the folder above its package." if root else cause
                raise UserError(f"{file}, line {node.lineno}: {cause}")
            above = package[: len(package) + 1 - node.level]
            node.module, node.level = ".".join(filter(None, [*above, node.module])), 0


@functools.cache
def _run(plugin: Plugin) -> ModuleType:
    name = "pointtransfer_plugin_" + digests.digest_of([str(plugin.path), plugin.digest])
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__package__ = str(plugin.path), _package_of(plugin.path, plugin.root)
    importlib.invalidate_caches()
    with plugin.importing(), plugin.blamed("it cannot be loaded"):
        if (dotted := f"{module.__package__}.{plugin.path.stem}") in plugin.beside:
            return importlib.import_module(dotted)  # its package imports it, and it must run once
        exec(compile(plugin.path.read_bytes(), plugin.path, "exec"), vars(module))
    return module
