"""The providers' published descriptions, which are kept beside the repository and not in it."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

import pytest
import yaml
from graphql import build_client_schema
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
    # Its text and its example allow any number as an event's property, and its schema only whole ones.
    described["components"]["schemas"]["event"]["properties"]["event_properties"]["additionalProperties"][
        "anyOf"
    ].append({"type": "number"})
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


@cache
def shopify_schema():
    described = json.loads(gzip.decompress(spec_file("shopify-admin-2026-07.json.gz").read_bytes()))
    return build_client_schema(described["data"], assume_valid=True)
