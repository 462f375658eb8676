"""A pytest plug-in that fails a test in which a product of 32-bit integers is on its way to overflowing.

On Windows, the default integer of Blender 4.5's NumPy has 32 bits, and arrays of it wrap without a word. That
mostly strikes where two indices are packed into one, in a scene far larger than a test's. So the planners are
imported with a check on each `*`, `@`, `**` and `<<`, and its limit leaves room for such a scene.
"""

import ast
import operator
import sys
from functools import partial
from importlib.machinery import PathFinder, SourceFileLoader
from typing import Any

import numpy as np

LIMIT = 2**17  # a product of two counts that passes this wraps once both are 128 times as large
WATCHED = ("waypose.planners.", "waypose.addon.")
OPERATORS = {ast.Mult: "mul", ast.MatMult: "matmul", ast.Pow: "pow", ast.LShift: "lshift"}


def checked(name: str, left: Any, right: Any) -> Any:
    __tracebackhide__ = True
    result = getattr(operator, name)(left, right)
    if isinstance(result, np.ndarray | np.integer) and result.dtype.kind == "i" and result.itemsize < 8:
        wide = getattr(operator, name)(np.asarray(left, np.int64), np.asarray(right, np.int64))
        if (largest := np.abs(wide).max(initial=0)) > LIMIT:
            raise OverflowError(f"This 32-bit product has reached {largest:,}. Widen a factor: .astype(np.int64)")
    return result


class Checks(ast.NodeTransformer):
    """Rewrites `a * b` as a call of `checked`."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        is_compiled = any(getattr(decorator, "id", "") in ("kernel", "inner") for decorator in node.decorator_list)
        return node if is_compiled else self.generic_visit(node)  # numba computes with 64 bits everywhere

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        constants = [side.value for side in (node.left, node.right) if isinstance(side, ast.Constant)]
        is_mild = isinstance(node.op, ast.Mult) and any(not isinstance(one, int) or one < 16 for one in constants)
        if type(node.op) not in OPERATORS or is_mild:
            return node
        name = ast.Name(f"_checked_{OPERATORS[type(node.op)]}", ast.Load())
        return ast.copy_location(ast.Call(name, [node.left, node.right], []), node)


class Loader(SourceFileLoader):
    """Compiles a module with the checks, and keeps no bytecode of that."""

    def exec_module(self, module: Any) -> None:
        tree = ast.fix_missing_locations(Checks().visit(ast.parse(self.get_data(self.path))))
        vars(module).update({f"_checked_{name}": partial(checked, name) for name in OPERATORS.values()})
        exec(compile(tree, self.path, "exec", dont_inherit=True), vars(module))


class Finder(PathFinder):
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        if spec := name.startswith(WATCHED) and super().find_spec(name, path, target):
            spec.loader = Loader(name, spec.origin)
        return spec or None


def pytest_load_initial_conftests() -> None:
    sys.meta_path.insert(0, Finder)
