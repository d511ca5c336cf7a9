"""Imports run one way, up the table in docs/contributing.md, and no module is in a circle."""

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
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
                graph[name] |= named_by(node.args[0], files) - {name}
    return graph


def named_by(argument, modules):
    """A name that is put together at run time may be any module that begins as it does."""
    if isinstance(argument, ast.Constant):
        return {argument.value} & modules.keys()
    first = argument.values[0] if isinstance(argument, ast.JoinedStr) else None
    start = first.value if isinstance(first, ast.Constant) else ""
    return {module for module in modules if start and module.startswith(start)}


def layer(module):
    return [*module.split("."), "__init__"][1]


def test_no_module_is_in_a_circle():
    graph = import_graph(ROOT / "recovery_hf")
    assert "recovery_hf.training.finetune" in graph["recovery_hf.training.start"]
    assert "recovery_hf.core.files" in graph["recovery_hf.core.loading"]
    TopologicalSorter(graph).prepare()


def test_imports_run_up_the_documented_table():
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
        if order.index(layer(imported)) > order.index(layer(module))
    ]
    assert upward == []


@pytest.mark.parametrize("late", ["from .a import x", "import_module('p.a')", "import_module(f'p.{name}')"])
def test_a_circle_through_a_function_is_seen(tmp_path, late):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/a.py").write_text("from p import b")
    (tmp_path / "p/b.py").write_text(f"def late(name):\n    {late}")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path / "p")).prepare()


def test_only_the_commands_and_the_public_names_import_by_a_name():
    files = [file for file in (ROOT / "recovery_hf").rglob("*.py") if "import_module(" in file.read_text()]
    files.remove(ROOT / "recovery_hf/hub/example.py")  # It takes sentences from spaCy, and nothing of ours.
    assert {file.relative_to(ROOT).parts[1] for file in files} == {"cli", "__init__.py"}
