"""terminal.py COMMAND... <SCRIPT: plays a person at a new terminal.

Lines of the script: "type TEXT" (with Enter), "key c" (Ctrl-C), "resize ROWS COLUMNS",
"see REGEX" and "exit STATUS".
"""
import fcntl
import os
import pty
import re
import select
import struct
import sys
import termios
import time

script = sys.stdin.read().splitlines()
pid, master = pty.fork()
if pid == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
screen = ""
seen = 0


def read():
    global screen
    if not select.select([master], [], [], 90)[0]:
        sys.exit(f"nothing more after:\n{screen}")
    try:
        data = os.read(master, 4096)
    except OSError:
        data = b""
    screen += data.decode(errors="replace")
    return data


def activity():
    """Each process of the terminal's session, with its state and how often it has slept."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            if os.getsid(int(name)) != pid:
                continue
            with open(f"/proc/{name}/status", errors="replace") as file:
                status = file.read()
        except OSError:
            continue
        found.append(re.findall(r"^(?:State|voluntary_ctxt_switches):\s(\w+)", status, re.M))
    return found


def settle():
    """A person is slower than the moment in which any shell loses a key while it moves a job."""
    deadline = time.monotonic() + 10
    before = None
    while time.monotonic() < deadline:
        now = activity()
        if now == before and all(state not in "RD" for state, *_ in now):
            return
        before = now
        time.sleep(0.01)


for line in script:
    verb, _, rest = line.strip().partition(" ")
    if verb == "type":
        os.write(master, rest.encode() + b"\n")
    elif verb == "key":
        settle()
        os.write(master, bytes([ord(rest) & 0x1F]))
    elif verb == "resize":
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", *map(int, rest.split()), 0, 0))
    elif verb == "see":
        while not (match := re.search(rest, screen[seen:], re.DOTALL)):
            if not read():
                sys.exit(f"never saw {rest} in:\n{screen}")
        seen += match.end()
    elif verb == "exit":
        while read():
            pass
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if status != int(rest):
            sys.exit(f"status {status} after:\n{screen}")
print(screen)
