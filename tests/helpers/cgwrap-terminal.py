"""Drives an interactive shell on a terminal of its own, with jobs under the wrapper in argv."""
import fcntl
import os
import pty
import select
import struct
import sys
import termios
import time

wrapper = " ".join(sys.argv[1:])
pid, terminal = pty.fork()
if pid == 0:
    os.environ.update(PS1="outer> ", TERM="dumb")
    os.execvp("bash", ["bash", "--norc", "--noediting", "-i"])
unread = b""


def expect(text):
    global unread
    while text.encode() not in unread:
        if not select.select([terminal], [], [], 60)[0]:
            sys.exit(f"expected {text!r}, got {unread!r}")
        unread += os.read(terminal, 4096)
    unread = unread.split(text.encode(), 1)[1]


def send(keys, *answers):
    os.write(terminal, keys.encode())
    for answer in answers:
        expect(answer)


def await_stop():
    """The shell waits only for the wrapper. Its command could still take the next key."""
    with open("pid") as file:
        stat = f"/proc/{file.read().strip()}/stat"
    for _ in range(1200):
        with open(stat) as file:
            if ") T " in file.read():
                return
        time.sleep(0.05)
    sys.exit("the command did not stop")


expect("outer> ")

# A job reads the terminal, sees a resize, stops, resumes and is interrupted.
job = "trap \"stty size\" WINCH; echo $$ >pid; echo rea$1; "
job += "while :; do read -r x && echo got-$x; done"
send(f"{wrapper} sh -c '{job}' - dy; echo went-$((1+1))\n", "ready")
send("one\n", "got-one")
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
expect("31 97")
send("\x1a", "Stopped", "outer> ")
await_stop()
send("fg\n", "done")
send("two\n", "got-two")
send("\x03", "outer> ")
send("echo status-$?\n", "status-130", "outer> ")

# A background job that reads the terminal stops, and reads once it is in the foreground.
send(f"{wrapper} sh -c 'read -r x; echo got-$x' & wait $!\n", "Stopped", "outer> ")
send("fg\n", "read -r")
send("three\n", "got-three", "outer> ")

# An interactive shell inside has job control of its own, and hands the terminal back.
send(f"PS1=in'ner> ' {wrapper} bash --norc --noediting -i\n", "inner> ")
send("sh -c 'echo rea$0; exec sleep 300' dy\n", "ready")
send("\x1a", "Stopped", "inner> ")
send("kill -KILL %1; wait; disown -a; exit 7\n", "outer> ")
send("echo status-$?\n", "status-7")
