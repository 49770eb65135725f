"""A pinned ministack on loopback, with IAM enforced, and the outside tools that are pointed at it."""

import json
import os
import signal
import socket
import ssl
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
import httpx

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
PATIENCE_SECONDS = 240


def eventually(look, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.5)
    return found


def sam_variables(folder):
    """Turning telemetry off leaves SAM's update check on, so it is told that it has just made one."""
    (folder / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time(), "telemetryEnabled": False}))
    return {"SAM_CLI_TELEMETRY": "0", "__SAM_CLI_APP_DIR": str(folder), "UV_PYTHON_DOWNLOADS": "never"}


class Emulator:
    """It speaks TLS, because the bucket's policy refuses anything else."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.folder = folder
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        subprocess.run(
            [
                *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=emulator"),
                *(
                    "-addext",
                    "subjectAltName=IP:127.0.0.1,DNS:localhost",
                    "-keyout",
                    self.key,
                    "-out",
                    self.certificate,
                ),
            ],
            check=True,
            capture_output=True,
        )
        self.http = httpx.Client(verify=ssl.create_default_context(cafile=self.certificate), timeout=60)
        self.variables = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_CA_BUNDLE": str(self.certificate),
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self, service, **credentials):
        credentials = credentials or {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        return boto3.Session(**credentials).client(service, endpoint_url=self.url, verify=str(self.certificate))

    def mails(self):
        by_account = self.http.get(f"{self.url}/_ministack/ses/messages").json()["messages"]
        return [mail for mails in by_account.values() for mail in mails]

    @contextmanager
    def running(self):
        # Functions inherit these variables, so none of the test's own are passed on.
        variables = self.variables | {
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "AUTH": "true",
            "GATEWAY_PORT": str(self.port),
            "BIND_HOST": "127.0.0.1",
            "USE_SSL": "1",
            "MINISTACK_SSL_CERT": str(self.certificate),
            "MINISTACK_SSL_KEY": str(self.key),
            "SSL_CERT_FILE": str(self.certificate),  # For a function that fetches a test's client document.
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "DOCKER_HOST": f"unix://{self.folder}/no-docker.sock",  # It would remove containers at start.
        }
        log = self.folder / "emulator.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [TOOLS / "ministack/bin/python", "-P", Path(__file__).with_name("start_emulator.py")],
                cwd=self.folder,
                env=variables,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

        def answers():
            assert process.poll() is None, log.read_text()
            with suppress(httpx.TransportError):
                return self.http.get(f"{self.url}/_ministack/health").is_success

        try:
            eventually(answers, "the emulator")
            yield self
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # Its functions' processes too.
            process.wait()
