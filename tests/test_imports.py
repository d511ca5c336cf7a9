"""Imports run one way, down the table in docs/contributing.md, and no module is in a circle."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def import_graph(package):
    """Each module's imports from the package, those inside functions included."""
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): file
        for file in package.rglob("*.py")
    }
    graph = {name: set() for name in files}
    for name, file in files.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names} & files.keys()
            elif isinstance(node, ast.ImportFrom):
                source = ".".join(filter(None, [*name.split(".")[: -node.level], node.module]))
                inner = [f"{source}.{alias.name}" for alias in node.names]
                graph[name] |= {module if module in files else source for module in inner} & files.keys()
    return graph


def layer(module):
    return [*module.split("."), "__init__"][1]


def test_no_module_is_in_a_circle():
    graph = import_graph(ROOT / "recovery_hf")
    assert "recovery_hf.training.finetune" in graph["recovery_hf.training.start"]
    assert "recovery_hf.core.line_cache" in graph["recovery_hf.core.loading"]
    TopologicalSorter(graph).prepare()


def test_imports_run_down_the_documented_table():
    page = (ROOT / "docs/contributing.md").read_text(encoding="utf-8")
    table = page.partition("## Layout")[2].partition("\n## ")[0]
    order = [
        name for cell in re.findall(r"^\| (.*?) \|", table, re.M) for name in re.findall(r"`(\w+)`", cell)
    ]
    graph = import_graph(ROOT / "recovery_hf")
    assert {layer(module) for module in graph} == set(order)
    upward = [
        (module, imported)
        for module, imports in graph.items()
        for imported in imports
        if order.index(layer(imported)) < order.index(layer(module))
    ]
    assert upward == []


def test_a_circle_through_a_function_is_seen(tmp_path):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/a.py").write_text("from p import b")
    (tmp_path / "p/b.py").write_text("def late():\n    from .a import x")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path / "p")).prepare()
