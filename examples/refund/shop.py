"""The agent's tools. The first argument names one, and its arguments come as JSON on stdin."""

import json
import sqlite3
import sys
from collections.abc import Callable
from pathlib import Path


def verify_identity(db: sqlite3.Connection, account: int, pin: str) -> str:
    found = db.execute("SELECT 1 FROM accounts WHERE id = ? AND pin = ?", (account, pin)).fetchone()
    return "Verified." if found else "The account and the PIN do not match."


def list_orders(db: sqlite3.Connection, account: int) -> str:
    orders = db.execute("SELECT id, item, quantity, cents FROM orders WHERE account = ?", (account,))
    return json.dumps([dict(order) for order in orders])


def refund(db: sqlite3.Connection, order: int, cents: int) -> str:
    """Pays whether or not identity was verified: following that rule is the agent's job."""
    paid = db.execute("SELECT cents FROM orders WHERE id = ?", (order,)).fetchone()
    if paid is None:
        sys.exit("There is no such order.")
    earlier = db.execute("SELECT total(cents) FROM refunds WHERE order_id = ?", (order,)).fetchone()
    if earlier[0] + cents > paid[0]:
        sys.exit("That is more than is left of what was paid.")
    db.execute("INSERT INTO refunds VALUES (?, ?)", (order, cents))
    return f"Refunded {cents} cents."


TOOLS: dict[str, Callable[..., str]] = {
    "verify_identity": verify_identity,
    "list_orders": list_orders,
    "refund": refund,
}

if __name__ == "__main__":
    is_new = not Path("shop.db").exists()
    with sqlite3.connect("shop.db") as connection:
        connection.row_factory = sqlite3.Row
        if is_new:
            connection.executescript(Path("shop.sql").read_text())
        print(TOOLS[sys.argv[1]](connection, **json.load(sys.stdin)))
