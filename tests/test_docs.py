"""The manual's code runs, and its links and its list of names are complete."""

import importlib
import re

import matplotlib.pyplot as plt
import pytest

from .conftest import PACKAGES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(code_blocks, PAGES)), ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in code_blocks(page):
        exec(block, namespace)
    plt.close("all")


def test_links_lead_to_files():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_is_in_the_api_page(package):
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    names = importlib.import_module(package).__all__
    assert [name for name in names if not re.search(rf"^ +{name}$", text, re.M)] == []
