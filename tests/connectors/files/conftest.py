import pytest

from syncward.connectors.files.connector import FilesConnector
from syncward.connectors.files.settings import FilesSource
from syncward.connectors.files.source import FileSource
from syncward.core.clock import Budget
from syncward.core.digests import Digests
from syncward.platform.aws.clients import client
from syncward.records.table import Table
from syncward.runtime import Runtime


class Exports:
    """A connection's folder, and sources that read from it."""

    url = "exports"

    def __init__(self, platform):
        self.platform = platform
        self.budget = Budget(platform.clock)
        self.root = platform.folder / "exports"
        self.root.mkdir()

    def put(self, name, content):
        self._store(name, content.encode() if isinstance(content, str) else content)

    def source(self, path, fields=("id", "email"), encoding=None):
        runtime = Runtime(self.platform, Table(self.platform), Digests("secret"), self.budget)
        context = runtime.context_for("exports", FilesConnector(type="files", url=self.url))
        settings = FilesSource(connection="exports", path="a.csv", encoding=encoding)
        settings = settings.model_copy(update={"path": path})  # Unchecked, since the source must not rely on that.
        return FileSource(context, self.url, settings, fields)

    def read(self, content, fields=("id", "email"), name="a.csv", encoding=None):
        """Each record as its line, then its values or what is wrong with it."""
        self.put(name, content)
        return [
            (line, page.problems[index].reason if index in page.problems else row)
            for page in self.source(name, fields, encoding).everything(name)
            for index, (line, row) in enumerate(zip(page.locators, page.rows, strict=True))
        ]

    def _store(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)


class S3Exports(Exports):
    url = "s3://shop-exports/daily"

    def __init__(self, platform):
        super().__init__(platform)
        client("s3").create_bucket(Bucket="shop-exports")

    def _store(self, name, content):
        client("s3").put_object(Bucket="shop-exports", Key=f"daily/{name}", Body=content)


@pytest.fixture
def folder(local_platform):
    return Exports(local_platform)


@pytest.fixture
def bucket(aws_platform):
    return S3Exports(aws_platform)


@pytest.fixture(params=["folder", "bucket"])
def exports(request):
    return request.getfixturevalue(request.param)
