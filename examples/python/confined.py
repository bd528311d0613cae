"""Runs a command in any tier: run(["make", "test"], timeout=60, options=["-p", "ci.ini"])."""
import json
import os
import selectors
import subprocess
import time
from typing import Callable, NamedTuple, Sequence

STARTS = {("scwrap", "confined"), ("fcboot", "boot"), ("wasiwrap", "start")}


class Result(NamedTuple):
    stdout: bytes
    stderr: bytes
    status: int
    seconds: float
    timed_out: bool


def collect(pipes: dict[int, str], on_output: Callable[[str, bytes], None]) -> dict[str, bytes]:
    """Reads each pipe to its end."""
    chunks: dict[str, list[bytes]] = {name: [] for name in pipes.values()}
    with selectors.DefaultSelector() as selector:
        for fd, name in pipes.items():
            selector.register(fd, selectors.EVENT_READ, name)
        while selector.get_map():
            for key, _ in selector.select():
                chunk = os.read(key.fd, 65536)
                chunks[key.data].append(chunk)
                if not chunk:
                    selector.unregister(key.fd)
                elif key.data != "events":
                    on_output(key.data, chunk)
    return {name: b"".join(parts) for name, parts in chunks.items()}


def run(command: Sequence[str], timeout: float = 60, options: Sequence[str] = (),
        on_output: Callable[[str, bytes], None] = lambda stream, chunk: None) -> Result:
    """Raises RuntimeError if the sandbox refused or failed. The command cannot forge events."""
    began = time.monotonic()
    reader, writer = os.pipe()
    words = ["cordon", *options, f"--events-fd={writer}", f"--timeout={timeout:.3f}", "--",
             *command]
    with open(reader, "rb"), open(writer, "wb") as far_end, subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            pass_fds=[writer]) as child:
        far_end.close()
        assert child.stdout and child.stderr
        got = collect({child.stdout.fileno(): "stdout", child.stderr.fileno(): "stderr",
                       reader: "events"}, on_output)
    events = [json.loads(line) for line in got["events"].splitlines()]
    ends = {event["reason"] for event in events if event["event"] == "end"}
    # A joiner's one event names the tier of the sandbox that ran the command.
    started = any((event["tool"], event["event"]) in STARTS or "tier" in event for event in events)
    if "time-limit" not in ends and (not started or not ends or "failure" in ends):
        raise RuntimeError(got["stderr"].decode(errors="replace").strip())
    return Result(got["stdout"], got["stderr"], child.returncode, time.monotonic() - began,
                  "time-limit" in ends)
