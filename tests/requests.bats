#!/usr/bin/env bats
# Rules by method and path, --deny, --push, --ssh-agent, and ports that have another number outside.
# user: ordinary, slow
# shellcheck disable=SC2016,SC2154 # the inner shells expand these, and bats sets stderr

load helpers/common
load helpers/net
load helpers/lend

setup_file() { net_setup_file cordon-opener; }
teardown_file() { bed_stop; }
setup() { lend_setup git.test; }
teardown() { common_teardown; }

# statuses [OPTION]... -- "METHOD PATH"...: prints the status of each request to a.test.
statuses() {
    local options=()
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    inside "${options[@]}" -- sh -c 'for each; do
        curl -s --path-as-is -o /dev/null -w "%{http_code} " -X "${each% *}" "${BASE:-https://a.test}${each#* }"
    done' "$@"
}

@test "a rule limits methods and paths, and a denial gives the line to add" {
    local asked=("GET /repos/me/x/echo" "GET /repos/me/echo?a=/b" "DELETE /repos/me/echo" "GET /repos/meant/echo" "GET /echo")
    run -0 statuses --allow a.test -- "${asked[@]}"
    [[ $output == "200 200 200 200 200 " ]]
    run -0 statuses --allow 'GET,HEAD a.test/repos/me/**' -- "${asked[@]}"
    [[ $output == "200 200 403 403 403 " ]]
    event '{event: "request", method: "DELETE", path: "/repos/me/echo", verdict: "deny", reason: "request-not-listed"}'
    run -0 statuses --allow 'a.test/repos/*/echo' --allow 'GET a.test/echo' -- "${asked[@]}"
    [[ $output == "403 200 200 200 200 " ]]
    run -0 statuses --allow 'GET a.test:80/echo' --env BASE=http://a.test -- "${asked[@]}"
    [[ $output == "403 403 403 403 200 " ]]

    run -22 on_host cordon --allow 'GET a.test/x' -- curl -fsS -X PUT https://a.test/a,b/echo
    said 'add `allow = PUT a.test/a%2Cb/echo`'
    on_host cordon --allow 'PUT a.test/a%2Cb/echo' -- curl -fsS -X PUT https://a.test/a,b/echo
}

@test "dots, escapes and doubled slashes are no way round a path rule, and npm's scopes work" {
    run -0 statuses --allow 'GET a.test/ok/**' -- "GET /ok/"{../echo,%2e%2e/echo,.%2E%2fecho,/echo,..\;/echo,%252e%252e/echo,..%5cecho,./echo,x%00/echo} "GET //ok/echo"
    [[ $output == "403 403 403 403 403 403 403 403 403 403 " && $(world_saw ^http) == 0 ]]
    run -0 statuses --allow 'GET a.test/@scope/**' -- "GET /@scope%2Fname/echo" "GET /@scope%2fname/echo" "GET /%40scope/echo" "GET /@other%2Fname/echo"
    [[ $output == "200 200 200 403 " ]]
    run -0 inside --allow 'GET,POST a.test/echo' -- curl -sS -d x -H 'X-HTTP-Method-Override: DELETE' https://a.test/echo
    said "egressctl denied"
    run -0 inside --allow 'GET a.test' -- "${OPENED[@]}" frames a.test 'GET /frames HTTP/1.1\nHost: a.test\nUpgrade: websocket\n\n'
    said 'add `allow = POST a.test/frames`'
}

@test "deny beats any allowance, and --audit too" {
    run -0 inside --allow '*.a.test' --deny x.a.test -- curl -sS https://y.a.test/
    for audit in --audit=no --audit; do
        run -6 inside --allow '*.a.test' --allow x.a.test --deny x.a.test $audit -- curl -sS https://x.a.test/
        run ! inside --allow '*.a.test:*' --deny x.a.test:8443 $audit -- curl -sS https://x.a.test:8443/
        run ! inside --allow '*.a.test' --deny 203.0.113.0/24 $audit -- curl -sS https://x.a.test/
        run -0 statuses --allow a.test --deny a.test/admin/echo --deny 'DELETE a.test' $audit -- \
            "GET /"{admin/echo,ADMIN/echo,%61dmin/echo,admin/echo/,admin\;x/echo,x/../admin/echo} "delete /echo" "PUT /echo"
        [[ $output == "403 403 403 403 403 403 403 200 " ]]
    done
    [[ $(world_saw '^(http|hello) x.a.test') == 0 ]]
    event '{event: "dns", name: "x.a.test", reason: "denied", rule: "deny = x.a.test"}'
}

@test "a secret allows its host, unless another rule names that" {
    run -0 statuses --secret TOKEN@a.test -- "PUT /echo"
    [[ $output == "200 " ]]
    run -0 statuses --secret TOKEN@a.test --allow 'GET a.test' -- "PUT /echo" "GET /echo"
    [[ $output == "403 200 " ]]
}

@test "bad rules are refused, and so is a rule that nothing would enforce" {
    local flag why
    while IFS='|' read -r flag why; do
        run -125 inside --allow b.test "$flag" -- touch ran
        said "$why"
    done <<'END'
--allow=get a.test/x|in capitals
--allow=a.test GET|a host must follow
--allow=GET 203.0.113.10|need a host's name
--allow=a.test/a/../b|without '.', '..'
--allow=a.test/a?b=c|leave out the '?'
--push=agent/*|no host's pushes would be read
--publish=80:0|number
END
    SSH_AUTH_SOCK=/dev/null run -125 inside --secret TOKEN@a.test --push main --ssh-agent -- touch ran
    said "a push over ssh cannot be read"
    printf '[network]\nsecret = TOKEN@a.test\n' >"$OUTSIDE/lend.ini"
    run -125 llwrap -p base -p workspace -p "$OUTSIDE/lend.ini" touch ran
    said "cannot enforce 'secret'"
    run -125 egressctl export --tetragon --allow 203.0.113.0/24 --deny 203.0.113.9
    said "cannot enforce deny"
    [[ ! -e ran ]]
}

@test "check, --explain, --summary, --trace and --learn know these rules" {
    local rules=(--allow 'GET a.test/repos/**' --secret TOKEN@a.test --secret TOKEN@b.test --deny 'b.test/admin/**')
    run -0 egressctl check "${rules[@]}" GET a.test/repos/x
    said 'allowed GET a.test:443/repos/x: by `allow = GET a.test/repos/**`'
    said "it gets the secret TOKEN"
    run -1 egressctl check "${rules[@]}" 'PUT a.test/repos/x'
    said 'add `allow = PUT a.test/repos/x`'
    run -0 egressctl check "${rules[@]}" b.test
    run -1 egressctl check "${rules[@]}" b.test/admin/x
    said "a deny rule names it"
    run -0 cordon "${rules[@]}" --explain 'GET a.test/repos/x' --explain b.test:443
    run -1 cordon "${rules[@]}" --explain 'POST a.test/repos/x' --explain b.test:443/admin
    said 'add `allow = POST a.test/repos/x`'
    said "denied   by"
    run -0 cordon "${rules[@]}" --summary
    said "with the secret TOKEN@a.test"
    run -22 on_host cordon "${rules[@]}" --trace -- curl -fsS https://a.test/echo
    said "allow = GET a.test/echo"

    local work=(-- sh -c 'curl -fsS https://a.test/repos/echo && curl -fsS -d x https://a.test/echo')
    on_host cordon "${rules[@]}" --audit --learn "$OUTSIDE/learnt.ini" "${work[@]}"
    diff <(grep '^allow' "$OUTSIDE/learnt.ini") <(printf 'allow = %s\n' 'GET a.test/repos/**' 'POST a.test/echo')
    on_host cordon -p "$OUTSIDE/learnt.ini" "${work[@]}"
    run -22 on_host cordon -p "$OUTSIDE/learnt.ini" -- curl -fsS -X PUT https://a.test/echo
}

make_remote() {
    git config --global user.name me
    git config --global user.email me@a.test
    git init -q -b main "$OUTSIDE/source"
    git -C "$OUTSIDE/source" commit -q --allow-empty -m first
    git -C "$OUTSIDE/source" branch agent/old
    git clone -q --bare "$OUTSIDE/source" "$BED/git/project.git"
    export GIT_TERMINAL_PROMPT=0
}

@test "a push to main is refused while one to agent/x lands, and nothing is deleted" {
    make_remote
    run -128 inside --allow git.test -- git clone https://git.test/project.git .
    local lend=(--secret TOKEN@git.test) remote=(git -C "$BED/git/project.git")
    inside "${lend[@]}" -- git clone -q https://git.test/project.git .
    head -c 3M /dev/urandom >large
    git add large && git commit -qm second
    run ! inside "${lend[@]}" -- git push origin HEAD:agent/x
    said 'add `push = BRANCH`'

    lend+=(--push 'agent/*')
    run -1 inside "${lend[@]}" -- git push origin main
    said '[remote rejected] main -> main'
    said 'add `push = main`'
    git tag v1
    for refspec in "main HEAD:agent/y" v1 :agent/old; do
        # shellcheck disable=SC2086 # one or two words
        run -1 inside "${lend[@]}" -- git push origin $refspec
    done
    said "a push may delete nothing"
    run -0 inside "${lend[@]}" -- git push origin HEAD:agent/x
    token_stayed_out
    [[ $("${remote[@]}" for-each-ref --format='%(refname:short):%(subject)' | xargs) == \
        "agent/old:first agent/x:second main:first" ]]
    event '{event: "request", verdict: "deny", reason: "push", reference: "refs/heads/main"}'
    inside "${lend[@]}" --push main --push 'refs/tags/v*' -- git push -q origin main v1
    [[ $("${remote[@]}" log -1 --format=%s v1) == second ]]
}

@test "git and git-lfs fetch under a rule for downloads only, and push only without one" {
    needs git-lfs
    make_remote
    git lfs install --skip-repo
    local lend=(--secret TOKEN@git.test)
    inside "${lend[@]}" -- git clone -q https://git.test/project.git .
    git lfs install --local && git lfs track '*.bin'
    head -c 100k /dev/urandom >model.bin
    git add . && git commit -qm model
    run ! inside "${lend[@]}" --push main --allow 'GET,HEAD git.test' -- git push origin main
    inside "${lend[@]}" --push main -- git push origin main
    run -0 inside "${lend[@]}" --allow 'GET,HEAD git.test/project.git/**' -- bash -c \
        "GIT_TRACE_CURL=1 GIT_CURL_VERBOSE=1 GIT_TRACE_REDACT=0 git clone \"https://me:\$TOKEN@git.test/project.git\" again; $EVERYTHING"
    token_stayed_out
    never_said "$(printf me:%s "$TOKEN" | base64 -w0 | cut -c 5-30)"
    cmp model.bin again/model.bin
}

@test "--ssh-agent lends the agent and the known hosts, and no key file" {
    needs ssh-agent ssh-add ssh-keygen
    mkdir ~/.ssh
    ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
    echo "a.test $(<~/.ssh/id_ed25519.pub)" >~/.ssh/known_hosts
    cp ~/.ssh/id_ed25519.pub key.pub
    export SSH_AUTH_SOCK=$OUTSIDE/agent
    background ssh-agent -D -a "$SSH_AUTH_SOCK" >/dev/null
    eventually ssh-add -q ~/.ssh/id_ed25519
    run -2 cordon -- ssh-add -T key.pub
    run -1 cordon --ssh-agent -- sh -c 'ssh-add -T key.pub && cut -c -6 ~/.ssh/known_hosts && cat ~/.ssh/id_ed25519'
    [[ ${lines[0]} == a.test ]]
    never_said PRIVATE
    SSH_AUTH_SOCK='' run -125 cordon --ssh-agent -- true
    said SSH_AUTH_SOCK
}

@test "a host-port and a published port can each have another number outside" {
    echo outside >"$OUTSIDE/index.html"
    background "${ON_HOST[@]}" "$PYTHON" -m http.server --directory "$OUTSIDE" --bind 127.0.0.1 8012 2>/dev/null >&2
    eventually on_host curl -sf http://localhost:8012/
    run -7 inside --host-port 80:8012 -- curl -sS http://localhost:8012/
    background "${ON_HOST[@]}" cordon --host-port 80:8012 --publish 8013:8012 -- \
        sh -ec "curl -sS -o index.html http://localhost/; exec $PYTHON -m http.server --bind 127.0.0.1 8012" 2>/dev/null >&2
    eventually on_host curl -sf -o got http://127.0.0.1:8013/
    [[ $(<got) == outside ]]
    run -125 inside --host-port 1000:2000 --publish 2000:1000 -- true
    said "would loop"
}

@test "a mistyped method is refused, and not taken for a host" {
    for rule in 'GTE a.test' 'GET,HAED a.test' 'POST,DELTE a.test' 'TRACE a.test'; do
        run -125 inside --allow "$rule" -- true
        said "is not one of GET"
    done
    inside --allow 'INTRANET a.test' -- true
}

@test "the line for a private host keeps the limits of the rule that it has" {
    run -35 inside --allow 'GET own.a.test/x/**' -- curl -fsS https://own.a.test/x/echo
    event '{advice: "allow-private = GET own.a.test/x/**"}'
}

@test "a name from /etc/hosts keeps its denials and its secret, also where its address is allowed" {
    local ask='curl -s -o /dev/null -w "%{http_code}" -H "Authorization: Bearer $TOKEN" -X $0 https://listed.a.test/echo'
    demand listed.a.test
    run -0 inside --allow 203.0.113.10 --secret TOKEN@listed.a.test --deny 'DELETE listed.a.test' -- sh -c "($ask) && $ask" GET
    [[ $output == 200200 ]]
    run -0 inside --allow 203.0.113.10 --secret TOKEN@listed.a.test --deny 'DELETE listed.a.test' -- sh -c "$ask" DELETE
    [[ $output == 403 ]]
    run -35 inside --allow 203.0.113.10 --deny listed.a.test -- sh -c "$ask" GET
    event '{name: "listed.a.test", verdict: "deny"}'
    run -0 inside --allow 203.0.113.10 --deny listed.a.test -- curl -s https://203.0.113.10/
    run -35 gated --allow b.test -- sh -c "$ask" GET
    event '{advice: "allow = listed.a.test"}'
}
