"""One emulator and one deployment for the whole run, started by the first test that asks."""

import shutil

import pytest

from syncward.sandbox.brevo import BrevoSimulator
from syncward.sandbox.server import serve
from tests.system.deployment import Deployment
from tests.system.emulator import Emulator


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulator")
    with Emulator(folder).running() as running:
        yield running
    for unpacked in filter(lambda path: path.is_dir(), folder.iterdir()):  # Copies of the layer. The log stays.
        shutil.rmtree(unpacked, ignore_errors=True)


@pytest.fixture(scope="session")
def deployed(emulator, tmp_path_factory):
    brevo = BrevoSimulator()
    deployment = Deployment(emulator, tmp_path_factory.mktemp("shop"), brevo)
    with serve(brevo.handle) as brevo_url, serve(deployment.relay) as public_url:
        deployment.create(brevo_url, public_url)
        yield deployment
