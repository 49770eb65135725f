"""CSV and JSON Lines files, in a folder or in S3."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from syncward.connectors.connector import CheckResult, Connector, SourceSettings
from syncward.connectors.context import Context
from syncward.connectors.files.locate import locate
from syncward.connectors.files.locations import check_path, is_data_file
from syncward.connectors.sources import Source


def _checked_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError('is not an encoding such as "utf-8", "cp1252" or "utf-16"') from None
    return name


class FilesSource(SourceSettings):
    locator_name = "line"

    path: str = Field(min_length=1, description="A file, or a folder that ends in /")
    encoding: Annotated[str, AfterValidator(_checked_encoding)] | None = Field(None, description="UTF-8 if unset")

    def model_post_init(self, context: Any) -> None:
        check_path(self.path)


class FilesConnector(Connector):
    title = "Files"
    source_settings = FilesSource

    type: Literal["files"]
    url: str = Field(description="A folder, relative to this file, or s3://bucket/prefix")

    def open_source(self, context: Context, settings: FilesSource, fields: Sequence[str]) -> Source:
        from syncward.connectors.files.source import FileSource

        return FileSource(context, self.url, settings.path, settings.encoding, fields)

    def describe(self, context: Context, skip: int, limit: int) -> Iterator[dict[str, Any]]:
        from syncward.connectors.files.describe import describe_files

        return describe_files(context, self.url, skip)

    def check(self, context: Context) -> Iterator[CheckResult]:
        names = locate(self.url, context.folder, context.budget).names("")
        yield "ok", f"It can be read. Its files: {sum(map(is_data_file, names))}."

    def storage_url(self) -> str:
        return self.url
