#!/usr/bin/python3
"""Stands in for QEMU with a guest that misbehaves.

The root image says how: its first line names a function below, and a layer follows at 2048.
"""
import os
import socket
import struct
import time

HELLO, REQUEST, START, DATA, END, CREDIT, CLOSE, SIGNAL, ALIVE, RESIZE, EXIT = range(1, 12)
PAYLOAD = 65536
WINDOW = 4 * PAYLOAD

channel = socket.socket(fileno=5)
incoming = channel.makefile("rb")
with open("root", "rb") as image:
    manner = image.readline().decode().strip()
    image.seek(2048)
    layer = image.read()


def send(kind, stream=0, job=0, value=0, payload=b""):
    channel.sendall(struct.pack("<BBHII", kind, stream, job, value, len(payload)) + payload)


def receive():
    kind, _, job, value, length = struct.unpack("<BBHII", incoming.read(12))
    return kind, job, value, incoming.read(length)


def finish(job, status=0):
    send(END, 1, job)
    send(END, 2, job)
    send(EXIT, 0, job, status)


def await_job(wanted):
    """Lets every job before the wanted one succeed."""
    while True:
        kind, job, _, payload = receive()
        if kind == REQUEST:
            request = payload
        elif kind == START and request.startswith(b"action=" + wanted):
            return job
        elif kind == START:
            finish(job)


def forever(*frame):
    while True:
        send(*frame)


def pour(job):
    """Sends output for ever, within the rules."""
    credit = WINDOW
    while True:
        while credit >= PAYLOAD:
            send(DATA, 1, job, 0, bytes(PAYLOAD))
            credit -= PAYLOAD
        kind, _, value, _ = receive()
        if kind == CLOSE:
            return finish(job)
        credit += value if kind == CREDIT else 0


def send_layer(job):
    send(DATA, 1, job, 0, layer)
    finish(job)


def shout(job):
    for _ in range(2000):
        os.write(1, b"x" * PAYLOAD + b"\n")
    os.write(1, b"\x1b]0;title\x07last words\n")
    os._exit(0)


def cut_short(job):
    send(DATA, 1, job, 0, layer[:1024])
    os._exit(0)


AT_RUN = {
    "noise": lambda job: channel.sendall(b"GET / HTTP/1.1\r\n\r\n"),
    "oversized": lambda job: channel.sendall(struct.pack("<BBHII", DATA, 1, job, 0, 2**32 - 1)),
    "empty-frames": lambda job: forever(DATA, 1, job),
    "past-credit": lambda job: forever(DATA, 1, job, 0, bytes(PAYLOAD)),
    "credit-flood": lambda job: forever(CREDIT, 0, job, 1),
    "answer-flood": lambda job: forever(ALIVE, 0, job),
    "greeting-flood": lambda job: forever(HELLO, 0, 0, 1),
    "wrong-job": lambda job: send(DATA, 1, job + 1, 0, b"x"),
    "wrong-way": lambda job: send(DATA, 0, job, 0, b"x"),
    "own-request": lambda job: send(REQUEST, 0, job, 0, b"action=run\0"),
    "exit-flood": lambda job: forever(EXIT, 0, job),
    "wild-status": lambda job: finish(job, 256),
    "hang": lambda job: send(DATA, 1, job, 0, b"hanging\n"),
    "endless-output": pour,
    "shout": shout,
}
AT_GET = {
    "endless-layer": pour,
    "layer": send_layer,
    "cut-layer": cut_short,
    "hang-at-get": lambda job: send(DATA, 2, job, 0, b"hanging\n"),
}

if manner == "old":
    send(HELLO, value=99)
elif manner != "mute":
    send(HELLO, value=1)
    if manner == "hang-at-put":
        send(DATA, 2, await_job(b"put"), 0, b"hanging\n")
    elif manner in AT_RUN:
        AT_RUN[manner](await_job(b"run"))
    else:
        AT_GET[manner](await_job(b"get"))
time.sleep(600)
