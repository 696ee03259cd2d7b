"""A scriptable stand-in for the models' APIs, on loopback, that records what each session sent."""

from __future__ import annotations

import json
import ssl
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

from fleettools.rehearsal import responses
from fleettools.rehearsal.subscriptions import Subscription, limit_headers

Json = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """Answer with text, after `delay` seconds and not before `until` is set."""

    text: str
    delay: float = 0
    until: threading.Event | None = None
    context_tokens: int = 1200
    stop_reason: str = "end_turn"


@dataclass(frozen=True)
class ToolCall:
    name: str
    input: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Limit:
    """Refuse as a subscription does when one of its windows is used up."""

    window: Literal["five_hour", "seven_day"] = "five_hour"
    resets_in: int = 3600


@dataclass(frozen=True)
class ServerError:
    status: int = 500
    retry: bool = False


Step = Reply | ToolCall | Limit | ServerError


def shell(command: str, *, background: bool = False) -> ToolCall:
    return ToolCall("Bash", {"command": command, "run_in_background": background})


@dataclass(frozen=True)
class Request:
    sid: str
    body: Json
    account: str | None = None
    """The subscription whose token it carried."""

    @property
    def news(self) -> str:
        """What the session has added since the model last spoke."""
        return "\n".join(_texts(self._unanswered))

    @property
    def prompt(self) -> str:
        """The news, less tool results and Claude Code's own reminders."""
        contents = [each["content"] for each in self._unanswered if each["role"] == "user"]
        blocks = [b for c in contents for b in ([{"text": c}] if isinstance(c, str) else c)]
        texts = (block.get("text", "") for block in blocks)
        return "\n".join(text for text in texts if not text.startswith("<system-reminder>"))

    @property
    def _unanswered(self) -> list[Json]:
        messages: list[Json] = self.body["messages"]
        spoke = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        return messages[spoke[-1] + 1 :] if spoke else messages

    @property
    def history(self) -> str:
        return "\n".join(_texts(self.body["messages"]))


Scripted = Step | Callable[[Request], Step]


def _texts(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for part in content:
            yield from _texts(part.get("text") or part.get("content"))


class StandIn(ThreadingHTTPServer):
    """Answers "ok" unless a script says otherwise. As a proxy it passes nothing on."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.subscriptions: dict[str, Subscription] = {}
        self.tls: ssl.SSLContext | None = None
        """With this it also answers as Anthropic's own hosts, for sign-in and usage."""
        self.model: Callable[[Request], Step] | None = None
        """With this, it answers in place of the scripts, and no request is kept."""
        self.without_tools: Callable[[Request], Step] = lambda _: Reply("ok")
        """Answers a request that offers no tool, such as one for a title."""
        self._requests: list[Request] = []
        self._scripts: dict[str, tuple[Scripted, ...]] = {}
        self._playing: dict[str, deque[Scripted]] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, cue: str, *steps: Scripted) -> None:
        """Once a prompt holds `cue`, answer that session's next requests with `steps`, one each."""
        with self._lock:
            self._scripts[cue] = steps

    def requests(self, sid: str | None = None) -> list[Request]:
        with self._lock:
            return [request for request in self._requests if sid in (None, request.sid)]

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def step_for(self, request: Request) -> Step:
        if not request.body.get("tools"):
            return self.without_tools(request)
        if self.model:
            return self.model(request)
        prompt = request.prompt
        with self._lock:
            self._requests.append(request)
            if cues := [cue for cue in self._scripts if cue in prompt]:
                self._playing[request.sid] = deque(self._scripts[max(cues, key=prompt.rfind)])
            steps = self._playing.get(request.sid)
            step = steps.popleft() if steps else Reply("ok")
        return step(request) if callable(step) else step


class _Handler(BaseHTTPRequestHandler):
    server: StandIn

    def handle(self) -> None:
        with suppress(
            ConnectionError, ssl.SSLError
        ):  # sessions get interrupted and killed mid-request
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    @property
    def _subscription(self) -> Subscription | None:
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        return next((s for s in self.server.subscriptions.values() if s.token == token), None)

    def do_CONNECT(self) -> None:
        if not self.server.tls:
            self.send_error(403)
            return
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            _Handler(inner, self.client_address, self.server)

    def do_GET(self) -> None:
        if (account := self._subscription) and account.revoked:
            self._fail(401, "authentication_error", {})
        elif account and (answer := account.answer(self.path.partition("?")[0])):
            self._send(200, json.dumps(answer))
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        route = self.path.partition("?")[0]
        if route == "/v1/messages/count_tokens":
            self._send(200, json.dumps({"input_tokens": len(body) // 4}))
        elif route == "/v1/messages":
            sid, account = self.headers.get("x-claude-code-session-id", ""), self._subscription
            self._play(Request(sid, json.loads(body), account.name if account else None), account)
        elif route == "/v1/responses":
            self._respond(Request(self.headers.get("session-id", ""), responses.as_messages(body)))
        elif route == "/v1/oauth/token" and (
            signing_in := self.server.subscriptions.get(json.loads(body).get("code"))
        ):
            self._send(200, json.dumps(signing_in.grant()))
        else:
            self.send_error(404)

    def _play(self, request: Request, account: Subscription | None) -> None:
        model = request.body["model"]
        if account:
            account.model_calls += 1
            if account.revoked:
                return self._fail(401, "authentication_error", {"x-should-retry": "false"})
            if account.wall(model):
                return self._fail(429, "rate_limit_error", account.headers(model))
        match step := self.server.step_for(request):
            case Limit():
                full = {str(step.window): (1.0, int(time.time()) + step.resets_in)}
                self._fail(429, "rate_limit_error", limit_headers(full, step.window))
            case ServerError():
                self._fail(step.status, "api_error", {"x-should-retry": str(step.retry).lower()})
            case _:
                self._stream(step, _events(step, model), account.headers(model) if account else {})
        return None

    def _respond(self, request: Request) -> None:
        """As OpenAI's API does, for Codex."""
        match step := self.server.step_for(request):
            case Limit():
                self._send(429, json.dumps(responses.limit(int(time.time()) + step.resets_in)))
            case ServerError():
                self._fail(step.status, "api_error", {})
            case Reply():
                self._stream(step, responses.reply(step.text, step.context_tokens), {})
            case ToolCall():
                self._stream(step, responses.call(step.name, step.input), {})

    def _stream(self, step: Step, events: list[Json], headers: dict[str, str]) -> None:
        if isinstance(step, Reply):
            time.sleep(step.delay)
            if step.until:
                step.until.wait()
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        self._send(200, stream, {"content-type": "text/event-stream"} | headers)

    def _fail(self, status: int, kind: str, headers: dict[str, str]) -> None:
        error = {"type": "error", "error": {"type": kind, "message": "scripted by the stand-in"}}
        self._send(status, json.dumps(error), headers)

    def _send(self, status: int, body: str, headers: dict[str, str] | None = None) -> None:
        payload = body.encode()
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": str(len(payload))}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)


def _events(step: Reply | ToolCall, model: str) -> list[Json]:
    unique = uuid.uuid4().hex
    if isinstance(step, Reply):
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": step.text}
        stop_reason, tokens = step.stop_reason, step.context_tokens
    else:
        block = {"type": "tool_use", "id": f"toolu_{unique}", "name": step.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.input)}
        stop_reason, tokens = "tool_use", Reply.context_tokens
    message = {
        "id": f"msg_{unique}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "usage": {"input_tokens": 10, "cache_read_input_tokens": tokens - 10, "output_tokens": 0},
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": stop_reason},
            "usage": {"output_tokens": 20},
        },
        {"type": "message_stop"},
    ]
