"""The promises, checked at every store commit and provider request. They trust the actors' notes, not the product's."""

import re

import orjson

VALUE = re.compile(rb"example\.com|Person\d|Town\d|msg-\d|\+?3363998|sandbox-key")
ENDED = ("applied", "failed", "rejected", "cancelled", "expired")


class Broken(BaseException):
    """Not an Exception, so that no handler in the product can swallow it."""


def require(holds, promise):
    if not holds:
        raise Broken(promise)


class Checks:
    def __init__(self, simulation):
        self._sim = simulation
        self.ever_held = set()  # Each (name, town) that a contact has had.

    def stored(self, partition, key):
        row = self._sim.store.rows.get(partition, {}).get(key)
        return orjson.loads(row.body) if row else {}

    def all_stored(self, partition):
        return [orjson.loads(row.body) for row in self._sim.store.rows.get(partition, {}).values()]

    def holds_no_value(self, content, where):
        if found := VALUE.search(content):
            raise Broken(f"no value is stored or logged, but {where} holds {found[0].decode()}")

    def before_commit(self, writes):
        process = self._sim.loom.current
        for write in filter(lambda write: write.row and write.partition != "pace", writes):
            if write.partition != "input":
                self.holds_no_value(write.row.body.encode(), f"a {write.partition} record")
            before, after = self.stored(write.partition, write.key), orjson.loads(write.row.body)
            if (write.partition, write.key) == ("lease", "customers"):
                self._check_lease(process, before, after)
            elif write.partition == "cursor":
                self._require_lease(process, "only the lease's holder writes the cursor")
                self._check_position(after)
            elif write.partition == "plan":
                require(
                    before.get("status") not in ("applied", "superseded"),
                    "a plan that has ended is never written again",
                )
            elif write.partition == "proposal":
                earlier = before.get("history", [])
                require(after["history"][: len(earlier)] == earlier, "history only grows")
                require(before.get("status") not in ENDED, "a proposal that has ended stays so")

    def before_request(self, request):
        process, path = self._sim.loom.current, request.url.path.removeprefix("/v3")
        single = re.fullmatch(r"/contacts/(\d+)", path)
        process.looking_at = int(single[1]) if single else None
        if request.method == "GET":
            return
        if marker := re.search(rb"msg-\d+", request.content):
            self._check_proposed_write(marker[0].decode(), orjson.loads(request.content))
        else:
            self._require_lease(process, "only the lease's holder writes for a sync")
            self._check_planned(request)

    def after_request(self, request, response):
        sim = self._sim
        self.ever_held |= {
            (c.attributes.get("FIRSTNAME"), c.attributes.get("CITY")) for c in sim.brevo.contacts.values()
        }
        sent = sim.sent_markers()
        require(len(sent) == len(set(sent)), "no message is sent twice")
        require(not sim.brevo.resubscribed, "no opt-out is undone")
        for contact in sim.brevo.contacts.values():
            require(
                contact.email_blacklisted or contact.attributes.get("FIRSTNAME") not in sim.opted_out,
                "no opt-out is undone",
            )
        require(sim.opted_out_ids <= sim.brevo.contacts.keys(), "no opt-out is deleted")

    def _check_lease(self, process, before, after):
        if after["generation"] != before.get("generation", 0):
            require(after["generation"] == before.get("generation", 0) + 1, "a lease's generation only grows")
            lapsed = not before.get("token") or before["expires_at"] <= self._sim.loom.now()
            require(lapsed, "a live lease has one holder")
            process.lease_token = after["token"]
        else:
            self._require_lease(process, "only its holder renews or releases a lease")

    def _require_lease(self, process, promise):
        require(process.lease_token and process.lease_token == self.stored("lease", "customers").get("token"), promise)

    def _check_position(self, cursor):
        """A file that was replaced during a pass is read under its old mark, so any later version's row will do."""
        shop, position = self._sim.shop, cursor["scopes"].get("customers.csv", {}).get("position")
        if not position:
            return
        versions = shop.versions[shop.tags.index(position["version"]) :]
        passed = versions[0] if position["done"] else versions[0][: int(position["after"][0]) - 1]
        for row in passed if len(versions) == 1 else [row for row in passed if all(row in rows for rows in versions)]:
            delivered = (row["Name"], row["City"]) in self.ever_held or row["Consent"] != "yes"
            if len(versions) == 1 or (
                position["done"] and all(rows.index(row) == passed.index(row) for rows in versions)
            ):
                require(delivered, "the position never passes a record that was not delivered")

    def _check_proposed_write(self, marker, body):
        sim = self._sim
        asked = sim.proposed[marker]
        require(
            all(body.get(name) == value for name, value in asked.items()), "a write has the input that was approved"
        )
        require(marker in sim.approved, "no write is made without its approval")
        inputs = {
            stored["key"] for stored in self.all_stored("input") if marker.encode() + b'"' in orjson.dumps(stored)
        }
        proposals = [proposal for proposal in self.all_stored("proposal") if proposal["kind"] == "connection"]
        [own] = [proposal for proposal in proposals if proposal["key"] in inputs]
        require(own["status"] not in ("rejected", "cancelled", "expired"), "no write is made once it is withdrawn")
        earlier = [proposal for proposal in proposals if proposal["number"] < own["number"]]
        require(all(proposal["status"] in ENDED for proposal in earlier), "writes go in the order proposed")
        needed = [proposal for proposal in earlier if proposal["key"] in own["depends_on"]]
        require(
            all(proposal["status"] == "applied" for proposal in needed), "a write waits for those that it depends on"
        )

    def _check_planned(self, request):
        work = self.stored("lease", "customers").get("unfinished") or ""
        if planned := self._sim.plans.get(work):
            require(self.stored("plan", work)["status"] == "applying", "a plan is written once")
            towns = {town.decode() for town in re.findall(rb"Town\d+", request.content)}
            require(towns <= planned, "an apply writes only what was planned")

    def at_the_end(self):
        sim = self._sim
        by_name = {}
        for contact in sim.brevo.contacts.values():
            name = contact.attributes.get("FIRSTNAME")
            require(
                not name or name not in by_name or 2 not in contact.list_ids & by_name[name].list_ids,
                "no record has two contacts",
            )
            if name and (name not in by_name or 2 in contact.list_ids):
                by_name[name] = contact
        for row in sim.shop.rows:
            contact = by_name.pop(row["Name"], None)
            if row["Consent"] == "withdrawn":
                require(not contact or contact.email_blacklisted, "a withdrawal reaches the destination")
            elif contact and contact.email_blacklisted and contact.email != row["Email"]:
                continue  # Its address may not change, so the record fails.
            else:
                require(contact, "no record is lost")
                found = (contact.email, contact.attributes.get("CITY"), contact.attributes.get("VIP"))
                require(
                    found == (row["Email"], row["City"], row["Vip"] == "yes"),
                    "the destination comes to equal the source",
                )
                require(contact.email_blacklisted or 2 in contact.list_ids, "a subscriber is on the list")
        if sim.sync["on_missing"] != "keep":
            require(not any(2 in contact.list_ids for contact in by_name.values()), "what left the source is removed")
        sent = sim.sent_markers()
        for proposal in self.all_stored("proposal"):
            require(proposal["status"] in ENDED, "every proposal comes to an end")
            if proposal["action"] in ("sms.send", "email.send"):
                marker = re.search(r"msg-\d+", str(self.stored("input", proposal["key"])))[0]
                require(
                    (proposal["status"] == "applied") == (marker in sent),
                    "a send ends applied if, and only if, it went out",
                )
