"""The handlers behind functions/. Each module imports only what its own functions need."""

from syncward.core.startup import trim_start_up

trim_start_up()
