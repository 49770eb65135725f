"""The providers' published descriptions, which are kept beside the repository and not in it."""

import os
from functools import cache
from pathlib import Path

import pytest
import yaml
from openapi_core import Config, OpenAPI
from openapi_core.templating.paths.exceptions import PathError
from openapi_core.testing import MockRequest

FOLDER = Path(os.environ.get("SYNCWARD_SPECS") or Path(__file__).parents[3] / "shared" / "specs")


def spec_file(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"{name} is not here. Set SYNCWARD_SPECS to a folder that has it.")
    return FOLDER / name


@cache
def _brevo_api():
    described = yaml.load(spec_file("brevo-openapi.yaml").read_bytes(), yaml.CSafeLoader)
    for name, schema in described["components"]["schemas"].items():
        # These are the choices of a `oneOf` and require nothing, so as published every body matches them all.
        if name.lower().startswith(("addcontacttolistby", "removecontactfromlistby")):
            schema["additionalProperties"] = False
    return OpenAPI.from_dict(described, config=Config(spec_validator_cls=None))


def validate_brevo_request(request):
    """Raise if Brevo's OpenAPI description refuses the httpx request. False if it lacks the operation."""
    from werkzeug.datastructures import MultiDict

    described = MockRequest(
        "https://api.brevo.com",
        request.method,
        request.url.path,
        args=MultiDict(request.url.params.multi_items()),
        headers=dict(request.headers),
        data=request.content or None,
    )
    try:
        _brevo_api().validate_request(described)
    except PathError:
        return False
    return True


def validate_all_brevo_requests(world):
    """From here on, hold each request to the description. Returns the list of those that were checked."""
    _brevo_api()
    checked = []

    def validating(request, carry_out):
        if request.url.host == "brevo.test" and validate_brevo_request(request):
            checked.append(f"{request.method} {request.url.path.removeprefix('/v3')}")
        return carry_out()

    world.on_request = validating
    return checked
