"""The checked-in files that are made from the models. `make generate` rewrites them."""

import json
from pathlib import Path

from syncward.core.config import config_schema
from syncward.tools import names
from syncward.tools.listing import make_listing
from tests import reference

DOCS = Path(__file__).parents[1] / "docs"


def generated_files():
    return {
        names.LISTING_FILE: json.dumps(make_listing(), indent=1) + "\n",
        DOCS / "syncward.schema.json": json.dumps(config_schema(), indent=1) + "\n",
        DOCS / "tools.md": reference.tools_page(),
        DOCS / "actions.md": reference.actions_page(),
        DOCS / "reasons.md": reference.reasons_page(),
    }


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.write_text(content, encoding="utf-8")
