"""Runs one function in a process of its own, which can be killed at once and takes its libraries' memory with it."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import os
import pickle
import signal
import sys
import threading
from typing import Any

MAX_MEMORY = 3 * 2**30
_AT_ONCE = asyncio.Semaphore(4)


class ChildDied(Exception):
    pass


async def in_child(function: str, *arguments: object, seconds: float, memory: int | None = MAX_MEMORY) -> Any:
    """`function` is `module:name`, so the caller need not import it. Raises `TimeoutError` and `ChildDied`."""
    async with _AT_ONCE:
        return await _call(function, arguments, seconds, memory)


async def _call(function: str, arguments: object, seconds: float, memory: int | None) -> Any:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__),  # -P: never import from the project folder
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={name: value for name, value in os.environ.items() if not name.upper().startswith("ATHLETE_")},
        start_new_session=True,  # Ctrl-C is the parent's to handle
    )
    assert process.stdin and process.stdout
    try:
        async with asyncio.timeout(seconds):
            process.stdin.write(pickle.dumps((function, arguments, memory)))
            answer = await process.stdout.read()
    finally:
        process.stdin.close()
        with contextlib.suppress(ProcessLookupError):
            if process.returncode is None:  # not process.kill(), which can reap it behind asyncio's back
                os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        await process.wait()
    if not answer:
        raise ChildDied("it crashed, or ran out of memory")
    failure, result = pickle.loads(answer)
    if failure:
        raise ChildDied(failure)
    return result


def _main() -> None:
    function, arguments, memory = pickle.load(sys.stdin.buffer)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not mix with the answer
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()  # the parent has gone
    if memory and sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    module, _, name = function.partition(":")
    try:
        answer = "", getattr(importlib.import_module(module), name)(*arguments)
    except Exception as error:  # noqa: BLE001 - the parent raises it again
        answer = f"{type(error).__name__}: {error}", None
    answers.write(pickle.dumps(answer))
    answers.close()
    os._exit(0)


if __name__ == "__main__":
    _main()
