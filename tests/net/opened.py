"""A client for opened hosts that says exactly what a test wants: opened.py ACTION ARG...

send HOST[:PORT] TEXT [TLS-NAME]   sends TEXT, with \\r and \\n as such, and prints all that comes
drip HOST TEXT                     the same, a byte a record
frames HOST TEXT                   opens a WebSocket with TEXT, and prints each message
strict HOST                        connects under the checks of Python 3.13, prints the days left
"""

import socket
import ssl
import sys
import time


def connect(place, name=None, strict=False):
    host, _, port = place.partition(":")
    plain = socket.create_connection((host, int(port or 443)))
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if port == "80":
        return plain
    context = ssl.create_default_context()
    if strict:
        context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context.wrap_socket(plain, server_hostname=name or host)


def unescape(text):
    return text.replace("\\r", "\r").replace("\\n", "\n").encode()


def print_all(channel):
    while data := channel.recv(65536):
        sys.stdout.buffer.write(data)


def send(place, text, name=None):
    channel = connect(place, name)
    channel.sendall(unescape(text))
    print_all(channel)


def drip(place, text):
    channel = connect(place)
    for byte in unescape(text):
        channel.sendall(bytes([byte]))
        time.sleep(0.001)
    print_all(channel)


def frames(place, text):
    channel = connect(place)
    channel.sendall(unescape(text))
    stream = channel.makefile("rb")
    print(stream.readline().decode().strip())
    while stream.readline().strip():
        pass
    message, has_spoken = b"", False
    while len(head := stream.read(2)) == 2:
        data = stream.read(head[1])
        if head[0] & 8:
            print("ping", data.decode())
            continue
        message += data
        if head[0] & 0x80:
            print("message", message.decode())
            message = b""
            if not has_spoken:
                channel.sendall(b"\x81\x85\0\0\0\0hello")
            has_spoken = True


def strict(place):
    ends = ssl.cert_time_to_seconds(connect(place, strict=True).getpeercert()["notAfter"])
    print(int(ends - time.time()) // 86400)


globals()[sys.argv[1]](*sys.argv[2:])
