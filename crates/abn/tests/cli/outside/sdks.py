"""Uses one vendor's own client, plainly and then streaming, and prints 0 if all came as it should."""

import os
import sys
from typing import Any

TASK = sys.stdin.read()
USER: Any = [{"role": "user", "content": TASK}]
SCHEMA: Any = {"type": "object", "properties": {}}
NAME = os.environ["ABN_MODEL"]


def chat() -> list[Any]:
    import openai

    client = openai.OpenAI()
    tools: Any = [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]
    turn = client.chat.completions.create(model="any", messages=USER, tools=tools).choices[0].message
    result = {"role": "tool", "tool_call_id": turn.tool_calls[0].id, "content": "found"}
    stream = client.chat.completions.create(model="any", messages=[*USER, turn, result], stream=True)
    text = "".join(chunk.choices[0].delta.content or "" for chunk in stream)
    return [text, 2, [model.id for model in client.models.list()]]


def responses() -> list[Any]:
    import openai

    client = openai.OpenAI()
    tools: Any = [{"type": "function", "name": "look", "parameters": SCHEMA}]
    turn = client.responses.create(model="any", input=TASK, tools=tools).output
    result = {"type": "function_call_output", "call_id": turn[-1].call_id, "output": "found"}
    compacted = client.responses.compact(model="any", input=[*USER, *turn, result]).output
    stream = client.responses.create(model="any", input=compacted, stream=True)
    text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
    count = client.responses.input_tokens.count(model="any", input=TASK).input_tokens
    return [text, count, [client.models.retrieve("any").id]]


def messages() -> list[Any]:
    import anthropic

    client = anthropic.Anthropic()
    tools: Any = [{"name": "look", "input_schema": SCHEMA}]
    turn = client.messages.create(model="any", max_tokens=99, messages=USER, tools=tools).content
    result = {"type": "tool_result", "tool_use_id": turn[-1].id, "content": "found"}
    so_far = [*USER, {"role": "assistant", "content": turn}, {"role": "user", "content": [result]}]
    with client.messages.stream(model="any", max_tokens=99, messages=so_far) as stream:
        text = stream.get_final_text()
    count = client.messages.count_tokens(model="any", messages=USER).input_tokens
    return [text, count, [model.id for model in client.models.list()]]


def gemini() -> list[Any]:
    from google import genai

    client = genai.Client()
    config: Any = {"tools": [{"function_declarations": [{"name": "look"}]}], "max_output_tokens": 99}
    turn = client.models.generate_content(model="any", contents=TASK, config=config)
    result = genai.types.Part.from_function_response(name="look", response={"output": "found"})
    result.function_response.id = turn.function_calls[0].id
    so_far: Any = [TASK, turn.candidates[0].content, result]
    stream = client.models.generate_content_stream(model="any", contents=so_far)
    text = "".join(chunk.text or "" for chunk in stream)
    count = client.models.count_tokens(model="any", contents=TASK).total_tokens
    return [text, count, [model.name.removeprefix("models/") for model in client.models.list()]]


CLIENTS = {"openai-chat": chat, "openai-responses": responses, "anthropic": messages, "gemini": gemini}
got = CLIENTS[sys.argv[1]]()
assert got == ["Él dijo: 0", 2, [NAME]], got
print(0)
