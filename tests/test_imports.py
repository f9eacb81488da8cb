"""The package's imports form no circle, counting those inside functions or for type checks."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import subphenotype

ROOT = Path(subphenotype.__file__).parent


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import."
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_module_imports_itself_through_others():
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in ROOT.rglob("*.py")
    }
    graph = {name: paths.keys() & set(imported_by(path)) - {name} for name, path in paths.items()}
    assert graph["subphenotype.model.base"]
    TopologicalSorter(graph).prepare()  # raises CycleError, which names the circle
