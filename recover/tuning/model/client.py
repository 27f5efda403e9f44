"""One question to a server that speaks OpenAI's protocol for chats."""

import json
import os
import re
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from recover.support.errors import InputError, ToolError
from recover.system.tools import MissingToolError

Message = dict[str, str]

_KEY, _ADDRESS = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_MOST_TOKENS = 32_768
"""Of an answer. A model's reasoning counts too."""
_SHORTEST_SECRET = 8
"""A shorter key is a placeholder for a local server, and may well be part of a script."""
_USUAL_PAUSE = 1.0
_REASONING = re.compile(r"<think>.*?(?:</think>|\Z)|\A.*?</think>", re.DOTALL)


class RefusedError(ToolError):
    """The key, the model's name or the address is wrong, so asking again is of no use."""


class RateLimitError(ToolError):
    """The server wants no question for these `seconds`."""

    seconds = _USUAL_PAUSE


class SilenceError(ToolError):
    """The time ran out before an answer began."""


class _Reply:
    """What has arrived so far. A thread fills it until it `is_dropped`."""

    def __init__(self) -> None:
        self.text = ""
        self.has_reasoned = self.is_at_limit = self.is_dropped = False
        self.error: Exception | None = None


class Client:
    """No message has the key, though a server may repeat it."""

    def __init__(self, model: str, address: str | None) -> None:
        if not (address := address or os.environ.get(_ADDRESS)):
            raise InputError(f"--model needs an address: give --model-url, or set {_ADDRESS}")
        if not address.startswith(("http://", "https://")):
            raise InputError("the model's address must start with http:// or https://")
        self._key = key = os.environ.get(_KEY, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{_KEY} has a character that no key has")
        try:
            import openai
        except ImportError:
            cause = "--model needs the openai package: pip install 'schedule-recover[openai]'"
            raise MissingToolError(cause) from None
        try:
            server = openai.OpenAI(api_key=key or "none", base_url=address, max_retries=0)
        except Exception as error:  # Those of the package's transport, which it does not export.
            raise InputError(f"cannot use the model's address: {self._quoted(error)}") from None
        # The package's own stream hides the comments by which a server keeps a line open.
        self._ask: Any = server.chat.completions.with_streaming_response.create
        self._model, self._openai = model, openai
        self._limit = {"max_completion_tokens": _MOST_TOKENS}

    def answer(self, messages: Sequence[Message], seconds: float) -> str:
        """As much of it as comes within the time, less the model's reasoning."""
        # A time limit on each read would let a server that trickles go on for ever.
        given = (reply := _Reply()), messages, seconds
        (reader := threading.Thread(target=self._receive, args=given, daemon=True)).start()
        try:
            reader.join(seconds)
            is_late = reader.is_alive() or isinstance(reply.error, self._openai.APITimeoutError)
        finally:
            reply.is_dropped = True
        if reply.error and not is_late:
            raise self._explained(reply.error)
        if (text := _REASONING.sub("", reply.text)).strip():
            return self._without_key(text)
        has_reasoned = reply.has_reasoned or "<think>" in reply.text
        if is_late and has_reasoned:
            raise SilenceError("it was still reasoning when its time was up; raise --seconds")
        if is_late:
            raise SilenceError("it did not answer in time")
        if reply.is_at_limit:
            raise ToolError("it reached its limit of tokens before it began to answer")
        raise ToolError("its answer was empty")

    def _receive(self, reply: _Reply, messages: Sequence[Message], seconds: float) -> None:
        request = {"model": self._model, "messages": messages, "stream": True}
        try:
            with self._ask(**request, **self._limit, timeout=seconds + 1) as response:
                for event in _events(response, reply):
                    self._add(reply, event)
        except Exception as error:
            is_invalid = getattr(error, "status_code", None) in (400, 422)
            if is_invalid and self._limit and not reply.is_dropped:
                self._limit = {}  # Some servers lack that parameter, and some models the room.
                self._receive(reply, messages, seconds)
            else:
                reply.error = error

    def _add(self, reply: _Reply, event: str) -> None:
        try:
            chunk = json.loads(event)
            if error := chunk.get("error"):
                raise ToolError(f"its server reported an error: {self._quoted(error)}")
            for choice in (chunk.get("choices") or ())[:1]:
                part = choice.get("delta") or choice.get("message") or {}
                reply.text += part.get("content") or ""
                reply.has_reasoned |= bool(part.get("reasoning_content") or part.get("reasoning"))
                reply.is_at_limit |= choice.get("finish_reason") == "length"
        except (ValueError, TypeError, AttributeError, LookupError):
            raise ToolError(f"its server sent no chat completion: {self._quoted(event)}") from None

    def _explained(self, error: Exception) -> ToolError:
        if isinstance(error, ToolError):
            return error
        if isinstance(error, self._openai.APIConnectionError):
            return ToolError(f"its server cannot be reached: {self._quoted(error.__cause__)}")
        if not isinstance(error, self._openai.APIStatusError):
            return ToolError(f"its answer broke off: {self._quoted(error)}")
        if error.status_code == 401:  # What the server says may have a part of the key.
            state = "is wrong" if self._key else "is not set"
            return RefusedError(f"its server answered with the status 401: {_KEY} {state}")
        cause = f"its server answered with the status {error.status_code}"
        cause = f"{cause}: {self._quoted(error.body)}".removesuffix(": ")
        if error.status_code in (402, 403, 404):
            return RefusedError(cause)
        if error.status_code != 429:
            return ToolError(cause)
        limited, pause = RateLimitError(cause), error.response.headers.get("retry-after", "")
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", pause):
            limited.seconds = float(pause)
        return limited

    def _quoted(self, said: object) -> str:
        words = said.get("message", said) if isinstance(said, dict) else said or ""
        return " ".join(self._without_key(str(words)).split())[:200]

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "…") if len(self._key) >= _SHORTEST_SECRET else text


def _events(response: Any, reply: _Reply) -> Iterator[str]:
    """The data of each server-sent event, or the whole body if the server does not stream."""
    body: list[str] = []
    is_stream = False
    for line in _lines(response, reply):
        if line.startswith("data:"):
            if (data := line.removeprefix("data:").strip()) == "[DONE]":
                return
            is_stream = True
            yield data or "{}"
        elif not line.startswith(":"):
            body.append(line)
    if not is_stream and "".join(body).strip():
        yield "".join(body)


def _lines(response: Any, reply: _Reply) -> Iterator[str]:
    """`iter_lines` also ends a line at U+2028, which JSON may have within a string."""
    unfinished = ""
    for text in response.iter_text():
        if reply.is_dropped:
            return
        *finished, unfinished = re.split(r"[\r\n]", unfinished + text)
        yield from finished
    yield unfinished
