#!/usr/bin/env python3
"""An extractor of 500 orders, a mapper or a loader, by the `role` in its config. The one that FAILING names raises."""

import json
import os
import sys
from pathlib import Path

ORDERS = 500


def log_count(tags):
    point = {"type": "counter", "metric": "record_count", "value": ORDERS, "tags": {"stream": "orders", **tags}}
    print("INFO METRIC:", json.dumps(point), file=sys.stderr)


def extractor():
    print("INFO Beginning full_table sync of 'orders'...", file=sys.stderr)
    for number in range(ORDERS):
        print(json.dumps({"type": "RECORD", "stream": "orders", "record": {"id": number}}))
    log_count({"pid": os.getpid(), "context": {}})
    return ConnectionRefusedError("connection refused")


def mapper():
    sys.stdout.writelines(sys.stdin)
    return AttributeError("the value has the wrong type")


def loader():
    sys.stdin.read()
    log_count({"pid": os.getpid()})
    return PermissionError("permission denied")


role = json.loads(Path(sys.argv[sys.argv.index("--config") + 1]).read_text())["role"]
failure = {"extractor": extractor, "mapper": mapper, "loader": loader}[role]()
if os.environ.get("FAILING") == role:
    raise failure
