"""What every test shares: no way out of this machine, a virtual clock, and a platform on each store."""

import gc
import ipaddress
import os
import socket
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, settings

from syncward.platform.aws.dynamodb import DynamoStore
from syncward.platform.aws.s3 import S3Blobs
from syncward.platform.local import sqlite
from syncward.platform.local.folder import FolderBlobs, LocalSecrets, Outbox
from syncward.platform.local.queue import MemoryQueue
from syncward.platform.local.sqlite import SqliteStore
from syncward.platform.ports import Platform
from tests.support.clock import VirtualClock

for name in list(os.environ):
    if name.startswith("AWS_") or name.lower().endswith("_proxy"):
        del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_REGION="us-east-1",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)

gc.set_threshold(30_000)  # As the product's own processes do. With moto loaded, each full collection is slow.

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    refused = []

    def check(host):
        if not is_loopback(host.decode() if isinstance(host, bytes) else host):
            refused.append(host)
            pytest.fail(f"Tests reach loopback only, and this one tried {host!r}.")

    def guarded(connect):
        def connect_to_loopback(self, address):
            if self.family in (socket.AF_INET, socket.AF_INET6):
                check(address[0])
            return connect(self, address)

        return connect_to_loopback

    def look_up(host, *args, getaddrinfo=socket.getaddrinfo, **kwargs):
        if host:  # Asking for a name already leaves the machine.
            check(host)
        return getaddrinfo(host, *args, **kwargs)

    monkeypatch.setattr(socket.socket, "connect", guarded(socket.socket.connect))
    monkeypatch.setattr(socket.socket, "connect_ex", guarded(socket.socket.connect_ex))
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    yield
    assert not refused  # Also when the attempt was made in a thread, or its failure was swallowed.


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """Syncing matters only if the power fails, which no test can stage. Tests' own processes still do it."""
    monkeypatch.setattr(sqlite, "_SETUP", sqlite._SETUP.replace("synchronous = FULL", "synchronous = OFF"))
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def local_platform(tmp_path, clock):
    state = tmp_path / "state"
    state.mkdir()
    return Platform(
        store=SqliteStore(state / "records.db", clock),
        blobs=FolderBlobs(state / "blobs"),
        queue=MemoryQueue(),
        mailer=Outbox(state / "outbox"),
        secrets=LocalSecrets(state / "digest-secret"),
        url="http://127.0.0.1:8787",
        folder=tmp_path,
        clock=clock,
    )


@pytest.fixture
def aws():
    from tests.support.aws import mocked_aws  # moto is slow to import, and many tests need none of it.

    with mocked_aws():
        yield


@pytest.fixture
def aws_platform(local_platform, aws):
    from tests.support.aws import BUCKET, TABLE

    return replace(local_platform, store=DynamoStore(TABLE), blobs=S3Blobs(BUCKET))


@pytest.fixture(params=["sqlite", "dynamodb"])
def platform(request):
    return request.getfixturevalue("local_platform" if request.param == "sqlite" else "aws_platform")


@pytest.fixture
def make_world(monkeypatch):
    from tests.support.world import World

    monkeypatch.setenv("BREVO_API_KEY", "sandbox-key")
    return World


@pytest.fixture
def world(make_world, local_platform):
    return make_world(local_platform)


@pytest.fixture
def each_world(make_world, platform):
    """For rules that rest on the store, and so are tested on both."""
    return make_world(platform)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The sample shop, for the command line. Its Brevo has the limits of a large plan, so tests need not wait."""
    from syncward.sandbox.brevo import BrevoSimulator
    from syncward.sandbox.sample import write_sample
    from syncward.sandbox.server import serve
    from tests.support.command import Shop

    monkeypatch.setenv("BREVO_API_KEY", "sandbox-key")
    monkeypatch.delenv("SYNCWARD_API_KEY", raising=False)
    brevo = BrevoSimulator(rate_limits=False)
    brevo.ecommerce = True

    def handle(request):
        response = shop.on_request(request)
        response.headers.update({"x-sib-ratelimit-limit": "100", "x-sib-ratelimit-reset": "1"})
        return response

    with serve(handle) as url:
        write_sample(tmp_path, url)
        shop = Shop(tmp_path, brevo, url)
        shop.on_request = brevo.handle
        yield shop
