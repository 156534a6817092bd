"""Runs at build time the imports that the project's functions would run in every task."""

import ast
import os
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from types import ModuleType

from . import limits, stage


class ImportFailure(Exception):
    """An import statement can't work. The message is its location, and `__cause__` is why."""


def preload() -> None:
    done: set[str] = set()
    while modules := [module for module in _project_modules() if module.__name__ not in done]:
        for module in modules:
            done.add(module.__name__)
            _preload(module)


def _project_modules() -> Iterator[ModuleType]:
    for module in list(sys.modules.values()):
        # Not `getattr`, which would wake a lazy module.
        if type(module) is ModuleType and str(vars(module).get("__file__")).startswith(f"{stage.PROJECT}/"):
            yield module


def _preload(module: ModuleType) -> None:
    path = str(module.__file__)
    with open(path, "rb") as file:
        tree = ast.parse(file.read())
    for statement, conditional in _imports(tree, conditional=False):
        try:
            _run(statement, module.__package__)
        except (ImportError, SyntaxError, limits.SocketError) as error:
            if not conditional:
                location = f"{path.removeprefix(f'{stage.PROJECT}/')}, line {statement.lineno}"
                raise ImportFailure(location) from error
        except Exception:
            # The module may need a running task. If not, the task that imports it reports this.
            continue


def unusable_imports() -> Iterator[tuple[str, str]]:
    """Why each import that the agent depends on can't work in the sandbox, and where it is."""
    files = ["agent.py"]
    for file in files:
        with open(f"{stage.PROJECT}/{file}", "rb") as source:
            try:
                tree = ast.parse(source.read())
            except SyntaxError:
                # A later build reports it.
                continue
        package = os.path.dirname(file).replace("/", ".")
        for statement in (each for each, conditional in _imports(tree, conditional=False) if not conditional):
            for single in _one_by_one(statement):
                own_files = _project_files(single, package)
                files += [own for own in own_files if own not in files]
                if not own_files and (explanation := _why_unusable(single, package)):
                    yield explanation, f"{file}, line {statement.lineno}"


def _one_by_one(statement: ast.Import | ast.ImportFrom) -> list[ast.Import | ast.ImportFrom]:
    return (
        [ast.Import([name]) for name in statement.names] if isinstance(statement, ast.Import) else [statement]
    )


def _project_files(statement: ast.Import | ast.ImportFrom, package: str) -> list[str]:
    """The project's own files that the statement runs."""
    found = []
    for name in _full_names(statement, package):
        steps = name.split(".")
        for path in ("/".join(steps[: count + 1]) for count in range(len(steps))):
            found += [f"{path}/__init__.py", f"{path}.py"]
    return [file for file in dict.fromkeys(found) if os.path.isfile(f"{stage.PROJECT}/{file}")]


def _why_unusable(statement: ast.Import | ast.ImportFrom, package: str) -> str | None:
    try:
        _run(statement, package)
    except Exception as error:
        return limits.explain(error)
    return None


def _imports(node: ast.AST, *, conditional: bool) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    """Each import statement, and whether its author may expect it to fail or never to run."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node, conditional
    for child in ast.iter_child_nodes(node):
        # A condition at the top of a module, such as `TYPE_CHECKING`, has had its say already.
        if isinstance(node, ast.Module) and isinstance(child, ast.If):
            continue
        yield from _imports(child, conditional=conditional or isinstance(node, ast.Try | ast.If))


def _source(statement: ast.ImportFrom, package: str | None) -> str:
    return resolve_name("." * statement.level + (statement.module or ""), package)


def _full_names(statement: ast.Import | ast.ImportFrom, package: str | None) -> list[str]:
    prefix = f"{_source(statement, package)}." if isinstance(statement, ast.ImportFrom) else ""
    return [prefix + alias.name for alias in statement.names]


def _run(statement: ast.Import | ast.ImportFrom, package: str | None) -> None:
    _refuse_network_clients(_full_names(statement, package))
    names = [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        __import__(_source(statement, package), fromlist=names)
    else:
        for name in names:
            __import__(name)


def _refuse_network_clients(names: list[str]) -> None:
    for client in filter(None, map(limits.network_client, names)):
        if client.partition(".")[0] in sys.stdlib_module_names or client in stage.OWNERS:
            raise limits.SocketError(client)
