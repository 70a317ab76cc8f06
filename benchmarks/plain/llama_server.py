"""llama.cpp's server on one core, which keeps a picture's prefix from one question to the next."""

import base64
import shlex
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import openai
import psutil

from kddaug_hf.models.prompts import LONGEST_REPLY


class LlamaServer:
    def __init__(self, process: subprocess.Popen[bytes], port: int) -> None:
        self._process = process
        self._client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0)

    def wait_until_ready(self) -> None:
        while self._process.poll() is None:
            with suppress(openai.APIError):
                self._client.models.list()
                return
            time.sleep(0.5)
        raise RuntimeError("llama.cpp's server stopped before it was ready.")

    def cpu_seconds(self) -> float:
        times = psutil.Process(self._process.pid).cpu_times()
        return times.user + times.system

    def reply(self, jpeg: bytes, prompt: str) -> tuple[str, int]:
        """The greedy reply, and the length of its prompt in tokens."""
        address = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        response = self._client.chat.completions.create(
            model="served",
            messages=[
                {
                    "role": "user",
                    "content": [{"type": "image_url", "image_url": {"url": address}}, {"type": "text", "text": prompt}],
                }
            ],
            temperature=0,
            max_tokens=LONGEST_REPLY,
        )
        assert response.usage
        return response.choices[0].message.content or "", response.usage.prompt_tokens


@contextmanager
def llama_server(command: str) -> Iterator[LlamaServer]:
    """Run `command`, which names the program and its model, on a free port of this machine."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--parallel", "1"]
    with subprocess.Popen([*shlex.split(command), *options], stderr=subprocess.DEVNULL) as process:
        try:
            server = LlamaServer(process, port)
            server.wait_until_ready()
            yield server
        finally:
            process.terminate()
