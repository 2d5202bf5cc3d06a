"""Answers prompts at the terminal: first those that already wait, then each new one."""

import sys
from http import HTTPStatus
from typing import Iterator

from toolbus_http import Client, Object, Refused


def waiting(client: Client, **filters: str) -> Iterator[Object]:
    cursor = ""
    while True:
        page = client.call("pending", cursor=cursor, **filters)
        yield from page["prompts"]
        if not (cursor := page.get("next_cursor", "")):
            return


def answer(client: Client, prompt: Object) -> None:
    # The model wrote this text: !a spells out whatever could steer a terminal.
    for call in prompt["calls"]:
        print(f"{prompt['agent']} wants to call {call['name']!a} with {call['arguments']!a}")
        for line in call.get("preview", {}).get("text", "").splitlines():
            print("   ", ascii(line)[1:-1])
    decision = "allow" if input("Allow? [y/N] ").strip().lower() == "y" else "deny"
    try:
        print(client.call("reply", prompt_id=prompt["prompt_id"], decision=decision)["decision"])
    except Refused as refusal:
        if refusal.status == HTTPStatus.UNAUTHORIZED:
            raise
        print(f"not counted: {refusal}")


def main() -> None:
    client = Client()
    # Taking the cursor before the list leaves no gap between them.
    cursor = client.call("events", cursor="now")["cursor"]
    for prompt in waiting(client):
        answer(client, prompt)
    print("waiting for prompts", flush=True)
    for event in client.events(cursor, types="toolbus.permission.requested.v1"):
        # An event has no previews, and its prompt may have been answered since.
        for prompt in waiting(client, prompt_id=event["data"]["prompt_id"]):
            answer(client, prompt)


if __name__ == "__main__":
    try:
        main()
    except Refused as refusal:
        sys.exit(f"refused: {refusal}")
    except (EOFError, KeyboardInterrupt):
        print()
