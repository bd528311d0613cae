"""Runs random sequences of git commands outside a sandbox and inside, and compares each step.

    compare.py DIRECTORY [OPTION-OF-CORDON]...

GIT_SEED (1) is the seed of the first of GIT_SEQUENCES (8), and each further one has the next. So
GIT_SEED=N GIT_SEQUENCES=1 repeats the one that a report names, and leaves its files in DIRECTORY.

Both passes use the same paths, one after the other, because git puts paths into commit messages.
"""
import hashlib
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random

from moves import choose
from world import File, State, World

STEPS = 10
PROTECTED_TOP = re.compile(r"(.*/)?(\.vscode|\.husky|\.claude|\.mcp\.json)(?=/|$)")
# By the seed: whether the sandbox is held, and how it treats the workspace.
WAYS = [(False, "direct"), (True, "direct"), (False, "direct"), (False, "apply"),
        (False, "direct"), (True, "direct"), (False, "direct"), (True, "apply")]


@dataclass
class Command:
    """A shell line, and what it did outside."""
    line: str
    status: int
    before: State
    after: State


@dataclass
class Step:
    on_host: bool
    commands: list[Command]


class Differs(Exception):
    pass


class Refused(Exception):
    """A command that works outside failed inside, said why, and changed nothing."""


def record(world: World, seed: int) -> list[Step]:
    random, steps = Random(seed), []
    world.reset()
    state = world.state()
    for _ in range(STEPS):
        step = Step(random.random() < 0.25, [])
        for _ in range(1 if step.on_host else random.choice([1, 1, 1, 2, 4])):
            line = choose(random, state, step.on_host)
            status = world.shell(line).returncode
            step.commands.append(Command(line, status, state, state := world.state()))
        steps.append(step)
    return steps


@contextmanager
def sandbox(world: World, held: bool, options: list[str]):
    """Gives the words that run a command in it."""
    cordon = ["cordon", "--rw", str(world.forge), *options]
    if not held:
        yield [*cordon, "--"]
        return
    socket = str(world.root / "socket")
    with subprocess.Popen([*cordon, "--hold", socket, "--ready-fd", "1"], cwd=world.work,
                          env=world.environment, stdout=subprocess.PIPE) as holder:
        try:
            if not holder.stdout.readline():
                raise Differs("the holder did not start")
            yield ["cordon", "--join", socket, "--"]
        finally:
            subprocess.run(["cordon", "--join", socket, "--stop"], env=world.environment)
    if holder.returncode != 0:
        raise Differs(f"the holder ended with status {holder.returncode}")


def differences(outside: State, inside: State) -> dict[str, str]:
    found = {}
    for key in sorted(outside.keys() | inside.keys()):
        ours, theirs = outside.get(key), inside.get(key)
        if ours == theirs:
            continue
        if isinstance(ours, list) and isinstance(theirs, list):
            ours, theirs = ([x for x in ours if x not in theirs],
                            [x for x in theirs if x not in ours])
        found[key] = f"{key}\n  outside: {ours}\n  inside:  {theirs}"
    return found


def history_held(world: World, start: State, path: str, file: File | None) -> bool:
    """Whether a commit had this version of a file, or for None any version."""
    wanted = hashlib.sha1(b"blob %d\0%s" % (len(file[1]), file[1])).hexdigest() if file else ""
    mode = "" if not file else "100755" if file[0] else "100644"
    tips = [line.split()[0] for line in start["refs ."]]
    changes = world.git(world.work, "log", "-m", "--full-history", "--raw", "--no-abbrev", *tips,
                        "--", path)
    return any(line.split()[1].startswith(mode) and line.split()[3].startswith(wanted)
               for line in changes if line.startswith(":"))


def is_named(path: str, said: str) -> bool:
    """Whether just one line of cordon's names a protected file, or its protected directory."""
    top = PROTECTED_TOP.match(path)
    lines = [line for line in said.splitlines() if re.match(r"(cordon|nswrap)[a-z-]*: ", line)]
    name = top and rf"(/work/| )({re.escape(path)}|{re.escape(top[0])})[;:, ]"
    lines = [line.split(" until you run: ")[0] for line in lines
             if " was refused; git has it" not in line]
    return bool(name) and sum(bool(re.search(name, line)) for line in lines) == 1


def take_withheld(world: World, start: State, wanted: State, keys: Iterable[str], said: str) -> int:
    """Does as a user who wants the new versions that cordon has named, and gives their number."""
    paths = [key.removeprefix("file ") for key in keys if key.startswith("file ")]
    paths = [path for path in paths if is_named(path, said)
             and not history_held(world, start, path, wanted.get(f"file {path}"))]
    for path in paths:
        file, version = world.work / path, wanted.get(f"file {path}")
        if version is None:
            file.unlink()
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(version[1])
        file.chmod(0o755 if version[0] else 0o644)
        world.git(file.parent, "update-index", "--no-assume-unchanged", file.name)
        world.git(file.parent, "add", "--refresh", file.name)
    return len(paths)


def replay_step(world: World, step: Step, wrapper: list[str], start: State,
                counts: Counter) -> None:
    # The script ends at the first status that is not as outside. It succeeds, so a copy is applied.
    script = "".join(f"echo @{index}; ({command.line}); s=$?; test $s = {command.status} || "
                     "{ echo @status $s; exit 0; }\n"
                     for index, command in enumerate(step.commands))
    done = world.shell(script, [] if step.on_host else wrapper)
    said = done.stdout
    marks = list(re.finditer(r"@(\d+)\n", said))
    # From a copy, a withheld file is a refusal. The other changes are applied all the same.
    refused = done.returncode == 125 and "refused, and the other" in said
    if (done.returncode != 0 and not refused) or not marks:
        raise Differs(f"the run ended with status {done.returncode}\n{said}")
    last = step.commands[int(marks[-1][1])]
    reason = said[marks[-1].end():].split("@status")[0].strip()
    stopped = "@status" in said
    if stopped and (step.on_host or last.status != 0 or not reason or "@status 0" in said):
        raise Differs(f"`{last.line}` gave {last.status} outside\n{said}")

    wanted = last.before if stopped else last.after
    found = differences(wanted, world.state())
    if found and (taken := take_withheld(world, start, wanted, found, said)):
        counts["files withheld and named"] += taken
        found = differences(wanted, world.state())
    if found:
        raise Differs("\n".join([*found.values(), said]))
    if stopped:
        raise Refused(f"`{last.line}`: {reason}")
    counts["commands on the host" if step.on_host else "commands inside"] += len(step.commands)


def replay(world: World, seed: int, steps: list[Step], options: list[str], counts: Counter) -> None:
    held, mode = WAYS[seed % len(WAYS)]
    options = ["--mode", mode, *options]
    world.reset()
    shown = [f"# seed {seed}: {'held, ' if held else ''}{' '.join(options)}"]
    try:
        with sandbox(world, held, options) as wrapper:
            for step in steps:
                shown.append(("host:   " if step.on_host else "inside: ") +
                             " ; ".join(command.line for command in step.commands))
                # A held sandbox answers to the history that it started with.
                start = (steps[0] if held else step).commands[0].before
                replay_step(world, step, wrapper, start, counts)
        counts["equal"] += 1
    except Refused as refusal:
        counts["refused whole"] += 1
        print(shown[0], "refused", refusal, flush=True)
    except Differs as difference:
        counts["different"] += 1
        print(*shown, difference, sep="\n", flush=True)


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    first, count = int(os.environ.get("GIT_SEED", 1)), int(os.environ.get("GIT_SEQUENCES", 8))
    world = World(Path(sys.argv[1]).resolve())
    counts = Counter({"equal": 0, "refused whole": 0, "different": 0,
                      "files withheld and named": 0})
    for seed in range(first, first + count):
        replay(world, seed, record(world, seed), sys.argv[2:], counts)
    print(", ".join(f"{number} {what}" for what, number in counts.items()))
    return 1 if counts["different"] or not counts["equal"] else 0


if __name__ == "__main__":
    sys.exit(main())
