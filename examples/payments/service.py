"""A payment-risk service: reads one payment on stdin, asks a model about it, and charges it if safe.

It prints `approve`, `decline` or `review`. Two flags make its three versions:
--countries shows the model where the payment came from, and --no-ledger forgets what was charged.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

LEDGER = Path("ledger.json")
RULES = (
    "You screen card payments. Decline one that is over five times the customer's usual amount, "
    "or that comes from another country than their home. Reply with `approve` or `decline` alone."
)


def post(url: str, body: object) -> Any:
    headers = {
        "Content-Type": "application/json",
        "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}",
    }
    with urlopen(Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


def tool(name: str, **arguments: object) -> Any:
    result = post(os.environ["ABN_TOOLS_URL"], {"name": name, "arguments": arguments})
    if result["is_error"]:
        raise RuntimeError(result["output"])
    return json.loads(result["output"])


def screen(payment: dict[str, Any]) -> str:
    history = tool("history", customer=payment["customer"])
    earlier = {each["id"]: int(each["cents"]) for each in history["payments"]}
    facts = {"cents": int(payment["cents"]), "usual_cents": sum(earlier.values()) // len(earlier)}
    if "--countries" in sys.argv:
        facts |= {"country": payment["country"], "home": history["home"]}
    messages = [
        {"role": "system", "content": RULES},
        {"role": "user", "content": json.dumps(facts)},
    ]
    reply = post(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        {"model": os.environ["ABN_MODEL"], "messages": messages, "max_tokens": 16},
    )
    word: str = reply["choices"][0]["message"]["content"].strip(" `.\n").lower()
    return word if word in ("approve", "decline") else "review"


def handle(payment: dict[str, Any]) -> str:
    ledger: dict[str, str] = json.loads(LEDGER.read_text()) if LEDGER.exists() else {}
    event = payment["event_id"]
    if event not in ledger:
        ledger[event] = screen(payment)
        if ledger[event] == "approve":
            tool("charge", event_id=event, cents=int(payment["cents"]))
        if "--no-ledger" not in sys.argv:
            LEDGER.write_text(json.dumps(ledger))
    return ledger[event]


if __name__ == "__main__":
    try:
        print(handle(json.load(sys.stdin)))
    except KeyError:
        # A field is missing or has another name, so a person must look.
        print("review")
