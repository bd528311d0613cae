"""Clients that do what curl cannot: client.py FUNCTION [ARGUMENT]..."""

import codecs
import contextlib
import fcntl
import hashlib
import os
import pty
import re
import select
import signal
import socket
import ssl
import struct
import sys
import threading
import time

SERVER = "203.0.113.10"
TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x2, 0x1000
TYPES = {"A": 1, "TXT": 16, "AAAA": 28, "SRV": 33, "HTTPS": 65}
STATUSES = {0: "NOERROR", 1: "FORMERR", 2: "SERVFAIL", 3: "NXDOMAIN"}
socket.setdefaulttimeout(float(os.environ.get("PATIENCE", 20)))


def unescape(text):
    return codecs.decode(text, "unicode_escape").encode("latin-1")


def connect(target):
    host, _, port = target.rpartition(":")
    channel = socket.create_connection((host.strip("[]"), int(port)))
    channel.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)
    return channel


def read_all(channel):
    data = b""
    try:
        while more := channel.recv(65536):
            data += more
    except ConnectionResetError:
        data += b"[reset]"
    return data


def question(name, kind):
    labels = b"".join(bytes([len(label)]) + label for label in map(unescape, name.split(".")))
    return struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, kind, 1)


def dns(name, kind="A", transport="udp", server="203.0.113.53"):
    """Prints the status and the addresses. There is no second try."""
    query = question(name, TYPES[kind])
    if transport == "tcp":
        with connect(f"{server}:53") as channel:
            for byte in struct.pack(">H", len(query)) + query:
                channel.send(bytes([byte]))
            channel.shutdown(socket.SHUT_WR)
            answer = read_all(channel)[2:]
    else:
        family = socket.AF_INET6 if ":" in server else socket.AF_INET
        with socket.socket(family, socket.SOCK_DGRAM) as channel:
            channel.connect((server, 53))
            channel.send(query)
            answer = channel.recv(512)
    assert answer[12:len(query)] == query[12:], "the question came back changed"
    found, rest = [], answer[len(query):]
    while rest:
        size = rest[11]
        family = socket.AF_INET if size == 4 else socket.AF_INET6
        found.append(socket.inet_ntop(family, rest[12:12 + size]))
        rest = rest[12 + size:]
    print(STATUSES[answer[3] & 15], *found)


def talk(target, *parts):
    """Sends each part, or waits: @N for N seconds, @read for an answer. Prints what comes back."""
    with connect(target) as channel:
        with contextlib.suppress(OSError):
            for part in parts:
                if part == "@read":
                    sys.stdout.buffer.write(channel.recv(65536))
                elif part.startswith("@"):
                    time.sleep(float(part[1:]))
                else:
                    channel.sendall(unescape(part))
            channel.shutdown(socket.SHUT_WR)
        sys.stdout.buffer.write(read_all(channel))


def stall(count, log):
    """Asks for names that the resolver never answers, and returns when it has heard of them all."""
    names = [f"never{number}.a.test" for number in range(int(count))]
    channels = [connect(f"{name}:80") for name in names]
    for name, channel in zip(names, channels):
        channel.sendall(f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n".encode())
    for _ in range(200):
        with open(log) as lines:
            if set(names) <= set(lines.read().split()):
                return
        time.sleep(0.1)
    sys.exit("some lookups are waiting for others")


def remembers(pid, text):
    """Succeeds if the text is anywhere in a process's writable memory."""
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for span, modes, *_ in map(str.split, maps):
            start, end = (int(each, 16) for each in span.split("-"))
            if "w" in modes and text.encode() in os.pread(memory.fileno(), end - start, start):
                return
    sys.exit(1)


def udp(target, text):
    host, _, port = target.rpartition(":")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as channel:
        channel.connect((host, int(port)))
        channel.send(text.encode())
        print(channel.recv(512).decode())


def vector(size, data):
    return len(data).to_bytes(size, "big") + data


def hello(name, share=True):
    """A ClientHello of over 2 KiB, with a decoy ECH extension before the name."""
    extensions = [
        (0xFE0D, b"\0\0\1\0\1\x07" + vector(2, os.urandom(32)) + vector(2, os.urandom(1900))),
        *([(0, vector(2, b"\0" + vector(2, unescape(name))))] if name else []),
        (10, vector(2, b"\0\x1d")),
        (13, vector(2, b"\4\3")),
        (43, vector(1, b"\3\4")),
        (51, vector(2, b"\0\x1d" + vector(2, os.urandom(32)) if share else b"")),
    ]
    body = b"\3\3" + bytes(32) + vector(1, b"") + vector(2, b"\x13\1") + vector(1, b"\0")
    body += vector(2, b"".join(struct.pack(">H", kind) + vector(2, data)
                               for kind, data in extensions))
    return b"\1" + vector(3, body)


def records(*fragments):
    return b"".join(b"\x16\3\3" + vector(2, fragment) for fragment in fragments)


def reaction(channel):
    try:
        answer = channel.recv(65536)
    except ConnectionResetError:
        return "reset"
    return {b"\x16": "accepted", b"\x15": "alert"}.get(answer[:1], "closed")


def greet(target, name):
    with connect(target) as channel:
        channel.sendall(records(hello(name)))
        print(reaction(channel))


def greet_twice(target, first, second):
    """Without a key share, the server asks for a second hello."""
    with connect(target) as channel:
        channel.sendall(records(hello(first, share=False)))
        assert reaction(channel) == "accepted"
        channel.sendall(b"\x14\3\3\0\1\1" + records(hello(second)))
        print(reaction(channel))


def greet_in_pieces(target, name):
    message = hello(name)
    whole = records(message)
    cuts = [*range(1, 12), *range(12, len(message) - 100, 97), *range(len(message) - 60,
                                                                      len(message))]
    ways = [[whole[:cut], whole[cut:]] for cut in cuts]
    ways += [[records(message[:cut], message[cut:])] for cut in cuts]
    ways += [[bytes([byte]) for byte in whole]]
    results = set()
    for pieces in ways:
        with connect(target) as channel:
            for piece in pieces:
                channel.sendall(piece)
                time.sleep(0.003 if len(pieces) == 2 else 0)
            results.add(reaction(channel))
    print(*sorted(results))


def fetch(host):
    context = ssl.create_default_context()
    with context.wrap_socket(connect(f"{host}:443"), server_hostname=host) as channel:
        channel.sendall(f"GET / HTTP/1.0\r\nHost: {host}\r\n\r\n".encode())
        assert read_all(channel).endswith(f"this is {host}\n".encode())


def crowd(path):
    """Downloads a file while stalled downloads hold all of the gateway's pipes."""
    stalled = [connect("a.test:80") for _ in range(24)]
    for channel in stalled:
        channel.sendall(b"GET /endless HTTP/1.1\r\nHost: a.test\r\n\r\n")
    time.sleep(1)
    with connect("a.test:80") as channel:
        channel.sendall(f"GET {path} HTTP/1.0\r\nHost: a.test\r\n\r\n".encode())
        time.sleep(0.3)
        print(hashlib.sha256(channel.makefile("rb").read().partition(b"\r\n\r\n")[2]).hexdigest())


def hold(target, count):
    """Opens that many connections at once, and counts those on which the server speaks."""
    channels, greeted = [], 0
    for _ in range(int(count)):
        with contextlib.suppress(ConnectionResetError):
            channels.append(connect(target))
            greeted += channels[-1].recv(3) == b"SSH"
    print(greeted)


def flood(stop):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as channel:
        for number in range(200_000):
            if stop.is_set():
                return
            name = f"n{number}.{'x' * 60}.{'a' if number % 2 else 'b'}.test"
            channel.sendto(question(name, 1), ("203.0.113.53", 53))


def misbehave(report):
    """Silent, trickling, deaf and flooding clients at once, and among them one that behaves."""
    def resident():
        with open(report) as pid, open(f"/proc/{pid.read().strip()}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("RssAnon"))

    fetch("a.test")
    before, stop = resident(), threading.Event()
    idle = [connect("a.test:443") for _ in range(300)]
    for channel in idle[150:]:
        channel.sendall(records(bytes([1, 0, 0x7F, 0]) + bytes(16000)))
    for _ in range(40):
        idle.append(connect("a.test:80"))
        idle[-1].sendall(b"GET /endless HTTP/1.1\r\nHost: a.test\r\n\r\n")
    idle += [connect("203.0.113.53:53") for _ in range(100)]
    idle.append(connect("slow.a.test:80"))
    idle[-1].sendall(b"GET / HTTP/1.1\r\nHost: slow.a.test\r\n\r\n")
    flooder = threading.Thread(target=flood, args=(stop,))
    flooder.start()
    try:
        for _ in range(5):
            fetch("a.test")
    finally:
        flooder.join(3)
        stop.set()
    print("grew by", resident() - before, "KiB")


def terminal(*command):
    """Types Ctrl-Z, fg and Ctrl-C at a shell that runs the command in front of a sleep."""
    pid, master = pty.fork()
    if pid == 0:
        os.execvp("bash", ["bash", "--norc", "-i"])
    signal.alarm(60)
    job = "sh -c 'trap \"echo back$?\" CONT; echo up$?; while :; do sleep 0.1; done'"
    for keys, expected in [(f"{' '.join(command)} {job}\n", rb"up\d"), ("\x1a", b"Stopped"),
                           ("fg\n", rb"back\d"), ("\x03", b"\\^C"), ("echo is$?\n", b"is130")]:
        os.write(master, keys.encode())
        seen = b""
        while not re.search(expected, seen):
            seen += os.read(master, 4096)
    os.kill(pid, signal.SIGKILL)


def checksum(data):
    total = sum(struct.unpack(f">{len(data) // 2}H", data))
    return struct.pack(">H", ~(total % 0xFFFF or 0xFFFF) & 0xFFFF)


def packet(source, body, destination=SERVER, options=b"", fragment=0):
    head = struct.pack(">BBHHHBB", 0x45 + len(options) // 4, 0, 20 + len(options) + len(body), 1,
                       fragment, 64, socket.IPPROTO_UDP)
    tail = socket.inet_aton(source) + socket.inet_aton(destination) + options
    return b"\x08\0" + head + checksum(head + tail) + tail + body


def datagram(data, port=7000):
    return struct.pack(">4H", 4000, port, 8 + len(data), 0) + data


def tricks(source):
    """What a guest that is root can send to the world's echo port. Only the last is ordinary."""
    halves = datagram(b"fragment" * 2)
    return [
        packet("198.51.100.77", datagram(b"spoofed")),
        packet(source, datagram(b"options"), options=b"\1\1\1\0"),
        packet(source, halves[:16], fragment=0x2000),
        packet(source, halves[16:], fragment=2),
        b"\x81\0\0\0" + packet(source, datagram(b"vlan")),
        b"\x88\xa8\0\0\x81\0\0\0" + packet(source, datagram(b"vlans")),
        b"\x88\xb5" + bytes(50),
        packet(source, datagram(b"plain")),
    ]


def mac(text):
    return bytes.fromhex(text.replace(":", ""))


def frames(device, source, gateway_mac):
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as channel:
        channel.bind((device, 0))
        for trick in tricks(source):
            channel.send(mac(gateway_mac) + channel.getsockname()[4] + trick)


def tap_frames(device, source, gateway_mac):
    """The same from a TAP, after a frame too long for its driver's own XDP."""
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", device.encode(), IFF_TAP | IFF_NO_PI))
    for trick in [packet("198.51.100.77", datagram(b"spoofed" * 1000)), *tricks(source)]:
        os.write(tap, mac(gateway_mac) + mac("02:00:00:00:00:02") + trick)


def sniff(device, ready):
    """Prints which tricks reach the host's stack, up to the last."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as channel:
        channel.bind((device, 3))
        channel.settimeout(60)
        open(ready, "w").close()
        while True:
            frame, (_, _, direction, *_) = channel.recvfrom(65536)
            if direction == socket.PACKET_OUTGOING or frame[23] == socket.IPPROTO_ICMP:
                continue
            if b"plain" in frame:
                return
            if trick := re.search(b"spoofed|options|vlan", frame):
                print(trick[0].decode())


def vmm():
    """Opens the TAP as a VMM does, tries the tricks, and then asks the gate for a.test."""
    device, guest_mac, source, gate = os.environ["CORDON_TAP"].split(",")
    source = source.partition("/")[0]
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", device.encode(), IFF_TAP | IFF_NO_PI))

    def exchange(frame, is_answer):
        for _ in range(100):
            os.write(tap, frame)
            while select.select([tap], [], [], 0.2)[0]:
                if is_answer(answer := os.read(tap, 2048)):
                    return answer
        sys.exit("no answer")

    arp = b"\x08\6\0\1\x08\0\6\4\0\1" + mac(guest_mac) + socket.inet_aton(source) + bytes(6)
    header = exchange(b"\xff" * 6 + mac(guest_mac) + arp + socket.inet_aton(gate),
                      lambda frame: frame[12:14] == b"\x08\6")[6:12] + mac(guest_mac)
    for trick in tricks(source):
        os.write(tap, header + trick)
    answer = exchange(header + packet(source, datagram(question("a.test", 1), 53), gate),
                      lambda frame: frame[12:14] == b"\x08\0" and frame[23] == 17)
    print(socket.inet_ntoa(answer[-4:]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
