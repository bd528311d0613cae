"""Puts what benchmarks printed into the pages: report.py TREE LOG...

The log NAME.txt replaces NAME's rows among the targets in tests/bench/README.md. Each of its
figures goes to one place. Those under the heading CHARTED make the chart. The users' page takes
those under a heading that starts with HEADING, between <!-- compared: NAME, HEADING --> and
<!-- end -->. The rest go between <!-- measured: NAME --> and <!-- end --> in tests/bench/NAME.md.
The figures of benchmarks without a log stay as they are.
"""
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from chart import draw

PUBLIC = Path("docs/benchmarks")
NOTES = Path("tests/bench")
CHARTED = "Start-up of /bin/true"
TARGET = re.compile(r"(.+?) +(\S+)  target (\S+)  (met|MISSED)")
FIGURE = re.compile(r"(.+?) +([0-9.]+) (ms|ns|MB/s|/s|MiB|KiB)")
TARGETS_HEAD = ["| benchmark | measure | result | at most | |", "|---|---|--:|--:|---|"]


# Label, number and unit.
Figures = list[tuple[str, ...]]


@dataclass
class Log:
    name: str
    machine: str = ""
    # Lines about peers: their versions, and which were skipped.
    notes: list[str] = field(default_factory=list)
    # Label, result, limit and verdict.
    targets: list[tuple[str, ...]] = field(default_factory=list)
    # By heading.
    figures: dict[str, Figures] = field(default_factory=dict)


def read_log(path: Path) -> Log:
    log, heading = Log(path.stem), ""
    for line in path.read_text(errors="replace").splitlines():
        if line.startswith("machine: "):
            log.machine = line.removeprefix("machine: ")
        elif line.startswith("### "):
            heading = line.removeprefix("### ")
        elif line.startswith(("peers: ", "skipped: ")):
            log.notes.append(line)
        elif match := TARGET.fullmatch(line):
            log.targets.append(match.groups())
        elif match := FIGURE.fullmatch(line):
            log.figures.setdefault(heading, []).append(match.groups())
    return log


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def block(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=<!-- {re.escape(name)} -->\n).*?(?=<!-- end -->)", re.DOTALL)


def fill(page: Path, name: str, lines: list[str]) -> None:
    # Only once: after an empty block, the pattern would match again up to the next block's end.
    page.write_text(block(name).sub(lambda _: "\n".join(lines) + "\n", page.read_text(), count=1))


def grid(heading: str, figures: Figures) -> list[str]:
    """A column for each contender. Labels that all read "ROW, COLUMN" make several rows."""
    several = all(", " in label for label, _, _ in figures)
    cells: dict[tuple[str, ...], str] = {}
    for label, number, unit in figures:
        place = label.split(", ", 1) if several else [heading or "median", label]
        cells[tuple(place)] = f"{number} {unit}"
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*cells))
    return [row("", *columns), "|---|" + "--:|" * len(columns),
            *(row(name, *(cells.get((name, column), "") for column in columns)) for name in rows)]


def compare(page: Path, log: Log) -> set[str]:
    """Fills the tables of the users' page, and returns the headings that it took."""
    taken = set()
    pattern = rf"<!-- (compared: {re.escape(log.name)}(?:, (.+))?) -->"
    for name, start in re.findall(pattern, page.read_text()):
        heading = next((each for each in log.figures if each.startswith(start)), None)
        if heading is None:
            print(f"report.py: {page} keeps its old table for '{name}'", file=sys.stderr)
            continue
        peers = [note for note in log.notes if note.startswith("peers: ")]
        footnote = "; ".join([f"machine: {log.machine}", *peers])
        fill(page, name, [*grid(heading, log.figures[heading]), "", f"<sub>{footnote}</sub>", ""])
        taken.add(heading)
    return taken


def measurements(log: Log, elsewhere: set[str]) -> list[str]:
    lines = [f"- machine: {log.machine}", *(f"- {note}" for note in log.notes)]
    for heading, figures in log.figures.items():
        if heading not in elsewhere:
            lines += ["", row(heading or "measure", "median"), "|---|--:|"]
            lines += [row(label, f"{number} {unit}") for label, number, unit in figures]
    return lines


def target_rows(log: Log, page: Path) -> list[str]:
    name = f"[{log.name}]({page.name})" if page.exists() else log.name
    name += "" if log.machine.startswith("idle") else " (loaded)"
    return [row(name, label, result, limit, "met" if verdict == "met" else "**missed**")
            for label, result, limit, verdict in log.targets]


def benchmark_of(table_row: str) -> str:
    return re.split(r"[] ]", table_row.lstrip("| ["))[0]


def report(tree: Path, log: Log) -> None:
    # A run that skipped everything has nothing better to say than the last one.
    if not log.targets and not log.figures:
        return
    compared = compare(tree / PUBLIC / "README.md", log)
    page = tree / NOTES / f"{log.name}.md"
    if page.exists():
        fill(page, f"measured: {log.name}", measurements(log, {CHARTED, *compared}))

    index = tree / NOTES / "README.md"
    table = block("targets").search(index.read_text())
    if table is None:
        raise ValueError(f"{index} has no <!-- targets --> and <!-- end -->")
    kept = [old for old in table[0].splitlines()[len(TARGETS_HEAD):]
            if benchmark_of(old) != log.name]
    fill(index, "targets", TARGETS_HEAD + sorted(kept + target_rows(log, page), key=benchmark_of))

    if CHARTED in log.figures:
        times = {label: float(number) for label, number, _ in log.figures[CHARTED]}
        chart = draw(CHARTED, f"Machine: {log.machine}", times)
        (tree / PUBLIC / "start-up.svg").write_text(chart)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit("usage: report.py TREE LOG...")
    try:
        for path in sys.argv[2:]:
            report(Path(sys.argv[1]), read_log(Path(path)))
    except (OSError, ValueError) as error:
        sys.exit(f"report.py: {error}")


if __name__ == "__main__":
    main()
