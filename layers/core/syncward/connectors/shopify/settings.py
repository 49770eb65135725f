"""The settings of a Shopify connection, and of a sync that reads from one or writes to it."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from syncward.connectors.connector import Connector, DestinationSettings, SourceSettings
from syncward.core.models import SecretReference, Url


class ObjectSettings(SourceSettings):
    object: Literal["customers", "products", "orders", "abandoned_checkouts"]
    ready_made: bool | None = Field(None, description="false turns the ready-made mapping off")
    sms: bool | None = Field(None, description="true adds customers' phone numbers, with their SMS consent")
    lookback_seconds: int | None = Field(None, ge=0, description="How far each pass reads back; 600 if unset")


class ConsentSettings(DestinationSettings):
    object: Literal["consent"]

    @property
    def takes_opt_outs(self) -> bool:
        return True

    @property
    def dated_by(self) -> str:
        return "modifiedAt"

    @property
    def name_fields(self) -> Sequence[str]:
        return ("firstName", "lastName")


class ShopSettings(Connector):
    type: Literal["shopify"]
    url: Url = Field(description="Such as https://my-shop.myshopify.com")
    access_token: SecretReference | None = None
    client_id: str | None = None
    client_secret: SecretReference | None = None

    @model_validator(mode="after")
    def _one_credential(self) -> Self:
        if bool(self.access_token) == bool(self.client_id and self.client_secret):
            raise ValueError("needs either `access_token`, or `client_id` and `client_secret`")
        return self
