"""collector.py DIRECTORY [CERTIFICATE KEY]: an OTLP/HTTP receiver on the loopback.

It takes only what OpenTelemetry's own protobuf definitions parse, with no unknown field. Its port
appears in DIRECTORY/port, and each request becomes a line of DIRECTORY/NAME, where NAME is the
first part of the path. The second part may list what to do at each request in turn: a status,
"drop", "reject", or "hold" until DIRECTORY/NAME.go exists. With a certificate it speaks TLS, and
wants the same one from the client.
"""
import base64
import collections
import gzip
import http.server
import json
import os
import ssl
import sys
import time
import urllib.parse

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

os.chdir(sys.argv[1])
seen = collections.Counter()


def from_otlp(pairs):
    """OTLP's JSON differs from protobuf's: ids are hex, and keys and enums have one form only."""
    message = dict(pairs)
    assert len(message) == len(pairs), "a key comes twice"
    for key, value in pairs:
        assert "_" not in key, key
        if key in ("traceId", "spanId", "parentSpanId"):
            raw = bytes.fromhex(value)
            assert len(raw) == (16 if key == "traceId" else 8) and any(raw), key
            message[key] = base64.b64encode(raw).decode()
        if key in ("kind", "code"):
            assert isinstance(value, int), key
        if key == "attributes":
            assert len({item["key"] for item in value}) == len(value), "an attribute comes twice"
    return message


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if status == 429:
            self.send_header("Retry-After", "3600")
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            assert self.headers.get_all("Content-Type") == ["application/json"]
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            json_format.ParseDict(json.loads(body.decode(), object_pairs_hook=from_otlp),
                                  trace_service_pb2.ExportTraceServiceRequest())
        except Exception as error:
            return self.answer(400, {"message": repr(error)})

        name, script = (urllib.parse.urlsplit(self.path).path.split("/") + [""])[1:3]
        steps = script.split(",") + [""] * (seen[name] + 1)
        step = steps[seen[name]]
        seen[name] += 1
        headers = {key.lower(): value for key, value in self.headers.items()}
        with open(name, "a") as log:
            log.write(json.dumps(json.loads(body) | {"path": self.path, "headers": headers}) + "\n")
        while step == "hold" and not os.path.exists(name + ".go"):
            time.sleep(0.02)
        if step == "reject":
            partial = {"rejectedSpans": "1", "errorMessage": str(headers)}
            self.answer(200, {"partialSuccess": partial})
        elif step != "drop":
            self.answer(int(step) if step.isdigit() else 200, {})

    def log_message(self, *arguments):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if len(sys.argv) > 2:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:])
    context.load_verify_locations(sys.argv[2])
    context.verify_mode = ssl.CERT_REQUIRED
    server.socket = context.wrap_socket(server.socket, server_side=True)
with open("port.new", "w") as file:
    file.write(str(server.server_port))
os.rename("port.new", "port")
server.serve_forever()
