"""The shapes of OpenAI's Responses API, which the stand-in speaks to Codex."""

from __future__ import annotations

import json
import uuid
from typing import Any

Json = dict[str, Any]


def as_messages(body: bytes) -> Json:
    """The request, with its conversation also under `messages`, as Anthropic's API has it."""
    request: Json = json.loads(body)
    messages = []
    for item in request["input"]:
        if item["type"] == "message":
            messages.append(item)
        elif item["type"] == "additional_tools":
            request["tools"] = item["tools"]
        elif item["type"] == "function_call":
            messages.append({"role": "assistant", "content": []})
        elif item["type"] == "function_call_output":
            messages.append({"role": "user", "content": [{"content": item["output"]}]})
    return request | {"messages": messages}


def limit(resets_at: int) -> Json:
    return {"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at}}


def reply(text: str, tokens: int) -> list[Json]:
    content = [{"type": "output_text", "text": text}]
    return _events({"type": "message", "role": "assistant", "content": content}, tokens)


def call(name: str, arguments: Json) -> list[Json]:
    item = {"type": "function_call", "call_id": uuid.uuid4().hex, "name": name}
    return _events(item | {"arguments": json.dumps(arguments)}, 1200)


def _events(item: Json, tokens: int) -> list[Json]:
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]
