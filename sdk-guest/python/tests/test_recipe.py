"""The build's steps before the compiler."""

import json
import zipfile

import installs
import layout
import pytest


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
