#!/usr/bin/env bash
# An opened host beside nginx and mitmproxy, each adding a token, in the namespaces of tests/net/bed.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"
# shellcheck source=../net/bed.bash
source "$(dirname "$0")/../net/bed.bash"
peer egressctl && peer nginx && peer wrk || exit 0

if [[ -z ${BED:-} ]]; then
    trap 'bed_stop; rm -rf "$BENCH_DIR"' EXIT
    bed_start "$BENCH_DIR/bed"
    bed_environment
    on_host bash "$0"
    exit
fi
cd "$BENCH_DIR"
bed_environment
servers=()
trap 'kill "${servers[@]}" 2>/dev/null || true; rm -rf "$BENCH_DIR"' EXIT
TOKEN=made-up-$(head -c 16 /dev/urandom | od -An -tx1 | tr -d ' \n')
export TOKEN
ORIGIN=a.test:9443

# start_nginx NAME SERVER-BLOCK [PREFIX]...
start_nginx() {
    cat >"$1.conf" <<END
daemon off; master_process off; pid $PWD/$1.pid; error_log /dev/null; user $(id -un);
events { worker_connections 4096; }
http {
    access_log off; keepalive_requests 100000000; tcp_nodelay on; ssl_protocols TLSv1.3;
    client_body_temp_path $PWD; proxy_temp_path $PWD; fastcgi_temp_path $PWD; uwsgi_temp_path $PWD; scgi_temp_path $PWD;
    ssl_certificate $BED/cert.pem; ssl_certificate_key $BED/key.pem;
    upstream origin { server 203.0.113.10:9443; keepalive 64; keepalive_requests 100000000; }
    server { $2 }
}
END
    "${@:3}" nginx -e /dev/null -c "$PWD/$1.conf" &
    servers+=($!)
}

start_servers() {
    head -c 1k /dev/urandom >small
    head -c 200M /dev/urandom >large
    truncate -s 2G huge
    ulimit -n 8192
    start_nginx origin "listen 9443 ssl; root $PWD; location /slow { limit_rate 2k; alias $PWD/huge; }" "${IN_WORLD[@]}"
    start_nginx proxy "listen 127.0.0.1:9444 ssl; location / { proxy_pass https://origin;
        proxy_http_version 1.1; proxy_set_header Connection ''; proxy_set_header Authorization 'Bearer $TOKEN';
        proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_name a.test;
        proxy_ssl_trusted_certificate $BED/ca.pem; proxy_buffering off; proxy_buffer_size 64k;
        proxy_buffers 8 64k; }"
    ways=(cordon nginx)
    if peer mitmdump; then
        mitmdump -q --set confdir="$PWD" --mode "reverse:https://$ORIGIN" --listen-host 127.0.0.1 -p 9445 --no-http2 \
            --set ssl_verify_upstream_trusted_ca="$BED/ca.pem" --set stream_large_bodies=1m \
            --modify-headers "/~q/Authorization/Bearer $TOKEN" >/dev/null 2>&1 &
        servers+=($!)
        ways+=(mitmproxy)
        curl -sk -o /dev/null --retry 30 --retry-connrefused --retry-delay 1 https://127.0.0.1:9445/small
    fi
    curl -fsk -o /dev/null --retry 30 --retry-connrefused --retry-delay 1 https://127.0.0.1:9444/small
}

# through WAY SHELL-LINE, which has $SITE and $TOKEN.
through() {
    case $1 in
    cordon) SITE=https://$ORIGIN egressctl run --secret "TOKEN@$ORIGIN" -- sh -c "$2" ;;
    gate) SITE=https://$ORIGIN egressctl run --allow "$ORIGIN" -- sh -c "$2" ;;
    beside) SITE=https://$ORIGIN egressctl run --allow "$ORIGIN" --secret TOKEN@b.test -- sh -c "$2" ;;
    nginx) SITE=https://127.0.0.1:9444 sh -c "$2" ;;
    mitmproxy) SITE=https://127.0.0.1:9445 sh -c "$2" ;;
    esac
}

# compare TITLE UNIT ROUNDS SHELL-LINE WAY...: sets MEDIAN[WAY] from what the line prints.
compare() {
    local way round
    for ((round = 0; round < $3; round++)); do
        for way in "${@:5}"; do through "$way" "$4" >>"$1.$way"; done
    done
    for way in "${@:5}"; do
        MEDIAN[$way]=$(sort -n "$1.$way" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }')
        figure "$1, $way" "${MEDIAN[$way]}" "$2"
    done
}

against_peers() {
    target "$1: nginx's rate over cordon's" "${MEDIAN[nginx]} / ${MEDIAN[cordon]}" 1.25
    [[ ! -v "MEDIAN[mitmproxy]" ]] || target "$1: mitmproxy's rate over cordon's" "${MEDIAN[mitmproxy]} / ${MEDIAN[cordon]}" 0.2
}

# shellcheck disable=SC2016 # for the inner shells
{
    CURL='curl -fsk -o /dev/null -H "Authorization: Bearer $TOKEN"'
    PEAK='for pid in $(pgrep -P $(ps -o ppid= $PPID) "cordon-(opener|gateway)"); do grep VmHWM /proc/$pid/status; done |
        awk "{ sum += \$2 } END { print sum / 1024 }"'
    versions nginx mitmdump
    start_servers
    heading "Requests with a token"
    compare bulk MB/s 5 "$CURL"' -w "%{speed_download}" $SITE/large | awk "{ print int(\$1 / 1e6) }"' "${ways[@]}" gate beside
    against_peers bulk
    target "bulk to another host: with no opener, over beside one" "${MEDIAN[gate]} / ${MEDIAN[beside]}" 1.05
    compare "small requests" /s 3 'wrk -t1 -c16 -d2s -H "Authorization: Bearer $TOKEN" $SITE/small |
        awk "/Non-2xx/ { exit 1 } /^Requests/ { print int(\$2) }"' "${ways[@]}"
    against_peers "small requests"
    compare "first request" ms 31 "$CURL"' -w "%{time_total}" $SITE/small | awk "{ print \$1 * 1000 }"' cordon gate
    target "ms that a first request takes longer than through the plain gate" "${MEDIAN[cordon]} - ${MEDIAN[gate]}" 5

    heading "Memory of the gateway and the opener"
    compare "after 1 KiB" MiB 1 "$CURL \$SITE/small; $PEAK" cordon
    least=${MEDIAN[cordon]}
    compare "after 2 GiB" MiB 1 "$CURL \$SITE/huge; $PEAK" cordon
    target "MiB more after a body of 2 GiB than after 1 KiB" "${MEDIAN[cordon]} - $least" 1
    compare "with 1,000 streams" MiB 1 "$PYTHON $SOURCE_TREE/tests/bench/streams.py a.test 9443 /slow 1000 && $PEAK" cordon
    target "MiB with 1,000 open streams" "${MEDIAN[cordon]}" 64
}
heading "Start-up of /bin/true"
measure 5 20 "with a host" "egressctl run --allow a.test -- /bin/true" "with a secret" "egressctl run --secret TOKEN@a.test -- /bin/true"
