"""The rules of the code base itself."""

import ast
import fnmatch
import graphlib
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
MAY_IMPORT = {
    "planners": set(),
    "shots": {"planners"},
    "addon": {"shots", "planners"},
    "api": {"addon", "shots", "planners"},
    "cli": {"api", "shots"},
    "operators": {"api", "addon", "shots", "planners"},
    "ui": {"operators", "api", "addon", "shots", "planners"},
}
# From the bottom up. Each folder or module imports only those before it.
ORDER = {
    "addon": "jobs results stored gltf_export animation scene notes keying clips skills crowd sequencing shot "
    "samples sidebar requests loader",
    "planners": "errors arrays progress repeatable archive cache compiled processes geometry search body motion "
    "editing navigation rigid manipulation between locomotion props seating moving_parts "
    "clips in_passing team crowd warm_up "
    "process_main",
}
MOST_LOOSE = 8  # modules beside the folders of addon/
SOURCES = [ROOT / "api.py", *(path for layer in MAY_IMPORT for path in (ROOT / layer).rglob("*.py"))]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
pytestmark = pytest.mark.blender_data


def imports(path, with_types=True):
    """Yield the dotted names that a file imports anywhere in it, with a leading dot for the package's own.

    A call of `import_module` counts too. Where it computes a part of the name, a star stands for that part.
    """
    package = path.relative_to(ROOT).parts[:-1]

    def absolute(level, *names):
        return ".".join([*(["", *package[: len(package) - level + 1]] if level else []), *filter(None, names)])

    tree = ast.parse(path.read_bytes())
    for node in tree.body:
        if not with_types and isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (absolute(node.level, node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            parts = node.args[0].values if isinstance(node.args[0], ast.JoinedStr) else node.args[:1]
            name = "".join(part.value if isinstance(part, ast.Constant) else "*" for part in parts)
            name = ".planners.*" if name == "*.planners.*" else name  # a child process is told the package's name
            level = len(name) - len(name.lstrip(".")) if len(node.args) > 1 else 0
            yield absolute(level, name[level:])


def module_of(path):
    return "." + ".".join(path.relative_to(ROOT).with_suffix("").parts)


@pytest.mark.parametrize("layer", ORDER)
def test_the_folders_of_a_layer_import_only_those_before_them(layer):
    order, paths = (
        ORDER[layer].split(),
        [path for path in (ROOT / layer).rglob("*.py") if path != ROOT / layer / "__init__.py"],
    )
    assert {module_of(path).split(".")[2] for path in paths} == set(order), "each has its place in the order"
    upward = []
    for path in paths:
        below = order[: order.index(module_of(path).split(".")[2]) + 1]
        for name in imports(path):
            assert not name.startswith("*"), f"{path} imports a module whose place cannot be told"
            if name.startswith(f".{layer}.") and not set(fnmatch.filter(order, name.split(".")[2])) <= set(below):
                upward.append((module_of(path), name))
    assert not upward


def test_the_order_sees_imports_that_are_made_at_run_time():
    assert ".addon.skills.*" in imports(ROOT / "addon/sequencing/dispatch.py")
    assert ".planners.*" in imports(ROOT / "planners/process_main.py")


def test_no_modules_import_each_other_in_a_circle():
    modules = {module_of(path): path for path in SOURCES if path.name != "__init__.py"}
    graph = {
        module: {found for name in imports(path, with_types=False) for found in _modules_in(name, modules)} - {module}
        for module, path in modules.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules)


def _modules_in(name, modules):
    return fnmatch.filter(modules, name) if ".*" in name else {name, name.rpartition(".")[0]} & set(modules)


def test_few_modules_lie_beside_the_folders_of_the_add_on():
    assert len(list((ROOT / "addon").glob("*.py"))) <= MOST_LOOSE


def test_each_class_name_has_one_meaning():
    trees = (ast.parse(path.read_bytes()) for path in SOURCES)
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_are_relative_and_go_one_way(layer):
    names = {
        name
        for path in SOURCES
        if path.relative_to(ROOT).parts[0].removesuffix(".py") == layer
        for name in imports(path)
    }
    assert names
    own = {name.split(".")[1] for name in names - {".planners.errors.PlanError"} if name.startswith(".")}
    assert own <= {layer, *MAY_IMPORT[layer]}
    forbidden = {"waypose", "bpy", "mathutils"} if layer in ("planners", "shots") else {"waypose"}
    assert not forbidden & {name.split(".")[0] for name in names}


def test_search_knows_no_geometry():
    names = {name for path in (ROOT / "planners/search").glob("*.py") for name in imports(path)}
    assert {name.split(".")[2] for name in names if name.startswith(".")} <= {
        "search",
        "arrays",
        "errors",
        "progress",
    }


def test_the_wheel_lists_every_package():
    packages = {".".join(["waypose", *path.relative_to(ROOT).parts[:-1]]) for path in SOURCES}
    assert set(PROJECT["tool"]["setuptools"]["packages"]) == packages


def test_the_manifest_and_the_package_have_one_version():
    assert tomllib.loads((ROOT / "blender_manifest.toml").read_text())["version"] == PROJECT["project"]["version"]


def test_the_tests_that_are_listed_for_windows_exist():
    for file, _, name in (line.partition("::") for line in (ROOT / "tests/on_windows.txt").read_text().split()):
        assert f"def {name}" in (ROOT / file).read_text(encoding="utf-8"), name


PROGRAM = """
import os, runpy, sys, traceback
try:
    {}
except BaseException:
    traceback.print_exc(file=sys.stdout)
print(flush=True, end="{end}")
os._exit(0)
"""


def last_line_of(statements):
    """Of the program's own output. On Windows, Blender adds a line as the process ends."""
    output = subprocess.check_output([sys.executable, "-c", PROGRAM.format(statements, end="THE END")], text=True)
    return output.rpartition("THE END")[0].splitlines()[-1]


def test_enabling_loads_nothing_heavy():
    enable = "import bpy, waypose; old = set(sys.modules); waypose.register()"
    heavy = {"numpy", "scipy", "numba", "waypose.cli.main"}
    assert last_line_of(f"{enable}; print({heavy} & set(sys.modules) - old)") == "set()"


def test_the_check_on_narrow_integers_sees_a_product_that_would_wrap():
    plug_in = f"runpy.run_path({str(ROOT / 'tools/narrow_integers.py')!r})['pytest_load_initial_conftests']()"
    load = "import numpy as np; from waypose.planners.geometry import rotations"
    for kind, words in (("int32", "has reached 1,000,000"), ("int64", "1000000")):
        assert words in last_line_of(
            f"{plug_in}; {load}; print(rotations.cross(*np.eye(3, dtype='{kind}')[:2] * 1000))"
        )


def test_the_example_for_the_planners_runs():
    assert "waypoints; the right" in last_line_of(f"runpy.run_path({str(ROOT / 'examples/configuration_space.py')!r})")


def test_the_example_for_clips_runs():
    script = ROOT / "examples/walk_on_clips.py"
    assert last_line_of(f"runpy.run_path({str(script)!r})").split()[1] in ("Ahead", "Left")


def test_the_planar_arm_is_planned_without_blender():
    run = f"sys.modules.update(bpy=None, mathutils=None); runpy.run_path({str(ROOT / 'examples/planar_arm.py')!r})"
    assert last_line_of(run).split() == ["[", "2.5", "0.", "0.", "]]"]
