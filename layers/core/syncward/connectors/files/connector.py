"""CSV, JSON Lines and workbooks, in a folder or in S3."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import Field

from syncward.connectors.connector import CheckResult, Connector
from syncward.connectors.context import Context
from syncward.connectors.files.locate import locate
from syncward.connectors.files.locations import is_data_file
from syncward.connectors.files.settings import FilesSource
from syncward.connectors.sources import Source


class FilesConnector(Connector):
    title = "Files"
    source_settings = FilesSource

    type: Literal["files"]
    url: str = Field(description="A folder, relative to this file, or s3://bucket/prefix")

    def open_source(self, context: Context, settings: FilesSource, fields: Sequence[str]) -> Source:
        from syncward.connectors.files.source import FileSource

        return FileSource(context, self.url, settings, fields)

    def describe(self, context: Context, skip: int, limit: int) -> Iterator[dict[str, Any]]:
        from syncward.connectors.files.describe import describe_files

        return describe_files(context, self.url, skip)

    def check(self, context: Context) -> Iterator[CheckResult]:
        names = locate(self.url, context.folder, context.budget).names("")
        yield "ok", f"It can be read. Its files: {sum(map(is_data_file, names))}."

    def storage_url(self) -> str:
        return self.url
