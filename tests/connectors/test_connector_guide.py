"""docs/adding-a-connector.md, against the example and the two public modules."""

import re

import pytest

from syncward.connectors import api, testing
from tests.support.acme import EXAMPLE

PAGE = (EXAMPLE.parents[1] / "docs" / "adding-a-connector.md").read_text(encoding="utf-8")


def test_the_pages_code_is_the_examples():
    shown = dict(re.findall(r"\(\.\./examples/acme-connector/(\S+)\)\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))
    files = [EXAMPLE / "pyproject.toml", *EXAMPLE.glob("src/*/[!_]*.py"), *EXAMPLE.glob("tests/test_*.py")]
    assert shown == {path.relative_to(EXAMPLE).as_posix(): path.read_text(encoding="utf-8") for path in files}
    assert PAGE.count("```python") == len([path for path in files if path.suffix == ".py"])


@pytest.mark.parametrize("module", [api, testing], ids=lambda module: module.__name__)
def test_the_page_lists_exactly_what_is_public(module):
    section = PAGE.partition(f"### `{module.__name__}`\n")[2].partition("\n#")[0]
    cells = re.findall(r"\| ([^|]*) \|$", section, re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(module.__all__)
