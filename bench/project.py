"""A folder in which to write experiments and run abn."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import inputs
from meter import Failure, Process, Usage
from model import Json

PRICE = {"input": 2, "output": 10}
CLUSTER_KEY = "0123456789abcdef0123456789abcdef"


@dataclass(frozen=True)
class Project:
    program: Path
    folder: Path
    base_url: str
    seed: int = 0

    def system(self, name: str = "base", **keys: object) -> Json:
        return {"model": {"provider": "openai-chat", "name": name, "base_url": self.base_url, "price": PRICE} | keys}

    def write_tasks(self, count: int, name: str = "tasks.jsonl") -> None:
        inputs.write_rows(self.folder / name, inputs.tasks(count, self.seed))

    def write_experiment(self, file: str = "abn.yaml", **keys: object) -> None:
        """It is called `exam`."""
        experiment = {
            "name": "exam",
            "tasks": [{"file": "tasks.jsonl"}],
            "graders": [{"type": "numeric"}],
            "systems": {"base": self.system()},
            "max_cost": 1_000_000,
        }
        (self.folder / file).write_text(json.dumps(experiment | keys))

    def start(self, arguments: str) -> Process:
        env = {name: value for name, value in os.environ.items() if name != "ABN_STORE"}
        return Process([self.program, *shlex.split(arguments)], self.folder, env | {"ABN_CLUSTER_KEY": CLUSTER_KEY})

    def abn(self, arguments: str, statuses: Collection[int] = (0,)) -> Usage:
        with self.start(arguments) as process:
            return process.finish(statuses)

    def report(self, arguments: str, outcomes: Collection[str], expected: int) -> Usage:
        """Runs a command that reports, and checks how many trials had one of these outcomes."""
        with self.start(f"{arguments} --json") as process:
            usage = process.finish()
            cells = json.loads(process.stdout.read_text())["cells"]
        found = sum(cell["outcomes"][outcome] for cell in cells for outcome in outcomes)
        if found != expected:
            raise Failure(f"`abn {arguments}` has {found} trials that {' or '.join(outcomes)}, not {expected}")
        return usage

    def run(self, trials: int, flags: str = "") -> Usage:
        return self.report(f"run abn.yaml {flags}", ["passed", "failed", "limit"], trials)
