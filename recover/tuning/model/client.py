"""One question to a server that speaks OpenAI's protocol for chats."""

import os
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from recover.support.errors import InputError, ToolError
from recover.system.tools import MissingToolError

Message = dict[str, str]

_KEY, _ADDRESS = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_LONGEST_ANSWER = 2048
"""In tokens."""


class Client:
    """No message of its own quotes the server, which may well repeat the key."""

    def __init__(self, model: str, address: str | None) -> None:
        if not (address := address or os.environ.get(_ADDRESS)):
            raise InputError(f"--model needs an address: give --model-url, or set {_ADDRESS}")
        if not address.startswith(("http://", "https://")):
            raise InputError("the model's address must start with http:// or https://")
        try:
            import openai
        except ImportError:
            cause = "--model needs the openai package: pip install 'schedule-recover[openai]'"
            raise MissingToolError(cause) from None
        self._model, self._address = model, address
        self._openai = openai

    def answer(self, messages: Sequence[Any], seconds: float) -> str:
        """As much of it as comes within the time."""
        openai, key = self._openai, os.environ.get(_KEY)
        deadline, text = time.monotonic() + seconds, ""
        cause = "its server gave no answer that can be read"
        try:
            with (
                openai.OpenAI(
                    api_key=key or "none", base_url=self._address, max_retries=0
                ) as server,
                server.chat.completions.create(
                    model=self._model,
                    messages=messages,
                    max_tokens=_LONGEST_ANSWER,
                    stream=True,
                    timeout=seconds,
                ) as chunks,
            ):
                for chunk in takewhile(lambda _: time.monotonic() < deadline, chunks):
                    text += "".join(choice.delta.content or "" for choice in chunk.choices[:1])
        except openai.RateLimitError:
            cause = "its server limits the rate of questions"
        except openai.APIStatusError as error:
            cause = f"its server answered with the status {error.status_code}"
        except openai.APIConnectionError:
            cause = "its server cannot be reached"
        except Exception:  # A stream that breaks off raises the errors of the package's transport.
            pass
        if not text:
            raise ToolError("it did not answer in time" if time.monotonic() >= deadline else cause)
        return text.replace(key, "") if key else text
