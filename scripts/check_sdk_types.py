#!/usr/bin/env python3
"""Checks request bodies against the types of the providers' official SDKs.

Reads JSON lines of {"protocol", "body"} on stdin, and exits 1 if a body has a field or a value
that its SDK does not know. The test `sdk_types` supplies the bodies.
"""

import json
import sys
from typing import Any

from anthropic.types import message_create_params as messages
from google.genai import types as gemini
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses
from pydantic import BaseModel, TypeAdapter


class GenerateContent(BaseModel):
    """The SDK has types for the parts of this body, but none for the whole."""

    contents: list[gemini.Content]
    systemInstruction: gemini.Content | None = None
    tools: list[gemini.Tool] = []
    toolConfig: gemini.ToolConfig | None = None
    generationConfig: gemini.GenerationConfig | None = None


BODIES: dict[str, Any] = {
    "chat-completions": chat.CompletionCreateParamsStreaming,
    "responses": responses.ResponseCreateParamsStreaming,
    "anthropic": messages.MessageCreateParamsStreaming,
    "gemini": GenerateContent,
}


def validator(body_type: Any) -> Draft202012Validator:
    """Every object is closed, so that a misspelt field fails."""
    schema = TypeAdapter(body_type).json_schema()
    for node in [schema, *schema["$defs"].values()]:
        if "properties" in node:
            node["additionalProperties"] = False
    return Draft202012Validator(schema)


def main() -> int:
    validators = {protocol: validator(body) for protocol, body in BODIES.items()}
    failed = False
    for number, line in enumerate(sys.stdin, 1):
        request = json.loads(line)
        protocol = request["protocol"]
        if error := best_match(validators[protocol].iter_errors(request["body"])):
            print(f"{number}: {protocol}: {error.json_path}: {error.message}")
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
