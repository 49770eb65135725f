"""Sending a campaign. A send only points at it, so the decision binds what it held and how many it would mail."""

from abc import abstractmethod
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from syncward.connectors.actions import Attempt, Preview, StandIns
from syncward.connectors.brevo.action import BrevoWrite, Id, Moment, refused
from syncward.connectors.brevo.actions.audience import audience_of, show_audience
from syncward.connectors.brevo.actions.campaigns import Campaign, read_campaign, sending_time
from syncward.connectors.brevo.actions.messages import (
    bound_part,
    comparable_part,
    message_preview,
)
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.names import Names
from syncward.core.clock import moment_in_words
from syncward.core.errors import Fault
from syncward.core.models import Email
from syncward.core.text import counted, quoted

_ON_ITS_WAY = ("sent", "in_process", "inProcess", "in_review", "inReview", "archive")
_TOO_LATE = ("campaign_sent", "campaign_processing")


class _CampaignSend(BrevoWrite):
    campaignId: Id

    @property
    def binds_content(self) -> bool:
        return True

    def bound_content(self, brevo: Brevo) -> object:
        return bound_part(self._campaign(brevo))

    def comparable(self, content: object, stand_ins: StandIns) -> object:
        return comparable_part(content, stand_ins)

    def lines(self, names: Names) -> list[str]:
        return []

    def show_message(self, brevo: Brevo) -> Preview:
        campaign = self._campaign(brevo)
        preview = message_preview(campaign)
        preview.content = bound_part(campaign)
        return preview

    def preview(self, brevo: Brevo) -> Preview:
        campaign, preview = self._campaign(brevo), self.show_message(brevo)
        self._show_recipients(brevo, preview, campaign)
        if not self._can_send(campaign):
            preview.warnings.append(f"The campaign is not a draft (it is {campaign.get('status')}), so this will fail.")
        return preview

    @abstractmethod
    def _show_recipients(self, brevo: Brevo, preview: Preview, campaign: Campaign) -> None: ...

    def _can_send(self, campaign: Campaign) -> bool:
        return campaign.get("status") == "draft"

    def _campaign(self, brevo: Brevo) -> Campaign:
        return read_campaign(brevo, self.campaignId)


class _Launch(_CampaignSend):
    """A send to the campaign's own recipients."""

    binds_audience = True

    def starts(self) -> str | None:
        return f"campaign-{self.campaignId}"

    def audience(self, brevo: Brevo) -> int | None:
        return audience_of(brevo, self._campaign(brevo).get("recipients") or {}).most

    def who_gets_it(self) -> list[str]:
        return [f"campaign {self.campaignId}"]

    def sightings(self, brevo: Brevo, since: float) -> list[str]:
        campaign = self._campaign(brevo)
        status = campaign.get("status")
        return [] if status == "draft" else [f"{quoted(campaign.get('name'))} is no longer a draft: it is {status}"]

    def _show_recipients(self, brevo: Brevo, preview: Preview, campaign: Campaign) -> None:
        recipients = campaign.get("recipients") or {}
        show_audience(brevo, preview, recipients)
        if not (recipients.get("lists") or recipients.get("segments")):
            preview.warnings.append("The campaign has no recipients, so this will fail.")

    def _launch(self, brevo: Brevo, attempt: Attempt, campaign: Campaign, method: str, path: str) -> Any:
        if attempt.in_doubt and campaign.get("status") in _ON_ITS_WAY:
            return None
        if not self._can_send(campaign):
            raise refused("not_a_draft", "The campaign is no longer a draft, so nothing was sent. See campaigns.get.")
        try:
            return brevo.send(method, f"/emailCampaigns/{self.campaignId}{path}", self.body("campaignId") or None)
        except BrevoError as error:
            # Our earlier attempt did arrive, though the campaign's status did not show it yet.
            if attempt.in_doubt and error.reason in _TOO_LATE:
                error.fault = Fault.ALREADY_DONE
            raise


class TestCampaign(_CampaignSend):
    """Send a campaign to a few test addresses only."""

    action = "campaigns.test"
    gist = "send a test of a campaign"
    where_to_look = "the testers' own inboxes"
    risk = "medium"
    when_in_doubt = "ask"
    people_lists = ("emailTo",)

    emailTo: list[Email] = Field(min_length=1, max_length=50, description="Brevo may require them to be contacts")

    def addresses(self) -> list[str]:
        return self.emailTo

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", f"/emailCampaigns/{self.campaignId}/sendTest", self.body("campaignId"))

    def sentence(self, names: Names) -> str:
        return f"Send a test of {names.of('campaign', self.campaignId)} to {counted(len(self.emailTo), 'tester')}"

    def _show_recipients(self, brevo: Brevo, preview: Preview, campaign: Campaign) -> None:
        preview.facts["Only to"] = self.emailTo

    def _can_send(self, campaign: Campaign) -> bool:
        return True


class ScheduleCampaign(_Launch):
    """Have Brevo send a campaign at a given time, or move its time. Refused if it changed after approval."""

    action = "campaigns.schedule"
    gist = "schedule a campaign"
    where_to_look = "Marketing, then Campaigns"
    risk = "high"
    when_in_doubt = "repeat"

    scheduledAt: Moment = Field(description="With its zone, such as 2026-03-01T18:00:00+01:00")

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        campaign = self._campaign(brevo)
        if campaign.get("status") == "queued" and sending_time(campaign) == sending_time(self.body()):
            return None
        return self._launch(brevo, attempt, campaign, "PUT", "")

    def preview(self, brevo: Brevo) -> Preview:
        preview = super().preview(brevo)
        if sending_time(self.body()) <= brevo.context.now():
            preview.warnings.append("That time has passed, so this will fail.")
        return preview

    def sentence(self, names: Names) -> str:
        # Where no time zone is configured, the one that the agent wrote is the best guess at the shop's.
        written = datetime.fromisoformat(self.scheduledAt)
        zone = (written.tzinfo or UTC) if names.time_zone == "UTC" else names.time_zone
        return f"Send {names.of('campaign', self.campaignId)} on {moment_in_words(written.timestamp(), zone)}"

    def _show_recipients(self, brevo: Brevo, preview: Preview, campaign: Campaign) -> None:
        super()._show_recipients(brevo, preview, campaign)
        if campaign.get("status") == "queued" and (due_at := sending_time(campaign)):
            preview.facts["Instead of"] = moment_in_words(due_at, brevo.context.time_zone)
        preview.facts["Once scheduled"] = "Brevo also mails whoever joins these lists before it goes out"

    def _can_send(self, campaign: Campaign) -> bool:
        return campaign.get("status") in ("draft", "queued")


class SendCampaign(_Launch):
    """Send a draft campaign to its recipients now. It is refused if the campaign changed after approval."""

    action = "campaigns.send"
    gist = "send a campaign"
    where_to_look = "Marketing, then Campaigns"
    risk = "high"
    when_in_doubt = "repeat"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        campaign = self._campaign(brevo)
        is_leaving = campaign.get("status") == "queued" and sending_time(campaign) <= brevo.context.now()
        return None if attempt.in_doubt and is_leaving else self._launch(brevo, attempt, campaign, "POST", "/sendNow")

    def sentence(self, names: Names) -> str:
        return f"Send {names.of('campaign', self.campaignId)} now"


ACTIONS = (TestCampaign, ScheduleCampaign, SendCampaign)
