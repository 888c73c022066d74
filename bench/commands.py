#!/usr/bin/env python3
"""Time every command, protocol, sandbox, format and viewer query at a usual size and at ten times that.

    bench/commands.py target/release/abn
    bench/commands.py target/release/abn --only '^(audit|view)' --scale 10
    bench/commands.py target/release/abn --with podman,temporal,models

It prints a Markdown table, and exits with 1 if a case fails, or its CPU time or memory grows faster
than its work. Inputs come from the seed, and models are served on loopback. It needs Linux.
"""

from __future__ import annotations

import argparse
import math
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import model
from cases import CASES, Case
from meter import Failure, Usage
from project import Project

GROWTH = 10
# Sorting, deeper indexes and cache misses take a little more than their share.
SLACK = 1.5
# Of memory that must not follow the work. Caches that are not yet full at the usual size may fill.
FLAT_GROWTH = 2
# A ratio of shorter times is mostly noise.
LEAST_SECONDS = 0.005
SMOKE_SIZE = 4

HEADER = """\
| Case | Usual size | CPU s | Wall s | MiB | CPU s at 10x | Wall s at 10x | MiB at 10x | CPU growth | Memory growth |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|"""


def without_case(program: Path) -> set[str]:
    listed = subprocess.check_output([program, "--help"], text=True).split("Commands:")[1].split("\n\n")[0]
    return set(re.findall(r"(?m)^  (\S+)", listed)) - {"help"} - {re.split("[ :]", case.name)[0] for case in CASES}


def measure(case: Case, project: Project, size: int) -> dict[str, Usage]:
    """By the name of its row."""
    with tempfile.TemporaryDirectory(dir=project.folder) as folder:
        used = case.measure(replace(project, folder=Path(folder)), size)
    return {case.name: used} if isinstance(used, Usage) else {f"{case.name}: {part}": used[part] for part in used}


def figures(usage: Usage) -> list[str]:
    return [f"{usage.cpu:.3f}", f"{usage.wall:.3f}", f"{usage.mib:.0f}"]


def growth(case: Case, usual: Usage, large: Usage) -> list[tuple[float, bool]]:
    """Of CPU time and of memory, each with whether it is too much."""
    is_slow = large.cpu > GROWTH * SLACK * max(usual.cpu, LEAST_SECONDS)
    memory = large.mib / usual.mib
    return [(large.cpu / usual.cpu, is_slow), (memory, memory > (FLAT_GROWTH if case.has_flat_memory else GROWTH))]


def print_rows(case: Case, project: Project, size: int, is_smoke: bool) -> bool:
    """Whether it kept up with its work."""
    usual = measure(case, project, size)
    large = measure(case, project, size * GROWTH) if size and not is_smoke else {}
    is_met = True
    for name, usage in usual.items():
        row = [name, f"{size:,} {case.unit}" if size else "", *figures(usage)]
        if name in large:
            ratios = growth(case, usage, large[name])
            row += figures(large[name])
            row += [f"**{ratio:.1f}, too fast**" if is_over else f"{ratio:.1f}" for ratio, is_over in ratios]
            is_met &= not any(is_over for _, is_over in ratios)
        print(f"| {' | '.join(row + [''] * (10 - len(row)))} |", flush=True)
    return is_met


def main() -> int:
    extras = sorted({case.needs for case in CASES if case.needs})
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("abn", type=Path)
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="the cases to run")
    parser.add_argument("--with", dest="extras", default="", help=f"add the cases that need: {','.join(extras)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--smoke", action="store_true", help="run each case once, at a tiny size")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    program, wanted = options.abn.resolve(), set(filter(None, options.extras.split(",")))
    cases = [case for case in CASES if options.only.search(case.name) and case.needs in {None, *wanted}]
    if unknown := wanted.difference(extras):
        parser.error(f"no case needs {', '.join(unknown)}")
    if not cases:
        parser.error("no case matches --only, or those that do need --with")
    if missing := without_case(program):
        sys.exit(f"bench/cases.py has no case for: {', '.join(sorted(missing))}")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    print(HEADER, flush=True)
    missed = []
    with tempfile.TemporaryDirectory() as folder:
        project = Project(program, Path(folder), model.start(options.seed), options.seed)
        for case in cases:
            size = min(case.size, SMOKE_SIZE) if options.smoke else math.ceil(case.size * options.scale)
            try:
                if not print_rows(case, project, size, options.smoke):
                    missed.append(f"{case.name}: grows faster than its work")
            except Failure as failure:
                missed.append(f"{case.name}: {failure}")
    for line in missed:
        print(line, file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
