"""The build's steps."""

import json
import zipfile
from pathlib import Path

import componentize_py
import installs
import layout
import pytest

import build


def write(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()


def files_in(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())


def make_wheel(folder, *paths):
    with zipfile.ZipFile(folder / "Fast_Thing-1-py3-none-any.whl", "w") as wheel:
        for path in paths:
            wheel.writestr(path, "")
        info = "Fast_Thing-1.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: Fast-Thing\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in paths))


def test_tests_environments_and_hidden_files_stay_out(tmp_path):
    project = tmp_path / "project"
    write(project, "agent.py", "lib/words.txt", ".env", "env/pyvenv.cfg", "test_agent.py", "out/a.wasm")
    layout.stage(tmp_path / "stage", project, None)
    assert files_in(tmp_path / "stage/project") == ["agent.py", "lib/words.txt"]


def test_a_file_may_not_shadow_a_standard_module(tmp_path):
    write(tmp_path / "project", "agent.py", "secrets.py")
    with pytest.raises(installs.BuildError, match=r"secrets\.py has the name of a module"):
        layout.stage(tmp_path / "stage", tmp_path / "project", None)


def test_native_code_is_left_out_and_its_package_remembered(tmp_path):
    project = tmp_path / "project"
    write(project, "agent.py")
    make_wheel(tmp_path, "fast/__init__.py", "fast/_core.abi3.so")
    (project / "requirements.txt").write_text(f"--no-index\n--find-links {tmp_path}\nfast-thing\n")
    packages = installs.requirements(project, tmp_path / "cache")
    layout.stage(tmp_path / "stage", project, packages)
    manifest = json.loads((tmp_path / "stage/manifest.json").read_text())
    assert manifest == {"owners": {"fast": "Fast-Thing"}, "native": ["fast._core"]}
    assert files_in(tmp_path / "stage/packages/fast") == ["__init__.py"]

    next(tmp_path.glob("*.whl")).unlink()
    assert installs.requirements(project, tmp_path / "cache") == packages


def test_a_failed_install_names_the_package_and_leaves_nothing(tmp_path):
    (tmp_path / "requirements.txt").write_text("--no-index\nfast-thing\n")
    with pytest.raises(installs.BuildError, match="fast-thing"):
        installs.requirements(tmp_path, tmp_path / "cache")
    assert list((tmp_path / ".skep/packages").iterdir()) == []


def test_a_file_of_comments_installs_nothing(tmp_path):
    (tmp_path / "requirements.txt").write_bytes(b"\xef\xbb\xbf# none\r\n\r\n")
    assert installs.requirements(tmp_path, tmp_path / "cache") is None


def test_the_first_of_two_installs_wins(tmp_path):
    with installs._all_or_nothing(tmp_path / "tool") as slow:
        write(slow, "slow")
        with installs._all_or_nothing(tmp_path / "tool") as quick:
            write(quick, "quick")
    assert files_in(tmp_path) == ["tool/quick"]


def test_a_late_import_of_native_code_fails_the_build_by_name(tmp_path, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    (project / "agent.py").write_text("import fast\n\ndef later():\n    from fast import _core\n")
    make_wheel(tmp_path, "fast/__init__.py", "fast/_core.abi3.so")
    (project / "requirements.txt").write_text(f"--no-index\n--find-links {tmp_path}\nfast-thing\n")
    monkeypatch.setattr(installs, "componentize_py", lambda cache: Path(componentize_py.__file__).parents[1])
    with pytest.raises(installs.BuildError) as failure:
        build.build(project, Path(__file__).parents[3] / "wit", tmp_path / "cache", tmp_path / "out.wasm")
    assert str(failure.value).startswith("agent.py, line 4: `Fast-Thing` needs native code (fast._core)")
    assert "`skep.http`" in str(failure.value)
    assert not (tmp_path / "out.wasm").exists()
