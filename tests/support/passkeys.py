"""A passkey in software, and what the pages' script does with one. Like a synced passkey, it never counts."""

import hashlib
import json
import os
from urllib.parse import urlsplit

import cbor2
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from webauthn.helpers import bytes_to_base64url as encoded

from syncward.web.passkeys.enrolment import enrolment_link
from syncward.web.passkeys.register import passkey_id

PRESENT, VERIFIED, HAS_KEY = 0x01, 0x04, 0x40


class SoftPasskey:
    def __init__(self, origin="http://localhost:8787"):
        self.origin, self.verifies, self.count = origin, True, 0
        self.credential_id = os.urandom(16)
        self.id = passkey_id(self.credential_id)
        self.private_key = ec.generate_private_key(ec.SECP256R1())

    def signed(self, browser, address, form):
        """The form, with this passkey's answer to the prompt that the server gives for it."""
        reply = browser.post(address, data=form | {"prompt": "yes"})
        assert reply.status_code == 200, reply.text[-1500:]
        prompt = reply.json()
        response = self._sign(prompt["get"]) if "get" in prompt else self._create(prompt["create"])
        name = encoded(self.credential_id)
        response = {field: encoded(value) for field, value in response.items()}
        answer = {"id": name, "rawId": name, "type": "public-key", "response": response}
        return form | {"nonce": prompt["nonce"], "answer": json.dumps(answer)}

    def submit(self, browser, address, form):
        return browser.post(address, data=self.signed(browser, address, form), follow_redirects=False)

    def _create(self, options):
        point = self.private_key.public_key().public_numbers()
        key = cbor2.dumps({1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)})
        data = self._data(HAS_KEY) + bytes(16) + len(self.credential_id).to_bytes(2) + self.credential_id + key
        attestation = cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})
        return {"clientDataJSON": self._client_data("create", options), "attestationObject": attestation}

    def _sign(self, options):
        client_data, data = self._client_data("get", options), self._data()
        signature = self.private_key.sign(data + hashlib.sha256(client_data).digest(), ec.ECDSA(hashes.SHA256()))
        return {"clientDataJSON": client_data, "authenticatorData": data, "signature": signature}

    def _client_data(self, kind, options):
        return json.dumps(
            {"type": f"webauthn.{kind}", "challenge": options["challenge"], "origin": self.origin}
        ).encode()

    def _data(self, flags=0):
        flags |= PRESENT | (VERIFIED if self.verifies else 0)
        return (
            hashlib.sha256(urlsplit(self.origin).hostname.encode()).digest() + bytes([flags]) + self.count.to_bytes(4)
        )


def enrolled(world, approver):
    passkey = SoftPasskey()
    reply = passkey.submit(world.browser, enrolment_link(world.services(), approver, "cli:test"), {"name": "Phone"})
    assert reply.status_code == 200, reply.text[-1500:]
    return passkey
