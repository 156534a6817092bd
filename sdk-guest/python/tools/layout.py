"""Lays out the files that the agent imports from at build time, as `skep._wasm.stage` expects them."""

from __future__ import annotations

import json
import shutil
import sys
from fnmatch import fnmatch
from importlib.metadata import distributions
from pathlib import Path

from installs import BuildError

_SDK = Path(__file__).resolve().parents[1] / "skep"

_NOT_THE_AGENT = (".*", "__pycache__", "node_modules", "*.wasm", "tests", "test_*.py", "conftest.py")
_NATIVE = ("*.so", "*.pyd")
_USELESS = ("__pycache__", "*.so.*", "*.dylib", "*.dll", "*.a", "*.c", "*.h", "*.pyx", "*.pxd", "*.pyi")


def stage(root: Path, project: Path, packages: Path | None) -> None:
    _check_names(project)
    shutil.copytree(_SDK, root / "skep", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(project, root / "project", ignore=_not_the_agent, ignore_dangling_symlinks=True)
    manifest: dict[str, object] = {"owners": {}, "native": []}
    if packages:
        shutil.copytree(packages, root / "packages", ignore=shutil.ignore_patterns(*_NATIVE, *_USELESS))
        shutil.rmtree(root / "packages/bin", ignore_errors=True)
        manifest = {"owners": _owners(packages), "native": _native_modules(packages)}
    (root / "manifest.json").write_text(json.dumps(manifest))


def _check_names(project: Path) -> None:
    """In the agent Python's own module would win, and in a native test the project's."""
    taken = {"skep", *getattr(sys, "stdlib_module_names", ())}
    for file in (*project.glob("*.py"), *project.glob("*/__init__.py")):
        top = file.relative_to(project).parts[0]
        if top.removesuffix(".py") in taken:
            raise BuildError(f"{top} has the name of a module of Python or of the SDK.\n  Rename it.")


def _not_the_agent(folder: str, names: list[str]) -> list[str]:
    return [
        name
        for name in names
        if any(fnmatch(name, pattern) for pattern in _NOT_THE_AGENT)
        or Path(folder, name, "pyvenv.cfg").exists()
    ]


def _owners(packages: Path) -> dict[str, str]:
    return {
        file.parts[0].partition(".")[0]: distribution.metadata["Name"]
        for distribution in distributions(path=[str(packages)])
        for file in distribution.files or ()
        if file.suffix in (".py", ".so", ".pyd") and file.parts[0] != ".."
    }


def _native_modules(packages: Path) -> list[str]:
    files = (file.relative_to(packages) for pattern in _NATIVE for file in packages.rglob(pattern))
    return sorted(".".join((*file.parent.parts, file.name.partition(".")[0])) for file in files)
