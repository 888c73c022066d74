"""Reads the exports in the working folder with other people's readers."""

import json
import math
from pathlib import Path

import duckdb
import pyarrow.parquet
from harbor.models.trajectories import Trajectory
from pydantic import ValidationError

report = json.loads(Path("report.json").read_text())


def one(query: str) -> tuple:
    return duckdb.sql(query).fetchall()[0]


def is_valid(trajectory: dict) -> bool:
    try:
        Trajectory.model_validate(trajectory)
    except ValidationError:
        return False
    return True


for table in ["trials", "attempts", "calls"]:
    lines = Path(f"{table}.jsonl").read_text().splitlines()
    rows = pyarrow.parquet.read_table(f"{table}.parquet").to_pylist()
    for row in rows:
        for name in {"sent_at", "ended_at"} & row.keys():
            row[name] = row[name] and row[name].strftime("%Y-%m-%dT%H:%M:%SZ")
    assert rows == [json.loads(line) for line in lines], table

for end in ["csv", "jsonl", "parquet"]:
    (usd, tokens) = one(f"SELECT sum(cost_usd), sum(output_tokens) FROM 'calls.{end}'")
    assert math.isclose(usd, report["spent"]["usd"]) and tokens == report["spent"]["output_tokens"]
    for cell in report["cells"]:
        (quality, errors) = one(
            f"""SELECT avg(score), count(*) - count(score) FROM 'trials.{end}'
            WHERE agents = {cell["agents"]} AND topology = '{cell["topology"]}'"""
        )
        assert (quality, errors) == (cell["quality"]["mean"], cell["outcomes"]["error"]), end
    assert one(f"SELECT typeof(max(ended_at)) FROM 'attempts.{end}'")[0].startswith("TIMESTAMP")

attempts = {
    row["attempt"]: row for row in pyarrow.parquet.read_table("attempts.parquet").to_pylist()
}
files = [json.loads(path.read_text()) for path in Path("atif").glob("*/*.json")]
for file in files:
    trajectory = Trajectory.model_validate(file)
    attempt = attempts.pop(trajectory.session_id)
    results = [
        result
        for step in trajectory.steps
        if step.observation
        for result in step.observation.results
    ]
    assert len(results) == attempt["tool_calls"] and all(
        result.source_call_id for result in results
    )
    counted = [step.metrics.completion_tokens for step in trajectory.steps if step.metrics]
    assert attempt["error"] or sum(counted) == trajectory.final_metrics.total_completion_tokens
    assert (attempt["role"] == "worker") == ("Be brief." in trajectory.steps[1].message)
assert not attempts and not is_valid({**files[0], "steps": files[0]["steps"][1:]})
print(len(files), "trajectories")
