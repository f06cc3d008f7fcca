"""An OpenAI-compatible server on loopback, for tests that go through a real provider and real HTTP."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scripted import all_rounder

KEY = "sk-test-0123456789abcdef"
DROP = object()


def text_of(body):
    contents = (message.get("content") or "" for message in body.get("messages", []))
    return "\n".join(part if isinstance(part, str) else "".join(p["text"] for p in part) for part in contents)


def completion(text, finish_reason="stop", **choice):
    message = {"role": "assistant", "content": text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "served",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason, **choice}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    }


def error(status, message):
    return status, {"error": {"message": message, "type": "error", "code": None}}


class Server(ThreadingHTTPServer):
    """`answer(body)` returns a reply's text, a whole response, a (status, response) pair, or DROP."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.answer = lambda body: all_rounder(text_of(body))
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body | {"path": self.path})
        given = self.headers.get("Authorization", "").removeprefix("Bearer ")
        answer = (
            self.server.answer(body) if given == KEY else error(401, f"Incorrect API key provided: {given}")
        )
        if answer is DROP:
            return
        answer = completion(answer) if isinstance(answer, str) else answer
        status, response = answer if isinstance(answer, tuple) else (200, answer)
        data = json.dumps(response).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Retry-After-Ms", "10")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass
