import ast
import doctest
import inspect
import re
from pathlib import Path

import pytest

import pyboot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FUNCTIONS = [name for name in pyboot.__all__ if inspect.isfunction(getattr(pyboot, name))]
LAYERS = ["context", "checks", "spelling", "datasets", "display", "random", "engine", "data"]
LAYERS += ["language", "formula", "models", "blockwise", "bootstrap", "crossval", "training"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    examples = doctest.DocTestParser().get_doctest(
        text.replace("```", ""), {}, page.name, str(page), 0
    )
    assert not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples).failed
    assert "```python" not in text
    for target in re.findall(r"\]\(([^)#]+)[^)]*\)", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_its_arguments_and_has_an_example(name):
    function = getattr(pyboot, name)
    described, _, examples = inspect.getdoc(function).partition("Examples\n--------")
    assert ">>>" in examples
    assert not [
        p for p in inspect.signature(function).parameters if not re.search(rf"\b{p}\b", described)
    ]
    assert f"`{name}`" in (ROOT / "docs/api.md").read_text(encoding="utf-8")


def test_imports_point_one_way():
    for path in ROOT.glob("pyboot/**/*.py"):
        layer = path.relative_to(ROOT / "pyboot").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pyboot."):
                assert LAYERS.index(node.module.split(".")[1]) <= LAYERS.index(layer), path
