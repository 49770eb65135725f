"""What an agent may ask of Acme. Agents and approvers read each action's docstring."""

from pydantic import Field

from acme_connector.client import Acme, Json
from syncward.connectors.api import Attempt, Email, Preview, ReadAction, WriteAction


class ListPeople(ReadAction):
    """A page of people, oldest first."""

    action = "people.list"
    records = "people"

    limit: int = Field(50, ge=1, le=100)
    cursor: str | None = Field(None, description="`next_input` sets it")
    skip: int = Field(0, ge=0, description="People of this page to leave out; `next_input` sets it")

    def fetch(self, client: Acme) -> Json:
        return client.call("GET", "/people", limit=self.limit, cursor=self.cursor)

    def skipped(self) -> int:
        return self.skip

    def next_input(self, reply: Json, shown: int, was_cut: bool) -> Json | None:
        if was_cut:  # Acme's cursor is past the whole page, so the rest needs this page again.
            return {"skip": self.skip + shown}
        return {"cursor": reply["next_cursor"], "skip": 0} if reply["next_cursor"] else None


class AddNote(WriteAction):
    """Add a note to a person's file."""

    action = "notes.add"
    risk = "low"
    when_in_doubt = "repeat_with_key"  # Acme honours a key for a day.

    email: Email
    text: str = Field(min_length=1, max_length=1000)

    def summary(self) -> str:
        return f"Add a note about {self.email}"

    def addresses(self) -> list[str]:
        return [self.email]

    def preview(self, client: Acme) -> Preview:
        person = client.find(email=self.email)
        if not person:
            return Preview(warnings=["Acme has no such person, so this will fail."])
        return Preview(facts={"Name": person.get("name")}, text=self.text)

    def send(self, client: Acme, attempt: Attempt) -> Json:
        note = {"email": self.email, "text": self.text, "idempotency_key": attempt.idempotency_key}
        return client.call("POST", "/notes", note)
