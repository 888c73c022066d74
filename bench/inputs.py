"""Seeded task files, results tables and other tools' logs."""

from __future__ import annotations

import csv
import gzip
import json
import random
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from model import WORDS, Json

SYSTEMS = 10
REPEATS = 10

Result = tuple[Json, bool]


def tasks(count: int, seed: int) -> Iterator[Json]:
    """Sums in some prose, with a record for perturbations to change."""
    draw = random.Random(seed)
    for number in range(count):
        a, b = draw.randrange(10**6), draw.randrange(10**6)
        story = " ".join(draw.choices(WORDS, k=draw.randint(5, 40)))
        record = json.dumps({"order": number, "items": [{"id": n, "time": n} for n in range(2)]})
        text = f"What is {a} + {b}? {story} {record}"
        yield {"id": f"t{number}", "input": text, "target": str(a + b), "group": f"g{number % 20}"}


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_rows(path: Path, rows: Iterable[Json]) -> None:
    """In the format that the name gives."""
    with gzip.open(path, "wt", 1) if path.suffix == ".gz" else path.open("w") as file:
        match path.suffixes[0]:
            case ".jsonl":
                file.writelines(f"{json.dumps(row)}\n" for row in rows)
            case ".json":
                file.write(json.dumps(list(rows)))
            case ".yaml":
                for row in rows:
                    file.write("-\n" + "".join(f"  {key}: {json.dumps(value)}\n" for key, value in row.items()))
            case ending:
                table = csv.writer(file, delimiter="\t" if ending == ".tsv" else ",")
                for number, row in enumerate(rows):
                    table.writerows([row, row.values()] if number == 0 else [row.values()])


def write_table(path: Path, count: int, seed: int = 0) -> int:
    """Ten systems with ten trials on each of `count` tasks. Returns how many of them pass."""
    draw, passed = random.Random(seed), 0
    with path.open("w") as table:
        table.write("task,group,model,score,input_tokens,output_tokens,cost_usd,trial\n")
        for task in range(count):
            ease = draw.random()
            for system in range(SYSTEMS):
                for trial in range(REPEATS):
                    score, tokens = draw.random() < ease * (0.6 + system / 25), 100 + draw.getrandbits(10)
                    passed += score
                    cost = tokens * (system + 1) / 1e6
                    table.write(f"t{task},g{task % 50},m{system},{score:d},200,{tokens},{cost:.6f},{trial}\n")
    return passed


def write_harbor_tasks(folder: Path, rows: Iterable[Json], image: str) -> None:
    for row in rows:
        test = f'[ "$(cat sum)" = {row["target"]} ]; echo $((1 - $?)) >/logs/verifier/reward.txt\n'
        write(folder / row["id"] / "instruction.md", row["input"])
        write(folder / row["id"] / "task.toml", f'[environment]\ndocker_image = "{image}"\nallow_internet = false\n')
        write(folder / row["id"] / "tests/test.sh", f"#!/bin/sh\n{test}")


def inspect_log(results: list[Result]) -> tuple[Json, list[Json]]:
    spec = {"task": "sums", "model": "m", "dataset": {"samples": len(results)}, "config": {"epochs": 1}}
    samples = [
        {key: task[key] for key in ("id", "input", "target")}
        | {
            "epoch": 1,
            "messages": [{"role": "user", "content": task["input"]}, {"role": "assistant", "content": task["input"]}],
            "scores": {"match": {"value": "C" if passed else "I"}},
            "model_usage": {"m": {"input_tokens": 40, "output_tokens": 90}},
        }
        for task, passed in results
    ]
    return {"version": 2, "status": "success", "eval": spec}, samples


def inspect_json(folder: Path, results: list[Result]) -> None:
    header, samples = inspect_log(results)
    write(folder / "log.json", json.dumps(header | {"samples": samples}))


def inspect_eval(folder: Path, results: list[Result]) -> None:
    header, samples = inspect_log(results)
    with zipfile.ZipFile(folder / "log.eval", "w", zipfile.ZIP_DEFLATED) as log:
        for sample in samples:
            log.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
            del sample["messages"]
        log.writestr("summaries.json", json.dumps(samples))
        log.writestr("header.json", json.dumps(header))


def lm_eval(folder: Path, results: list[Result]) -> None:
    write(folder / "results_2026-01-01.json", json.dumps({"results": {}, "configs": {"sums": {}}, "model_name": "m"}))
    common = {"filter": "none", "metrics": ["acc"]}
    rows = (
        {"doc_id": number, "doc": task, "filtered_resps": [task["target"]], "acc": float(passed)} | common
        for number, (task, passed) in enumerate(results)
    )
    write_rows(folder / "samples_sums_2026-01-01.jsonl", rows)


def promptfoo(folder: Path, results: list[Result]) -> None:
    rows = [
        {
            "promptIdx": 0,
            "testIdx": number,
            "provider": {"id": "m"},
            "prompt": {"raw": task["input"], "label": "{{input}}"},
            "vars": task,
            "success": passed,
            "response": {"output": task["input"], "tokenUsage": {"prompt": 40, "completion": 90}},
        }
        for number, (task, passed) in enumerate(results)
    ]
    write(folder / "output.json", json.dumps({"evalId": "e", "results": {"version": 3, "results": rows}}))


def harbor(folder: Path, results: list[Result]) -> None:
    """The results have no usage, so that each trial's ATIF trajectory is read."""
    write(folder / "result.json", json.dumps({"n_total_trials": len(results), "stats": {}}))
    for task, passed in results:
        name, agent = task["id"], {"name": "agent", "version": "1"}
        verdict = {"rewards": {"reward": int(passed)}}
        result = {"task_name": name, "trial_name": name, "agent_info": agent, "verifier_result": verdict}
        step = {"source": "agent", "message": task["input"], "metrics": {"prompt_tokens": 40, "completion_tokens": 9}}
        trajectory = {"schema_version": "ATIF-v1.4", "agent": agent, "steps": [step] * 10}
        write(folder / name / "result.json", json.dumps(result))
        write(folder / name / "agent/trajectory.json", json.dumps(trajectory))


def table(name: str) -> Callable[[Path, list[Result]], None]:
    def writer(folder: Path, results: list[Result]) -> None:
        rows = ({"task": task["id"], "score": int(passed), "answer": task["target"]} for task, passed in results)
        write_rows(folder / name, rows)

    return writer
