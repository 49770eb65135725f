"""The `syncward` command in a folder of its own, with a simulated Brevo on loopback."""

import io
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import orjson
from starlette.applications import Starlette
from starlette.testclient import TestClient

from syncward.cli.demo.cast import Approver
from syncward.cli.main import main
from syncward.core.logs import logger
from syncward.web.approvals import approval_routes
from syncward.wiring.local import LocalInstallation


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return orjson.loads(self.out)


class Shop:
    def __init__(self, folder, brevo, brevo_url):
        self.folder, self.brevo, self.brevo_url = folder, brevo, brevo_url
        self.config, self.export = folder / "syncward.toml", folder / "exports" / "customers.csv"

    def syncward(self, *arguments):
        """In this process, which is much quicker than starting one."""
        out, err = io.StringIO(), io.StringIO()
        kept = patch.multiple(logger, handlers=logger.handlers, propagate=logger.propagate, level=logger.level)
        with chdir(self.folder), redirect_stdout(out), redirect_stderr(err), kept:
            try:
                with patch.object(sys, "argv", ["syncward", *map(str, arguments)]):
                    main()
            except SystemExit as ended:
                return Outcome(int(ended.code or 0), out.getvalue(), err.getvalue())
        raise AssertionError("The command did not exit.")

    def call(self, tool, **arguments):
        return self.syncward("call", tool, orjson.dumps(arguments).decode()).json

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "syncward", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=dict(os.environ), **pipes | options)

    def approve(self, proposal_id):
        """Through the mailed link, with no server running."""
        installation = LocalInstallation(self.config, self.folder / ".syncward")
        approver = Approver(
            installation.state / "outbox", TestClient(Starlette(routes=approval_routes(installation.services)))
        )
        return approver.approve(approver.mail_about(proposal_id)[1])

    def edit(self, path, old, new):
        text = path.read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new, 1), encoding="utf-8")
