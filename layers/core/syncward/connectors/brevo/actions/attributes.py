"""The attributes that the account's contacts can have."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from syncward.connectors.actions import Attempt, Preview
from syncward.connectors.brevo.action import BrevoWrite, UnpagedRead, refused
from syncward.connectors.brevo.actions.foresight import Foresight
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.names import Names
from syncward.core.models import Strict

Label = Annotated[str, Field(min_length=1, max_length=200)]


class ListAttributes(UnpagedRead):
    """Every contact attribute, with its type and any options."""

    action = "attributes.list"
    path = "/contacts/attributes"
    records = "attributes"


class Choice(Strict):
    value: int = Field(description="What a contact stores")
    label: Label


class CreateAttribute(BrevoWrite):
    """Add a contact attribute. If the same one exists already, nothing changes."""

    action = "attributes.create"
    gist = "add a contact attribute"
    risk = "low"
    when_in_doubt = "repeat"

    attributeName: Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,49}$", to_upper=True)]
    attributeCategory: Literal["normal", "category"] = "normal"
    type: Literal["text", "date", "float", "boolean", "multiple-choice"] | None = Field(
        None, description="For a normal attribute"
    )
    multiCategoryOptions: list[Label] | None = Field(None, min_length=1, description="For a multiple choice")
    enumeration: list[Choice] | None = Field(None, min_length=1, description="For a category")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        is_category = self.attributeCategory == "category"
        if is_category != bool(self.enumeration) or is_category == bool(self.type):
            raise ValueError("needs either a `type`, or the `attributeCategory` category with an `enumeration`")
        if (self.type == "multiple-choice") != bool(self.multiCategoryOptions):
            raise ValueError("`multiCategoryOptions` and the type multiple-choice go together")
        return self

    def sentence(self, names: Names) -> str:
        return f"Add the contact attribute {self.attributeName} ({self.type or 'category'})"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        for existing in brevo.get("/contacts/attributes")["attributes"]:
            if existing["name"] == self.attributeName:
                if not self._is_same_as(existing):
                    raise refused("attribute_exists", "The account has another attribute of that name. Choose another.")
                return None
        path = f"/contacts/attributes/{self.attributeCategory}/{self.attributeName}"
        return brevo.send("POST", path, self.body("attributeName", "attributeCategory"))

    def preview(self, brevo: Brevo) -> Preview:
        for existing in brevo.get("/contacts/attributes")["attributes"]:
            if existing["name"] == self.attributeName and not self._is_same_as(existing):
                return Preview(warnings=["This will fail. The account has another attribute of that name."])
        return Preview()

    def new_fields(self) -> list[str]:
        return [self.attributeName]

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        added = {"name": self.attributeName, "category": self.attributeCategory}
        added |= self.body("attributeName", "attributeCategory")
        existing = brevo.get("/contacts/attributes")["attributes"]
        return Foresight(brevo, "/contacts/attributes", {"attributes": [*existing, added]})

    def _is_same_as(self, existing: dict[str, Any]) -> bool:
        choices = {(choice.get("value"), choice.get("label")) for choice in existing.get("enumeration") or ()}
        return (
            existing.get("category") == self.attributeCategory
            and self.type in (None, existing.get("type"))
            and set(existing.get("multiCategoryOptions") or ()) == set(self.multiCategoryOptions or ())
            and choices == {(choice.value, choice.label) for choice in self.enumeration or ()}
        )


ACTIONS = (ListAttributes, CreateAttribute)
