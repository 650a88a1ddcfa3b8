#!/usr/bin/env python3
"""Checks the #include directives under src/ against the Makefile's LAYERS, and for cycles.

    scripts/check_includes.py [TOP_DIRECTORY]

A layer is a directory of src/, and may include only itself and the layers before it. Directly in
src/, a header is before every layer and a .c file is after every layer. A module is a .c file with
its .h file. Prints one line per violation, and exits with status 1 if there is any.
"""

import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

INCLUDE_PATTERN = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')

# The modules whose paths start with one of these implement one data type, and may form cycles.
DATA_TYPE_PREFIXES = ("sketch/summary", "sketch/cms")


class Include(NamedTuple):
    """An #include directive. Both paths are relative to src/."""

    source: Path
    line_number: int
    target: Path

    def format_error(self, message: str) -> str:
        return f"src/{self.source}:{self.line_number}: {message}"


def read_layers(makefile: Path) -> list[str]:
    match = re.search(r"^LAYERS *:?=(.*)", makefile.read_text().replace("\\\n", " "), re.MULTILINE)
    if not match:
        sys.exit(f"{makefile} does not define LAYERS")
    return match[1].split()


def read_includes(source_directory: Path, source: Path) -> Iterator[Include]:
    """Yields the includes of `source` that name a file under `source_directory`."""
    lines = (source_directory / source).read_text(encoding="utf-8").split("\n")
    for line_number, line in enumerate(lines, 1):
        if match := INCLUDE_PATTERN.match(line):
            for candidate in source.parent / match[1], match[1]:
                target = Path(os.path.normpath(candidate))
                if (source_directory / target).is_file():
                    yield Include(source, line_number, target)
                    break


def get_layer_index(path: Path, layers: list[str]) -> int:
    if len(path.parts) > 1 and path.parts[0] in layers:
        return layers.index(path.parts[0])
    return -1 if len(path.parts) == 1 and path.suffix == ".h" else len(layers)


def get_module(path: Path) -> str:
    return str(path.with_suffix(""))


def find_shortest_path(graph: dict[str, set[str]], start: str, end: str) -> list[str]:
    """Returns the modules from `start` to `end` inclusive, or [] if there is no path."""
    visited = {start}
    queue = deque([[start]])
    while queue:
        path = queue.popleft()
        if path[-1] == end:
            return path
        successors = graph.get(path[-1], set()) - visited
        visited |= successors
        queue.extend([*path, module] for module in sorted(successors))
    return []


def find_cycles(includes: list[Include]) -> Iterator[str]:
    """Yields the shortest cycle through each include that leaves its module and its data type."""
    graph: dict[str, set[str]] = {}
    for include in includes:
        graph.setdefault(get_module(include.source), set()).add(get_module(include.target))

    reported: set[frozenset[str]] = set()
    for include in includes:
        source, target = get_module(include.source), get_module(include.target)
        if source == target or any(
            source.startswith(prefix) and target.startswith(prefix) for prefix in DATA_TYPE_PREFIXES
        ):
            continue
        path = find_shortest_path(graph, target, source)
        if path and frozenset(path) not in reported:
            reported.add(frozenset(path))
            yield include.format_error("include cycle: " + " -> ".join([source, *path]))


def find_violations(top_directory: Path) -> Iterator[str]:
    layers = read_layers(top_directory / "Makefile")
    source_directory = top_directory / "src"
    sources = sorted(
        path.relative_to(source_directory) for path in source_directory.rglob("*.[ch]")
    )
    includes = [include for path in sources for include in read_includes(source_directory, path)]

    for directory in sorted({path.parts[0] for path in sources if len(path.parts) > 1} - {*layers}):
        yield f"src/{directory}: directory is not in the Makefile's LAYERS"
    for include in includes:
        if get_layer_index(include.target, layers) > get_layer_index(include.source, layers):
            yield include.format_error(f"includes {include.target}, which is in a later layer")
    yield from find_cycles(includes)


def main() -> int:
    top_directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    violations = list(find_violations(top_directory))
    for violation in violations:
        print(violation)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
