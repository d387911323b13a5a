"""Copies new orders from one SQLite file to another, and reports to lagline on standard output."""

import json
import sqlite3
import sys
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Order(NamedTuple):
    id: int
    written_at: float


def report(kind: str, **fields: object) -> None:
    event = {"lagline": kind, "pipeline": "orders", "time": time.time(), **fields}
    print(json.dumps(event), flush=True)


def keep_trying(side: str, work: Callable[[], T]) -> T:
    while True:
        try:
            return work()
        except sqlite3.Error as error:
            report("error", side=side, code=error.sqlite_errorname, message=str(error))
            time.sleep(5)


class Consumer:
    def __init__(self, source: str, destination: str) -> None:
        self.source = sqlite3.connect(source, timeout=15)
        self.destination = sqlite3.connect(destination, timeout=15)
        self.last_id = keep_trying("storage", self.last_stored_id)

    def last_stored_id(self) -> int:
        return int(self.destination.execute("SELECT coalesce(max(id), 0) FROM orders").fetchone()[0])

    def read(self) -> list[Order]:
        query = "SELECT id, written_at FROM orders WHERE id > ? ORDER BY id LIMIT 1000"
        return [Order(*row) for row in self.source.execute(query, [self.last_id])]

    def store(self, orders: list[Order]) -> None:
        with self.destination:
            self.destination.executemany("INSERT INTO orders VALUES (?, ?)", orders)

    def copy(self, orders: list[Order]) -> None:
        report("records", stream="orders", count=len(orders), source_time=orders[0].written_at)
        report("checkpoint", id=orders[-1].id)
        keep_trying("storage", lambda: self.store(orders))
        report("commit", id=orders[-1].id)
        self.last_id = orders[-1].id


def main(source: str, destination: str) -> None:
    report("service", status="booted")
    consumer = Consumer(source, destination)
    report("service", status="streaming")
    while True:
        if orders := keep_trying("source", consumer.read):
            consumer.copy(orders)
        else:
            report("heartbeat")
            time.sleep(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
