"""Writes times.parquet with pyarrow: times that Parquet keeps as bare counts, at the top and further in."""

from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

took, day = timedelta(seconds=1.5), datetime.fromisoformat("2024-01-31")
step = pa.struct({"count": pa.int64(), "took": pa.duration("ms"), "at": pa.timestamp("ns")})
columns: dict[str, object] = {
    "input": ["a"],
    "steps": pa.array([[{"count": 7, "took": took, "at": day}]], pa.list_(step)),
    "waits": pa.array([{"queue": took}], pa.map_(pa.string(), pa.duration("ns"))),
    "took": pa.array([took], pa.duration("us")),
    "created": pa.array([day], pa.timestamp("ns")),
    "count": [1500000],
    "brief": pa.array([1125], pa.duration("ms")),
}
pq.write_table(pa.table(columns), Path(__file__).with_suffix(".parquet"), write_statistics=False)
