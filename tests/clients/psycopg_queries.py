"""Queries the agent as a user of psycopg would, with its default settings. The argument is the connection's URI."""

import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import psycopg

with psycopg.connect(sys.argv[1], application_name="test") as connection:
    connection.read_only = True
    connection.execute("SET statement_timeout = '5s'")
    assert connection.execute("SELECT version()").fetchone()[0].startswith("PostgreSQL 15")
    assert connection.execute("SHOW TimeZone").fetchall() == [("UTC",)]

    # From its sixth run a query is prepared, and a rollback deallocates it.
    for run in range(24):
        query = "SELECT pipeline, committed, committed / 2.0, lag_seconds FROM pipelines WHERE committed > %s AND exact = %s"
        assert connection.execute(query, (5, True), binary=run % 2 == 1).fetchall() == [("orders", 1200, 600.0, None)]
        if run == 15:
            connection.rollback()

    for style in ("%s", "%t", "%b"):
        for sent, expected in [
            ("it's; é", "it's; é"),
            (None, None),
            (-(2**40), -(2**40)),
            (1.5, 1.5),
            (Decimal("-12345.678"), -12345.678),
            (Decimal(20000), 20000),
            (datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), "2026-01-02T03:04:05Z"),
        ]:
            assert connection.execute(f"SELECT {style}", (sent,)).fetchone() == (expected,), (style, sent)

    recent = "SELECT count(*) FROM pipelines WHERE unixepoch(last_event, 'subsec') > unixepoch(%s, 'subsec')"
    assert connection.execute(recent, (datetime.now(UTC) - timedelta(hours=1),)).fetchone() == (2,)

    for query, parameters, cause in [("DELETE FROM streams", (), "only SELECT"), ("SELECT %s", ([1],), "has the type")]:
        try:
            with connection.transaction():
                connection.execute(query, parameters)
            raise AssertionError(query)
        except psycopg.Error as error:
            assert cause in str(error), error

    with connection.pipeline():
        cursors = [connection.execute("SELECT %s + 1", (number,)) for number in range(200)]
    assert [cursor.fetchone()[0] for cursor in cursors] == list(range(1, 201))

    # More than psycopg keeps, so it closes the oldest.
    for number in range(1100):
        connection.execute(f"SHOW timezone -- {number}", prepare=True)
