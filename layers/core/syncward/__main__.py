"""Where the `syncward` command starts."""

import gc

from syncward.core.startup import trim_start_up


def start() -> None:
    trim_start_up()
    try:
        from syncward.cli.main import main

        gc.freeze()  # What the imports made lasts, so no collection needs to walk through it.
        main()
    except KeyboardInterrupt:  # During the imports, before a command can take it.
        raise SystemExit(130) from None
    finally:
        gc.freeze()  # Nothing is gained by collecting on the way out.


if __name__ == "__main__":
    start()
