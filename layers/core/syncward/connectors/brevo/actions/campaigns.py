"""Email campaigns. A send only points at its campaign, so the decision binds what the campaign held."""

from abc import abstractmethod
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from syncward.connectors.actions import Attempt, Preview
from syncward.connectors.brevo.action import BrevoRead, BrevoWrite, Id, Moment, PagedRead, Since, Sort, refused
from syncward.connectors.brevo.actions.lists import MAX_LISTS_LOOKED_UP, find_list, list_names
from syncward.connectors.brevo.actions.messages import Person, bound_part, message_preview, read_template
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.core.errors import Fault
from syncward.core.models import Email, Strict
from syncward.core.text import counted

Campaign = dict[str, Any]  # As Brevo gives it.

_ON_ITS_WAY = ("sent", "in_process", "inProcess", "in_review", "inReview", "archive")
_TOO_LATE = ("campaign_sent", "campaign_processing")


def _audience(brevo: Brevo, recipients: dict[str, Any]) -> dict[str, object]:
    lists, segments = recipients.get("lists") or [], recipients.get("segments") or []
    if not (lists or segments):
        return {"Audience": "Nobody: it has no recipients"}
    facts: dict[str, object]
    if len(lists) + len(segments) > MAX_LISTS_LOOKED_UP:
        facts = {"Audience": "Too many lists and segments to count", "Lists": lists, "Segments": segments}
    else:
        parts = []
        for list_id in lists:
            found = find_list(brevo, list_id) or {"name": f"list {list_id}, which does not exist"}
            parts.append((found["name"], found.get("uniqueSubscribers", 0)))
        for segment_id in segments:
            members = brevo.find("/contacts", segmentId=segment_id, limit=1) or {}
            parts.append((f"segment {segment_id}", members.get("count", 0)))
        # Brevo leaves out repeats, opt-outs and exclusions only as it sends.
        facts = {"Audience": f"Up to {counted(sum(size for _, size in parts), 'contact')}"}
        facts["Drawn from"] = [f"{name} ({size:,})" for name, size in parts]
    left_out = [*list_names(brevo, recipients.get("exclusionLists") or ()).values()]
    left_out += [f"segment {segment_id}" for segment_id in recipients.get("excludedSegments") or ()]
    return facts | ({"Left out": left_out} if left_out else {})


def _due_at(campaign: Campaign) -> float:
    """When a queued campaign goes out. 0 if it has no time of its own."""
    try:
        return datetime.fromisoformat(campaign.get("scheduledAt") or "").timestamp()
    except ValueError:
        return 0


class ListCampaigns(PagedRead):
    """A page of email campaigns, without their HTML. Statistics cover the last 6 months; campaigns.get has all."""

    action = "campaigns.list"
    path = "/emailCampaigns"
    records = "campaigns"

    limit: int = Field(50, ge=1, le=100)
    sort: Sort = None
    status: Literal["draft", "queued", "inProcess", "sent", "suspended", "archive"] | None = None
    statistics: Literal["globalStats", "linksStats", "statsByDomain"] | None = Field(None, description="Only these")
    startDate: Since = None
    endDate: Since = None
    excludeHtmlContent: bool = True


class GetCampaign(BrevoRead):
    """One email campaign: its content, recipients, status and statistics."""

    action = "campaigns.get"
    path = "/emailCampaigns/{campaignId}"

    campaignId: Id
    statistics: Literal["globalStats", "linksStats", "statsByDomain", "statsByDevice", "statsByBrowser"] | None = Field(
        None, description="Only these"
    )


class Recipients(Strict):
    listIds: list[Id] | None = Field(None, min_length=1, max_length=100)
    segmentIds: list[Id] | None = Field(None, min_length=1, max_length=100)
    exclusionListIds: list[Id] | None = Field(None, min_length=1, max_length=100, description="Lists to leave out")


class CreateCampaign(BrevoWrite):
    """Draft an email campaign. Nothing is sent or scheduled. The response has its id."""

    action = "campaigns.create"
    risk = "low"
    when_in_doubt = "ask"

    name: str = Field(min_length=1, max_length=255, description="Not shown to recipients")
    sender: Person = Field(description="From senders.list")
    subject: str = Field(min_length=1, max_length=998)
    previewText: str | None = Field(None, max_length=998, description="Shown after the subject in an inbox")
    htmlContent: str | None = Field(None, min_length=10, description="Either this")
    templateId: Id | None = Field(None, description="Or a template to copy")
    recipients: Recipients | None = Field(None, description="Needed before it can be sent")
    replyTo: Email | None = None
    tag: str | None = Field(None, max_length=255)

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if bool(self.htmlContent) == bool(self.templateId):
            raise ValueError("needs either `htmlContent` or `templateId`")
        return self

    @property
    def binds_content(self) -> bool:
        return bool(self.templateId)

    def bound_content(self, brevo: Brevo) -> object:
        return read_template(brevo, self.templateId).get("htmlContent") if self.templateId else self.htmlContent

    def summary(self) -> str:
        return f"Draft the campaign \u201c{self.name}\u201d, without sending it"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/emailCampaigns", self.body())

    def preview(self, brevo: Brevo) -> Preview:
        html, to = self.bound_content(brevo), self.recipients or Recipients()
        preview = message_preview(self.body() | {"htmlContent": html})
        chosen = {"lists": to.listIds, "segments": to.segmentIds, "exclusionLists": to.exclusionListIds}
        preview.content, preview.facts = html, _audience(brevo, chosen)
        return preview


class _CampaignSend(BrevoWrite):
    campaignId: Id

    @property
    def binds_content(self) -> bool:
        return True

    def bound_content(self, brevo: Brevo) -> object:
        return bound_part(self._campaign(brevo))

    def summary(self) -> str:
        return self._sentence(f"campaign {self.campaignId}")

    def preview(self, brevo: Brevo) -> Preview:
        campaign = self._campaign(brevo)
        preview = message_preview(campaign)
        preview.headline = self._sentence(f"the campaign \u201c{campaign.get('name')}\u201d")
        preview.content, preview.facts = bound_part(campaign), self._facts(brevo, campaign)
        if not self._can_send(campaign):
            preview.warnings.append(f"The campaign is not a draft (it is {campaign.get('status')}), so this will fail.")
        return preview

    @abstractmethod
    def _sentence(self, campaign: str) -> str: ...

    def _facts(self, brevo: Brevo, campaign: Campaign) -> dict[str, object]:
        return _audience(brevo, campaign.get("recipients") or {})

    def _can_send(self, campaign: Campaign) -> bool:
        return campaign.get("status") == "draft"

    def _campaign(self, brevo: Brevo) -> Campaign:
        if not (campaign := brevo.find(f"/emailCampaigns/{self.campaignId}", statistics="globalStats")):
            raise refused("no_such_campaign", "Brevo has no campaign with that id. campaigns.list has them all.")
        return dict(campaign)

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
    risk = "medium"
    when_in_doubt = "ask"
    people_lists = ("emailTo",)

    emailTo: list[Email] = Field(min_length=1, max_length=50, description="Brevo may require them to be contacts")

    def addresses(self) -> list[str]:
        return self.emailTo

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", f"/emailCampaigns/{self.campaignId}/sendTest", self.body("campaignId"))

    def _sentence(self, campaign: str) -> str:
        return f"Send a test of {campaign} to {counted(len(self.emailTo), 'tester')}"

    def _facts(self, brevo: Brevo, campaign: Campaign) -> dict[str, object]:
        return {"Only to": self.emailTo}

    def _can_send(self, campaign: Campaign) -> bool:
        return True


class ScheduleCampaign(_CampaignSend):
    """Have Brevo send a campaign at a given time. It is refused if the campaign changed after approval."""

    action = "campaigns.schedule"
    risk = "high"
    when_in_doubt = "repeat"

    scheduledAt: Moment = Field(description="With its zone, such as 2026-03-01T18:00:00+01:00")

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        campaign = self._campaign(brevo)
        if campaign.get("status") == "queued" and _due_at(campaign) == _due_at(self.body()):
            return None
        return self._launch(brevo, attempt, campaign, "PUT", "")

    def _sentence(self, campaign: str) -> str:
        return f"Send {campaign} on {datetime.fromisoformat(self.scheduledAt):%d %b %Y at %H:%M} UTC"

    def _can_send(self, campaign: Campaign) -> bool:
        return campaign.get("status") in ("draft", "queued")


class SendCampaign(_CampaignSend):
    """Send a draft campaign to its recipients now. It is refused if the campaign changed after approval."""

    action = "campaigns.send"
    risk = "high"
    when_in_doubt = "repeat"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        campaign = self._campaign(brevo)
        is_leaving = campaign.get("status") == "queued" and _due_at(campaign) <= brevo.context.now()
        return None if attempt.in_doubt and is_leaving else self._launch(brevo, attempt, campaign, "POST", "/sendNow")

    def _sentence(self, campaign: str) -> str:
        return f"Send {campaign} now"


ACTIONS = (ListCampaigns, GetCampaign, CreateCampaign, TestCampaign, ScheduleCampaign, SendCampaign)
