"""The start of each test's agent, with nothing but the standard library."""

import json
import os
import socket  # noqa: F401
import sys
import time  # noqa: F401
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor  # noqa: F401
from typing import Any

TASK = sys.stdin.read()


def post(url: str, body: Any) -> tuple[int, Any, Any]:
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    try:
        response = urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
    except urllib.error.HTTPError as error:
        response = error
    return response.status, response.headers, json.load(response)


def chat(text: str, **keys: Any) -> tuple[int, Any, Any]:
    body = {"model": os.environ["ABN_MODEL"], "messages": [{"role": "user", "content": text}], **keys}
    return post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)


def ask(text: str, **keys: Any) -> str:
    return chat(text, **keys)[2]["choices"][0]["message"]["content"]


def report(**event: Any) -> int:
    """Sends no header, as the URL has the token."""
    try:
        return urllib.request.urlopen(os.environ["ABN_EVENTS_URL"], json.dumps(event).encode()).status
    except urllib.error.HTTPError as error:
        return error.code
