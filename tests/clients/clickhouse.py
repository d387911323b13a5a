"""Puts as much of ClickHouse's HTTP interface as lagline uses in front of chdb, which is the real engine."""

import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from chdb.session import Session

session = Session(sys.argv[2])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        statement = self.rfile.read(int(self.headers["Content-Length"])).decode()
        settings = dict(parse_qsl(urlsplit(self.path).query))
        code = None
        try:
            # One session serves the test's writes too, so it cannot be made read-only.
            if "readonly" in settings and not statement.startswith("SELECT"):
                raise RuntimeError("Code: 164.")
            for name in settings.keys() - {"readonly", "wait_end_of_query"}:
                session.query(f"SET {name} = '{settings[name]}'")
            body = session.query(statement.removesuffix(" FORMAT TabSeparated"), "TabSeparated").bytes()
        except RuntimeError as error:
            body, code = str(error).encode(), re.search(r"Code: (\d+)", str(error))[1]
        self.send_response(500 if code else 200)
        if code:
            self.send_header("X-ClickHouse-Exception-Code", code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
