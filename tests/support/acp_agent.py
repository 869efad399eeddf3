"""A scripted ACP agent: `python acp_agent.py LOG SCRIPT`. It appends what it hears to LOG.

SCRIPT is a JSON map from a role to its steps:

    {"tool": "edit", "run": "touch x", "path": "x"}   ask for permission, and run the command if it is given
    {"say": "Done."}, {"cost": 0.5}, {"print": "x"}   a part of its message, its cost so far, or a stray line
    {"hang": true}                                    wait until it is cancelled; with false, for ever
    {"result": {...}}, {"error": {...}}               end the turn
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

MODELS = [{"value": name, "name": name} for name in ("small", "large")]
SESSION = {
    "sessionId": "s",
    "modes": {"currentModeId": "auto", "availableModes": [{"id": name, "name": name} for name in ("auto", "ask")]},
    "configOptions": [
        {
            "id": "llm",
            "name": "Model",
            "category": "model",
            "type": "select",
            "currentValue": "small",
            "options": MODELS,
        }
    ],
}
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(name, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": name, **fields}})


def hear():
    line = sys.stdin.readline() or sys.exit()
    with Path(sys.argv[1]).open("a") as log:
        log.write(line)
    return json.loads(line)


def use_tool(key, step):
    locations = [{"path": step["path"]}] if "path" in step else []
    update("tool_call", toolCallId=key, kind=step["tool"], title=step["run"], locations=locations)
    asked = {"sessionId": "s", "toolCall": {"toolCallId": key}, "options": OPTIONS}
    send(id=key, method="session/request_permission", params=asked)
    answer = next(message for message in iter(hear, None) if message.get("id") == key)
    if answer.get("result", {}).get("outcome", {}).get("optionId") == "allow_once":
        subprocess.run(step["run"], shell=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    update("tool_call_update", toolCallId=key, status="completed")


def turn():
    for number, step in enumerate(json.loads(sys.argv[2])[os.environ.get("LOOP_ROLE", "maker")]):
        match step:
            case {"tool": _}:
                use_tool(f"tool{number}", step)
            case {"say": text}:
                update("agent_message_chunk", content={"type": "text", "text": text})
            case {"cost": cost}:
                update("usage_update", used=1, size=9, cost={"amount": cost, "currency": "USD"})
            case {"print": line}:
                print(line, flush=True)
            case {"hang": heeds}:
                while hear().get("method") != "session/cancel":
                    pass
                time.sleep(0 if heeds else 600)
                return {"result": {"stopReason": "cancelled"}}
            case _:
                return step
    return {"result": {"stopReason": "end_turn"}}


while request := hear():
    match request:
        case {"method": "initialize"}:
            send(id=request["id"], result={"protocolVersion": 1})
        case {"method": "session/new"}:
            send(id=request["id"], result=SESSION)
        case {"method": "session/set_config_option", "params": {"value": "huge"}}:
            send(id=request["id"], error={"code": -32602, "message": "No such model"})
        case {"method": "session/prompt"}:
            send(id=request["id"], **turn())
        case {"method": _, "id": key}:
            send(id=key, result={})
