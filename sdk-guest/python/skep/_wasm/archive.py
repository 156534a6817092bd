"""Files kept in memory, compressed, so that `import` still works once the build's folders are gone."""

import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.resources.abc import Traversable, TraversableResources
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType
from typing import Any

from . import stage
from .limits import NativeCodeError

_files: dict[str, bytes] = {}
_folders: set[str] = set()


def add(root: str, wanted: Callable[[str], bool]) -> None:
    """Keeps those files under `root` whose path from there is `wanted`."""
    for folder, _, names in os.walk(root):
        for path in (f"{folder}/{name}" for name in names):
            if wanted(path.removeprefix(f"{root}/")):
                with open(path, "rb") as file:
                    _files[path] = zlib.compress(file.read())
                while path != root:
                    path = os.path.dirname(path)
                    _folders.add(path)
    sys.path_importer_cache.clear()


def _read(path: str) -> bytes:
    stored = _files.get(os.path.normpath(path))
    if stored is None:
        raise FileNotFoundError(f"{path} is not part of this agent")
    return zlib.decompress(stored)


def _children(folder: str) -> list[str]:
    return sorted(path for path in (*_files, *_folders) if path.rpartition("/")[0] == folder)


class _Resource(Traversable):
    """A file or folder, for `importlib.resources`."""

    def __init__(self, path: str) -> None:
        self._path = os.path.normpath(path)

    @property
    def name(self) -> str:
        return os.path.basename(self._path)

    def is_dir(self) -> bool:
        return self._path in _folders

    def is_file(self) -> bool:
        return self._path in _files

    def iterdir(self) -> Iterator[Traversable]:
        return map(_Resource, _children(self._path))

    def joinpath(self, *descendants: str | os.PathLike[str]) -> Traversable:
        return _Resource(os.path.join(self._path, *descendants))

    def read_bytes(self) -> bytes:
        return _read(self._path)

    def read_text(self, encoding: str | None = None, errors: str | None = None) -> str:
        return io.TextIOWrapper(io.BytesIO(self.read_bytes()), encoding, errors).read()

    def open(self, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        stream = io.BytesIO(self.read_bytes())
        return stream if "b" in mode else io.TextIOWrapper(stream, *arguments, **options)

    def __str__(self) -> str:
        return self._path


class _Resources(TraversableResources):
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def files(self) -> Traversable:
        return _Resource(self._folder)


class _SourceLoader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        return _read(path)

    def get_code(self, fullname: str | None) -> CodeType:
        # Tracebacks then name a file as its author does.
        shown = self.path.removeprefix(f"{stage.PROJECT}/").removeprefix(f"{stage.PACKAGES}/")
        return compile(_read(self.path), shown, "exec", dont_inherit=True)

    def get_resource_reader(self, name: str | None = None) -> Any:
        return _Resources(os.path.dirname(self.path))


class _NativeLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        raise NativeCodeError(module.__name__)


class Finder:
    """An entry of `sys.path_hooks`: finds the modules in one folder of the archive."""

    def __init__(self, folder: str) -> None:
        self._folder = os.path.normpath(folder)
        if self._folder not in _folders:
            raise ImportError(f"{folder} is not in the archive")

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        base = f"{self._folder}/{name.rpartition('.')[2]}"
        for path in (f"{base}/__init__.py", f"{base}.py"):
            if path in _files:
                return spec_from_file_location(name, path, loader=_SourceLoader(name, path))
        if name in stage.NATIVE:
            return ModuleSpec(name, _NativeLoader())
        if base not in _folders:
            return None
        namespace = ModuleSpec(name, None)
        namespace.submodule_search_locations = [base]
        return namespace

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """For `pkgutil`."""
        for path in _children(self._folder):
            is_package = f"{path}/__init__.py" in _files
            name = os.path.basename(path).removesuffix(".py")
            if is_package or (path.endswith(".py") and name != "__init__"):
                yield prefix + name, is_package
