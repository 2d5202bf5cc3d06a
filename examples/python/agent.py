"""Writes a note and reads it back, as the calls of one model turn. Needs a daemon with a workspace."""

import sys
import uuid

from toolbus_http import Client, Refused


def main() -> int:
    client = Client()
    # With the same ids, sending the batch again runs nothing twice.
    ids = {"session_id": "python-example", "batch_id": str(uuid.uuid4())}
    calls = [
        {"name": "write_file", "arguments": {"path": "note.txt", "content": "Hello from Python\n"}},
        {"name": "read_file", "arguments": {"path": "note.txt"}},
    ]
    batch = client.call("run", **ids, calls=calls, return_on="permission")
    for prompt_id in batch.get("prompt_ids", []):
        print(f"waiting for an answer at {client.base}/#/inbox/{prompt_id}", flush=True)
    while batch["state"] != "completed":
        batch = client.call("get", **ids)

    for result in batch["results"]:
        detail = result["error"]["message"] if "error" in result else result.get("output")
        print(f"{result['name']}: {result['status']}: {detail!a}")
    return 0 if all(result["status"] == "success" for result in batch["results"]) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Refused as refusal:
        sys.exit(f"refused: {refusal}")
