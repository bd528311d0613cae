"""Puts what benchmarks printed into their pages: report.py PAGES LOG...

The log NAME.txt replaces NAME's rows in the table of targets in README.md, and whatever stands
between <!-- measured: NAME --> and <!-- end --> in any page. Times under the heading CHARTED go
into the chart instead. The figures of benchmarks without a log stay as they are.
"""
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from chart import draw

CHARTED = "Start-up of /bin/true"
TARGET = re.compile(r"(.+?) +(\S+)  target (\S+)  (met|MISSED)")
FIGURE = re.compile(r"(.+?) +([0-9.]+) (ms|ns|MB/s|/s|MiB|KiB)")
TARGETS_HEAD = ["| benchmark | measure | result | at most | |", "|---|---|--:|--:|---|"]


@dataclass
class Log:
    name: str
    machine: str = ""
    # Lines about peers: their versions, and which were skipped.
    notes: list[str] = field(default_factory=list)
    # Label, result, limit and verdict.
    targets: list[tuple[str, ...]] = field(default_factory=list)
    # By heading: label, number and unit.
    figures: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)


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


def fill(page: Path, name: str, lines: list[str]) -> bool:
    text, count = block(name).subn(lambda _: "\n".join(lines) + "\n", page.read_text())
    if count:
        page.write_text(text)
    return count > 0


def measurements(log: Log) -> list[str]:
    lines = [f"- machine: {log.machine}", *(f"- {note}" for note in log.notes)]
    for heading, figures in log.figures.items():
        if heading != CHARTED:
            lines += ["", row(heading or "measure", "median"), "|---|--:|"]
            lines += [row(label, f"{number} {unit}") for label, number, unit in figures]
    return lines


def target_rows(log: Log, page: Path | None) -> list[str]:
    name = f"[{log.name}]({page.name})" if page else log.name
    name += "" if log.machine.startswith("idle") else " (loaded)"
    return [row(name, label, result, limit, "met" if verdict == "met" else "**missed**")
            for label, result, limit, verdict in log.targets]


def benchmark_of(table_row: str) -> str:
    return re.split(r"[] ]", table_row.lstrip("| ["))[0]


def report(pages: Path, log: Log) -> None:
    # A run that skipped everything has nothing better to say than the last one.
    if not log.targets and not log.figures:
        return
    filled = [page for page in sorted(pages.glob("*.md"))
              if fill(page, f"measured: {log.name}", measurements(log))]
    named = pages / f"{log.name}.md"
    page = filled[0] if filled else named if named.exists() else None

    index = pages / "README.md"
    table = block("targets").search(index.read_text())
    if table is None:
        raise ValueError(f"{index} has no <!-- targets --> and <!-- end -->")
    kept = [old for old in table[0].splitlines()[len(TARGETS_HEAD):]
            if benchmark_of(old) != log.name]
    fill(index, "targets", TARGETS_HEAD + sorted(kept + target_rows(log, page), key=benchmark_of))

    if CHARTED in log.figures:
        times = {label: float(number) for label, number, _ in log.figures[CHARTED]}
        (pages / "start-up.svg").write_text(draw(CHARTED, f"Machine: {log.machine}", times))


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit("usage: report.py PAGES LOG...")
    try:
        for path in sys.argv[2:]:
            report(Path(sys.argv[1]), read_log(Path(path)))
    except (OSError, ValueError) as error:
        sys.exit(f"report.py: {error}")


if __name__ == "__main__":
    main()
