"""A scripted stand-in for a model's API, and a network with nothing in it but that server.

    unshare --net python mock_model.py SCRIPT REQUESTS COMMAND...

serves URL while COMMAND runs, and exits as it does. Each request is appended to the file REQUESTS and is answered
with the next step of the JSON list in the file SCRIPT. The last step answers all later requests.

    {"run": "pytest -q"}                    ask for the agent's shell tool
    {"call": "Read", "with": {...}}         ask for any tool, offered or not
    {"say": "Done."}                        the final message
    {"refuse": 429, "code": "...", "error": {"message": "..."}, "headers": {...}}

In a chat completion, "message" and "choice" add fields to those parts.
A step with "wait" is answered that many seconds late. Used as a proxy, the server notes the host and refuses.
"""

import itertools
import json
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8765  # free, since the network is ours alone
URL = f"http://127.0.0.1:{PORT}"
FRESH, CACHED, WRITTEN = 700, 500, 40  # the tokens of every answer
PROMPT = FRESH + CACHED


class Dialect:
    """One answer in one provider's wire format: `whole()` as a single document, `events()` as a stream."""

    shell_tool, shell_key = "", "command"

    def __init__(self, step, number, request):
        self.step, self.id, self.request = step, f"answer{number}", request
        self.model = request.get("model", "")
        self.text, self.tool, self.arguments = step.get("say"), step.get("call"), step.get("with", {})
        if "run" in step:
            self.tool, self.arguments = self.shell_tool, {self.shell_key: step["run"]}

    def refusal(self):
        code = self.step.get("code", "refused")
        return {"error": {"type": code, "code": code, "message": "The mock refuses.", **self.step.get("error", {})}}


class Messages(Dialect):
    shell_tool = "Bash"

    def whole(self):
        used = {"type": "tool_use", "id": f"toolu_{self.id}", "name": self.tool, "input": self.arguments}
        return {
            "type": "message",
            "id": self.id,
            "role": "assistant",
            "model": self.model,
            "content": [used if self.tool else {"type": "text", "text": self.text}],
            "stop_reason": "tool_use" if self.tool else "end_turn",
            "usage": {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": WRITTEN},
        }

    def events(self):
        message = self.whole()
        (block,) = message["content"]
        if self.tool:
            opening, rest = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(self.arguments)}
        else:
            opening, rest = {"text": ""}, {"type": "text_delta", "text": self.text}
        unfinished = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": message | unfinished}
        yield {"type": "content_block_start", "index": 0, "content_block": block | opening}
        yield {"type": "content_block_delta", "index": 0, "delta": rest}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
        yield {"type": "message_stop"}

    def refusal(self):
        return {"type": "error", **super().refusal()}


class Responses(Dialect):
    shell_tool, shell_key = "exec_command", "cmd"

    def events(self):
        if self.tool:
            item = {"type": "function_call", "call_id": self.id, "name": self.tool}
            item["arguments"] = json.dumps(self.arguments)
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": self.text}]}
        usage = {"input_tokens": PROMPT, "output_tokens": WRITTEN, "total_tokens": PROMPT + WRITTEN}
        usage["input_tokens_details"] = {"cached_tokens": CACHED}
        yield {"type": "response.created", "response": {"id": self.id}}
        yield {"type": "response.output_item.done", "item": item | {"id": f"item_{self.id}"}}
        yield {"type": "response.completed", "response": {"id": self.id, "usage": usage}}


class Chat(Dialect):
    shell_tool = "bash"

    def whole(self, kind="chat.completion", part="message"):
        said = {"role": "assistant", "content": self.text}
        if self.tool:
            function = {"name": self.tool, "arguments": json.dumps(self.arguments)}
            said["tool_calls"] = [{"type": "function", "index": 0, "id": self.id, "function": function}]
        usage = {"prompt_tokens": PROMPT, "completion_tokens": WRITTEN, "total_tokens": PROMPT + WRITTEN}
        usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
        choice = {"index": 0, part: said, "finish_reason": "tool_calls" if self.tool else "stop"}
        said |= self.step.get("message", {})
        choice |= self.step.get("choice", {})
        return {"object": kind, "id": self.id, "created": 1, "model": self.model, "choices": [choice], "usage": usage}

    def events(self):
        yield self.whole("chat.completion.chunk", "delta")


class GenerateContent(Dialect):
    shell_tool = "run_shell_command"

    def whole(self):
        part = {"functionCall": {"name": self.tool, "args": self.arguments}} if self.tool else {"text": self.text}
        usage = {"promptTokenCount": PROMPT, "cachedContentTokenCount": CACHED, "candidatesTokenCount": WRITTEN}
        return {
            "candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}],
            "usageMetadata": usage | {"totalTokenCount": PROMPT + WRITTEN},
        }

    def events(self):
        yield self.whole()

    def refusal(self):
        error = super().refusal()["error"]
        return {"error": {"code": self.step["refuse"], "status": error["code"], "message": error["message"]}}


DIALECTS = {"/messages": Messages, "/responses": Responses, "/completions": Chat, "enerateContent": GenerateContent}


def handler_for(script, record):
    turns = enumerate(itertools.chain(script, itertools.repeat(script[-1])))
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            route = self.path.split("?")[0]
            dialect = next((found for ending, found in DIALECTS.items() if route.endswith(ending)), None)
            if dialect is None:
                return self.send_error(404)
            with lock, record.open("a") as file:
                number, step = next(turns)
                print(json.dumps(request), file=file)
            time.sleep(step.get("wait", 0))
            if "with_found" in step:  # each argument is what its pattern finds in the request
                found = {name: re.findall(it, json.dumps(request))[0] for name, it in step["with_found"].items()}
                step = {**step, "with": found}
            answer = dialect(step, number, request)
            if "refuse" in step:
                self.respond(step["refuse"], "application/json", json.dumps(answer.refusal()), step.get("headers", {}))
            elif request.get("stream") or ":stream" in route:
                self.respond(200, "text/event-stream", "".join(map(server_sent, answer.events())), {})
            else:
                self.respond(200, "application/json", json.dumps(answer.whole()), {})

        def do_CONNECT(self):
            with lock, record.open("a") as file:
                print(json.dumps({"connect": self.path}), file=file)
            self.send_error(403)

        def respond(self, status, kind, text, headers):
            self.send_response(status)
            for name, value in {"Content-Type": kind, "Content-Length": len(text), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    return Handler


def server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def main(script, record, *command):
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]) or "[]")
    if any(links):
        sys.exit("The mock model runs only in a new network namespace.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = ThreadingHTTPServer(("127.0.0.1", PORT), handler_for(json.loads(Path(script).read_text()), Path(record)))
    server.handle_error = lambda *_: None  # an agent that was ended hangs up
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
