"""Runs at build time the imports that the project's functions would run in every task."""

import ast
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
            _run(statement, module)
        except (ImportError, SyntaxError, limits.SocketError) as error:
            if not conditional:
                location = f"{path.removeprefix(f'{stage.PROJECT}/')}, line {statement.lineno}"
                raise ImportFailure(location) from error
        except Exception:
            # The module may need a running task. If not, the task that imports it reports this.
            continue


def _imports(node: ast.AST, *, conditional: bool) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    """Each import statement, and whether its author may expect it to fail or never to run."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node, conditional
    for child in ast.iter_child_nodes(node):
        # A condition at the top of a module, such as `TYPE_CHECKING`, has had its say already.
        if isinstance(node, ast.Module) and isinstance(child, ast.If):
            continue
        yield from _imports(child, conditional=conditional or isinstance(node, ast.Try | ast.If))


def _run(statement: ast.Import | ast.ImportFrom, module: ModuleType) -> None:
    names = [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        source = resolve_name("." * statement.level + (statement.module or ""), module.__package__)
        _refuse_network_clients([f"{source}.{name}" for name in names])
        __import__(source, fromlist=names)
    else:
        _refuse_network_clients(names)
        for name in names:
            __import__(name)


def _refuse_network_clients(names: list[str]) -> None:
    for client in filter(None, map(limits.network_client, names)):
        if client.partition(".")[0] in sys.stdlib_module_names or client in stage.OWNERS:
            raise limits.SocketError(client)
