"""What a files connection offers."""

from collections.abc import Iterator
from typing import Any

from syncward.connectors.context import Context
from syncward.connectors.files.formats import read_header
from syncward.connectors.files.locate import locate
from syncward.connectors.files.locations import is_data_file
from syncward.connectors.files.text import text_of
from syncward.core.errors import Refusal


def describe_files(context: Context, url: str, skip: int) -> Iterator[dict[str, Any]]:
    location = locate(url, context.folder, context.budget)
    for path in sorted(filter(is_data_file, location.names("")))[skip:]:
        context.budget.check()
        try:
            with location.open(path) as file:
                fields = read_header(path, *text_of(path, file.stream, None, None))
        except Refusal as refusal:
            yield {"path": path, "problem": refusal.message}
        else:
            yield {"path": path, "fields": fields}
