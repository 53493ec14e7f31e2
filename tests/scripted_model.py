"""A model server on loopback that follows a script, in the dialects of all four agent CLIs.

A script is a list of steps, one for each turn of the model:

    {"sh": "command"}                  call the CLI's shell tool
    {"write": ["path", "content"]}     call its tool for writing a file
    {"tool": "name", "args": {...}}    call any tool
    {"text": "Done."}                  the final answer
    {"status": 429, "error": {...}}    fail with this HTTP status

Any step may also have:

    "sleep": seconds                   a delay before the answer
    "headers": {...}                   HTTP headers of the answer
    "finish": "reason"                 the reason for stopping, in the dialect's own word
    "tokens_in": count                 the prompt's size, for OpenCode and Gemini CLI
    "say": "words"                     text before a tool call, for OpenCode and Gemini CLI

Past the end of its script, or with none, the model answers "ok". A script reaches the server inside
the prompt (`script(...)`), or is registered (`model.when(...)`).
"""

import base64
import contextlib
import json
import re
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MARK = re.compile(r"SCRIPT:([\w=-]+)")
SHELLS = ("bash", "shell", "Bash", "exec_command", "shell_command", "run_shell_command")
WRITERS = ("write", "Write", "write_file")
KEY_HEADERS = ("Authorization", "x-api-key", "x-goog-api-key")
TOKENS_IN = 1000
TOKENS_OUT = 100


def script(*steps):
    """Return a word that makes the model follow these steps when it is in the prompt."""
    return "SCRIPT:" + base64.urlsafe_b64encode(json.dumps(steps).encode()).decode()


def strings(value):
    """Return all the strings in a JSON value, one on each line."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return strings(list(value.values()))
    if isinstance(value, list):
        texts = [strings(item) for item in value]
        return "\n".join(text for text in texts if text)
    return ""


@dataclass
class Request:
    model: str
    prompt: str
    """The system prompt and the brief: all the text before the model's first turn."""
    text: str
    """The whole conversation, with the results of tools."""
    tools: dict
    turn: int
    body: dict


def parse(path, body):
    messages = body.get("messages") or body.get("input") or body.get("contents") or []
    system = [body.get(key) for key in ("system", "instructions", "systemInstruction")]
    turns = [index for index, message in enumerate(messages) if is_from_model(message)]
    opening = messages[: turns[0]] if turns else messages
    model_in_path = path.rpartition("/")[2].partition(":")[0]
    return Request(
        model=body.get("model") or model_in_path,
        prompt=strings([system, opening]),
        text=strings([system, messages]),
        tools=parse_tools(body),
        turn=len(turns),
        body=body,
    )


def is_from_model(message):
    if message.get("role") in ("assistant", "model"):
        return True
    return message.get("type") in ("function_call", "custom_tool_call")


def parse_tools(body):
    """Return each tool's parameters, by the tool's name."""
    tools = {}
    for entry in body.get("tools") or []:
        for tool in entry.get("functionDeclarations") or [entry.get("function", entry)]:
            schema = (
                tool.get("parameters")
                or tool.get("input_schema")
                or tool.get("parametersJsonSchema")
                or {}
            )
            tools[tool.get("name", tool.get("type"))] = schema.get("properties", {})
    return tools


def first_offered(names, offered, default):
    return next((name for name in names if name in offered), default)


def as_tool_call(step, tools):
    """Turn a `sh` or `write` step into a call of the tool that this CLI offers for it."""
    if "sh" in step:
        name = first_offered(SHELLS, tools, "bash")
        key = "cmd" if name == "exec_command" else "command"
        return {**step, "tool": name, "args": {key: step["sh"], **step.get("args", {})}}
    if "write" in step:
        path, content = step["write"]
        if "exec_command" in tools:  # Codex has no tool for writing.
            encoded = base64.b64encode(content.encode()).decode()
            command = f"mkdir -p \"$(dirname '{path}')\"; echo {encoded} | base64 -d >'{path}'"
            return as_tool_call({"sh": command}, tools)
        name = first_offered(WRITERS, tools, "write")
        key = first_offered(("filePath", "file_path"), tools.get(name, {}), "path")
        return {**step, "tool": name, "args": {key: path, "content": content}}
    return step


def chat_completions(step, uid):
    if "tool" in step:
        call = {"name": step["tool"], "arguments": json.dumps(step["args"])}
        delta = {"tool_calls": [{"index": 0, "id": uid, "type": "function", "function": call}]}
        delta["content"] = step.get("say")
    else:
        delta = {"content": step["text"]}
    finish = step.get("finish", "tool_calls" if "tool" in step else "stop")
    tokens_in = step.get("tokens_in", TOKENS_IN)
    usage = {
        "prompt_tokens": tokens_in,
        "completion_tokens": TOKENS_OUT,
        "total_tokens": tokens_in + TOKENS_OUT,
    }
    yield {"id": uid, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {
        "id": uid,
        "choices": [{"index": 0, "delta": {}, "finish_reason": finish}],
        "usage": usage,
    }
    yield "[DONE]"


def responses(step, uid):
    if "tool" in step:
        item = {
            "type": "function_call",
            "call_id": uid,
            "name": step["tool"],
            "arguments": json.dumps(step["args"]),
        }
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": step["text"]}],
        }
    usage = {
        "input_tokens": TOKENS_IN,
        "output_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    yield {"type": "response.created", "response": {"id": uid}}
    yield {
        "type": "response.output_item.done",
        "output_index": 0,
        "item": {"id": f"item_{uid}", **item},
    }
    yield {"type": "response.completed", "response": {"id": uid, "usage": usage}}


def anthropic_messages(step, uid):
    if "tool" in step:
        block = {"type": "tool_use", "id": uid, "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["args"])}
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": step["text"]}
    message = {
        "id": f"msg_{uid}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
    }
    yield {
        "type": "message_start",
        "message": {**message, "usage": {"input_tokens": TOKENS_IN, "output_tokens": 0}},
    }
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = step.get("finish", "tool_use" if "tool" in step else "end_turn")
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": stop},
        "usage": {"output_tokens": TOKENS_OUT},
    }
    yield {"type": "message_stop"}


def content_part(step):
    if "tool" in step:
        return {"functionCall": {"name": step["tool"], "args": step["args"]}}
    return {"text": step["text"]}


def generate_content(step, uid):
    parts = [content_part(step)]
    if "say" in step:
        parts.insert(0, {"text": step["say"]})
    finish = step.get("finish", "STOP")
    tokens_in = step.get("tokens_in", TOKENS_IN)
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {
            "promptTokenCount": tokens_in,
            "candidatesTokenCount": TOKENS_OUT,
            "totalTokenCount": tokens_in + TOKENS_OUT,
        },
    }


DIALECTS = {
    "/chat/completions": chat_completions,
    "/responses": responses,
    "/messages": anthropic_messages,
    "enerateContent": generate_content,
}


def dialect_of(path):
    for ending, dialect in DIALECTS.items():
        if ending in path:
            return dialect
    return None


def server_sent_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    data = f"data: {json.dumps(event)}\n\n"
    if "type" in event:
        return f"event: {event['type']}\n{data}"
    return data


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, content, headers):
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content.encode())

    def send_failure(self, step):
        status = step["status"]
        error = {"message": f"scripted error {status}", "code": status, **step.get("error", {})}
        self.send(status, json.dumps({"error": error}), step.get("headers", {}))

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        body = json.loads(self.rfile.read(length) or "{}")
        dialect = dialect_of(self.path)
        if not dialect:
            self.send_failure({"status": 404})
            return

        key = "".join(self.headers.get(name, "") for name in KEY_HEADERS)
        step = self.server.next_step(parse(self.path, body), key)
        self.server.closing.wait(step.get("sleep", 0))
        if step.get("status"):
            self.send_failure(step)
            return

        events = list(dialect(step, f"call_{uuid.uuid4().hex}"))
        if ":generateContent" in self.path:
            self.send(200, json.dumps(events[0]), {})
        else:
            stream = "".join(server_sent_event(event) for event in events)
            headers = {"Content-Type": "text/event-stream", **step.get("headers", {})}
            self.send(200, stream, headers)


def take_next(items):
    """Remove and return the first item. The last one stays, and so repeats."""
    if len(items) > 1:
        return items.pop(0)
    return items[0]


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.conversations = []
        """The first request of each conversation."""
        self.closing = threading.Event()
        self._sequence = []
        self._rules = []
        self._scripts = {}
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def when(self, words, *scripts, model=None):
        """Give these scripts, in turn, to conversations whose system prompt or brief has `words`.

        The last script repeats. The first rule that matches wins, also over a script in the prompt,
        which a brief may merely be quoting.
        """
        self._rules.append((words, model, list(scripts)))

    def in_order(self, *steps):
        """Answer each request with the next of these steps, whatever it holds. The last repeats.

        This is for a CLI that rewrites its conversation, after which turns cannot be counted.
        """
        self._sequence = list(steps)

    def prompts(self, words=""):
        """Return the system prompt and brief of each conversation that holds `words`."""
        return [request.prompt for request in self.conversations if words in request.prompt]

    def next_step(self, request, key):
        with self._lock:
            self.requests.append(request)
            if self._sequence:
                return as_tool_call(take_next(self._sequence), request.tools)
            if not request.tools:  # A title, or some other aside of the CLI's.
                return {"text": "ok"}
            marks = tuple(MARK.findall(request.prompt))
            rule = self._rule(request)
            # Each start of a CLI has its own key, which tells its retries from a new conversation.
            conversation = (key, marks, rule)
            if conversation not in self._scripts:
                self.conversations.append(request)
                self._scripts[conversation] = self._choose(marks, rule)
            steps = self._scripts[conversation]
        if request.turn >= len(steps):
            return {"text": "ok"}
        return as_tool_call(steps[request.turn], request.tools)

    def _rule(self, request):
        for index, (words, model, _) in enumerate(self._rules):
            if words in request.prompt and model in (None, request.model):
                return index
        return None

    def _choose(self, marks, rule):
        if rule is not None:
            _words, _model, scripts = self._rules[rule]
            return take_next(scripts)
        if marks:
            return json.loads(base64.urlsafe_b64decode(marks[0]))
        return []
