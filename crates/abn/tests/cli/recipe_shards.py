"""Writes one made-up task in the Parquet layout of each data set on Hugging Face."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

SHARDS: dict[str, dict[str, object]] = {
    "gsm8k/main": {
        "question": "Halve 2,468.",
        "answer": "2468/2=<<2468/2=1234>>1234\n#### 1,234",
    },
    "mmlu/all": {
        "question": "Halve 4.",
        "subject": "halving",
        "choices": ["1", "2", "3", "4"],
        "answer": 1,
    },
    "bbh/snarks": {"input": "Which?\nOptions:\n(A) This\n(B) That", "target": "(B)"},
    "bbh/object_counting": {"input": "Count a pear and a plum.", "target": "2"},
    "humaneval/openai_humaneval": {
        "task_id": "HumanEval/0",
        "prompt": 'def half(n):\n    """Halves n."""\n',
        "canonical_solution": "    return n // 2\n",
        "test": "def check(candidate):\n    assert candidate(4) == 2\n",
        "entry_point": "half",
    },
    "mbpp/full": {
        "task_id": 11,
        "text": "Write a function to halve a number.",
        "code": "def half(n):\r\n  return n // 2",
        "test_list": ["assert half(4) == 2", "assert half(6) == 3"],
        "test_setup_code": "",
        "challenge_test_list": [],
    },
}

for folder, row in SHARDS.items():
    Path(folder).mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist([row]), f"{folder}/test-00000-of-00001.parquet")
