import doctest
import inspect
import re
from pathlib import Path

import pytest

import pyboot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FUNCTIONS = [name for name in pyboot.__all__ if inspect.isfunction(getattr(pyboot, name))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    examples = doctest.DocTestParser().get_doctest(
        text.replace("```", ""), {}, page.name, str(page), 0
    )
    assert not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples).failed
    assert "```python" not in text
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_its_arguments_and_has_an_example(name):
    function = getattr(pyboot, name)
    described, _, examples = inspect.getdoc(function).partition("Examples\n--------")
    assert ">>>" in examples
    assert not [
        p for p in inspect.signature(function).parameters if not re.search(rf"\b{p}\b", described)
    ]
    assert f"`{name}`" in (ROOT / "docs/api.md").read_text(encoding="utf-8")
