#!/usr/bin/env bash
# What otelwrap adds to a command, with a file and with collectors that answer, refuse or hang.
# The collectors are in a network namespace of this script's own.
[[ ${1-} == --inside ]] || exec unshare --user --map-current-user --keep-caps --net "$0" --inside
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"

peer otelwrap-send || exit 0
ip link set lo up
unset TRACEPARENT "${!OTEL_@}"
coproc /usr/bin/python3 -c '
import http.server, socket, sys, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\n{}")
silent = socket.create_server(("127.0.0.1", 4002), backlog=4096)
server = http.server.HTTPServer(("127.0.0.1", 4000), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(flush=True)
sys.stdin.read()'
read -ru "${COPROC[0]}"

to() {
    echo "env OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:$1 otelwrap /bin/true"
}
export OTEL_EXPORTER_OTLP_TIMEOUT=500
measure 5 20 \
    bare 'env /bin/true' \
    'to a file' "env otelwrap --file $BENCH_DIR/spans /bin/true" \
    'to a collector' "$(to 4000)" \
    'to one that refuses' "$(to 4001)" \
    'to one that hangs' "$(to 4002)"
for state in refuses hangs; do
    target "ms that a collector adds if it $state" "${MEDIAN[to one that $state]} - ${MEDIAN[bare]}" 100
done
