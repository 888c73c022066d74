#!/usr/bin/env python3
"""Time `abn view` on a store of a million trials, and weigh its HTML report.

    bench/view.py target/release/abn

It fills two stores from a model on loopback: a grid over one pool, where few attempts give many
trials, and many tasks with few cells. Times are those of the requests that the page makes, from the
start of the process, and leave out the browser's drawing. It exits with 1 if a goal is missed.
"""

from __future__ import annotations

import argparse
import asyncio
import http.client
import json
import multiprocessing
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

FIRST_PAGE_SECONDS = 1.0
TRANSCRIPT_SECONDS = 0.1
REPORT_BYTES = 10_000_000
# Each task has 4 x (1000 + 100 + 10 + 1) trials.
POOL = {"agents": [1, 10, 100, 1000], "output_tokens": [100, 200, 1000, 10000]}
POOL_TRIALS = 4444


async def reply(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"(?i)content-length: (\d+)", head)
            await reader.readexactly(int(length[1]) if length else 0)
            text = "Let me think. " * 20 + random.choice("1112")
            choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
            usage = {"prompt_tokens": 20, "completion_tokens": 80}
            body = json.dumps({"choices": [choice], "usage": usage}).encode()
            start = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
            writer.write(start % len(body) + body)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


def model(listener: socket.socket) -> None:
    async def serve() -> None:
        await (await asyncio.start_server(reply, sock=listener)).serve_forever()

    random.seed(0)
    asyncio.run(serve())


def fill(abn: Path, folder: Path, port: int, tasks: int, grid: dict[str, list[int]]) -> None:
    with (folder / "tasks.jsonl").open("w") as file:
        for task in range(tasks):
            print(json.dumps({"id": f"t{task}", "input": f"Say 1, {task}.", "target": 1}), file=file)
    url, price = f"http://127.0.0.1:{port}/v1", {"input": 1, "output": 1}
    system = {"model": {"provider": "openai-chat", "name": "m", "base_url": url, "price": price}}
    experiment = {
        "name": "big",
        "tasks": [{"file": "tasks.jsonl"}],
        "graders": [{"type": "numeric"}],
        "systems": {"base": system},
        "grid": grid,
        "max_cost": 10_000,
    }
    (folder / "abn.yaml").write_text(json.dumps(experiment))
    run = [str(abn), "run", "abn.yaml", "--concurrency", "64", "--html", "report.html"]
    subprocess.run(run, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def measure(abn: Path, folder: Path, tasks: int) -> bool:
    start = time.perf_counter()
    view = [str(abn), "view", "--port", "0", "--by", "bench"]
    with subprocess.Popen(view, cwd=folder, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            assert viewer.stdout
            address = urlsplit(viewer.stdout.readline().split()[-1]).netloc
            return look(http.client.HTTPConnection(address), start, tasks)
        finally:
            viewer.terminate()


def look(connection: http.client.HTTPConnection, start: float, tasks: int) -> bool:
    def ask(name: str, **question: object) -> Any:
        body = json.dumps({"ask": name, "source": "big", **question})
        connection.request("POST", "/ask", body, {"content-type": "application/json"})
        answer = json.load(connection.getresponse())
        assert "error" not in answer, answer
        return answer["answer"]

    def timed(name: str, **question: object) -> float:
        before = time.perf_counter()
        ask(name, **question)
        return time.perf_counter() - before

    def transcripts() -> float:
        """The slowest of 100, over all the cells."""
        draw = random.Random(0)
        links = (
            {"cell": draw.choice(cells), "task": f"t{draw.randrange(tasks)}", "number": 0}
            for _ in range(100)
        )
        return max(timed("trial", link=link) for link in links)

    connection.request("GET", "/")
    connection.getresponse().read()
    ask("catalog")
    while "study" not in (news := ask("news", seen=0)):
        assert news["error"] is None, news
        time.sleep(0.05)
    assert ask("list")["page"]["rows"]
    first = time.perf_counter() - start
    cells = [column["key"] for column in news["study"]["columns"]]
    early = transcripts()
    while ask("news", seen=news["version"])["reading"] is not None:
        time.sleep(0.05)
    whole, late = time.perf_counter() - start, transcripts()

    print(f"  {ask('list')['total']:,} trials on {tasks:,} tasks")
    for name, seconds in {
        "first page of trials": first,
        "whole report": whole,
        "slowest transcript, while reading": early,
        "slowest transcript, afterwards": late,
        "list of failures": timed("list", outcome="failed"),
        "list by cost": timed("list", order="cost"),
        "search of ids": timed("list", search="t1"),
        "grid": timed("grid", cells=cells, show="differ", search="", **{"from": 0}),
    }.items():
        print(f"  {name:<36}{seconds * 1000:>9,.0f} ms")
    return first < FIRST_PAGE_SECONDS and max(early, late) < TRANSCRIPT_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("abn", type=Path)
    parser.add_argument("--trials", type=int, default=1_000_000)
    parser.add_argument("--cells", type=int, default=4, help="of the store with many tasks")
    options = parser.parse_args()
    abn, is_met = options.abn.resolve(), True
    budgets = [100 * (1 + cell) for cell in range(options.cells)]
    shapes = {
        "A grid over one pool": (-(-options.trials // POOL_TRIALS), POOL),
        "Many tasks": (-(-options.trials // options.cells), {"output_tokens": budgets}),
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.Process(target=model, args=(listener,), daemon=True)
        server.start()
        for name, (tasks, grid) in shapes.items():
            with tempfile.TemporaryDirectory() as temporary:
                folder = Path(temporary)
                fill(abn, folder, listener.getsockname()[1], tasks, grid)
                print(name)
                is_met &= measure(abn, folder, tasks)
                size = (folder / "report.html").stat().st_size
                print(f"  {'HTML report':<36}{size / 1e6:>9.1f} MB")
                is_met &= size < REPORT_BYTES
        server.terminate()
    print("Every goal is met." if is_met else "A goal is missed.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
