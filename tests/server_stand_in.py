"""An OpenAI-compatible server on loopback, which replies as a test tells it to."""

import json
import math
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

HANG_UP = "hang up"


class Asked(NamedTuple):
    picture: str
    question: str
    body: dict
    headers: dict


def completion(text, tokens=None, finish_reason="stop", **message):
    """A reply. Each of `tokens` maps the token that was chosen, and then its rivals, to their probabilities."""
    logprobs = None
    if tokens:
        steps = [[{"token": token, "logprob": math.log(p)} for token, p in step.items()] for step in tokens]
        logprobs = {"content": [step[0] | {"top_logprobs": step} for step in steps]}
    message = {"role": "assistant", "content": text, **message}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": logprobs}]}


def failure(status, message="no", code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


class ServerStandIn(ThreadingHTTPServer):
    """`reply(asked)` gives a status, a body and perhaps headers, or `HANG_UP`. `asked` lists every chat request."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.name = f"{self.url}#looker"
        self.asked, self.answered = [], []
        self.reply = lambda asked: completion("Yes.")
        self.models = (200, {"data": [{"id": "looker"}]})
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(*self.server.models)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        picture, text = body["messages"][0]["content"]
        headers = {name.lower(): value for name, value in self.headers.items()}
        asked = Asked(picture["image_url"]["url"], text["text"].splitlines()[0], body, headers)
        self.server.asked.append(asked)
        reply = self.server.reply(asked)
        if reply != HANG_UP:
            if reply[0] == 200:
                self.server.answered.append(asked[:2])
            self._send(*reply)

    def _send(self, status, body, headers=None):
        content = json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
                self.send_header(name.replace("_", "-"), value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
