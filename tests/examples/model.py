"""A scripted stand-in for a model's server: model.py CALLS RESULTS CLIENT [ARG]...

It serves Anthropic's Messages and OpenAI's Responses on 127.0.0.1:8080, or on MODEL_PORT, for as
long as CLIENT runs, so give it a network namespace of its own.

CALLS is a JSON list of [tool, arguments], asked for one
a turn. RESULTS gets the names of the tools that the client offered, and what each call returned.
"""

import http.server
import json
import os
import subprocess
import sys
import threading

with open(sys.argv[1]) as script:
    CALLS = json.load(script)
seen = {"tools": [], "results": []}


def text_of(content):
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def next_call(tools, results):
    """A request without tools is the client's own business, such as finding a title."""
    if not tools:
        return None
    seen.update(tools=tools, results=[text_of(result) for result in results])
    return (f"call_{len(results)}", *CALLS[len(results)]) if len(results) < len(CALLS) else None


def messages(request):
    parts = [part for message in request["messages"] if isinstance(message["content"], list)
             for part in message["content"]]
    call = next_call([tool["name"] for tool in request.get("tools", [])],
                     [part["content"] for part in parts if part["type"] == "tool_result"])
    if call:
        block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    yield "message_start", {"message": {
        "id": f"msg_{len(parts)}", "type": "message", "role": "assistant", "content": [],
        "model": request["model"], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": "tool_use" if call else "end_turn"},
                            "usage": usage}
    yield "message_stop", {}


def responses(request):
    tools = [f"{tool['name']}.{inner['name']}" if inner is not tool else tool.get("name", "")
             for tool in request.get("tools", []) for inner in tool.get("tools", [tool])]
    call = next_call(tools, [item["output"] for item in request["input"]
                             if item.get("type") == "function_call_output"])
    if call:
        namespace, _, name = call[1].rpartition(".")
        item = {"type": "function_call", "call_id": call[0], "name": name,
                "namespace": namespace or None, "arguments": json.dumps(call[2])}
    else:
        item = {"type": "message", "role": "assistant",
                "content": [{"type": "output_text", "text": "done"}]}
    yield "response.created", {"response": {"id": "response"}}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {"id": "response"}}


class Model(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = {"/v1/messages": messages, "/v1/responses": responses}.get(self.path.split("?")[0])
        if not api:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, fields in api(json.loads(body)):
            data = json.dumps({"type": kind, **fields})
            self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())


server = http.server.ThreadingHTTPServer(("127.0.0.1", int(os.getenv("MODEL_PORT", 8080))),
                                         Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
status = subprocess.run(sys.argv[3:], stdin=subprocess.DEVNULL).returncode
with open(sys.argv[2], "w") as out:
    json.dump(seen, out)
sys.exit(status)
