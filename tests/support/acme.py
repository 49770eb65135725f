"""The example connector, and a way to install a connector for the length of one test."""

import runpy
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest

from syncward.connectors.registry import ENTRY_POINT_GROUP, installed
from syncward.web.endpoint import _listed_tools

EXAMPLE = Path(__file__).parents[2] / "examples" / "acme-connector"

_fake = runpy.run_path(str(EXAMPLE / "tests" / "fake_acme.py"))
FakeAcme = _fake["FakeAcme"]
ACME_KEY = _fake["KEY"]


@contextmanager
def example_installed(folder, **others):
    """Puts the metadata that an installer would write into the folder. `others` are more entry points, by type."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    points = project["entry-points"][ENTRY_POINT_GROUP] | others
    metadata = folder / "acme_connector-1.0.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-connector\nVersion: 1.0.0\n")
    lines = [f"[{ENTRY_POINT_GROUP}]", *(f"{name} = {target}" for name, target in points.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLE / "src")
        patch.syspath_prepend(folder)
        _forget_connectors()
        try:
            yield
        finally:
            _forget_connectors()


def _forget_connectors():
    installed.cache_clear()
    _listed_tools.cache_clear()
