"""An Airbyte destination on the real CDK, which writes to SQLite and keeps its own tally of what it acknowledged.

Config: `path`, the database; and optionally `kill_after`, the number of rows after which it sends itself SIGKILL, and
`drop_every`, which makes it lose each user whose id is a multiple of that.
"""

import json
import logging
import os
import signal
import sqlite3
import sys
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

from airbyte_cdk.destinations import Destination
from airbyte_cdk.models import (
    AirbyteConnectionStatus,
    AirbyteMessage,
    AirbyteStateStats,
    ConfiguredAirbyteCatalog,
    ConnectorSpecification,
    Status,
)


def is_dropped(record, every):
    return every and record.stream == "users" and record.data["id"] % every == 0


class SqliteDestination(Destination):
    def spec(self, logger: logging.Logger) -> ConnectorSpecification:
        return ConnectorSpecification(connectionSpecification={"type": "object", "required": ["path"]})

    def check(self, logger: logging.Logger, config: Mapping[str, Any]) -> AirbyteConnectionStatus:
        return AirbyteConnectionStatus(status=Status.SUCCEEDED)

    def write(
        self,
        config: Mapping[str, Any],
        configured_catalog: ConfiguredAirbyteCatalog,
        input_messages: Iterable[AirbyteMessage],
    ) -> Iterable[AirbyteMessage]:
        with closing(sqlite3.connect(config["path"])) as database:
            database.execute("CREATE TABLE IF NOT EXISTS records (stream, data, acknowledged DEFAULT 0)")
            for message in input_messages:
                if message.record and is_dropped(message.record, config.get("drop_every")):
                    continue
                if message.record:
                    row = database.execute(
                        "INSERT INTO records (stream, data) VALUES (?, ?)",
                        (message.record.stream, json.dumps(message.record.data)),
                    )
                    if row.lastrowid == config.get("kill_after"):
                        database.commit()
                        os.kill(os.getpid(), signal.SIGKILL)
                elif message.state and message.state.stream:
                    stream = message.state.stream.stream_descriptor.name
                    stored = database.execute(
                        "UPDATE records SET acknowledged = 1 WHERE stream = ? AND NOT acknowledged", (stream,)
                    )
                    message.state.destinationStats = AirbyteStateStats(recordCount=float(stored.rowcount))
                    database.commit()
                    yield message
                    # The CDK prints without flushing, and a kill would lose the acknowledgement.
                    sys.stdout.flush()
            database.commit()


if __name__ == "__main__":
    SqliteDestination().run(sys.argv[1:])
