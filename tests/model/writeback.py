"""Plays random histories of edits, runs, joins and faults, and looks for every write afterwards.

    writeback.py DIRECTORY

MODEL_SEED (1) is the seed of the first of MODEL_HISTORIES (20). It mounts on DIRECTORY's
subdirectories, so run it in a mount namespace of its own.

Each write is a line that no other write has. At the end it must be in the workspace or in a place
that cordon has named, unless somebody who could see it deleted it. And of each run, all or nothing
must have been applied.
"""
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

DIRECTORIES = ["d0", "d1", "d2"]
FILES = [f"{directory}/{name}" for directory in [".", *DIRECTORIES] for name in "ab"]
LINE = re.compile(rb"<[a-z]+\d+>")


class Wrong(Exception):
    pass


@dataclass
class Run:
    number: int
    process: subprocess.Popen
    joined: bool
    # A file that it read at its start, and may write back later with a line more.
    remembered: str
    lines: set[bytes] = field(default_factory=set)
    was_killed: bool = False


class History:
    def __init__(self, top: Path, seed: int, counts: Counter) -> None:
        self.random, self.top, self.counts = Random(seed), top, counts
        self.work, self.socket = top / "disk/work", str(top / "other/socket")
        self.said = top / "said"
        # On another disk, the stage is in the workspace.
        home = top / self.random.choice(["disk/home", "other/home"])
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
        self.story: list[str] = []
        self.serial = 0
        self.owed: set[bytes] = set()
        self.deleted: set[bytes] = set()
        self.running: list[Run] = []
        self.statuses: dict[int, int] = {}
        self.holder: subprocess.Popen | None = None
        self.said.write_text("")
        for directory in home, self.work / "marks", *(self.work / name for name in DIRECTORIES):
            directory.mkdir(parents=True)
        for name in FILES:
            self.append(name)

    def new_line(self, who: str) -> bytes:
        self.serial += 1
        return f"<{who}{self.serial}>".encode()

    def start(self, words: list[str]) -> subprocess.Popen:
        with self.said.open("a") as said:
            return subprocess.Popen(words, cwd=self.work, env=self.environment, stderr=said,
                                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def with_fault(self, words: list[str]) -> list[str]:
        """A third rename in one process is a step of a write-back, or of bringing edits in."""
        if self.random.random() > 0.3:
            return words
        fault = self.random.choice(["signal=KILL", "signal=KILL", "error=ENOSPC"])
        injection = f"inject=renameat2:{fault}:when={self.random.randint(3, 8)}"
        self.story.append(injection)
        return ["strace", "-fqqo", "/dev/null", "-e", "trace=renameat2", "-e", injection, *words]

    def append(self, name: str) -> None:
        line = self.new_line("host")
        (self.work / name).parent.mkdir(exist_ok=True)
        with (self.work / name).open("ab") as file:
            file.write(line + b"\n")
        self.owed.add(line)

    def on_host(self) -> None:
        name, other = self.random.sample(FILES, 2)
        path = self.work / name
        kind = self.random.choice(["edit", "save", "delete", "move", "swap"])
        self.story.append(f"host: {kind} {name} {other}")
        if kind == "edit" or not path.exists():
            self.append(name)
        elif kind == "save":
            (self.work / "draft").write_bytes(path.read_bytes())
            self.append("draft")
            (self.work / "draft").rename(path)
        elif kind == "delete":
            self.deleted.update(LINE.findall(path.read_bytes()))
            path.unlink()
        elif kind == "move":
            path.rename(self.work / f"moved{self.new_line('').decode()[1:-1]}")
        else:
            one, two = (self.work / name for name in self.random.sample(DIRECTORIES, 2))
            for directory in one, two:
                directory.mkdir(exist_ok=True)
            one.rename(self.work / "aside")
            two.rename(one)
            (self.work / "aside").rename(two)
            self.append(f"{one.name}/a")

    def tell(self, run: Run, script: str) -> bytes:
        """Has a run's shell do something, and gives what it printed."""
        self.story.append(f"run {run.number}: {script}")
        printed = b""
        try:
            run.process.stdin.write(f"({script}) 2>/dev/null; echo @\n".encode())
            while not printed.endswith(b"@\n") and (more := run.process.stdout.read(4096)):
                printed += more
        except BrokenPipeError:
            pass
        return printed

    def begin_run(self) -> None:
        joined = self.holder is not None and self.random.random() < 0.7
        words = (["cordon", "--join", self.socket] if joined
                 else self.with_fault(["cordon", "--mode", "apply"]))
        self.serial += 1
        run = Run(self.serial, self.start([*words, "--", "sh"]), joined, self.random.choice(FILES))
        self.story.append(f"run {run.number} begins{' by joining' if joined else ''}")
        self.tell(run, f"cat {run.remembered} >/tmp/read{run.number}")
        self.running.append(run)

    def in_run(self, run: Run) -> None:
        name, line = self.random.choice(FILES), self.new_line("joined" if run.joined else "run")
        directory = self.random.choice(DIRECTORIES)
        kind = self.random.choice(["append", "append", "overwrite", "delete", "move", "clear"])
        write = f"echo '{line.decode()}'"
        printed = self.tell(run, {
            "append": f"{write} >>{name} && echo wrote",
            "overwrite": f"cat {run.remembered}; "
                         f"(cat /tmp/read{run.number}; {write}) >{run.remembered} && echo wrote",
            "delete": f"cat {name}; rm {name}",
            "move": f"mv {directory} moved{self.serial}",
            "clear": f"cat {directory}/*; rm -r {directory}",
        }[kind])
        if b"wrote" in printed:
            run.lines.add(line)
        seen = set(LINE.findall(printed))
        # It overwrites without looking, so only what its own sandbox wrote may go unnoticed.
        own = {line for line in seen if line in run.lines or run.joined and b"joined" in line}
        self.deleted |= own if kind == "overwrite" else seen

    def fill_disk(self) -> None:
        self.story.append("the disk fills")
        room = os.statvfs(self.work)
        with (self.top / "disk/filler").open("wb") as filler:
            size = room.f_bavail * room.f_frsize - 4096 * self.random.randint(0, 8)
            os.posix_fallocate(filler.fileno(), 0, max(size, 1))

    def end_runs(self, runs: list[Run]) -> None:
        for run in runs:
            self.running.remove(run)
            marks = " ".join(f"marks/{run.number}{letter}" for letter in "abcdef")
            if self.tell(run, f"touch {marks} && echo wrote") != b"wrote\n@\n":
                run.was_killed = True
        fault = self.random.random()
        if fault < 0.15:
            self.fill_disk()
        for run in runs:
            self.story.append(f"run {run.number} ends")
            run.process.stdin.close()
        if fault > 0.85 and runs[0].process.args[0] == "cordon":
            time.sleep(self.random.random() * 0.02)
            self.story.append(f"run {runs[0].number} is killed")
            runs[0].process.send_signal(signal.SIGKILL)
        for run in runs:
            self.statuses[run.number] = status = run.process.wait(120)
            run.process.stdout.close()
            self.counts[f"status {status if status >= 0 else 'SIGKILL'}"] += 1
            # Nobody was told that a run succeeded which was killed itself.
            if status >= 0 and not run.was_killed:
                self.owed |= run.lines
        (self.top / "disk/filler").unlink(missing_ok=True)

    def finish(self, words: list[str]) -> int:
        with self.start(words) as process:
            return process.wait(120)

    def play(self) -> None:
        if self.random.random() < 0.5:
            last = str(self.top / "other/last.tar")
            self.holder = self.start(self.with_fault(
                ["cordon", "--mode", "apply", "--hold", self.socket, "--ready-fd=1",
                 "--changes", last]))
            self.holder.stdout.readline()
        for _ in range(self.random.randint(8, 20)):
            choice = self.random.random()
            if choice < 0.2:
                self.on_host()
            elif not self.running or (choice < 0.35 and len(self.running) < 3):
                self.begin_run()
            elif choice < 0.8:
                self.in_run(self.random.choice(self.running))
            else:
                count = self.random.randint(1, len(self.running))
                self.end_runs(self.random.sample(self.running, count))
        if self.running:
            self.end_runs(self.running.copy())
        if self.holder is not None:
            self.finish(["cordon", "--join", self.socket, "--stop"])
            self.holder.communicate(timeout=120)
        if self.finish(["cordon", "--mode", "apply", "--", "touch", "last"]) != 0:
            raise Wrong("a last run failed")

    def check(self) -> None:
        said = self.said.read_text()
        places = [self.work, self.top / "other/last.tar",
                  *map(Path, re.findall(r"kept in (\S+)", said))]
        files = [file for place in places for file in [place, *place.rglob("*")] if file.is_file()]
        found = {line for file in files for line in LINE.findall(file.read_bytes())}
        if lost := self.owed - self.deleted - found:
            raise Wrong(f"lost: {sorted(lost)}")
        for number, status in self.statuses.items():
            count = len(list(self.work.glob(f"marks/{number}[a-f]")))
            if count != 6 and (count != 0 or status == 0):
                raise Wrong(f"run {number} ended with {status}, and left {count} of its 6 files")
        if list(self.work.glob(".cordon-*")):
            raise Wrong("a stage is left in the workspace")
        self.counts["writes found"] += len(self.owed - self.deleted)
        for what, words in [("conflicts", "conflict at"),
                            ("finished after a kill", "are applied now"),
                            ("undone after a kill", "has been undone"),
                            ("full disks", "No space left")]:
            self.counts[what] += said.count(words)

    def abandon(self) -> None:
        for process in [run.process for run in self.running] + [self.holder]:
            if process is not None and process.poll() is None:
                process.kill()
                process.wait()


def main() -> int:
    top = Path(sys.argv[1]).resolve()
    first, count = int(os.environ.get("MODEL_SEED", 1)), int(os.environ.get("MODEL_HISTORIES", 20))
    counts = Counter({"right": 0, "wrong": 0})
    mounts = {top / "disk": "4m", top / "other": "64m", Path("/dev/shm"): "64m"}
    for seed in range(first, first + count):
        for place, size in mounts.items():
            place.mkdir(exist_ok=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "model", place],
                           check=True)
        history = History(top, seed, counts)
        try:
            history.play()
            history.check()
            counts["right"] += 1
        except (Wrong, subprocess.TimeoutExpired) as wrong:
            counts["wrong"] += 1
            print(f"# seed {seed}: {wrong}", *history.story, history.said.read_text(),
                  sep="\n", flush=True)
        history.abandon()
        subprocess.run(["umount", "--lazy", *mounts], check=True)
    print(", ".join(f"{number} {what}" for what, number in counts.items()))
    return 1 if counts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
