"""The rules of docs/architecture.md on what may import what, and on names."""

import ast
import graphlib
import importlib
import inspect
from collections import defaultdict
from pathlib import Path

import pytest

import pyboot
from pyboot.display.report import Reported, documented_attributes

# Each imports only from those before it.
ORDER = [
    "context",
    "checks",
    "r_names",
    "spelling",
    "display",
    "engine",
    "random",
    "data",
    "language",
]
ORDER += ["formula", "models", "blockwise", "bootstrap", "crossval", "training", "datasets"]

PACKAGE = Path(pyboot.__file__).parent
TREES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): (
        ast.parse(path.read_text(encoding="utf-8"))
    )
    for path in sorted(PACKAGE.rglob("*.py"))
    if path != PACKAGE / "__init__.py"
}


def imports(tree):
    """Each module and name that is imported, also inside functions and for type checking."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            for alias in node.names:
                module = f"{node.module}.{alias.name}"
                yield (module, None) if module in TREES else (node.module, alias.name)


IMPORTS = [
    (user, module, name)
    for user, tree in TREES.items()
    for module, name in imports(tree)
    if module.partition(".")[0] == "pyboot"
]


def package(module):
    return module.split(".")[1]


def results(kind=Reported):
    for subclass in kind.__subclasses__():
        if subclass.__module__ in TREES:
            yield subclass
            yield from results(subclass)


def test_a_package_imports_only_from_those_before_it():
    upwards = [
        f"{user}: {module}"
        for user, module, _ in IMPORTS
        if module == "pyboot" or ORDER.index(package(module)) > ORDER.index(package(user))
    ]
    assert not upwards, "\n".join(upwards)


def test_a_package_imports_only_what_another_exports():
    def is_exported(module, name):
        exported = getattr(importlib.import_module(module), "__all__", [name])
        return module.count(".") == 1 and name in exported and not name.startswith("_")

    hidden = [
        f"{user}: {module}.{name}"
        for user, module, name in IMPORTS
        if package(module) != package(user) and not is_exported(module, name)
    ]
    assert not hidden, "\n".join(hidden)


def test_no_modules_import_each_other():
    graph = graphlib.TopologicalSorter()
    for user, module, _ in IMPORTS:
        graph.add(user, module)
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(module)
    shared = [f"{name}: {modules}" for name, modules in homes.items() if len(modules) > 1]
    assert not shared, "\n".join(shared)


def test_what_a_result_offers_to_tab_completion_exists_and_is_documented():
    for name in pyboot.__all__:
        getattr(pyboot, name)
    faults = []
    for kind in results():
        fields = {name for base in kind.__mro__ for name in inspect.get_annotations(base)}
        attributes = documented_attributes(kind)
        if not attributes and not any(map(documented_attributes, kind.__mro__)):
            faults.append(f"{kind.__name__} documents no attributes")
        if kind.__getattr__ is Reported.__getattr__:
            absent = [name for name in attributes if name not in fields and not hasattr(kind, name)]
            faults += [f"{kind.__name__}.{name} is documented but not declared" for name in absent]
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            if not name.startswith("_") and not inspect.getdoc(method):
                faults.append(f"{kind.__name__}.{name}() is public but has no docstring")
    assert not faults, "\n".join(faults)
