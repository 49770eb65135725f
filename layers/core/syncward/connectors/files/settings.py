"""Which file a sync reads, and how."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from syncward.connectors.connector import SourceSettings
from syncward.connectors.files.locations import check_path


def _checked_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError('is not an encoding such as "utf-8", "cp1252" or "utf-16"') from None
    return name


class FilesSource(SourceSettings):
    locator_name = "line"

    path: str = Field(min_length=1, description="A file, or a folder that ends in /")
    encoding: Annotated[str, AfterValidator(_checked_encoding)] | None = Field(
        None, description="If not UTF-8 or UTF-16"
    )
    sheet: str | None = Field(None, description="Of a workbook that has several")
    blanks: list[str] | None = Field(None, description="Values that mean none. NULL, #N/A and the like if unset")

    def model_post_init(self, context: Any) -> None:
        check_path(self.path)
