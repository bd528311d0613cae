"""Runs a command in any tier: run(["make", "test"], timeout=60, options=["-p", "ci.ini"])."""
import json
import subprocess
import tempfile
from datetime import datetime
from typing import NamedTuple, Sequence

STARTS = {("scwrap", "confined"), ("fcboot", "boot"), ("wasiwrap", "start")}


class Result(NamedTuple):
    output: bytes
    status: int
    seconds: float
    timed_out: bool


def run(command: Sequence[str], timeout: float = 60, options: Sequence[str] = ()) -> Result:
    """Raises RuntimeError if the sandbox refused or failed. The command cannot forge events."""
    with tempfile.NamedTemporaryFile() as log:
        done = subprocess.run(
            ["cordon", *options, "--events", log.name, f"--timeout={timeout:.3f}", "--", *command],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        events = [json.loads(line) for line in log]
    starts = [event for event in events if (event["tool"], event["event"]) in STARTS]
    ends = {event["reason"]: event for event in events if event["event"] == "end"}
    if "time-limit" not in ends and (not starts or not ends or "failure" in ends):
        raise RuntimeError(done.stdout.decode(errors="replace").strip())
    times = [datetime.fromisoformat(event["time"]).timestamp() for event in starts + events]
    return Result(done.stdout, events[-1]["status"], times[-1] - times[0], "time-limit" in ends)
