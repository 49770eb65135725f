"""A throwaway PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def programs():
    """The folder that holds initdb. Debian keeps it off the path."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    if not (initdb := installed[-1] if installed else shutil.which("initdb")):
        raise RuntimeError("PostgreSQL is not installed. On Debian: apt-get install postgresql")
    return Path(initdb).parent


@contextmanager
def postgres_server(files=None, **settings):
    """Yield a superuser's DSN. `files` go into the data folder, and `settings` into postgresql.conf."""
    # PostgreSQL refuses to run as root.
    owner = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="syncward-postgres-") as folder:
        data = Path(folder) / "data"

        def run(program, *arguments):
            command = [programs() / program, "--pgdata", data, *arguments]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **owner)

        if owner:
            shutil.chown(folder, "postgres")
        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        for name, content in (files or {}).items():
            (data / name).write_bytes(content)
            (data / name).chmod(0o600)
            if owner:
                shutil.chown(data / name, "postgres")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        settings = {"fsync": "off", **settings, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        with (data / "postgresql.conf").open("a") as configuration:
            configuration.writelines(f"{name} = '{value}'\n" for name, value in (settings | {"port": port}).items())
        run("pg_ctl", "start", "--wait", "--log", Path(folder) / "server.log")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
