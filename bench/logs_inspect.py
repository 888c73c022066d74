"""The half of logs.py that runs in Inspect's environment: `write SAMPLES LOG...` or `load OLD NEW`."""

from __future__ import annotations

import json
import random
import sys
import time
from pathlib import Path

from inspect_ai import event, log, model, scorer


def sample(number: int, name: str, is_right: bool) -> log.EvalSample:
    question = f"What is {number} + {number * 7}? End with a line of the form ANSWER: <number>."
    answer = str(number * 8 + (not is_right))
    asked = model.ChatMessageUser(content=question)
    output = model.ModelOutput.from_content(
        name, f"Adding the two gives {answer}.\nANSWER: {answer}"
    )
    usage = model.ModelUsage(input_tokens=30, output_tokens=12, total_tokens=42)
    call = event.ModelEvent(
        model=name,
        input=[asked],
        tools=[],
        tool_choice="none",
        config=model.GenerateConfig(),
        output=output,
    )
    return log.EvalSample(
        id=number,
        epoch=1,
        input=question,
        target=str(number * 8),
        messages=[asked, output.message],
        output=output,
        events=[call],
        scores={
            "pattern": scorer.Score(
                value="C" if is_right else "I",
                answer=answer,
                explanation=output.completion,
            )
        },
        model_usage={name: usage},
        total_time=1.2,
        working_time=1.0,
        uuid=f"{name}-{number}",
    )


def write(samples: int, paths: list[str]) -> None:
    draw = random.Random(0)
    for place, path in enumerate(paths):
        name = f"local/{Path(path).stem}"
        spec = log.EvalSpec(
            eval_id=name,
            created="2026-01-01T00:00:00+00:00",
            task="sums",
            dataset=log.EvalDataset(samples=samples),
            model=name,
            config=log.EvalConfig(),
        )
        rows = [
            sample(number, name, draw.random() < 0.7 + place / 20)
            for number in range(1, samples + 1)
        ]
        log.write_eval_log(log.EvalLog(status="success", eval=spec, samples=rows), path)


def load(old: str, new: str) -> None:
    import pandas  # noqa: F401  (so that its import is not timed)
    from inspect_ai.analysis import samples_df

    wall, cpu = time.monotonic(), time.process_time()
    frame = samples_df([old, new], quiet=True)
    times = {"wall": time.monotonic() - wall, "cpu": time.process_time() - cpu}
    means = (frame["score_pattern"] == "C").groupby(frame["eval_id"]).mean()
    print(
        json.dumps(
            times | {"difference": float(means["local/new"] - means["local/old"])}
        )
    )


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(int(sys.argv[2]), sys.argv[3:])
    else:
        load(*sys.argv[2:])
