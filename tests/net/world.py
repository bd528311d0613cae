"""The stand-ins beyond the host of tests/net/bed. Each notes what reaches it in DIR/log.

53 (UDP)      a resolver for .test
80, 8080      HTTP, with DIR/www/HOST/ and the paths of Site.answer
443, 8443     the same over TLS; private.py has the sites that want a token
22, 2222      a server that speaks first, and then echoes
7000          a sink, which counts what it is sent; 7000 (UDP) echoes
3128          a company's proxy, which wants a password
"""

import base64
import collections
import hashlib
import http.server
import os
import select
import socket
import socketserver
import ssl
import struct
import sys
import threading
import time

import private

BED = sys.argv[1]
SERVER = "203.0.113.10"
LOG = os.open(f"{BED}/log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
TLS.load_cert_chain(f"{BED}/cert.pem", f"{BED}/key.pem")
TLS.sni_callback = lambda _socket, name, _context: note(f"hello {name}")
asked = collections.Counter()


def note(line):
    os.write(LOG, f"{line}\n".encode())


def encode(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def record(name, kind, data):
    """A name of None is the one in the question."""
    owner = encode(name) if name else b"\xc0\x0c"
    return owner + struct.pack(">HHIH", kind, 1, 1, len(data)) + data


def addresses(name):
    """The first label chooses the behaviour. 192.0.2.1 is the host's own address."""
    asked[name] += 1
    return {
        "own": ["192.0.2.1"],
        "loopback": ["127.0.0.1"],
        "mixed": ["192.0.2.1", SERVER],
        "rebind": [SERVER if asked[name] == 1 else "192.0.2.1"],
        "rotate": [f"203.0.113.{20 + asked[name] % 200}"],
        "other": ["203.0.113.11"],
        "six": [],
    }.get(name.split(".")[0], [SERVER])


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        query, channel = self.request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode("latin-1"))
            at += query[at] + 1
        name, kind = ".".join(labels).lower(), query[at + 2]
        note(f"dns {kind} {name}")
        known = name.endswith(".test") and not name.startswith("missing.")
        records, owner = [], None
        if name.startswith("never"):
            return
        if name.startswith("slow."):
            time.sleep(4)
        if name.startswith("alias."):
            records = [record(None, 5, encode("middle.test")),
                       record("middle.test", 5, encode("target.test"))]
            name = owner = "target.test"
        if known and kind == 1:
            records += [record(owner, 1, socket.inet_aton(each)) for each in addresses(name)]
        if known and kind == 28 and name.startswith("six."):
            records += [record(None, 28, socket.inet_pton(socket.AF_INET6, "2001:db8:1::10"))]
        header = query[:2] + struct.pack(">5H", 0x8180 if known else 0x8183, 1, len(records), 0, 0)
        channel.sendto(header + query[12:at + 5] + b"".join(records), self.client_address)


class Site(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        data = b""
        while size := int(self.rfile.readline().split(b";")[0], 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def reply(self, status, data, **fields):
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **fields}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def answer(self):
        host, path = (self.headers["Host"] or "").split(":")[0], self.path.split("?")[0]
        note(f"http {host} {self.path} upgrade={self.headers['Upgrade']}")
        file = f"{BED}/www/{host}{path}" + "index.html" * path.endswith("/")
        if private.serve(self, BED, host, note):
            return
        if self.command == "POST":
            self.reply(200, hashlib.sha256(self.body()).hexdigest().encode())
        elif path == "/socket" and self.headers["Upgrade"] == "websocket":
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
            self.wfile.write(self.rfile.readline())
            self.close_connection = True
        elif path == "/held":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n12")
            while not os.path.exists(f"{BED}/release"):
                time.sleep(0.05)
            self.wfile.write(b"345")
        elif path == "/endless":
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            for _ in range(4096):
                self.wfile.write(bytes(65536))
        elif os.path.isfile(f"{file}.redirect"):
            with open(f"{file}.redirect") as target:
                self.reply(302, b"", Location=target.read().strip())
        elif os.path.isfile(file):
            with open(file, "rb") as contents:
                kind = "text/html" if file.endswith(".html") else "text/plain"
                self.reply(200, contents.read(), **{"Content-Type": kind})
        else:
            self.reply(200 if path == "/" else 404, f"this is {host}\n".encode())

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = answer


class SecureSite(Site):
    def setup(self):
        self.request = TLS.wrap_socket(self.request, server_side=True)
        super().setup()


class Banner(socketserver.BaseRequestHandler):
    def handle(self):
        note("banner")
        self.request.sendall(b"SSH-2.0-standin\r\n")
        while data := self.request.recv(65536):
            note(f"echo {data[:60]!r}")
            self.request.sendall(data)


class Sink(socketserver.BaseRequestHandler):
    def handle(self):
        total = 0
        try:
            while data := self.request.recv(65536):
                total += len(data)
        finally:
            note(f"sink {total}")


class LateSink(Sink):
    def handle(self):
        time.sleep(2)
        super().handle()


class Deaf(socketserver.BaseRequestHandler):
    def handle(self):
        threading.Event().wait()


class Datagrams(socketserver.BaseRequestHandler):
    def handle(self):
        note(f"udp {self.request[0]!r}")
        self.request[1].sendto(self.request[0], self.client_address)


class Proxy(socketserver.StreamRequestHandler):
    """Like Squid as it comes, it tunnels to no port 80."""

    rbufsize = 0

    def handle(self):
        method, target, _ = self.rfile.readline().decode().split()
        fields = b"".join(iter(self.rfile.readline, b"\r\n"))
        note(f"proxy {method} {target}")
        if base64.b64encode(b"user:p@ss") not in fields:
            self.wfile.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
        elif method != "CONNECT":
            self.relay(80, f"{method} /{target.split('/', 3)[3]} HTTP/1.1\r\n".encode() + fields
                       + b"\r\n")
        elif target.endswith(":80"):
            self.wfile.write(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n")
        else:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.relay(int(target.rpartition(":")[2]), b"")

    def relay(self, port, first):
        with socket.create_connection((SERVER, port)) as server:
            server.sendall(first)
            other = {server: self.request, self.request: server}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


class Streams(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    request_queue_size = 1024
    daemon_threads = True

    def handle_error(self, *_):
        pass


servers = [
    socketserver.ThreadingUDPServer(("203.0.113.53", 53), Resolver),
    socketserver.ThreadingUDPServer((SERVER, 7000), Datagrams),
    *(Streams(("::", port), handler) for port, handler in {
        80: Site, 8080: Site, 443: SecureSite, 8443: SecureSite,
        22: Banner, 2222: Banner, 7000: Sink, 7001: LateSink, 7002: Deaf,
        3128: Proxy}.items()),
]
for server in servers:
    threading.Thread(target=server.serve_forever, args=(3600,)).start()
print("ready", flush=True)
