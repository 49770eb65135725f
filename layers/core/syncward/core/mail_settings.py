"""The `[mail]` table of the configuration."""

from typing import Self

from pydantic import Field, model_validator

from syncward.core.models import Email, SecretReference, Strict


class MailSettings(Strict):
    sender: Email = "syncward@localhost.localdomain"
    smtp_host: str | None = None
    smtp_port: int = Field(587, ge=1, le=65535, description="465 means TLS from the start; any other, STARTTLS")
    smtp_user: str | None = None
    smtp_password: SecretReference | None = None

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if bool(self.smtp_user) != bool(self.smtp_password):
            raise ValueError("needs both `smtp_user` and `smtp_password`, or neither")
        return self
