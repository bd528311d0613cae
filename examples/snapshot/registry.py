#!/usr/bin/python3
"""A stand-in for a Python package registry, on a free port of the loopback.

It serves pytest and what that needs, as wheels packed from this machine's own copies.
usage: registry.py DIR. Once it listens, DIR/port holds its port.
"""
import functools
import http.server
import importlib.metadata
import importlib.util
import sys
import zipfile
from pathlib import Path

MODULES = {
    "pytest": ["pytest", "_pytest", "py"],
    "attrs": ["attr", "attrs"],
    "iniconfig": ["iniconfig"],
    "packaging": ["packaging"],
    "pluggy": ["pluggy"],
    "pygments": ["pygments"],
}
WHEEL = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def add_module(wheel: zipfile.ZipFile, name: str) -> None:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        sys.exit(f"registry.py: this machine's Python has no module {name}")
    origin = Path(spec.origin)
    if not spec.submodule_search_locations:
        wheel.write(origin, origin.name)
        return
    for path in origin.parent.rglob("*.py"):
        wheel.write(path, path.relative_to(origin.parent.parent))


def pack(name: str, index: Path) -> None:
    try:
        package = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        return  # Not every version of pytest needs all of them, and pip says if this one does.
    stem = f"{name}-{package.version}"
    (index / name).mkdir(parents=True)
    with zipfile.ZipFile(index / name / f"{stem}-py3-none-any.whl", "w",
                         strict_timestamps=False) as wheel:
        for module in MODULES[name]:
            add_module(wheel, module)
        metadata = package.read_text("METADATA") or package.read_text("PKG-INFO") or ""
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
        wheel.writestr(f"{stem}.dist-info/WHEEL", WHEEL)
        wheel.writestr(f"{stem}.dist-info/RECORD", "")


def main(directory: Path) -> None:
    for name in MODULES:
        pack(name, directory / "simple")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        (directory / "port.new").write_text(str(server.server_port))
        (directory / "port.new").rename(directory / "port")
        server.serve_forever()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
