#!/usr/bin/env bats
# check and export, which send nothing.
# shellcheck disable=SC2016 # the messages have backquotes

load helpers/common

setup() {
    common_setup
    needs egressctl
}

@test "check names the rule with its file and line, or the line to add" {
    printf '%s\n' '[network]' 'allow = A.Test., *.b.test:8443' 'allow = 203.0.113.0/24:53/udp' >net.ini
    run -0 egressctl check -p net.ini a.test
    [[ $output == 'allowed a.test:443: by `allow = a.test` from net.ini:2' ]]
    run -0 egressctl check x.b.test:8443 -p net.ini
    run -0 egressctl check -p net.ini '[64:ff9b::203.0.113.9]:53/udp'
    run -1 egressctl check -p net.ini 203.0.113.9:53
    run -1 egressctl check -p net.ini a.test:80
    [[ $output == 'denied a.test:80: no rule for this host names this port; add `allow = a.test:80`' ]]
    run -0 egressctl check -p github github.com
}

@test "check judges the address that a name is supposed to have" {
    run -0 egressctl check --allow a.test a.test --address 203.0.113.1
    run -1 egressctl check --allow a.test a.test --address 10.0.0.1
    said 'add `allow-private = a.test`'
    run -1 egressctl check --allow-private '*:*' a.test --address ::ffff:169.254.169.254
    said "no rule can reach"
}

@test "bad rules, targets and subcommands get one clear line" {
    printf '%s\n' '[network]' 'allow = https://a.test/simple' >net.ini
    run -125 egressctl check -p net.ini a.test
    [[ $output == "egressctl: net.ini:2: "*"write a.test" ]]
    for target in 127.1 0x7f000001 0177.0.0.1 '*.a.test' 203.0.113.0/24 $'a\e.test'; do
        run -125 egressctl check --allow '*' --allow 0.0.0.0/0 "$target"
        [[ ${#lines[@]} == 1 && $output != *$'\e'* ]]
    done
    run -125 egressctl check --upstream-proxy http://me:secret@proxy.test a.test
    never_said secret
    run -125 egressctl chekc
    said "did you mean 'check'"
    for subcommand in "" run check profile attach detach status watch export; do
        run -0 egressctl $subcommand --help
    done
}

selectors() {
    /usr/bin/python3 -c 'import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin), sys.stdout)' |
        jq -c '.spec.kprobes[0].selectors[] | [.matchArgs[]?.values, .matchActions[0].action]'
}

@test "export leaves out of Tetragon's rules what ours cannot reach" {
    /usr/bin/python3 -c 'import yaml' || skip "python3-yaml is not installed"
    egressctl export --tetragon --allow 203.0.113.0/24:20-30 --allow 203.0.113.128/25 --allow 192.168.0.0/15:80 \
        --allow 2001:db8::/32:80 --on-violation kill --binary '/opt/a "b"' >policy.yaml
    diff - <(selectors <policy.yaml) <<'END'
[["192.169.0.0/16","2001:db8::/32"],["80"],"NoPost"]
[["203.0.113.0/25"],["20:21","24","26:30"],"NoPost"]
[["203.0.113.128/25"],["20:21","24","26:30","443"],"NoPost"]
["Sigkill"]
END
}

@test "export refuses what Tetragon cannot say, or what would stop the whole host" {
    run -125 egressctl export --tetragon --allow a.test
    run -0 egressctl export --tetragon --allow a.test --best-effort=names
    run -125 egressctl export --tetragon --allow=192.0.2.{1:1,2:2,3:3,4:4,5:5}
    run -125 egressctl export --tetragon --on-violation kill
    said --binary
}

@test "an exported policy fits Tetragon's published schema" {
    [[ -r ${TETRAGON_CRD:-} ]] || skip "TETRAGON_CRD does not name Tetragon's cilium.io_tracingpolicies.yaml"
    for action in log freeze kill; do
        egressctl export --tetragon --allow '0.0.0.0/0:*' --allow-private fd00::/8 --on-violation $action \
            --binary /usr/bin/firecracker | /usr/bin/python3 -c '
import sys, jsonschema, yaml
def close(node):
    if isinstance(node, dict):
        if isinstance(node.get("properties"), dict) and node.get("type") == "object":
            node.setdefault("additionalProperties", False)
        list(map(close, node.values()))
schema = yaml.safe_load(open(sys.argv[1]))["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
close(schema)
jsonschema.Draft4Validator(schema).validate(yaml.safe_load(sys.stdin))' "$TETRAGON_CRD"
    done
}
