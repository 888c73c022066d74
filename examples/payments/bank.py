"""Stands in for a bank: `history` and `charge` take their arguments as JSON on stdin."""

import json
import sys

HOMES = ["DE", "FR", "GB", "US"]


def history(customer: int) -> dict[str, object]:
    payments = [
        {"id": f"pay-{customer}-{day}", "at": f"2026-05-0{day}", "cents": 2000 + 100 * customer + day}
        for day in (1, 2, 3)
    ]
    return {"home": HOMES[customer % len(HOMES)], "payments": payments}


if __name__ == "__main__":
    arguments = json.load(sys.stdin)
    if sys.argv[1] == "history":
        print(json.dumps(history(int(arguments["customer"]))))
    else:
        print(json.dumps({"charged": arguments["cents"]}))
