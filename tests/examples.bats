#!/usr/bin/env bats
# The examples that need nothing fetched: the Makefile, and the Python and Node callers.
# user: ordinary, slow
# shellcheck disable=SC2016 # make and the confined shells expand these

load helpers/common
load examples/common

# Copies the example, with more rules from standard input.
makefile_with() {
    cp -r "$EXAMPLES/make/." .
    cat >>Makefile
}

@test "the Makefile builds under make -j, with a sub-make and an exported variable" {
    makefile_with </dev/null
    run -0 make -j4
    never_said jobserver
    [[ $(./greet) == hello ]]
}

@test "recipes, and a sub-make's, run side by side" {
    # Each waits for the other two, so with fewer job slots none would end before the time limit.
    local meet='touch $(CORDON_WORKSPACE)/$@.here; cd $(CORDON_WORKSPACE); until [ -e a.here -a -e b.here -a -e c.here ]; do sleep 0.05; done'
    printf 'a:\n\t%s\nsub:\n\t$(MAKE) -C lib b c CORDON_WORKSPACE=$(CURDIR)\n' "$meet" | makefile_with
    printf 'b c:\n\t%s\n' "$meet" >>lib/Makefile
    run -0 timeout 120 make -j4 a sub
    [[ -e a.here && -e b.here && -e c.here ]]
}

@test "a recipe cannot read the home or rewrite the Makefile, also through a sub-make" {
    printf 'peek:\n\tcat ~/secret\nsub:\n\t$(MAKE) -C lib peek\nedit:\n\techo >>Makefile\n' | makefile_with
    printf 'peek:\n\tcat ~/secret\n' >>lib/Makefile
    for target in peek sub edit; do
        run -2 make -s $target
        never_said hunter2
        run -0 make -s $target SHELL=/bin/sh
        [[ $target == edit ]] || said hunter2
    done
}

@test "only the install target can write to DESTDIR" {
    printf 'install: sneak\nsneak:\n\t-touch $(DESTDIR)/sneaked\n' | makefile_with
    run -0 make -j4 install DESTDIR="$OUTSIDE"
    [[ $(ls "$OUTSIDE") == greet ]]
    make -s sneak DESTDIR="$OUTSIDE" SHELL=/bin/sh
    [[ -e $OUTSIDE/sneaked ]]
}

# Runs Python statements that have the example's run().
caller() {
    PYTHONPATH=$EXAMPLES/python /usr/bin/python3 -B -c "from confined import run
$1"
}

@test "the Python caller gives the two streams apart, the status and the duration" {
    caller 'r = run(["sh", "-c", "echo out; printf \"\\377\" >&2; exit 3"])
assert (r.stdout, r.stderr) == (b"out\n", b"\xff") and r.status == 3, r
assert r.seconds > 0 and not r.timed_out, r'
}

@test "the Python caller hands output on while the command runs" {
    caller 'r = run(["sh", "-c", "echo ready >&2; until [ -e stderr ]; do sleep 0.05; done"],
        on_output=lambda stream, chunk: open(stream, "w").close())
assert r.status == 0, r'
}

# Runs JavaScript statements that have the example's run().
node_caller() {
    node --input-type=module -e "import { run } from '$EXAMPLES/node/confined.mjs';
import assert from 'node:assert'; import fs from 'node:fs'; $1"
}

@test "the Node caller does all that the Python one does" {
    needs node
    node_caller 'let r = await run(["sh", "-c", "echo out; echo err >&2; exit 125"]);
assert.deepEqual([`${r.stdout}`, `${r.stderr}`, r.status, r.timedOut], ["out\n", "err\n", 125, false]);
r = await run(["sleep", "600"], { timeout: 0.2 });
assert(r.timedOut && r.status === 124);
r = await run(["sh", "-c", "echo ready; until [ -e stdout ]; do sleep 0.05; done"],
    { onOutput: (stream) => fs.writeFileSync(stream, "") });
assert.equal(r.status, 0);
await assert.rejects(run(["true"], { options: ["--ro", "/nope"] }), /nope/);'
}

@test "both callers work with --join" {
    needs node
    background cordon --hold "$OUTSIDE/box"
    cordon --join "$OUTSIDE/box" --wait true
    caller 'r = run(["sh", "-c", "echo kept >/tmp/state; exit 3"], options=["--join", "'"$OUTSIDE"'/box"])
assert r.status == 3, r'
    node_caller 'const r = await run(["cat", "/tmp/state"], { options: ["--join", "'"$OUTSIDE"'/box"] });
assert.equal(`${r.stdout}`, "kept\n");'
}

@test "the Python caller tells a time limit from a command that exits 124" {
    caller 'r = run(["sleep", "600"], timeout=0.2)
assert r.status == 124 and r.timed_out, r
r = run(["sh", "-c", "exit 124"])
assert r.status == 124 and not r.timed_out, r'
}

@test "the Python caller tells a refusal from a command that exits 125" {
    caller 'assert run(["sh", "-c", "exit 125"]).status == 125'
    for options in '"-p", "nope"' '"--ro", "/nope"' '"--deny-syscall", "nope"'; do
        run -1 caller "run(['touch', 'ran'], options=[$options])"
        [[ ${lines[-1]} == RuntimeError:*nope* && ! -e ran ]]
    done
}

@test "the Python caller confines the command, and its options grant more" {
    caller 'secret = "'"$HOME"'/secret"
assert run(["cat", secret]).status == 1
assert run(["cat", secret], options=["--ro", secret]).stdout == b"hunter2\n"'
}

@test "the Python caller runs WebAssembly too" {
    needs wasiwrap wat2wasm
    wat2wasm -o spin.wasm - <<<'(module (memory (export "memory") 1) (func (export "_start") (loop (br 0))))'
    caller 'r = run(["spin.wasm"], timeout=0.2)
assert r.status == 124 and r.timed_out, r'
}
