"""A small client of the toolbus HTTP API, on the standard library alone."""

import json
import os
import time
import urllib.error
import urllib.request
from decimal import Decimal
from http.client import HTTPException, HTTPResponse
from typing import Any, Iterator
from urllib.parse import urlencode

Object = dict[str, Any]

# Longer than the longest wait_ms.
TIMEOUT_SECONDS = 75
RETRY_SECONDS = 60


class Refused(Exception):
    """The daemon refused a request, and sending it again will not help."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """Acts as the identity whose token is in TOOLBUS_TOKEN, on the daemon at TOOLBUS_HTTP."""

    def __init__(self) -> None:
        self.base = os.environ.get("TOOLBUS_HTTP", "http://127.0.0.1:7420").rstrip("/")
        self.token = os.environ.get("TOOLBUS_TOKEN", "")
        if not self.token:
            raise SystemExit("set TOOLBUS_TOKEN: the default tokens are in local.json, in the daemon's data folder")

    def call(self, verb: str, **request: object) -> Object:
        """Sends one request, again and again while the daemon is away."""
        give_up = time.monotonic() + RETRY_SECONDS
        while True:
            try:
                with self._open(verb, {"Content-Type": "application/json"}, json.dumps(request).encode()) as reply:
                    return _parse(reply.read())
            except (OSError, HTTPException):
                if time.monotonic() > give_up:
                    raise
                time.sleep(1)

    def events(self, cursor: str, **filters: str) -> Iterator[Object]:
        """Yields the events after a cursor for ever, and reconnects where it left off."""
        while True:
            try:
                with self._open("events?" + urlencode(filters), {"Last-Event-ID": cursor}) as stream:
                    fields: dict[bytes, bytes] = {}
                    for line in stream:
                        if line != b"\n":
                            name, _, value = line.rstrip(b"\n").partition(b": ")
                            fields[name] = value
                            continue
                        if b"data" in fields:
                            yield _parse(fields[b"data"])
                        cursor = fields.get(b"id", cursor.encode()).decode()
                        fields = {}
            except (OSError, HTTPException):
                pass
            time.sleep(1)

    def _open(self, path: str, headers: dict[str, str], body: bytes | None = None) -> HTTPResponse:
        request = urllib.request.Request(f"{self.base}/v1/{path}", body, {"Authorization": f"Bearer {self.token}", **headers})
        try:
            response: HTTPResponse = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            if error.code >= 500:
                raise
            raise Refused(error.code, json.load(error)["error"]["message"]) from None
        return response


def _parse(text: bytes) -> Object:
    # A float would round the numbers that the model wrote.
    parsed: Object = json.loads(text, parse_float=Decimal)
    return parsed
