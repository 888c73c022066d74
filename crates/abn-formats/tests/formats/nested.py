"""Writes nested.parquet with pyarrow, in the shapes that Hugging Face data sets have."""

from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

rows: list[dict[str, object]] = [
    {
        "id": 9007199254740993,
        "question": "Which is a colour?",
        "choices": {"text": ["dog", "red"], "label": ["A", "B"]},
        "answerKey": "B",
        "image": {"bytes": b"GIF89a", "path": "not-on-disk.gif"},
        "meta": {"tags": ["easy", "art"], "price": Decimal("1.10")},
    },
    {
        "id": 2,
        "question": "Which is even?",
        "choices": {"text": ["2", "3", "1"], "label": ["1", "2", "3"]},
        "answerKey": "1",
        "image": None,
        "meta": {"tags": [], "price": Decimal("0.05")},
    },
]
pq.write_table(pa.Table.from_pylist(rows), Path(__file__).with_suffix(".parquet"), store_schema=False, write_statistics=False)
