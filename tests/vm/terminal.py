"""Drives an interactive shell that the command line starts, on a terminal of its own."""
import fcntl
import os
import pty
import struct
import sys
import termios

pid, terminal = pty.fork()
if pid == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
seen = b""


def resize(rows, columns):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))


def expect(text):
    global seen
    while text not in seen:
        more = os.read(terminal, 4096)
        sys.stdout.buffer.write(more)
        seen += more
    seen = seen.split(text, 1)[1]


def enter(line, answer):
    os.write(terminal, line + b"\n")
    expect(answer)


modes = termios.tcgetattr(terminal)
resize(30, 100)
expect(b"ready>")
enter(b"stty size; tty", b"30 100")
expect(b"/dev/pts/")
resize(40, 120)
enter(b"until [ \"$(stty size)\" = '40 120' ]; do sleep 0.1; done; echo re''sized", b"resized")

enter(b"sh -c 'echo sl\"\"eeping; exec sleep 600'", b"sleeping")
os.write(terminal, b"\x1a")
expect(b"Stopped")
enter(b"kill -9 %1; sh -c 'echo ag\"\"ain; exec sleep 600'", b"again")
os.write(terminal, b"\x03")
expect(b"ready>")
enter(b"echo status $?", b"status 130")

keeper = os.open(f"/proc/{pid}/fd/0", os.O_RDWR | os.O_NOCTTY)
os.write(terminal, b"exit 7\n")
assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7
assert termios.tcgetattr(terminal) == modes, "the terminal was left raw"
