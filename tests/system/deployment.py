"""The sample shop on the emulator, as its operator sets it up: with the `syncward` command."""

import json
import os
import re
import subprocess
import sys
from functools import cached_property
from urllib.parse import urlsplit

import httpx

from syncward.cli.demo.cast import Agent
from syncward.sandbox.sample import write_sample
from tests.system.emulator import eventually, sam_variables

STACK = "shop"
EXPORTS = "shop-exports"
COLUMNS = "id,Email,Name"
_FRAMING = ("host", "content-length", "transfer-encoding", "connection", "content-encoding")


class Deployment:
    """The API's own host name does not resolve, so `public_url` is a relay on loopback, as a custom domain would be."""

    def __init__(self, emulator, folder, brevo, name=STACK):
        self.name = name
        self.emulator, self.folder, self.brevo = emulator, folder, brevo
        self.variables = os.environ | emulator.variables | sam_variables(folder)

    def create(self, brevo_url, public_url):
        self.public_url = public_url
        write_sample(self.folder, brevo_url)
        self.config = self.folder / "syncward.toml"
        sample = self.config.read_text().replace('url = "exports"', f'url = "s3://{EXPORTS}/in"')
        self.config.write_text(f'public_url = "{public_url}"\n{sample}\n[mail]\nsender = "syncward@shop.example"\n')
        self.emulator.client("ses").verify_email_identity(EmailAddress="syncward@shop.example")
        self.emulator.client("s3").create_bucket(Bucket=EXPORTS)
        self.upload("customers.csv", (self.folder / "exports/customers.csv").read_bytes())
        self.first = self.deploy("AlarmEmail=ops@shop.example", BREVO_API_KEY=self.brevo.api_key)
        self.url, self.key = self.first["url"], self.first["key"]

    def deploy(self, *parameters, **variables):
        return json.loads(self.command("deploy", "--json", *(f"--parameter={p}" for p in parameters), **variables))

    def command(self, *arguments, **variables):
        done = subprocess.run(
            [sys.executable, "-m", "syncward", *arguments, "--stack", self.name],
            cwd=self.folder,
            env=self.variables | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    @cached_property
    def outputs(self):
        stack = self.emulator.client("cloudformation").describe_stacks(StackName=STACK)["Stacks"][0]
        return {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}

    def relay(self, request, **added):
        headers = {name: value.strip() for name, value in request.headers.items() if name not in _FRAMING}
        reply = self.emulator.http.request(
            request.method,
            self.emulator.url + request.url.raw_path.decode(),
            headers=headers | added | {"host": urlsplit(self.outputs["BaseUrl"]).netloc},
            content=request.content,
        )
        kept = {name: value for name, value in reply.headers.items() if name not in _FRAMING}
        return httpx.Response(reply.status_code, headers=kept, content=reply.content)

    def agent(self, mode="2026-07-28", key=None):
        return Agent(self.url, key or self.key, mode)

    def upload(self, name, content):
        self.emulator.client("s3").put_object(Bucket=EXPORTS, Key=f"in/{name}", Body=content)

    def add_sync(self, name, records, settings=""):
        rows = [f"{number},{name}{number}@example.com,Name{number}" for number in range(records)]
        self.upload(f"{name}.csv", "\n".join([COLUMNS, *rows, ""]).encode())
        with self.config.open("a") as config:
            config.write(
                f'\n[syncs.{name}]\nsource = {{ connection = "exports", path = "{name}.csv" }}\n'
                'destination = { connection = "brevo", object = "contacts", list_id = 2 }\n'
                f'key = "id"\nconsent = "assume"\nfields = {{ email = "Email", FIRSTNAME = "Name" }}\n{settings}\n'
            )
        self.command("config", "push")

    def mailed_link(self, proposal_id):
        def links():
            texts = " ".join(mail["BodyText"] for mail in self.emulator.mails())
            return re.findall(rf"http\S+{proposal_id}\S+", texts)

        return eventually(links, "the approval mail")[-1]
