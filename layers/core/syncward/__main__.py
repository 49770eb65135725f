"""Where the `syncward` command starts."""

import gc

from syncward.core.startup import trim_start_up


def start() -> None:
    trim_start_up()
    from syncward.cli.main import main

    try:
        main()
    finally:
        gc.freeze()  # Nothing is gained by collecting on the way out.


if __name__ == "__main__":
    start()
