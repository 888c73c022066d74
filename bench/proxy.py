#!/usr/bin/env python3
"""Measure the latency that `abn proxy` adds on loopback, beside a direct call and LiteLLM's proxy.

    python3 -m venv litellm && litellm/bin/pip install 'litellm[proxy]'
    bench/proxy.py target/release/abn --litellm litellm/bin/litellm

It needs Linux, and exits with 1 if a goal is missed.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import math
import multiprocessing
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

RATE = 1000
# Well within what LiteLLM can serve, so that its figure is its overhead and not a queue.
GENTLE_RATE = 20
MOST_CONNECTIONS = 64
MOST_MIB = 128
# LiteLLM does not start without a key. Every request carries it.
KEY = f"sk-{secrets.token_hex(32)}"
QUESTION = json.dumps(
    {"model": "stand-in", "messages": [{"role": "user", "content": "word " * 200}]}
).encode()
ANSWER = json.dumps(
    {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": "stand-in",
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", "content": "word " * 100},
                "finish_reason": "stop",
            }
        ],
        "usage": {"prompt_tokens": 200, "completion_tokens": 100, "total_tokens": 300},
    }
).encode()

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def message(first_lines: str, body: bytes) -> bytes:
    head = f"{first_lines}\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    return head.encode() + b"\r\n\r\n" + body


async def receive(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"content-length: *(\d+)", head, re.IGNORECASE)
    return head, await reader.readexactly(int(length[1]) if length else 0)


def serve(listener: socket.socket, hangs: bool) -> None:
    reply = message("HTTP/1.1 200 OK", ANSWER)

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while await receive(reader):
                if not hangs:
                    writer.write(reply)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def forever() -> None:
        await (await asyncio.start_server(converse, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(forever())


def start_model(hangs: bool = False) -> int:
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen(1024)
        fork = multiprocessing.get_context("fork")
        fork.Process(target=serve, args=(listener, hangs), daemon=True).start()
        return int(listener.getsockname()[1])


def url(port: int) -> str:
    return f"http://127.0.0.1:{port}/v1"


@contextmanager
def proxy(
    command: list[str], folder: Path, env: dict[str, str] | None = None
) -> Iterator[tuple[int, int]]:
    """Runs `command` with a free port for `PORT`, and gives that port and its process id."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [re.sub(r"\bPORT$", str(port), word) for word in command]
    path = folder / f"{port}.log"
    with path.open("w") as log:
        child = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        while child.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        else:
            sys.exit(f"{command[0]} did not start:\n{path.read_text()}")
        yield port, child.pid
    finally:
        child.terminate()
        child.wait()


@dataclass(frozen=True)
class Timing:
    rate: float
    p50: float
    p99: float
    is_identical: bool


async def load(port: int, rate: int, seconds: float) -> Timing:
    """Sends on a schedule, without waiting for replies. A wait for a connection counts."""
    first_lines = f"POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1:{port}"
    request = message(f"{first_lines}\r\nauthorization: Bearer {KEY}", QUESTION)
    idle: asyncio.LifoQueue[Connection | None] = asyncio.LifoQueue()
    for _ in range(MOST_CONNECTIONS):
        idle.put_nowait(None)
    times: list[float] = []
    altered = 0

    async def call() -> None:
        nonlocal altered
        sent = time.perf_counter()
        reader, writer = await idle.get() or await asyncio.open_connection("127.0.0.1", port)
        writer.write(request)
        head, body = await receive(reader)
        times.append(1000 * (time.perf_counter() - sent))
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"{head!r} {body!r}")
        altered += body != ANSWER
        idle.put_nowait((reader, writer))

    for _ in range(20):
        await call()
    times.clear()
    start = time.perf_counter()
    async with asyncio.TaskGroup() as calls:
        for number in range(math.ceil(rate * seconds)):
            await asyncio.sleep(start + number / rate - time.perf_counter())
            calls.create_task(call())
    served = len(times) / max(seconds, time.perf_counter() - start)
    while not idle.empty():
        if connection := idle.get_nowait():
            connection[1].close()
    times.sort()
    p50, p99 = (times[math.ceil(len(times) * share) - 1] for share in (0.5, 0.99))
    return Timing(served, p50, p99, not altered)


def measure(label: str, port: int, rate: int, seconds: float) -> Timing:
    timing = asyncio.run(load(port, rate, seconds))
    figures = f"{rate:8}{timing.rate:10.0f}{timing.p50:10.3f}{timing.p99:10.3f}"
    print(f"{label:26}{figures}", flush=True)
    return timing


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def litellm(program: Path, primary: int, folder: Path) -> tuple[list[str], Path, dict[str, str]]:
    model = {"model": "openai/stand-in", "api_base": url(primary), "api_key": "none"}
    config = {
        "model_list": [{"model_name": "stand-in", "litellm_params": model}],
        "litellm_settings": {"telemetry": False},
    }
    (folder / "litellm.yaml").write_text(json.dumps(config))
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_LOCAL_BLOG_POSTS": "True",
        "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
        "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
        "LITELLM_LOG": "ERROR",
        "LITELLM_MASTER_KEY": KEY,
        "LITELLM_MODE": "PRODUCTION",
    }
    flags = ["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", "PORT"]
    return [str(program.absolute()), *flags], folder, env


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("abn", type=Path)
    parser.add_argument("--litellm", type=Path, help="its program; without it, it is left out")
    parser.add_argument("--seconds", type=float, default=10, help="for each row")
    options = parser.parse_args()
    seconds, program = options.seconds, str(options.abn.absolute())
    primary, candidate, hung = start_model(), start_model(), start_model(hangs=True)
    goals: list[tuple[str, bool]] = []

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def abn(name: str, shadow: int, sample: float) -> list[str]:
            flags = f"--listen 127.0.0.1:PORT --upstream {url(primary)} --store store --name {name}"
            flags += f" --shadow {url(shadow)} --sample {sample} --max-calls 100000000"
            return [program, "proxy", *flags.split()]

        print(f"{'':26}{'Asked/s':>8}{'Served/s':>10}{'p50 ms':>10}{'p99 ms':>10}")
        direct = measure("Direct", primary, RATE, seconds)
        for name, shadow, sample in [("live", candidate, 0.1), ("hung", hung, 1)]:
            with proxy(abn(name, shadow, sample), folder) as (port, pid):
                timing = measure(f"abn, {sample:.0%} to a {name} shadow", port, RATE, seconds)
                mib = peak_mib(pid)
            summary = subprocess.check_output(
                [program, "traffic", name, "--store", "store", "--json"], cwd=folder
            )
            copies = json.loads(summary)["copies"]
            p50, p99 = timing.p50 - direct.p50, timing.p99 - direct.p99
            goals += [
                (f"{name}: serves {timing.rate:.0f} a second", timing.rate > 0.98 * RATE),
                (f"{name}: adds {p50:.3f} ms at the median, of 1 allowed", p50 < 1),
                (f"{name}: adds {p99:.3f} ms at p99, of 5 allowed", p99 < 5),
                (f"{name}: every body is the primary's, byte for byte", timing.is_identical),
                (f"{name}: {mib:.0f} MiB at most, with {copies} copies", mib < MOST_MIB),
            ]

        if options.litellm:
            direct = measure("Direct", primary, GENTLE_RATE, seconds)
            with proxy(abn("gentle", candidate, 0.1), folder) as (port, _):
                ours = measure("abn, 10% to a live shadow", port, GENTLE_RATE, seconds)
            with proxy(*litellm(options.litellm, primary, folder)) as (port, _):
                theirs = measure("LiteLLM", port, GENTLE_RATE, seconds)
                # Its queue only grows, so this is kept short.
                measure("LiteLLM", port, RATE, min(seconds, 1))
            share = (ours.p50 - direct.p50) / (theirs.p50 - direct.p50)
            goal = f"adds {share:.3f} of what LiteLLM adds at {GENTLE_RATE} a second, of 0.1 allowed"
            goals.append((goal, share < 0.1))

    for goal, is_met in goals:
        print("met   " if is_met else "MISSED", goal)
    return int(not all(is_met for _, is_met in goals))


if __name__ == "__main__":
    sys.exit(main())
