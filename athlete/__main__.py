"""Starts the `athlete` command."""

import atexit
import gc


def main() -> None:
    # Imports make many objects and little garbage, so collecting during them or at exit is a third of a short command.
    gc.disable()  # until a channel is served
    atexit.register(gc.freeze)
    from athlete.cli import app

    app(prog_name="athlete")


if __name__ == "__main__":
    main()
