"""Reading, drafting and cancelling email campaigns."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from syncward.connectors.actions import Attempt, Preview
from syncward.connectors.brevo.action import BrevoRead, BrevoWrite, Id, PagedRead, Since, Sort, refused
from syncward.connectors.brevo.actions.audience import show_audience
from syncward.connectors.brevo.actions.foresight import Foresight, with_changes
from syncward.connectors.brevo.actions.messages import (
    Person,
    as_stored,
    edit_preview,
    message_preview,
    read_template,
    sender_warnings,
)
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.names import Names
from syncward.connectors.brevo.sightings import records_named
from syncward.core.clock import moment_in_words
from syncward.core.models import Email, Strict

Campaign = dict[str, Any]  # As Brevo gives it.

_STOPPED = ("suspended", "cancelling", "cancelled")


def _path(campaign_id: object) -> str:
    return f"/emailCampaigns/{campaign_id}"


def read_campaign(brevo: Brevo, campaign_id: int) -> Campaign:
    if not (campaign := brevo.find(_path(campaign_id), statistics="globalStats")):
        raise refused("no_such_campaign", "Brevo has no campaign with that id. campaigns.list has them all.")
    return dict(campaign)


def sending_time(campaign: Campaign) -> float:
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
    gist = "draft a campaign"
    where_to_look = "Marketing, then Campaigns"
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

    def sentence(self, names: Names) -> str:
        return f"Draft the campaign \u201c{self.name}\u201d, without sending it"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/emailCampaigns", self.body())

    def lines(self, names: Names) -> list[str]:
        return [f"Subject: {self.subject}"]

    def sightings(self, brevo: Brevo, since: float) -> list[str]:
        return records_named(brevo, "/emailCampaigns", "campaigns", self.name, excludeHtmlContent=True)

    def show_message(self, brevo: Brevo) -> Preview:
        html = self.bound_content(brevo)
        preview = message_preview(self.body() | {"htmlContent": html})
        preview.content = html
        return preview

    def preview(self, brevo: Brevo) -> Preview:
        preview = self.show_message(brevo)
        show_audience(brevo, preview, as_stored(brevo, self.body("sender")).get("recipients", {}))
        preview.warnings += sender_warnings(brevo, self.sender)
        return preview

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        draft = as_stored(brevo, self.body()) | {"id": new_id, "status": "draft", "htmlContent": preview.content}
        return Foresight(brevo, _path(new_id), draft)


class UpdateCampaign(BrevoWrite):
    """Change the given fields of a draft campaign. Nothing is sent, and a scheduled campaign is refused."""

    action = "campaigns.update"
    gist = "edit a draft campaign"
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

    def sentence(self, names: Names) -> str:
        return f"Edit {names.of('campaign', self.campaignId)}, without sending it"

    def lines(self, names: Names) -> list[str]:
        return []

    def show_message(self, brevo: Brevo) -> Preview:
        return message_preview(self.body())

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        # An edit to a scheduled campaign would go out without the approval that a send needs.
        if read_campaign(brevo, self.campaignId).get("status") != "draft":
            raise refused("not_a_draft", "Only a draft can be edited, so nothing was changed. See campaigns.get.")
        return brevo.send("PUT", _path(self.campaignId), self.body("campaignId"))

    def preview(self, brevo: Brevo) -> Preview:
        if not (campaign := brevo.find(_path(self.campaignId), statistics="globalStats")):
            return Preview(warnings=[f"Brevo has no campaign {self.campaignId} now, so this will fail."])
        changes = as_stored(brevo, self.body("campaignId"))
        preview = edit_preview(campaign, changes)
        if self.recipients:
            show_audience(brevo, preview, changes["recipients"])
        if campaign.get("status") != "draft":
            preview.warnings.append(f"The campaign is not a draft (it is {campaign.get('status')}), so this will fail.")
        preview.warnings += sender_warnings(brevo, self.sender)
        return preview

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        return with_changes(brevo, _path(self.campaignId), as_stored(brevo, self.body("campaignId")))


class CancelCampaign(BrevoWrite):
    """Stop a scheduled campaign, and cancel open proposals to send it. It skips the queue, so cannot be a step."""

    action = "campaigns.cancel"
    gist = "stop a campaign"
    risk = "medium"
    when_in_doubt = "repeat"

    campaignId: Id

    def sentence(self, names: Names) -> str:
        return f"Cancel {names.of('campaign', self.campaignId)}"

    def lines(self, names: Names) -> list[str]:
        return []

    def counts_in(self, response: Any) -> dict[str, int]:
        return {} if "was" in response else {"unchanged": 1}

    def stops(self) -> str | None:
        return f"campaign-{self.campaignId}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        status = read_campaign(brevo, self.campaignId).get("status")
        if status in ("sent", "archive"):
            raise refused("campaign_sent", "The campaign has already gone out, so it cannot be cancelled.")
        if status == "draft" or status in _STOPPED:
            return {"campaign": status}
        brevo.send("PUT", f"{_path(self.campaignId)}/status", {"status": "suspended"})
        return {"campaign": "suspended", "was": status}

    def preview(self, brevo: Brevo) -> Preview:
        if not (campaign := brevo.find(_path(self.campaignId), statistics="globalStats")):
            return Preview(warnings=[f"Brevo has no campaign {self.campaignId} now, so this will fail."])
        preview = Preview(facts={"Subject": campaign.get("subject")})
        status = campaign.get("status")
        if status in ("sent", "archive"):
            preview.warnings.append("The campaign has already gone out, so this will fail.")
        elif status == "draft" or status in _STOPPED:
            preview.facts["In Brevo"] = f"It is not scheduled (it is {status}), and stays as it is"
        elif status == "queued" and (due_at := sending_time(campaign)):
            preview.facts["Goes out"] = f"{moment_in_words(due_at, brevo.context.time_zone)}, unless stopped"
        else:
            preview.warnings.append("It may be going out already. What has been sent cannot be called back.")
        return preview


ACTIONS = (ListCampaigns, GetCampaign, CreateCampaign, UpdateCampaign, CancelCampaign)
