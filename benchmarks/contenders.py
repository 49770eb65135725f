"""Each tool, set up for the same job: the `customers` table into an HTTP endpoint, 1,000 records a request."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

PROGRAMS = Path(__file__).with_name("programs")
ENVIRONMENTS = Path(__file__).parents[1] / ".tools"
FIELDS = ("id", "email", "first_name", "last_name", "phone", "city", "total_spent", "total_orders")
PEERS = {"drt": ["drt-core[postgres]==1.2.1"], "dlt": ["dlt[sql_database]==1.31.0", "psycopg2-binary"]}
RELEASE = "eadfff1"
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "DRT_TELEMETRY": "0", "RUNTIME__DLTHUB_TELEMETRY": "false"}


@dataclass
class Timing:
    seconds: float
    megabytes: float


def install_peers() -> None:
    uv = os.environ.get("UV", "uv")
    for name, requirements in PEERS.items():
        environment = ENVIRONMENTS / f"bench-{name}"
        subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, environment], check=True)
        subprocess.run(
            [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", environment, *requirements], check=True
        )


def install_release() -> None:
    """With the versions of its own lock file."""
    folder = ENVIRONMENTS / "bench-release"
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ENVIRONMENTS.parent, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    sync = [os.environ.get("UV", "uv"), "sync", "--quiet", "--locked", "--no-dev", "--python", sys.executable]
    subprocess.run(sync, cwd=folder, env=os.environ | {"VIRTUAL_ENV": str(folder / ".venv")}, check=True)


class Contender:
    def __init__(self, name: str, folder: Path, dsn: str, sink_url: str) -> None:
        self.name, self._folder, self._dsn, self._sink_url = name, folder / name, dsn, sink_url

    def reset(self) -> None:
        """With no state, as before its first run."""
        shutil.rmtree(self._folder, ignore_errors=True)
        for path, content in self._files().items():
            (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / path).write_text(content)
        self._folder.mkdir(exist_ok=True)

    def run(self, *arguments: str) -> Timing:
        commands: dict[str, list[str | Path]] = {
            "syncward": [Path(sys.executable).with_name("syncward"), *(arguments or ("run", "customers"))],
            "release": [ENVIRONMENTS / "bench-release/.venv/bin/syncward", "run", "customers"],
            "floor": [sys.executable, PROGRAMS / "floor.py"],
            "drt": [ENVIRONMENTS / "bench-drt/bin/drt", "run"],
            "dlt": [ENVIRONMENTS / "bench-dlt/bin/python", PROGRAMS / "dlt_pipeline.py"],
        }
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._folder),
            "SHOP_DSN": self._dsn,
            "SINK_URL": self._sink_url,
        }
        launch: list[str | Path] = [sys.executable, "-S", PROGRAMS / "launch.py", *commands[self.name]]
        ran = subprocess.run(launch, cwd=self._folder, env=variables | NO_TELEMETRY, capture_output=True, text=True)
        assert ran.returncode == 0, f"{self.name} failed:\n{ran.stderr[-3000:]}"
        self.output = ran.stderr
        return Timing(*map(float, ran.stdout.split()))

    def _files(self) -> dict[str, str]:
        if self.name in ("syncward", "release"):
            mapping = "\n".join(f'{field} = "{field}"' for field in FIELDS)
            return {"syncward.toml": _SYNCWARD.format(sink_url=self._sink_url, mapping=mapping)}
        if self.name != "drt":
            return {}
        database = {
            "type": "postgres",
            "host": "127.0.0.1",
            "port": urlsplit(self._dsn).port,
            "dbname": "postgres",
            "user": "postgres",
        }
        destination = {
            "type": "rest_api",
            "url": self._sink_url,
            "headers": {"Content-Type": "application/json"},
            "body_mode": "batch",
            "batch_template": '{"records": {{ rows | tojson_safe }}}',
            "max_records_per_request": 1000,
        }
        options = {
            "mode": "incremental",
            "cursor_field": "updated_at",
            "batch_size": 1000,
            "rate_limit": {"requests_per_second": 100_000},
        }
        sync = {"name": "customers", "model": "SELECT * FROM customers", "destination": destination, "sync": options}
        files = {
            "drt_project.yml": {"name": "bench", "profile": "shop"},
            ".drt/profiles.yml": {"shop": database},
            "syncs/customers.yml": sync,
        }
        return {path: json.dumps(content) for path, content in files.items()}  # JSON is YAML.


_SYNCWARD = """
[connections.db]
type = "postgres"
dsn = "env:SHOP_DSN"

[connections.hook]
type = "http"
url = "{sink_url}"

[syncs.customers]
source = {{ connection = "db", table = "customers", cursor = "updated_at" }}
destination = {{ connection = "hook" }}
key = "id"
batch_size = 1000

[syncs.customers.fields]
{mapping}
"""
