"""Answers the question on stdin, with Python as its one tool. Nothing in it is particular to abn."""

import json
import subprocess
import sys

from openai import OpenAI
from openai.types.chat import (
    ChatCompletionFunctionToolParam,
    ChatCompletionMessageParam,
)

PYTHON: ChatCompletionFunctionToolParam = {
    "type": "function",
    "function": {
        "name": "python",
        "description": "Runs a Python program, and returns what it printed.",
        "parameters": {
            "type": "object",
            "properties": {"code": {"type": "string"}},
            "required": ["code"],
        },
    },
}


def python(arguments: str) -> str:
    try:
        command = [sys.executable, "-c", json.loads(arguments)["code"]]
        ran = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    except (ValueError, KeyError, TypeError, subprocess.TimeoutExpired) as error:
        return repr(error)
    return ran.stdout + ran.stderr


def answer(question: str) -> str:
    client = OpenAI()
    messages: list[ChatCompletionMessageParam] = [
        {"role": "system", "content": "Work it out with Python, then reply with the number alone."},
        {"role": "user", "content": question},
    ]
    while True:
        completion = client.chat.completions.create(
            model="gpt-4o-mini", messages=messages, tools=[PYTHON]
        )
        turn = completion.choices[0].message
        calls = [call for call in turn.tool_calls or [] if call.type == "function"]
        if not calls:
            return turn.content or ""
        messages.append(json.loads(turn.model_dump_json(exclude_none=True)))
        for call in calls:
            output = python(call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})


if __name__ == "__main__":
    print(answer(sys.stdin.read()))
