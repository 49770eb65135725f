"""A tool's module is the only file that adding one needs."""

import json
import sys

import pytest

import syncward.tools
from scripts.generate import ROOT, TEMPLATE, tool_files
from scripts.tools import find_tools
from syncward.tools import names
from tests.lambdas import template

MODULE = '''
from syncward.core.models import Strict
from syncward.tools.needs import Needs
from syncward.tools.tool import Result, Tool


class Input(Strict):
    sync: str


def notes_count_all(call, arguments):
    """Count the notes."""
    return Result(next="Done.")


TOOL = Tool(
    Input,
    Result,
    notes_count_all,
    permission="read",
    changes="nothing",
    example={"sync": "a"},
    needs=Needs(ledgers="read"),
)
'''


@pytest.fixture
def files(tmp_path, monkeypatch):
    (tmp_path / "notes_count_all.py").write_text(MODULE)
    monkeypatch.setattr(syncward.tools, "__path__", [*syncward.tools.__path__, str(tmp_path)])
    yield tool_files(find_tools())
    del sys.modules["syncward.tools.notes_count_all"], syncward.tools.notes_count_all


def test_a_new_module_is_listed_and_gets_a_function_and_a_sample_event(files):
    assert json.loads(files[names.PERMISSIONS_FILE]) == names.PERMISSIONS | {"notes_countAll": "read"}
    assert json.loads(files[names.LISTING_FILE])[-1]["description"] == "Count the notes."
    assert 'tool_handler("notes_countAll")' in files[ROOT / "functions/notes_countAll/app.py"]
    assert json.loads(files[ROOT / "events/notes_countAll.json"])["arguments"] == {"sync": "a"}


def test_it_gets_the_rights_that_it_asks_for_and_can_be_invoked(files, monkeypatch):
    parsed = template.yaml.load(files[TEMPLATE], template._Loader)
    monkeypatch.setattr(template, "written", lambda: parsed)
    stack = template.Template(EnableCodeRunner="true", AcceptCodeRunnerRisk="true", SnapStart="true")
    function = template.arn("lambda", f"function:{template.STACK}-notes_countAll")
    assert stack.who_may("lambda:InvokeFunction", function) == {"mcp", "admin_runCode"}
    assert stack.grants("notes_countAll") == stack.grants("syncs_status")
    assert "NotesCountAllAlias" in stack.resources
