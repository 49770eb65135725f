"""The template under SAM's linter, and the layer that `sam build` made for the deployment."""

import os
import shutil
import subprocess

import pytest

from tests.support.acme import EXAMPLE
from tests.system.emulator import ROOT, TOOLS, sam_variables

pytestmark = pytest.mark.system

X86_64_IN_ELF = b"\x3e\x00"


@pytest.fixture
def layer(deployed):
    return ROOT / ".aws-sam/build/Layer/python"


def run_on(layer, code):
    """Lambda's Python, with nothing to import from but the layer."""
    command = [TOOLS / "python/bin/python3.13", "-S", "-B", "-c", code]
    variables = {"PYTHONPATH": str(layer), "AWS_EC2_METADATA_DISABLED": "true"}
    done = subprocess.run(command, cwd=layer, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_template_passes_sams_linter(tmp_path):
    command = [TOOLS / "sam/bin/sam", "validate", "--lint"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | sam_variables(tmp_path), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_layers_binaries_are_for_lambdas_processor_and_python(layer):
    binaries = [path for path in layer.rglob("*.so*") if path.is_file()]
    assert {"pydantic_core", "orjson", "cryptography", "nh3"} <= {path.relative_to(layer).parts[0] for path in binaries}
    assert [path.name for path in (layer / "bin").iterdir()] == ["monty"]
    for path in [*binaries, layer / "bin/monty"]:
        with path.open("rb") as binary:
            header = binary.read(20)
        assert (header[:4], header[18:]) == (b"\x7fELF", X86_64_IN_ELF), path
        assert ".cpython-" not in path.name or path.name.endswith(".cpython-313-x86_64-linux-gnu.so")


def test_the_layer_has_bytecode_and_nothing_that_only_a_laptop_needs_and_fits_lambda(layer):
    for left_out in ("syncward/sandbox", "syncward/cli", "typer", "rich", "pygments", "moto", "pytest"):
        assert not (layer / left_out).exists()
    sources = list(layer.rglob("*.py"))
    assert len(sources) > 500
    for source in sources:
        assert (source.parent / "__pycache__" / f"{source.stem}.cpython-313.pyc").exists()
    assert sum(path.stat().st_size for path in layer.rglob("*") if path.is_file()) < 200_000_000


def test_every_module_imports_from_the_layer_alone(layer):
    modules = [".".join(path.relative_to(layer).with_suffix("").parts) for path in layer.glob("syncward/**/[!_]*.py")]
    assert "syncward.lambdas.mcp" in modules
    run_on(layer, f"import {', '.join(modules)}")


def test_no_tool_function_pays_for_importing_the_mcp_sdk(layer):
    code = "import sys; from syncward.lambdas import tool; from syncward.tools import names\n"
    loaded = run_on(layer, code + "[tool.tool_handler(name) for name in names.LISTED]; print(*sys.modules)")
    assert "syncward.tools.providers.apply" in loaded and not {"mcp", "starlette", "uvicorn"} & set(loaded)


def test_the_libraries_that_are_imported_only_on_use_work_from_the_layer(layer):
    code = "import charset_normalizer, idna, python_calamine; print(idna.encode('b\\xfccher.example').decode())"
    assert run_on(layer, code) == ["xn--bcher-kva.example"]


def test_a_clone_whose_path_has_a_space_builds_a_layer_that_ships_the_connectors_that_are_named(tmp_path):
    subprocess.run([os.environ.get("UV", "uv"), "build", "--wheel", "--out-dir", tmp_path, EXAMPLE], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    clone = tmp_path / "My Projects" / "syncward"
    for folder in ("layers", "functions"):
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("template.yaml", "pyproject.toml", "uv.lock", "README.md"):
        shutil.copy(ROOT / file, clone)
    (clone / ".tools").symlink_to(TOOLS)
    variables = os.environ | sam_variables(tmp_path) | {"SYNCWARD_CONNECTORS": f"{wheel} httpx>=0.1"}
    subprocess.run([clone / ".tools/sam/bin/sam", "build", "--no-cached"], cwd=clone, env=variables, check=True)
    built = clone / ".aws-sam/build/Layer/python"
    tools = run_on(built, "from syncward.tools import names; print(*names.installed_tools())")
    assert tools == ["acme_actions", "acme_read", "acme_propose", "acme_apply"]
    assert not list(built.glob("syncward-*"))
