"""Where the commands look when no option says otherwise."""

from pathlib import Path

DEFAULT_CONFIG = Path("syncward.toml")
DEFAULT_STATE = Path(".syncward")
