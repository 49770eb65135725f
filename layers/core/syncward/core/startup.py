"""Settings for a process of Syncward's own, made before its libraries are imported."""

import gc
import os
import sys


def trim_start_up() -> None:
    # httpx would import click, rich and pygments for a command line of its own, and does without if it cannot.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # pydantic would search every installed package for plugins, and could hand them the values that it validates.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "true")
    # Imports and batches make many objects and few cycles, so the default threshold only wastes time.
    gc.set_threshold(200_000)
