"""The sites of world.py that demand a token, and the ways in which a server can give one away.

A host wants the token in DIR/tokens/HOST, if that file exists. DIR/git holds repositories that are
served over git's smart protocol, with git-lfs. /v1/ goes on to a model on port 8081 here.
"""

import base64
import gzip
import http.client
import json
import os
import subprocess
import time
import urllib.parse


def credential(site):
    value = site.headers["Authorization"] or site.headers["X-Api-Key"] or ""
    if value.startswith("Basic "):
        return base64.b64decode(value[6:]).decode().split(":")
    return value.split()[-1:]


def chunked(site, pieces, **fields):
    site.send_response(200)
    for name, value in {"Transfer-Encoding": "chunked", **fields}.items():
        site.send_header(name, value)
    site.end_headers()
    for piece in pieces:
        site.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
    site.wfile.write(b"0\r\nX-Trailer: %s\r\n\r\n" % str(site.headers["Authorization"]).encode())


def slowly(data):
    for at in range(0, len(data), 3):
        time.sleep(0.002)
        yield data[at:at + 3]


def echo(site, how):
    """Gives the whole request back, in the way that the query names."""
    data = f"{site.requestline}\n{site.headers}".encode() + site.body()
    token = "".join(credential(site)[-1:])
    fields = {"X-Echo": token, "Set-Cookie": "session=derived"}
    if how == "split":
        chunked(site, slowly(data), **fields)
    elif how == "gzip":
        chunked(site, slowly(gzip.compress(data)), **{"Content-Encoding": "gzip"})
    elif how == "br":
        site.reply(200, data, **{"Content-Encoding": "br"})
    elif how == "close":
        site.wfile.write(f"HTTP/1.0 200 {token}\r\n\r\n".encode() + data)
        site.close_connection = True
    elif how == "spelt":
        raw = token.encode()
        ways = [urllib.parse.quote(token, safe=""), json.dumps(token).replace("/", "\\/"),
                raw.hex(),
                *(base64.b64encode(b"x" * shift + raw).decode() for shift in range(3))]
        site.reply(200, "\n".join(ways).encode())
    else:
        site.reply(200, data, **fields)


def events(site, bed):
    def pieces():
        yield b"data: first\n\n"
        while not os.path.exists(f"{bed}/release"):
            time.sleep(0.05)
        yield b"data: second\n\n"
    chunked(site, pieces(), **{"Content-Type": "text/event-stream"})


def socket(site):
    """Sends the credential in two fragments with a ping between, and then echoes one message."""
    said = (site.headers["Authorization"] or "none").encode()
    half = len(said) - 5
    site.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                     b"Connection: Upgrade\r\n\r\n")
    site.wfile.write(bytes([0x01, half]) + said[:half] + bytes([0x89, len(said)]) + said)
    site.wfile.write(bytes([0x80, 5]) + said[half:])
    length = site.rfile.read(2)[1] & 0x7f
    mask = site.rfile.read(4)
    message = bytes(byte ^ mask[i % 4] for i, byte in enumerate(site.rfile.read(length)))
    site.wfile.write(bytes([0x81, length]) + message)
    site.close_connection = True


def lfs(site, bed, host, path):
    """As GitLab does, it tells the client to send the same Authorization again."""
    place = f"{bed}/git/{os.path.basename(path)}"
    if path.endswith("/objects/batch"):
        asked = json.loads(site.body())
        objects = [{**each, "authenticated": True, "actions": {asked["operation"]: {
            "href": f"https://{host}{os.path.dirname(path)}/{each['oid']}",
            "header": {"Authorization": site.headers["Authorization"]}}}}
            for each in asked["objects"]]
        site.reply(200, json.dumps({"objects": objects}).encode(),
                   **{"Content-Type": "application/vnd.git-lfs+json"})
    elif site.command == "PUT":
        with open(place, "wb") as out:
            out.write(site.body())
        site.reply(200, b"")
    elif "/objects/" in path:
        with open(place, "rb") as stored:
            site.reply(200, stored.read())
    else:
        site.body()
        site.reply(404, b"")


def git(site, bed, path, query):
    body = site.body()
    variables = {"GIT_PROJECT_ROOT": f"{bed}/git", "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": path,
                 "REMOTE_USER": "me", "REQUEST_METHOD": site.command, "QUERY_STRING": query,
                 "CONTENT_TYPE": site.headers["Content-Type"] or "", "PATH": os.environ["PATH"],
                 "HTTP_CONTENT_ENCODING": site.headers["Content-Encoding"] or "",
                 "GIT_PROTOCOL": site.headers["Git-Protocol"] or ""}
    answer = subprocess.run(["git", "http-backend"], input=body, env=variables,
                            stdout=subprocess.PIPE).stdout
    head, _, data = answer.partition(b"\r\n\r\n")
    fields = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
    site.reply(int(fields.pop("Status", "200")[:3]), data, **fields)


def model(site):
    server = http.client.HTTPConnection("127.0.0.1", 8081)
    server.request("POST", site.path, site.body())
    answer = server.getresponse()
    site.reply(answer.status, answer.read(), **{"Content-Type": "text/event-stream"})


def serve(site, bed, host, note):
    """Gives whether it has answered."""
    path, _, query = site.path.partition("?")
    given = credential(site)
    if given:
        note(f"credential {host} {site.command} {path} {' '.join(given)}")
    if path.endswith("/echo"):
        echo(site, query)
        return True
    if os.path.exists(f"{bed}/tokens/{host}"):
        with open(f"{bed}/tokens/{host}") as wanted:
            if wanted.read().strip() not in given:
                site.body()
                site.reply(401, b"who?\n", **{"WWW-Authenticate": 'Basic realm="stand-in"'})
                return True
    if path == "/events":
        events(site, bed)
    elif path == "/frames":
        socket(site)
    elif path == "/archive.tar.gz":
        with open(f"{bed}/www/{host}{path}", "rb") as stored:
            site.reply(200, stored.read(), **{"Content-Encoding": "gzip"})
    elif "/info/lfs/" in path:
        lfs(site, bed, host, path)
    elif os.path.isdir(f"{bed}/git/{path.split('/')[1] or '-'}"):
        git(site, bed, path, query)
    elif path.startswith("/v1/") and site.command == "POST":
        model(site)
    else:
        return False
    return True
