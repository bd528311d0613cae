"""Runs a command on a terminal and answers it: typist.py [WAIT-FOR TYPE]... -- COMMAND [ARG]...

It prints what the terminal showed, and exits as the command did. TYPE is followed by Enter.
"""

import os
import pty
import signal
import sys

split = sys.argv.index("--")
script, command = sys.argv[1:split], sys.argv[split + 1:]
pid, terminal = pty.fork()
if pid == 0:
    os.execvp(command[0], command)
signal.alarm(50)
unmatched = b""
while True:
    try:
        shown = os.read(terminal, 65536)
    except OSError:
        break
    sys.stdout.buffer.write(shown)
    sys.stdout.flush()
    unmatched += shown
    while script and script[0].encode() in unmatched:
        unmatched = unmatched.partition(script[0].encode())[2]
        os.write(terminal, script[1].encode() + b"\r")
        del script[:2]
status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
sys.exit(status if status >= 0 else 128 - status)
