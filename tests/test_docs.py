"""Every example in the docs runs: Python in one namespace for each page, and `reverie` commands."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from reverie.cli import main
from reverie.estimators import rbm
from reverie.estimators.base import Estimator

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        for command in re.findall(r"^reverie (.*)", code, re.MULTILINE) if language == "sh" else []:
            assert main(shlex.split(command, comments=True)) == 0
    assert any(isinstance(value, Estimator) for value in namespace.values())


def test_docstrings():
    failed, attempted = doctest.testmod(rbm)
    assert attempted > failed == 0


@pytest.mark.parametrize(
    "page", sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()
