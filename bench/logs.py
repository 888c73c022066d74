#!/usr/bin/env python3
"""Time a full report on large tables, and a comparison of two Inspect logs against Inspect's loader.

    bench/logs.py target/release/abn --peers ~/.cache/eval-peers

The peers' folder is the one that .ci/peers/install fills. Exits with 1 if a goal is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from inputs import REPEATS, SYSTEMS, write_table
from meter import Command, Process, Usage

SAMPLES = 10_000
# How much more than its share a table ten times as large may take, for noise and cache misses.
SLACK = 1.25


def measure(
    label: str, command: Command, runs: int, env: dict[str, str] | None = None
) -> tuple[Usage, Any]:
    """The fastest of several runs, and the JSON that was printed."""
    usages = []
    for _ in range(runs):
        with Process(command, env=os.environ | (env or {})) as process:
            usages.append(process.finish())
            printed = json.loads(process.stdout.read_text())
    best = min(usages, key=lambda usage: usage.wall)
    print(
        f"| {label} | {best.wall:.2f} | {best.cpu:.2f} | {best.mib:.0f} |", flush=True
    )
    return best, printed


def report(abn: Path, work: Path, trials: int, runs: int) -> Usage:
    table = work / "results.csv"
    passed = write_table(table, trials // SYSTEMS // REPEATS)
    command: list[str | Path] = [
        abn,
        "report",
        table,
        "--k=1,5",
        "--section=all",
        "--json",
    ]
    usage, printed = measure(f"abn report, {trials:,} trials", command, runs)
    if sum(cell["outcomes"]["passed"] for cell in printed["cells"]) != passed:
        sys.exit("the report does not match the table")
    return usage


def speed_up(abn: Path, work: Path, peers: Path, runs: int) -> float:
    inspect: list[str | Path] = [
        peers / "venv-inspect/bin/python",
        Path(__file__).with_name("logs_inspect.py"),
    ]
    logs = [work / "old.eval", work / "new.eval"]
    subprocess.run([*inspect, "write", str(SAMPLES), *logs], check=True)
    ours, compared = measure(
        f"abn compare, 2 logs of {SAMPLES:,} samples",
        [abn, "compare", *logs, "--json"],
        runs,
    )
    libraries = {"PYTHONPATH": str(peers / "dataframes")}
    _, loaded = measure(
        "Inspect's samples_df, the same logs", [*inspect, "load", *logs], 1, libraries
    )
    if abs(compared["difference"]["mean"] - loaded["difference"]) > 1e-9:
        sys.exit("abn and Inspect disagree about the difference")
    print(
        f"| The same, without Python's start and imports | {loaded['wall']:.2f} | {loaded['cpu']:.2f} | |"
    )
    return float(loaded["wall"]) / ours.wall


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("abn", type=Path)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument(
        "--runs", type=int, default=3, help="runs of abn to take the fastest of"
    )
    args = parser.parse_args()

    print("| | Wall s | CPU s | Peak MiB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        small, large = (
            report(args.abn, Path(folder), trials, args.runs)
            for trials in (10**6, 10**7)
        )
        ratio = speed_up(args.abn, Path(folder), args.peers, args.runs)
    growth = max(large.cpu / small.cpu, large.mib / small.mib)
    goals = {
        "1,000,000 trials in under 5 s and 500 MiB": small.wall < 5 and small.mib < 500,
        f"ten times the data takes {growth:.1f} times the CPU or memory": growth
        <= 10 * SLACK,
        f"{ratio:.0f} times as fast as Inspect's loader": ratio >= 10,
    }
    for goal, is_met in goals.items():
        print(f"{'met' if is_met else 'MISSED'}: {goal}")
    return 0 if all(goals.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
