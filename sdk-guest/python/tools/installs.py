"""Installs the pinned tool and the project's packages with pip."""

from __future__ import annotations

import codecs
import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

_TOOL_REQUIREMENTS = Path(__file__).with_name("requirements.txt")

# A line that names another file or a folder, which may change while requirements.txt doesn't.
_LOCAL_REQUIREMENT = re.compile(rb"^\s*(-[rce]|--(requirement|constraint|editable)|[./~]|[^#\n]*file:)", re.M)


class BuildError(Exception):
    """The build can't go on. The message says why, and what to do."""


def run(command: list[str], variables: Mapping[str, str] | None = None) -> tuple[int, str]:
    """Gives a command's exit status and all that it printed."""
    done = subprocess.run(
        command,
        env={**os.environ, **(variables or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return done.returncode, done.stdout.decode(errors="replace").strip()


def componentize_py(cache: Path) -> Path:
    """The folder that the tool is installed in."""
    pin = _TOOL_REQUIREMENTS.read_text().strip()
    folder = cache / f"{pin.replace('==', '-')}-{sysconfig.get_platform()}"
    if not folder.is_dir():
        print(f"Installing {pin.replace('==', ' ')}", flush=True)
        with _all_or_nothing(folder) as partial:
            status, output = _pip_install(partial, ["--only-binary", ":all:", pin], cache)
            if status != 0:
                raise BuildError(f"pip can't install {pin}, which builds Python agents:\n{output}")
    return folder


def requirements(project: Path, cache: Path) -> Path | None:
    """The folder with the packages of the project's requirements.txt, if it lists any."""
    file = project / "requirements.txt"
    listed = file.read_bytes() if file.is_file() else b""
    lines = [line.strip() for line in listed.removeprefix(codecs.BOM_UTF8).splitlines()]
    if all(not line or line.startswith(b"#") for line in lines):
        return None
    home = project / ".skep/packages"
    key = listed + (os.urandom(8) if _LOCAL_REQUIREMENT.search(listed) else b"")
    folder = home / hashlib.sha256(key).hexdigest()[:16]
    if not folder.is_dir():
        print("Installing requirements.txt", flush=True)
        # Packages are installed for this machine, not as pure wheels only: many, such as PyYAML, have
        # only compiled wheels and yet work without their native part.
        with _all_or_nothing(folder) as partial:
            status, output = _pip_install(partial, ["--requirement", str(file)], cache)
            if status != 0:
                raise BuildError(
                    f"requirements.txt: pip can't install it:\n{output}\n"
                    "  If a package needs native code, call a service with `skep.http` instead, or run "
                    "the code as a remote agent."
                )
        for stale in home.glob("[!.]*"):
            if stale != folder and stale.stat().st_mtime < folder.stat().st_mtime - 3600:
                shutil.rmtree(stale, ignore_errors=True)
    return folder


@contextmanager
def _all_or_nothing(folder: Path) -> Iterator[Path]:
    """Gives a new folder that becomes `folder` on success, unless another build got there first."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as temporary:
        partial = Path(temporary, "new")
        partial.mkdir()
        yield partial
        try:
            partial.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise


def _pip_install(target: Path, arguments: list[str], cache: Path) -> tuple[int, str]:
    command = [*_pip(cache), "install", "--quiet", "--no-compile", "--no-input", "--target", str(target)]
    # A user's pip settings may name a mirror, but these don't go with `--target`.
    settings = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_ROOT_USER_ACTION": "ignore"}
    return run([*command, "--disable-pip-version-check", *arguments], settings)


def _pip(cache: Path) -> list[str]:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    # An environment made by uv has no pip, but its Python can make one that has.
    folder = cache / f"pip-{sys.implementation.cache_tag}"
    if not folder.is_dir():
        with _all_or_nothing(folder) as partial:
            if run([sys.executable, "-m", "venv", str(partial)])[0] != 0:
                raise BuildError(
                    f"{sys.executable} has no pip.\n  On Debian or Ubuntu: sudo apt install python3-pip"
                )
    return [sys.executable, str(next(folder.glob("**/site-packages/pip")))]
