"""Runs a program, and ends it with all that it started as soon as either it or the bot is gone.

It runs on a bare interpreter. Its arguments are a pipe that only the bot holds open, the writing end of the program's
input, the keeper's file, and the command. It keeps that input open: a program would take its end for a failed call,
record that of a command that did run, and ask the model what to do next.
"""

import os
import sys


def main() -> None:
    lifeline, keeper_file, command = int(sys.argv[1]), sys.argv[3], sys.argv[4:]
    for pipe in (lifeline, int(sys.argv[2])):
        os.set_inheritable(pipe, False)
    program = os.posix_spawn(command[0], command, os.environ, setsid=True)  # first, so that it starts while this loads
    os.close(0)
    os.close(1)

    import contextlib
    import runpy
    import threading

    keeper = runpy.run_path(keeper_file)
    keeper["started"].add(program)
    if sys.platform == "linux":
        keeper["prepare_linux"](sandboxed=False)
    threading.Thread(target=lambda: (os.read(lifeline, 1), keeper["end_everything"]()), daemon=True).start()
    with contextlib.suppress(ChildProcessError):
        while os.wait()[0] != program:
            pass
    keeper["end_everything"]()


if __name__ == "__main__":
    main()
