#!/usr/bin/env python3
"""CPU for an attempt with one `bash` call: abn in bubblewrap, and Inspect in its local sandbox.

Both work against a scripted model on loopback, and must get every task right. The exit status is 1
if abn needs more than a fifth of Inspect's CPU.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from meter import Process

GOAL = 1 / 5

INSPECT_TASK = """\
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash

@task
def sums() -> Task:
    solver = [use_tools(bash()), generate()]
    return Task(json_dataset("tasks.jsonl"), solver=solver, scorer=match(numeric=True), sandbox="local")
"""


class Model(BaseHTTPRequestHandler):
    """Has bash work out the sum, and then repeats what it printed."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        message: dict[str, Any] = {"role": "assistant", "content": last["content"]}
        if last["role"] != "tool":
            arguments = json.dumps({"command": f"echo $(({last['content']}))"})
            call = {"id": "1", "type": "function", "function": {"name": "bash", "arguments": arguments}}
            message |= {"content": None, "tool_calls": [call]}
        reason = "tool_calls" if "tool_calls" in message else "stop"
        reply = {
            "id": "1",
            "object": "chat.completion",
            "created": 0,
            "model": "scripted",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        }
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object, **__: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


@dataclass
class Job:
    folder: Path
    base_url: str
    concurrency: int

    def run(self, *command: str | Path) -> tuple[str, float]:
        """What a command prints, and the CPU seconds of it and of all that it starts."""
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder / "home"),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            "LOCAL_API_KEY": "unused",
            "LOCAL_BASE_URL": self.base_url,
        }
        with Process(command, self.folder, env) as process:
            cpu = process.finish().cpu
            return process.stdout.read_text(), cpu


def run_abn(program: Path, job: Job) -> tuple[int, float]:
    model = {"provider": "openai-chat", "name": "scripted", "base_url": job.base_url, "price": "free"}
    experiment = {
        "name": "sums",
        "tasks": [{"file": "tasks.jsonl"}],
        "graders": [{"type": "numeric"}],
        "sandbox": {"type": "bubblewrap"},
        "systems": {"base": {"model": model, "harness": {"tools": ["bash"]}}},
    }
    (job.folder / "abn.yaml").write_text(json.dumps(experiment))
    report, cpu = job.run(program, "run", "abn.yaml", "--json", f"--concurrency={job.concurrency}")
    return json.loads(report)["cells"][0]["outcomes"]["passed"], cpu


def run_inspect(program: Path, job: Job) -> tuple[int, float]:
    (job.folder / "sums.py").write_text(INSPECT_TASK)
    limits = [f"--max-{what}={job.concurrency}" for what in ("connections", "samples")]
    _, cpu = job.run(program, "eval", "sums.py", "--model=openai-api/local/scripted", "--display=none", *limits)
    log, _ = job.run(program, "log", "dump", "--header-only", *job.folder.glob("logs/*.eval"))
    results = json.loads(log)["results"]
    return round(results["scores"][0]["metrics"]["accuracy"]["value"] * results["completed_samples"]), cpu


def measure(harness: Callable[[Job], tuple[int, float]], attempts: int, base_url: str, concurrency: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "home").mkdir()
        rows = ({"id": n, "input": f"{n} + 1000", "target": str(n + 1000)} for n in range(1, attempts + 1))
        (folder / "tasks.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        passed, cpu = harness(Job(folder, base_url, concurrency))
    if passed != attempts:
        sys.exit(f"only {passed} of {attempts} attempts passed")
    return cpu


def main() -> int:
    peers = Path(os.environ.get("ABN_TEST_PEERS", Path.home() / ".cache/eval-peers"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--abn", type=Path, default=Path(__file__).parent.parent / "target/release/abn")
    parser.add_argument("--inspect", type=Path, default=peers / "venv-inspect/bin/inspect")
    parser.add_argument("--attempts", type=int, default=500)
    parser.add_argument("--concurrency", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3, help="the median is reported")
    options = parser.parse_args()
    if options.attempts < 2 or options.rounds < 1:
        parser.error("give at least 2 attempts and 1 round")

    server = Server(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    base_url = f"http://127.0.0.1:{server.server_port}/v1"

    harnesses: dict[str, Callable[[Job], tuple[int, float]]] = {
        "abn": lambda job: run_abn(options.abn.absolute(), job),
        "Inspect": lambda job: run_inspect(options.inspect.absolute(), job),
    }
    whole: dict[str, list[float]] = {name: [] for name in harnesses}
    further: dict[str, list[float]] = {name: [] for name in harnesses}
    for _ in range(options.rounds):
        for name, harness in harnesses.items():
            one, many = (measure(harness, count, base_url, options.concurrency) for count in (1, options.attempts))
            whole[name].append(many / options.attempts)
            further[name].append((many - one) / (options.attempts - 1))

    print(f"{'CPU ms for an attempt':24}{'abn':>8}{'Inspect':>9}{'ratio':>8}")
    ratios = []
    for label, times in (("with start-up", whole), ("without start-up", further)):
        ours, theirs = (1000 * statistics.median(times[name]) for name in harnesses)
        ratios.append(ours / theirs)
        print(f"{label:24}{ours:8.1f}{theirs:9.1f}{ours / theirs:8.3f}")
    return int(max(ratios) > GOAL)


if __name__ == "__main__":
    sys.exit(main())
