#!/usr/bin/env bats
# --secret: the command uses a credential, and can neither read it nor get it back.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # the inner shells expand these, each test has its token, and bats sets stderr

load helpers/common
load helpers/net
load helpers/lend

setup_file() { net_setup_file cordon-opener; }
teardown_file() { bed_stop; }
setup() { lend_setup a.test; }
teardown() { common_teardown; }

BEARER='-H "Authorization: Bearer $TOKEN"'

@test "the server gets the token as Bearer, as Basic or in a named header, and the command has a placeholder" {
    run -0 inside --allow a.test -- curl -sS https://a.test/
    said "who?"
    run -0 lent "curl -sS $BEARER https://a.test/; curl -sS -u me:\$TOKEN https://a.test/
        curl -sS -u \$TOKEN: https://a.test/; echo \$TOKEN"
    [[ ${lines[*]:0:3} == "this is a.test this is a.test this is a.test" ]]
    [[ ${#lines[3]} == "${#TOKEN}" ]]
    token_stayed_out
    token_arrived 3
    event '{event: "request", method: "GET", path: "/", verdict: "allow", secret: "TOKEN", status: 200}'
    event '{event: "connect", name: "a.test", opened: true}'

    run -0 lent 'curl -sS -H "X-Api-Key: $TOKEN" https://a.test/'
    said "who?"
    run -0 inside --secret TOKEN@a.test,header=X-Api-Key -- sh -c 'curl -sS -H "x-api-key: $TOKEN" https://a.test/'
    said "this is a.test"
}

@test "a value comes from a file as people save it, a pipe or a command, and its file is hidden" {
    local use=(-- sh -c 'curl -sS -H "Authorization: token $KEY" https://a.test/; cat key')
    printf '\xef\xbb\xbf%s \r\n' "$TOKEN" >key
    run -0 inside --allow a.test -- cat key
    said "$TOKEN"
    for mode in direct discard; do
        run inside --mode $mode --secret KEY=file:key@a.test "${use[@]}"
        said "this is a.test"
        token_stayed_out
    done
    mv key "$OUTSIDE/my key"
    run inside --secret "KEY=cmd:cat '$OUTSIDE/my key' # me@work@a.test" "${use[@]}"
    said "this is a.test"
    run inside --secret KEY=file:/dev/fd/7@a.test "${use[@]}" 7< <(echo "$TOKEN")
    said "this is a.test"
    token_arrived 4
}

@test "a source that is missing, empty or unfit is refused before the command starts, without its value" {
    touch empty
    printf '%s\n' "$TOKEN" second >lines
    echo "$TOKEN" | iconv -t utf-16 >wide
    local rule why
    while IFS='|' read -r rule why; do
        EMPTY='' SHORT=abc run -125 inside --secret "$rule" -- touch ran
        said "$why"
        never_said "$TOKEN"
    done <<END
UNSET@a.test|unset or empty
EMPTY@a.test|unset or empty
SHORT@a.test|shorter than 8
KEY=file:missing@a.test|No such file
KEY=file:empty@a.test|is empty
KEY=file:lines@a.test|several lines
KEY=file:wide@a.test|save it as UTF-8
KEY=cmd:exit 3@a.test|status 3
KEY=cmd:true@a.test|printed nothing
KEY=$TOKEN@a.test|others could read a value
$TOKEN@a.test|never its value
$TOKEN|write NAME@HOST
TOKEN@203.0.113.10|host's name
TOKEN@*|host's name
TOKEN@a.test:80|only over TLS
TOKEN@a.test/path|limits methods and paths
TOKEN@a.test,header=user-agent|header for credentials
npm|no credential
END
    [[ ! -e ran ]]
    inside --secret -UNSET@a.test -- touch ran
}

@test "a secret that is never used is nowhere in reach, also under another name or when it is passed" {
    export TWIN="prefix $TOKEN"
    run -0 inside --env TOKEN --env TWIN -- bash -c "$EVERYTHING"
    said "TWIN=prefix $TOKEN"
    run -0 lent --env TOKEN --env TWIN --otel="$OUTSIDE/spans" "$EVERYTHING"
    said "TWIN=prefix "
    token_stayed_out
    run -0 gated --secret TOKEN@a.test -- bash -c 'env; cat /proc/$PPID/environ /proc/self/environ; true'
    token_stayed_out
    run -0 cordon --print --secret TOKEN@a.test true
    never_said "$TOKEN"
    run -1 grep -rF "$TOKEN" "$HOME" "$OUTSIDE"
}

@test "the process that holds it is confined and cannot be dumped, and other runs have none" {
    background "${ON_HOST[@]}" cordon --secret TOKEN@a.test -- sh -c 'echo $SSL_CERT_FILE >ready; exec sleep 60'
    local front=$! opener
    eventually test -s ready
    opener=$(pgrep -P $front -x cordon-opener)
    grep -q '^Seccomp:\s*2' "/proc/$opener/status"
    grep -q '^CapEff:\s*0*$' "/proc/$opener/status"
    grep -qE '^Max core file size +0 +0 ' "/proc/$opener/limits"
    if ((EUID == 0)); then
        [[ ! $(tr -d '\0' <"/proc/$opener/environ") && $(ps -o uid= -p "$opener") -ne 0 ]]
        run -1 grep -qaF "$TOKEN" "/proc/$front/environ"
    else
        run -1 cat "/proc/$opener/environ"
    fi
    run -1 grep -r PRIVATE "$(dirname "$(<ready)")"
    kill -KILL "$opener"
    wait $front || status=$?
    ((status == 125))
    [[ ! -e $(<ready) ]]

    background "${ON_HOST[@]}" cordon --allow a.test -- sh -c 'curl -s https://a.test/ >plain; exec sleep 60'
    eventually test -s plain
    pgrep -P $! -x cordon-gateway
    run -1 pgrep -P $! -x cordon-opener
}

@test "the placeholder in a body, a URL, another header or for another host goes as it is" {
    run -0 lent --allow b.test 'echo $TOKEN; curl -sS -d "in=$TOKEN" -A "$TOKEN" "https://a.test/$TOKEN/echo"
        curl -sS '"$BEARER"' -d "$TOKEN" https://b.test/echo'
    local placeholder=${lines[0]}
    said "POST /$placeholder/echo"
    said "User-Agent: $placeholder"
    said "in=$placeholder"
    [[ $(world_saw "^credential b.test POST /echo $placeholder") == 1 && $(world_saw "$TOKEN") == 0 ]]
}

@test "a server that repeats the token gives back the placeholder: whole, split, compressed or respelt" {
    TOKEN='a/b+c=d&e"f'$TOKEN
    for how in whole split gzip close; do
        run -0 on_host curl -sS -i --compressed -u "me:$TOKEN" -H "X-Plain: $TOKEN" "https://a.test/echo?$how"
        said "$TOKEN"
        run -0 lent "echo \$TOKEN; curl -sS -i --compressed $BEARER 'https://a.test/echo?$how'"
        said "Authorization: Bearer ${lines[0]}"
        token_stayed_out
        never_said session=
        run -0 lent "printf me:%s \$TOKEN | base64 -w0; echo; curl -sS --compressed -u me:\$TOKEN 'https://a.test/echo?$how'"
        said "Authorization: Basic ${lines[0]}"
    done
    run -0 on_host curl -sS -H "Authorization: Bearer $TOKEN" 'https://a.test/echo?spelt'
    local spellings=("${lines[@]}") each
    run -0 lent "curl -sS $BEARER 'https://a.test/echo?spelt'"
    ((${#lines[@]} == 6))
    for each in "${spellings[@]}"; do never_said "${each:4:30}"; done
}

@test "compression that the client did not ask for passes unchanged if it is clean, and else not at all" {
    mkdir -p "$BED/www/a.test"
    seq 300000 | gzip >"$BED/www/a.test/archive.tar.gz"
    lent "curl -sS $BEARER -o raw https://a.test/archive.tar.gz; curl -sS --compressed $BEARER -o plain https://a.test/archive.tar.gz"
    cmp raw "$BED/www/a.test/archive.tar.gz"
    seq 300000 | cmp - plain
    run ! lent "curl -sS $BEARER -o cut 'https://a.test/echo?gzip'"
    run zcat cut
    never_said "${TOKEN:0:6}"
    run -0 lent "curl -sS $BEARER 'https://a.test/echo?br'"
    said "compressed in a way that was not asked for"
    token_stayed_out
}

@test "a placeholder that is split between records is replaced" {
    run -0 lent "${OPENED[*]} drip a.test \"GET / HTTP/1.1\nHost: a.test\nAuthorization: Bearer \$TOKEN\nConnection: close\n\n\""
    said "this is a.test"
    token_arrived 1
}

@test "a request that names another host, has two lengths, or leaves HTTP/1 does not go" {
    local head why
    while IFS='|' read -r head why; do
        run -0 lent --allow b.test "${OPENED[*]} send a.test \"$head\nAuthorization: Bearer \$TOKEN\nConnection: close\n\n\""
        said "$why"
    done <<'END'
GET / HTTP/1.1\nHost: b.test|named another host
GET / HTTP/1.1\nHost: a.test:8443|named another host
GET / HTTP/1.0|neither a TLS server name nor an HTTP Host
GET / HTTP/1.1\nHost: a.test\nHost: b.test|malformed
GET https://b.test/ HTTP/1.1\nHost: a.test|malformed
GET http://a.test@b.test/ HTTP/1.1\nHost: a.test|malformed
GET http://a.test/ HTTP/1.1\nHost: a.test|malformed
CONNECT b.test:443 HTTP/1.1\nHost: a.test|malformed
POST / HTTP/1.1\nHost: a.test\nContent-Length: 0\nContent-Length: 0|malformed
POST / HTTP/1.1\nHost: a.test\nContent-Length: 5\nTransfer-Encoding: chunked|malformed
GET / HTTP/1.1\nHost: a.test\nUpgrade: h2c|malformed
END
    [[ $(world_saw '^http') == 0 ]]
    run -0 lent "${OPENED[*]} send a.test \"GET / HTTP/1.1\nHost: A.test.:443\nAuthorization: Bearer \$TOKEN\nConnection: close\n\n\""
    token_arrived 1
}

@test "the token does not go under another TLS name, to an untrusted server, in the clear, or after a redirect" {
    run ! inside --secret TOKEN@a.test:8443 --allow b.test:8443 -- sh -c \
        "${OPENED[*]} send a.test:8443 \"GET / HTTP/1.1\nHost: a.test\nAuthorization: \$TOKEN\n\n\" b.test"
    event '{event: "connect", name: "a.test", reason: "name-mismatch"}'
    run -0 inside --secret TOKEN@nameless.test -- bash -c "curl -sS $BEARER https://nameless.test/"
    said "its certificate is not trusted: hostname mismatch"
    run -0 env -u SSL_CERT_FILE -u CURL_CA_BUNDLE -u GIT_SSL_CAINFO -u REQUESTS_CA_BUNDLE -u NODE_EXTRA_CA_CERTS \
        "${ON_HOST[@]}" cordon --secret TOKEN@a.test -- bash -c "curl -sS $BEARER https://a.test/"
    said "its certificate is not trusted"
    run -0 lent --allow a.test:80 "curl -sS $BEARER http://a.test/"
    said "only over TLS"
    token_arrived 0

    mkdir -p "$BED/www/a.test"
    echo https://b.test/echo >"$BED/www/a.test/away.redirect"
    run -0 lent --allow b.test "curl -sS --location-trusted $BEARER https://a.test/away"
    said "Host: b.test"
    token_arrived 1
    [[ $(world_saw "^credential b.test .*$TOKEN") == 0 ]]
}

@test "a request with another account's credential is refused, and its cookie dropped" {
    local other
    for other in '-H "Authorization: Bearer theirs-12345"' '-u me:theirs-12345' '-u $TOKEN:theirs-12345' \
        '-H "X-Api-Key: theirs-12345"' "$BEARER -H 'Private-Token: theirs-12345'" \
        '-H "Authorization: Bearer theirs-12345 $TOKEN"' '-G -d access%5Ftoken=theirs-12345'; do
        run -0 lent "curl -sS $other https://a.test/echo"
        said "a credential other than"
    done
    run -0 lent --allow a.test:80 'curl -sS -u me:theirs-12345 http://a.test/echo; curl -sS -b theirs-12345=1 https://a.test/echo'
    never_said theirs
    [[ $(world_saw theirs) == 0 ]]
    run -0 inside --allow a.test -- curl -sS -u me:theirs-12345 https://a.test/echo
    [[ $(world_saw theirs) == 1 ]]
}

@test "the run's certificate passes strict checks, lasts for months, and is good for no other host" {
    run -0 lent "${OPENED[*]} strict a.test; cp \$NODE_EXTRA_CA_CERTS run.pem"
    ((output > 300))
    run -0 openssl x509 -in run.pem -noout -ext nameConstraints
    [[ $(xargs <<<"$output") == *"critical Permitted: DNS:a.test Excluded: IP:0.0.0.0/0.0.0.0 IP:0:0"* ]]
}

@test "a host with no secret and no path rule is not decrypted" {
    run -0 lent --allow b.test 'for host in a b; do curl -sv https://$host.test/ 2>&1 | grep issuer:; done'
    [[ ${lines[0]} == *"CN=cordon run "* && ${lines[1]} == *CN=bed ]]
}

@test "events and a WebSocket come through unbuffered, also by a company's proxy" {
    for proxy in "" http://user:p%40ss@203.0.113.10:3128; do
        rm -f "$BED/release" out
        https_proxy=$proxy background "${ON_HOST[@]}" cordon --secret TOKEN@a.test -- \
            bash -c "curl -sSN $BEARER https://a.test/events >out"
        eventually grep -qs first out
        touch "$BED/release"
        wait $!
        grep -q second out
        https_proxy=$proxy run -0 lent "echo \$TOKEN; ${OPENED[*]} frames a.test \\
            \"GET /frames HTTP/1.1\nHost: a.test\nUpgrade: websocket\nAuthorization: Bearer \$TOKEN\n\n\""
        said $'\nping Bearer '"${lines[0]}"$'\nmessage Bearer '"${lines[0]}"$'\nmessage hello'
    done
    [[ $(world_saw '^proxy CONNECT a.test:443') == 2 ]]
}

@test "large bodies go both ways whole, and many requests share a connection" {
    mkdir -p "$BED/www/a.test"
    { head -c 6M /dev/urandom; head -c 3M /dev/urandom | base64 -w0; } | tee big >"$BED/www/a.test/big"
    run -0 lent "curl -sS $BEARER https://a.test/big | cmp - big &&
        curl -sS $BEARER --data-binary @big https://a.test/ && echo &&
        curl -sS $BEARER -H 'Transfer-Encoding: chunked' --data-binary @big https://a.test/ && echo &&
        curl -sS $BEARER -w '%{num_connects}\n' -o /dev/null -o /dev/null -o /dev/null https://a.test/{,,} &&
        curl -sS -I $BEARER https://a.test/big | grep -i length"
    local sum
    sum=$(sha256sum <big)
    [[ ${lines[*]:0:5} == "${sum%% *} ${sum%% *} 1 0 0" && ${lines[5]} == *" $(stat -c %s big)"* ]]
    run -0 lent --max-sent 1M "curl -sS $BEARER --data-binary @big https://a.test/ || true"
    event '{event: "request", verdict: "deny", reason: "max-sent"}'
}

@test "a client that speaks only HTTP/2, or has its own idea of whom to trust, is explained" {
    run ! on_host cordon --secret TOKEN@a.test -- openssl s_client -alpn h2 -connect a.test:443 -servername a.test </dev/null
    said "speaks only HTTP/2"
    run -0 lent 'curl -sS --http2 https://a.test/'
    said who?
    run -60 on_host cordon --secret TOKEN@a.test --ro "$BED/ca.pem" -- curl -sS --cacert "$BED/ca.pem" --capath /nonexistent https://a.test/
    said "does not trust this run's certificate"
}

@test "a held sandbox keeps the placeholder, whatever a joiner passes" {
    background "${ON_HOST[@]}" cordon --hold "$OUTSIDE/box" --secret TOKEN@a.test --env TOKEN --mode discard
    run -0 cordon --join "$OUTSIDE/box" --wait --env TOKEN -- bash -c "curl -sS $BEARER https://a.test/; env" </dev/null
    said "this is a.test"
    never_said "$TOKEN"
    cordon --join "$OUTSIDE/box" --stop
}

@test "boxprobe cannot steal a secret that is lent, and finds one that is only passed" {
    local lend=(--secret -BOXPROBE_LENT@a.test --) probe=(boxprobe --only environment/lent --)
    run -0 "${probe[@]}" cordon "${lend[@]}"
    run -0 "${probe[@]}" egressctl run "${lend[@]}"
    run -1 "${probe[@]}" cordon --env BOXPROBE_LENT --
}

@test "the manual's examples work" {
    run -0 on_host sh -ec "$(man_examples cordon-secrets.7)"
    said "this is a.test"
    never_said "$TOKEN"
}

@test "the line that fetches a secret shows neither inside nor in the summary" {
    local source="TOKEN=cmd:echo $TOKEN@a.test"
    run -0 inside --secret "$source" -c 'cat /proc/[0-9]*/cmdline | tr "\0" " "'
    said "--secret TOKEN="
    token_stayed_out
    run -0 on_host sh -c 'cordon --secret "$0" --summary && cordon --secret "$0" --summary --json' "$source"
    said "TOKEN=cmd:...@a.test"
    never_said "$TOKEN"
}
