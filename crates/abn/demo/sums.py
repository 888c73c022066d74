"""Writes the demo's tasks: python3 sums.py > sums.jsonl"""

import itertools
import json
import random

TASKS = 100

pairs = list(itertools.product(range(10, 100), repeat=2))
random.Random(0).shuffle(pairs)
for a, b in pairs[:TASKS]:
    messages = [{"role": "user", "content": f"What is {a} + {b}?"}, {"role": "assistant", "content": f"{a} + {b} ="}]
    print(json.dumps({"id": f"{a}+{b}", "input": messages, "target": str(a + b)}))
