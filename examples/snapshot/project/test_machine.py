"""What each of the commands runs. COMMAND is its number, and EARLIER how many left a mark."""
import os
import socket
from pathlib import Path

import pytest

MARKS = Path("/var/tmp/marks")


def test_it_sees_the_marks_of_its_own_machine_alone() -> None:
    MARKS.mkdir(exist_ok=True)
    assert len(list(MARKS.iterdir())) == int(os.environ["EARLIER"])
    (MARKS / os.environ["COMMAND"]).touch()


def test_the_registry_is_out_of_reach() -> None:
    with pytest.raises(socket.gaierror):
        socket.getaddrinfo("host.cordon.internal", 80)
    assert len(Path("/proc/net/route").read_text().splitlines()) <= 1
