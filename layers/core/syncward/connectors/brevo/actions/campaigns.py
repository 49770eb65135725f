"""Email campaigns. A send only points at its campaign, so the decision binds what the campaign held."""

from abc import abstractmethod
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from syncward.connectors.actions import Attempt, Preview, StandIns
from syncward.connectors.brevo.action import BrevoRead, BrevoWrite, Id, Moment, PagedRead, Since, Sort, refused
from syncward.connectors.brevo.actions.foresight import Foresight, with_changes
from syncward.connectors.brevo.actions.lists import (
    MAX_LISTS_LOOKED_UP,
    find_list,
    list_names,
    missing_list,
    missing_list_warnings,
)
from syncward.connectors.brevo.actions.messages import (
    Person,
    as_stored,
    bound_part,
    comparable_part,
    edit_preview,
    message_preview,
    read_template,
    sender_warnings,
)
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.core.clock import moment_in_words
from syncward.core.errors import Fault
from syncward.core.models import Email, Strict
from syncward.core.text import counted

Campaign = dict[str, Any]  # As Brevo gives it.

_ON_ITS_WAY = ("sent", "in_process", "inProcess", "in_review", "inReview", "archive")
_TOO_LATE = ("campaign_sent", "campaign_processing")
_STOPPED = ("suspended", "cancelling", "cancelled")


def _path(campaign_id: object) -> str:
    return f"/emailCampaigns/{campaign_id}"


def _read_campaign(brevo: Brevo, campaign_id: int) -> Campaign:
    if not (campaign := brevo.find(_path(campaign_id), statistics="globalStats")):
        raise refused("no_such_campaign", "Brevo has no campaign with that id. campaigns.list has them all.")
    return dict(campaign)


def _sources(brevo: Brevo, recipients: dict[str, Any]) -> list[tuple[str, int]] | None:
    """The name and size of each list and segment. None if there are too many to look up."""
    lists, segments = recipients.get("lists") or [], recipients.get("segments") or []
    if len(lists) + len(segments) > MAX_LISTS_LOOKED_UP:
        return None
    sources = []
    for list_id in lists:
        found = find_list(brevo, list_id) or {"name": missing_list(list_id)}
        sources.append((found["name"], found.get("uniqueSubscribers", 0)))
    for segment_id in segments:
        members = brevo.find("/contacts", segmentId=segment_id, limit=1) or {}
        sources.append((f"segment {segment_id}", members.get("count", 0)))
    return sources


def _show_audience(brevo: Brevo, preview: Preview, recipients: dict[str, Any]) -> None:
    sources = _sources(brevo, recipients)
    if sources is None:
        preview.facts["Audience"] = "Too many lists and segments to count"
        preview.facts["Lists"] = recipients.get("lists") or []
        preview.facts["Segments"] = recipients.get("segments") or []
    elif not sources:
        preview.people = 0
        preview.facts["Audience"] = "Nobody: it has no recipients"
    else:
        # Brevo leaves out repeats, opt-outs and exclusions only as it sends.
        preview.people = sum(size for _, size in sources)
        preview.facts["Audience"] = f"Up to {counted(preview.people, 'contact')}"
        preview.facts["Drawn from"] = [f"{name} ({size:,})" for name, size in sources]
    left_out = [*list_names(brevo, recipients.get("exclusionLists") or ()).values()]
    preview.warnings += missing_list_warnings([*(name for name, _ in sources or ()), *left_out])
    left_out += [f"segment {segment_id}" for segment_id in recipients.get("excludedSegments") or ()]
    if left_out:
        preview.facts["Left out"] = left_out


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
    id_goes_in = ("campaignId",)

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
        html = self.bound_content(brevo)
        preview = message_preview(self.body() | {"htmlContent": html})
        preview.content = html
        _show_audience(brevo, preview, as_stored(brevo, self.body("sender")).get("recipients", {}))
        preview.warnings += sender_warnings(brevo, self.sender)
        return preview

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        draft = as_stored(brevo, self.body()) | {"id": new_id, "status": "draft", "htmlContent": preview.content}
        return Foresight(brevo, _path(new_id), draft)


class UpdateCampaign(BrevoWrite):
    """Change the given fields of a draft campaign. Nothing is sent, and a scheduled campaign is refused."""

    action = "campaigns.update"
    risk = "medium"
    when_in_doubt = "repeat"

    campaignId: Id
    name: str | None = Field(None, min_length=1, max_length=255)
    sender: Person | None = Field(None, description="From senders.list")
    subject: str | None = Field(None, min_length=1, max_length=998)
    previewText: str | None = Field(None, max_length=998)
    htmlContent: str | None = Field(None, min_length=10, description="Replaces all of it")
    recipients: Recipients | None = Field(None, description="Replaces them all, so repeat any that should stay")
    replyTo: Email | None = None
    tag: str | None = Field(None, max_length=255)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.body("campaignId"):
            raise ValueError("names nothing to change")
        if self.recipients and not (self.recipients.listIds or self.recipients.segmentIds):
            raise ValueError("`recipients` replaces them all, so it needs `listIds` or `segmentIds`")
        return self

    def summary(self) -> str:
        return f"Edit draft campaign {self.campaignId}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        # An edit to a scheduled campaign would go out without the approval that a send needs.
        if _read_campaign(brevo, self.campaignId).get("status") != "draft":
            raise refused("not_a_draft", "Only a draft can be edited, so nothing was changed. See campaigns.get.")
        return brevo.send("PUT", _path(self.campaignId), self.body("campaignId"))

    def preview(self, brevo: Brevo) -> Preview:
        if not (campaign := brevo.find(_path(self.campaignId), statistics="globalStats")):
            return Preview(warnings=[f"Brevo has no campaign {self.campaignId} now, so this will fail."])
        changes = as_stored(brevo, self.body("campaignId"))
        preview = edit_preview(campaign, changes)
        preview.headline = f"Edit the draft campaign \u201c{campaign.get('name')}\u201d"
        if self.recipients:
            _show_audience(brevo, preview, changes["recipients"])
        if campaign.get("status") != "draft":
            preview.warnings.append(f"The campaign is not a draft (it is {campaign.get('status')}), so this will fail.")
        preview.warnings += sender_warnings(brevo, self.sender)
        return preview

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        return with_changes(brevo, _path(self.campaignId), as_stored(brevo, self.body("campaignId")))


class CancelCampaign(BrevoWrite):
    """Stop a scheduled campaign, and cancel open proposals to send it. It skips the queue, so cannot be a step."""

    action = "campaigns.cancel"
    risk = "medium"
    when_in_doubt = "repeat"

    campaignId: Id

    def summary(self) -> str:
        return f"Cancel campaign {self.campaignId}"

    def stops(self) -> str | None:
        return f"campaign-{self.campaignId}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        status = _read_campaign(brevo, self.campaignId).get("status")
        if status in ("sent", "archive"):
            raise refused("campaign_sent", "The campaign has already gone out, so it cannot be cancelled.")
        if status == "draft" or status in _STOPPED:
            return {"campaign": status}
        brevo.send("PUT", f"{_path(self.campaignId)}/status", {"status": "suspended"})
        return {"campaign": "suspended", "was": status}

    def preview(self, brevo: Brevo) -> Preview:
        if not (campaign := brevo.find(_path(self.campaignId), statistics="globalStats")):
            return Preview(warnings=[f"Brevo has no campaign {self.campaignId} now, so this will fail."])
        preview = Preview(headline=f"Cancel the campaign \u201c{campaign.get('name')}\u201d")
        preview.facts["Subject"] = campaign.get("subject")
        status = campaign.get("status")
        if status in ("sent", "archive"):
            preview.warnings.append("The campaign has already gone out, so this will fail.")
        elif status == "draft" or status in _STOPPED:
            preview.facts["In Brevo"] = f"It is not scheduled (it is {status}), and stays as it is"
        elif status == "queued" and (due_at := _due_at(campaign)):
            preview.facts["Goes out"] = f"{moment_in_words(due_at)}, unless stopped"
        else:
            preview.warnings.append("It may be going out already. What has been sent cannot be called back.")
        return preview


class _CampaignSend(BrevoWrite):
    campaignId: Id

    @property
    def binds_content(self) -> bool:
        return True

    def bound_content(self, brevo: Brevo) -> object:
        return bound_part(self._campaign(brevo))

    def comparable(self, content: object, stand_ins: StandIns) -> object:
        return comparable_part(content, stand_ins)

    def summary(self) -> str:
        return self._sentence(f"campaign {self.campaignId}")

    def preview(self, brevo: Brevo) -> Preview:
        campaign = self._campaign(brevo)
        preview = message_preview(campaign)
        preview.headline = self._sentence(f"the campaign \u201c{campaign.get('name')}\u201d")
        preview.content = bound_part(campaign)
        self._show_recipients(brevo, preview, campaign)
        if not self._can_send(campaign):
            preview.warnings.append(f"The campaign is not a draft (it is {campaign.get('status')}), so this will fail.")
        return preview

    @abstractmethod
    def _sentence(self, campaign: str) -> str: ...

    @abstractmethod
    def _show_recipients(self, brevo: Brevo, preview: Preview, campaign: Campaign) -> None: ...

    def _can_send(self, campaign: Campaign) -> bool:
        return campaign.get("status") == "draft"

    def _campaign(self, brevo: Brevo) -> Campaign:
        return _read_campaign(brevo, self.campaignId)


class _Launch(_CampaignSend):
    """A send to the campaign's own recipients."""

    binds_audience = True

    def starts(self) -> str | None:
        return f"campaign-{self.campaignId}"

    def audience(self, brevo: Brevo) -> int | None:
        sources = _sources(brevo, self._campaign(brevo).get("recipients") or {})
        return None if sources is None else sum(size for _, size in sources)

    def _show_recipients(self, brevo: Brevo, preview: Preview, campaign: Campaign) -> None:
        recipients = campaign.get("recipients") or {}
        _show_audience(brevo, preview, recipients)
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

    def _show_recipients(self, brevo: Brevo, preview: Preview, campaign: Campaign) -> None:
        preview.facts["Only to"] = self.emailTo

    def _can_send(self, campaign: Campaign) -> bool:
        return True


class ScheduleCampaign(_Launch):
    """Have Brevo send a campaign at a given time, or move its time. Refused if it changed after approval."""

    action = "campaigns.schedule"
    risk = "high"
    when_in_doubt = "repeat"

    scheduledAt: Moment = Field(description="With its zone, such as 2026-03-01T18:00:00+01:00")

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        campaign = self._campaign(brevo)
        if campaign.get("status") == "queued" and _due_at(campaign) == _due_at(self.body()):
            return None
        return self._launch(brevo, attempt, campaign, "PUT", "")

    def preview(self, brevo: Brevo) -> Preview:
        preview = super().preview(brevo)
        if _due_at(self.body()) <= brevo.context.now():
            preview.warnings.append("That time has passed, so this will fail.")
        return preview

    def _sentence(self, campaign: str) -> str:
        return f"Send {campaign} on {moment_in_words(_due_at(self.body()))}"

    def _show_recipients(self, brevo: Brevo, preview: Preview, campaign: Campaign) -> None:
        super()._show_recipients(brevo, preview, campaign)
        if campaign.get("status") == "queued" and (due_at := _due_at(campaign)):
            preview.facts["Instead of"] = moment_in_words(due_at)

    def _can_send(self, campaign: Campaign) -> bool:
        return campaign.get("status") in ("draft", "queued")


class SendCampaign(_Launch):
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


ACTIONS = (
    *(ListCampaigns, GetCampaign, CreateCampaign, UpdateCampaign),
    *(TestCampaign, ScheduleCampaign, SendCampaign, CancelCampaign),
)
