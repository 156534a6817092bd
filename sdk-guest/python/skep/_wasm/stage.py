"""The files that `tools/build.py` lays out. They can be opened only at build time."""

import json
from pathlib import Path

ROOT = str(Path(__file__).parents[2])
PROJECT = f"{ROOT}/project"
PACKAGES = f"{ROOT}/packages"
ERROR_FILE = f"{ROOT}/error.txt"

_manifest = json.loads(Path(ROOT, "manifest.json").read_bytes())

OWNERS: dict[str, str] = _manifest["owners"]
"""For each top-level module in `PACKAGES`, the name that it was installed by."""

NATIVE: frozenset[str] = frozenset(_manifest["native"])
"""The compiled modules that were left out of `PACKAGES`."""
