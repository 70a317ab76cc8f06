"""Talking to an OpenAI-compatible server, and to nobody else."""

import base64
import os
import re
import threading
import time
from typing import Any
from urllib.parse import unquote, urlsplit

import openai

from kddaug_hf.errors import KddaugError, first_line, some
from kddaug_hf.models.prompts import LONGEST_REPLY
from kddaug_hf.progress import log

KEY_VARIABLE = "KDDAUG_API_KEY"
TIMEOUT = 300.0  # Seconds, like the next three.
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_RATE_LIMIT = 0.5, 30.0, 900.0
MOST_FAILURES = 7
_LONGEST_REASONING = 4096  # Tokens.
_FILTERED = ("content_filter", "content_policy_violation")
_FORM = "Name a server as URL#NAME, such as http://localhost:8000/v1#my-model."


class ServerClient:
    """The model `URL#NAME`. Several threads may call `complete`. No message repeats the URL's path or a secret."""

    def __init__(self, name: str) -> None:
        url, _, self.model = name.strip().rpartition("#")
        try:
            parts = urlsplit(url)
            is_valid = bool(self.model and parts.hostname) and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or "#" in url or "@" in parts.path:
            raise KddaugError(f"{_FORM} In a password, write #, / and ? as %23, %2F and %3F.")
        if parts.query:
            raise KddaugError(f"{_FORM} The URL takes no `?` part; a key goes in {KEY_VARIABLE}.")
        login, _, self.host = parts.netloc.rpartition("@")
        self.base_url = f"{parts.scheme}://{self.host}{parts.path.rstrip('/')}"
        self._authorization, self._secrets = _authorization(unquote(login))

        # A proxy could read plain HTTP, so it is used only for HTTPS.
        connection = openai.DefaultHttpxClient(
            follow_redirects=False, trust_env=parts.scheme == "https", event_hooks={"request": [self._set_headers]}
        )
        # We retry here, so that all threads pause together, and stop together.
        self._client = openai.OpenAI(
            base_url=self.base_url, api_key="unused", timeout=TIMEOUT, max_retries=0, http_client=connection
        )
        self._options: dict[str, Any] = {"temperature": 0, "logprobs": True, "top_logprobs": 5}
        self._limit_name = "max_tokens"
        self._limit: int | None = LONGEST_REPLY  # With None, the server's own limit holds.
        self._paused_until = 0.0

    def _set_headers(self, request: Any) -> None:
        """Replace the client's headers, to which it adds what it finds in several OPENAI_ variables."""
        length = request.headers.get("Content-Length")
        request.headers.clear()
        request.headers.update({"Host": request.url.netloc.decode(), "User-Agent": "kddaug-hf"})
        if length:
            request.headers.update({"Content-Length": length, "Content-Type": "application/json"})
        if self._authorization:
            request.headers["Authorization"] = self._authorization

    def check(self) -> None:
        """Fail now if the server cannot be reached or refuses the key. This asks only for its list of models."""
        try:
            listed = [model.id for model in self._client.models.list(timeout=min(TIMEOUT, 30)).data]
        except openai.APIStatusError as error:
            if error.status_code == 401 or error.status_code < 400:
                raise self._failure(error) from None
            return  # Not every server has such a list, or shows it to every key.
        except openai.APIError as error:
            raise self._failure(error) from None
        except AttributeError, TypeError, ValueError:
            return
        if listed and self.model not in listed:  # Only a warning, since some servers take aliases or any name.
            log.warning(f"The server at {self.host} does not list {self.model}, only {self._redacted(some(listed))}.")

    def complete(self, content: list[dict[str, Any]], stop: threading.Event) -> Any:
        """The server's choice of reply to one user message, or None if its filter rejects the message.

        Once `stop` is set, no further request is sent.
        """
        failures, rate_limits, give_up_at = 0, 0, time.monotonic() + LONGEST_RATE_LIMIT
        while not stop.wait(max(0, self._paused_until - time.monotonic())):
            options = dict(self._options)
            limit = self._limit
            if limit is not None:
                options[self._limit_name] = limit
            try:
                choice = self._request(content, options)
            except openai.RateLimitError as error:
                resume_at = time.monotonic() + _pause(rate_limits, error.response.headers.get("Retry-After", ""))
                if error.code == "insufficient_quota" or resume_at > give_up_at:
                    raise self._failure(error) from None
                self._paused_until = max(self._paused_until, resume_at)
                rate_limits += 1
            except openai.APIError as error:
                if error.code in _FILTERED:
                    return None
                if _may_pass(error) and failures + 1 < MOST_FAILURES:
                    stop.wait(_pause(failures))
                    failures += 1
                elif not self._do_without(options, error):
                    raise self._failure(error) from None
            else:
                # A reply that was cut off may be the start of reasoning, whose opening tag can be in the prompt.
                if choice.finish_reason != "length" or limit != LONGEST_REPLY:
                    return choice
                if self._limit == LONGEST_REPLY:
                    self._limit = _LONGEST_REASONING
        raise InterruptedError

    def _request(self, content: list[dict[str, Any]], options: dict[str, Any]) -> Any:
        messages: Any = [{"role": "user", "content": content}]
        try:
            choice = self._client.chat.completions.create(model=self.model, messages=messages, **options).choices[0]
            if isinstance(choice.message.content, list):  # Some servers give the reasoning and the text as parts.
                parts = choice.message.content
                choice.message.content = "".join(part["text"] for part in parts if part["type"] == "text")
            if isinstance(choice.message.content, str | None):
                return choice
        except AttributeError, LookupError, TypeError, ValueError:
            pass
        raise KddaugError(f"The server at {self.host} replied, but not with a chat completion. Check the URL's path.")

    def _do_without(self, options: dict[str, Any], error: openai.APIError) -> bool:
        """Give up the one of these `options` that the server complains of, if there is one."""
        if getattr(error, "status_code", None) not in (400, 403, 422):
            return False
        if "max_tokens" in options and "max_completion_tokens" in error.message:
            self._limit_name = "max_completion_tokens"
            return True
        for name in ("top_logprobs", "logprobs", "temperature"):
            if name in options and name.removeprefix("top_") in error.message.lower():
                self._options.pop(name, None)
                return True
        if _LONGEST_REASONING in options.values():  # vLLM refuses a limit that does not fit into its context.
            self._limit = None
            return True
        return False

    def _failure(self, error: openai.APIError) -> KddaugError:
        if isinstance(error, openai.APITimeoutError):
            problem = "does not answer in time."
        elif not isinstance(error, openai.APIStatusError):
            problem = f"cannot be reached ({self._redacted(str(error.__cause__ or error))})."
        elif error.status_code < 400:
            problem = "redirects to another address, which is not followed. If you trust that one, name it instead."
        elif error.status_code == 401:  # Its message may quote a part of the key.
            problem = f"wants a valid key. Set {KEY_VARIABLE}."
        elif error.status_code == 404:
            problem = f"has no model {self.model} at this URL, whose path usually ends in /v1."
        else:
            problem = f"answered with status {error.status_code}: {self._redacted(str(error.body or 'no reason'))}."
        return KddaugError(f"The server at {self.host} {problem}")

    def _redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return first_line(Exception(text))


def _authorization(login: str) -> tuple[str, list[str]]:
    """The Authorization header for the key or else the URL's `user:password`, and the secrets within it."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if key and login:
        raise KddaugError(f"Give either {KEY_VARIABLE} or a user and password in the URL, not both.")
    if key and not re.fullmatch(r"[!-~]+", key):
        raise KddaugError(f"{KEY_VARIABLE} has a space or another character that no key has.")
    if key:
        return f"Bearer {key}", [key]
    if login:
        user, _, password = login.partition(":")
        encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
        return f"Basic {encoded}", [encoded, password or user]
    return "", []


def _may_pass(error: openai.APIError) -> bool:
    """Whether the same request may succeed later."""
    if isinstance(error, openai.APIStatusError):
        return error.status_code in (408, 409) or error.status_code >= 500
    return True


def _pause(earlier_attempts: int, retry_after: str = "") -> float:
    """Seconds to wait: what the server asks for, or else twice as long each time."""
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return max(FIRST_PAUSE, float(retry_after))
    return min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** min(earlier_attempts, 20))
