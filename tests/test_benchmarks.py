"""The benchmarks are too slow to run here, and some need other packages. The names that they use must still exist."""

import ast
import importlib
import pkgutil
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parents[1]
OURS = {"waypose", *(path.stem for path in (ROOT / "tests/support").glob("*.py"))}


def missing_names(source):
    """Yield what a script imports from our modules, or takes from one of them with a dot, that is not there."""
    nodes, modules = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {one.name: importlib.import_module(one.name) for one in node.names if one.name in OURS}
        elif isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in OURS:
            for alias in node.names:
                try:
                    modules[alias.asname or alias.name] = pkgutil.resolve_name(f"{node.module}.{alias.name}")
                except AttributeError:
                    yield f"{node.module}.{alias.name}"
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            module = modules.get(node.value.id)
            if isinstance(module, ModuleType) and not hasattr(module, node.attr):
                yield f"{module.__name__}.{node.attr}"


def test_the_names_that_the_benchmarks_use_exist():
    scripts = sorted((ROOT / "benchmarks").glob("*.py"))
    assert scripts
    assert [(path.name, name) for path in scripts for name in missing_names(path.read_bytes())] == []


def test_a_name_that_is_gone_is_found():
    source = "from waypose.planners import Gone, Progress\nfrom waypose import api\napi.walk, api.fly"
    assert list(missing_names(source)) == ["waypose.planners.Gone", "waypose.api.fly"]
