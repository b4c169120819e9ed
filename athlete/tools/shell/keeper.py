"""The process that runs one turn's commands and outlives none of them.

It runs on a bare interpreter, inside the sandbox where there is one, so it imports nothing from athlete.
Each line on its input is a request, and the reply is a line of JSON followed by the command's output.
When its input closes, because the turn ended or the bot died, it ends every process below it.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable

MAX_OUTPUT = 8 * 2**20
GRACE_SECONDS = 0.3

started: set[int] = set()
starting = threading.Lock()


def main() -> None:
    if sys.platform == "linux":
        prepare_linux(sandboxed="sandboxed" in sys.argv)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=watch_input, args=(requests,), daemon=True).start()
    try:
        while True:
            request = json.loads(requests.get())
            ending, status, output = run(request["arguments"], request["folder"], request["seconds"])
            reply({"ending": ending, "status": status, "size": len(output), "left": anything_left()}, output)
    finally:
        end_everything()


def reply(header: dict[str, object], body: bytes = b"") -> None:
    sys.stdout.buffer.write(json.dumps(header).encode() + b"\n" + body)
    sys.stdout.buffer.flush()


def prepare_linux(*, sandboxed: bool) -> None:
    import ctypes

    libc = ctypes.CDLL(None)
    libc.prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER: a daemon that detaches stays below this process
    if sandboxed:
        libc.prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE off: commands cannot reach these pipes through /proc
        # The sandbox shares the host's network, and so its abstract sockets. Landlock (Linux 6.12) closes them.
        scopes = (ctypes.c_uint64 * 3)(0, 0, 1)  # LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
        ruleset = libc.syscall(444, scopes, ctypes.c_size_t(ctypes.sizeof(scopes)), 0)  # landlock_create_ruleset
        if ruleset >= 0:
            libc.syscall(446, ruleset, 0)  # landlock_restrict_self
            os.close(ruleset)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # as process 1 it then takes no signal from a command


def watch_input(requests: queue.SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        requests.put(line)
    end_everything()


def run(arguments: list[str], folder: str, seconds: float) -> tuple[str, int, bytes]:
    reading, writing = os.pipe()
    try:
        with starting:
            shell = subprocess.Popen(
                arguments, cwd=folder, stdin=subprocess.DEVNULL, stdout=writing, stderr=writing, start_new_session=True
            )
            started.add(shell.pid)
    except (OSError, ValueError) as error:
        os.close(reading)
        os.close(writing)
        return "exit", 127, str(error).encode(errors="replace")
    reply({"group": shell.pid})

    # A background process keeps the pipe open, so the end of the output is marked instead.
    mark = os.urandom(16)
    output = bytearray()
    endings: list[str] = []
    collected = threading.Event()

    def cut_short(ending: str) -> None:
        endings.append(ending)
        terminate(lambda: [shell.pid] if signal_group(shell.pid, 0) else [])

    def collect() -> None:
        recent = b""
        while chunk := os.read(reading, 65536):  # to the very end, so that a background process never blocks
            if collected.is_set():
                continue
            if len(output) <= MAX_OUTPUT:
                output.extend(chunk)
                if len(output) > MAX_OUTPUT:
                    cut_short("flood")
            recent = recent[-len(mark) :] + chunk
            if mark in recent:
                collected.set()
        os.close(reading)

    threading.Thread(target=collect, daemon=True).start()
    timer = threading.Timer(seconds, cut_short, ["timeout"])
    timer.start()
    status = wait(shell)
    timer.cancel()
    timer.join()
    os.write(writing, mark)
    os.close(writing)
    collected.wait()
    if sys.platform == "win32" or not signal_group(shell.pid, 0):
        started.discard(shell.pid)  # its number may be used again
    return (endings or ["exit"])[0], status, bytes(output.partition(mark)[0][:MAX_OUTPUT])


def wait(shell: subprocess.Popen[bytes]) -> int:
    if sys.platform == "win32":
        return shell.wait()
    while True:
        pid, status = os.wait()  # any child, so that no orphan stays a zombie
        if pid == shell.pid:
            shell.returncode = code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def anything_left() -> bool:
    if sys.platform != "linux":
        return bool(live_groups())
    try:  # on Linux, whatever is left has a child of this process above it
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def end_everything() -> None:
    with starting:
        terminate(live_groups)
        with contextlib.suppress(ChildProcessError):
            while sys.platform != "win32" and os.waitpid(-1, os.WNOHANG)[0]:
                pass
        os._exit(0)


def terminate(groups: Callable[[], list[int]]) -> None:
    """Ask, wait a moment, and then insist until nothing is left."""
    began = time.monotonic()
    for group in groups():
        signal_group(group, signal.SIGTERM)
    while (waited := time.monotonic() - began) < 2 * GRACE_SECONDS and (left := groups()):
        for group in left if waited > GRACE_SECONDS else ():
            signal_group(group, getattr(signal, "SIGKILL", signal.SIGTERM))
        time.sleep(0.002)


def live_groups() -> list[int]:
    if sys.platform != "linux":
        return [group for group in started if signal_group(group, 0)]
    children: dict[int, list[tuple[int, int, bytes]]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent, group = file.read().rpartition(b")")[2].split()[:3]
            children.setdefault(int(parent), []).append((int(name), int(group), state))
    below = list(children.get(os.getpid(), []))
    for pid, _, _ in below:
        below += children.get(pid, [])
    return list({group for _, group, state in below if state != b"Z"} - {os.getpgrp()})


def signal_group(group: int, number: int) -> bool:
    """True if the group exists. Signal 0 only asks."""
    if sys.platform == "win32":
        if number:
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(group)], capture_output=True, check=False)
            started.discard(group)
        return group in started
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    main()
