"""Sends seeded HTTP in random pieces to a slow mirror, and checks that every byte comes back.

usage: shredder.py mirror ADDRESS PORT READY-FILE
       shredder.py send HOST PORT FIRST-SEED COUNT
"""

import concurrent.futures
import random
import socket
import socketserver
import sys
import threading
import time

PATIENCE = 60


def request(chance, host):
    """One request, written as the gateway writes it again."""
    padding = "p" * chance.choice([1, 1, 50, 3000, 30000])
    head = f"PUT /{chance.randrange(10**6)} HTTP/1.1\r\nHost: {host}\r\nX: {padding}\r\n".encode()
    kind = chance.randrange(3)
    if kind == 0:
        return head + b"\r\n"
    if kind == 1:
        body = chance.randbytes(chance.choice([0, 1, 1000, 300000]))
        return head + b"Content-Length: %d\r\n\r\n" % len(body) + body
    largest = chance.choice([1, 10, 1000, 70000])
    parts = [head, b"Transfer-Encoding: chunked\r\n\r\n"]
    for _ in range(chance.randrange(min(5000, 400000 // largest))):
        data = chance.randbytes(chance.randint(1, largest))
        parts.append(b"%x%s\r\n%s\r\n" % (len(data), chance.choice([b"", b"", b";a=b"]), data))
    return b"".join(parts) + chance.choice([b"0\r\n\r\n", b"0\r\nSum: 1\r\n\r\n"])


def traffic(chance, host):
    if chance.randrange(4) == 0:
        return f"GET / HTTP/1.1\r\nHost: {host}\r\nX: 123456789\r\n\r\n".encode() * 20000
    return b"".join(request(chance, host) for _ in range(chance.randint(1, 20)))


def sizes(chance):
    """The sizes of a peer's reads or writes, with pauses between some."""
    usual = chance.choice([300, 5000, 65536, 1 << 20])
    while True:
        if chance.randrange(200) == 0:
            time.sleep(chance.random() / 50)
        yield chance.randint(1, chance.choice([3, usual, usual]))


def write(channel, data, chance):
    at = 0
    for size in sizes(chance):
        channel.sendall(data[at:at + size])
        at += size
        if at >= len(data):
            return channel.shutdown(socket.SHUT_WR)


def read(channel, chance):
    for size in sizes(chance):
        if not (data := channel.recv(size)):
            return
        yield data


class Mirror(socketserver.BaseRequestHandler):
    def handle(self):
        pieces = read(self.request, random.Random(self.client_address[1]))
        for data in pieces:
            self.request.sendall(data)


def mirror(address, port, ready):
    socketserver.ThreadingTCPServer.allow_reuse_address = True
    server = socketserver.ThreadingTCPServer((address, int(port)), Mirror)
    open(ready, "w").close()
    server.serve_forever()


def exchange(host, port, seed):
    data = traffic(random.Random(seed), host)
    with socket.create_connection((host, port), timeout=PATIENCE) as channel:
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        arguments = (channel, data, random.Random(f"writer {seed}"))
        threading.Thread(target=write, args=arguments, daemon=True).start()
        try:
            back = b"".join(read(channel, random.Random(f"reader {seed}")))
        except OSError as error:
            sys.exit(f"seed {seed}: {error}")
    if back != data:
        sys.exit(f"seed {seed}: sent {len(data)} bytes, and got {len(back)} or others")
    return len(data)


def send(host, port, first, count):
    seeds = range(int(first), int(first) + int(count))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        total = sum(pool.map(lambda seed: exchange(host, int(port), seed), seeds))
    print(f"{count} connections, {total} bytes")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
