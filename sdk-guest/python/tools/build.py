"""Builds the Python agent in the working folder. `skep build` runs this, on Python 3.9 or later."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import installs
import layout
from installs import BuildError

_RUN_TOOL = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import componentize_py; componentize_py.script()"
)


def build(project: Path, wit: Path, cache: Path, out: Path) -> None:
    if sys.version_info < (3, 9):  # noqa: UP036
        raise BuildError(f"building needs Python 3.9 or later, and {sys.executable} is older")
    if not (project / "agent.py").is_file():
        raise BuildError(f"{project} has no agent.py.\n  `skep new NAME --lang python` starts a project.")
    tool = installs.componentize_py(cache)
    packages = installs.requirements(project, cache)
    print("Compiling agent.py", flush=True)
    with tempfile.TemporaryDirectory(prefix="skep-python-") as temporary:
        stage, built = Path(temporary, "stage"), Path(temporary, "agent.wasm")
        layout.stage(stage, project, packages)
        _componentize(tool, stage, wit, built)
        _deliver(built, out)


def _componentize(tool: Path, stage: Path, wit: Path, built: Path) -> None:
    # componentize-py adds the packages of this environment, or else of the system, to the agent's path.
    empty = stage.parent / "environment"
    (empty / "lib/site-packages").mkdir(parents=True)
    command = [sys.executable, "-I", "-c", _RUN_TOOL, str(tool), "--wit-path", str(wit), "--world", "agent"]
    command += ["componentize", "skep._wasm.entry", "--python-path", str(stage), "--output", str(built)]
    status, output = installs.run(command, {"VIRTUAL_ENV": str(empty)})
    if status != 0:
        report = stage / "error.txt"
        raise BuildError(
            report.read_text("utf-8") if report.exists() else f"componentize-py failed:\n{output}"
        )


def _deliver(built: Path, out: Path) -> None:
    """A gateway may be watching `out`, so it appears whole."""
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{out.name}.{os.getpid()}")
    try:
        shutil.copyfile(built, partial)
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wit", type=Path, required=True, help="the folder with agent.wit")
    parser.add_argument("--cache", type=Path, required=True, help="where tools are installed")
    parser.add_argument("--out", type=Path, required=True, help="the .wasm file to write")
    options = parser.parse_args()
    try:
        build(Path.cwd(), options.wit.resolve(), options.cache.resolve(), options.out.resolve())
    except (BuildError, OSError) as error:
        sys.exit(str(error).rstrip())
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
