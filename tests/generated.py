"""The checked-in files that are made from the models. `make generate` rewrites them."""

import json

from syncward.tools import names
from syncward.tools.listing import make_listing


def generated_files():
    return {names.LISTING_FILE: json.dumps(make_listing(), indent=1) + "\n"}


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.write_text(content, encoding="utf-8")
