"""Loads orders and their lines into DuckDB, and prints what config/dlt.yaml reads.

The argument is the number of orders, or `broken` for a source that fails. The rows in the destination go to truth.json.
A second argument replaces DuckDB with a destination that is `up`, is `down`, or `refuses` its rows.
"""

import json
import sys
from pathlib import Path

import dlt
from dlt.common.destination.exceptions import DestinationTerminalException


@dlt.resource
def orders():
    if sys.argv[1] == "broken":
        raise ConnectionError("connection refused")
    yield from ({"id": number, "lines": [{"sku": "a"}, {"sku": "b"}]} for number in range(int(sys.argv[1])))


@dlt.destination(batch_size=1000)
def sink(items, table):
    if sys.argv[2] == "down":
        raise ConnectionError("connection refused")
    if sys.argv[2] == "refuses":
        raise DestinationTerminalException("bad row")
    with Path(f"{table['name']}.rows").open("a") as rows:
        rows.writelines(f"{item}\n" for item in items)


destination = sink if sys.argv[2:] else "duckdb"
pipeline = dlt.pipeline("shop", destination=destination, dataset_name="raw", pipelines_dir="pipelines", progress="log")
print("Starting a run", flush=True)
print(pipeline.run(orders))
print(pipeline.last_trace.last_normalize_info or "Loaded only pending packages")

if destination == "duckdb":
    with pipeline.sql_client() as client:
        tables = ("orders", "orders__lines")
        rows = {table: client.execute_sql(f"SELECT count(*) FROM {table}")[0][0] for table in tables}
    Path("truth.json").write_text(json.dumps(rows))
