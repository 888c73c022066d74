"""Reads a JSON list of {"kind", "value"}, and prints a line for each that an SDK's types reject."""

import json
import sys
import types
import typing
from typing import Any

import pydantic
import typing_extensions
from anthropic import types as anthropic
from anthropic.types import beta as anthropic_beta
from anthropic.types import messages as anthropic_batches
from google.genai import types as gemini
from openai import types as openai
from openai.types import chat, responses


class GeminiRequest(pydantic.BaseModel, extra="forbid"):
    """The SDK has types for the parts of this body, but none for the whole."""

    contents: list[gemini.Content]
    systemInstruction: gemini.Content | None = None
    tools: list[gemini.Tool] | None = None
    generationConfig: gemini.GenerationConfig | None = None


# Requests are typed as TypedDicts, in which pydantic checks no Iterable and allows any key.
REQUESTS: dict[str, Any] = {
    "Chat request": chat.CompletionCreateParams,
    "Responses request": responses.ResponseCreateParams,
    "Anthropic request": anthropic.MessageCreateParams,
    "Responses compaction": responses.ResponseCompactParams,
    "Anthropic compaction": anthropic_beta.MessageCreateParams,
    "OpenAI batch order": openai.BatchCreateParams,
    "Anthropic batch order": anthropic_batches.BatchCreateParams,
}
MODELS: dict[str, Any] = {
    "Chat reply": chat.ChatCompletion,
    "Chat event": chat.ChatCompletionChunk,
    "Responses reply": responses.Response,
    "Responses event": responses.ResponseStreamEvent,
    "Anthropic reply": anthropic.Message,
    "Anthropic event": anthropic.RawMessageStreamEvent,
    "Gemini request": GeminiRequest,
    "Gemini reply": gemini.GenerateContentResponse,
    "Gemini event": gemini.GenerateContentResponse,
    "OpenAI file": openai.FileObject,
    "OpenAI batch": openai.Batch,
    "Anthropic batch": anthropic_batches.MessageBatch,
    "Anthropic batch result": anthropic_batches.MessageBatchIndividualResponse,
}


def fits(value: Any, kind: Any) -> bool:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in (object, Any):
        return True
    if typing_extensions.is_typeddict(kind):
        hints = typing_extensions.get_type_hints(kind, include_extras=True)
        required = {key for key, hint in hints.items() if typing.get_origin(hint) is typing.Required}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= hints.keys()
            and all(fits(inner, hints[key]) for key, inner in value.items())
        )
    if origin in (typing.Required, typing.Annotated):
        return fits(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, choice) for choice in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is dict:
        return isinstance(value, dict) and all(fits(inner, arguments[1]) for inner in value.values())
    if origin is not None:
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return type(value) is kind or (kind is float and type(value) is int)


def main() -> None:
    adapters: dict[str, pydantic.TypeAdapter[Any]] = {}
    for sample in json.load(sys.stdin):
        kind, text = sample["kind"], json.dumps(sample["value"])
        if kind in REQUESTS:
            if not fits(sample["value"], REQUESTS[kind]):
                print(kind, text)
            continue
        if kind not in adapters:
            adapters[kind] = pydantic.TypeAdapter(MODELS[kind])
        try:
            adapters[kind].validate_json(text)
        except pydantic.ValidationError as error:
            print(kind, text, error.errors()[0])


if __name__ == "__main__":
    main()
