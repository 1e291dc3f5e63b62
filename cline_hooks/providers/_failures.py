"""A hosted model's failures, each worded with its cause and its fix."""

from __future__ import annotations

import contextlib
import json
from types import ModuleType

import attrs

from ..data.errors import ModelError, describe
from ..data.frozen import Json, as_text

TRY_AGAIN = "Try again, or see the server's log."
_MAX_DETAIL_CHARS = 500


@attrs.frozen
class Failures:
    """Words the errors of the model that `label` names. None of them shows the `key`."""

    label: str
    key: str = attrs.field(repr=False)
    key_variable: str

    def error(self, problem: str, fix: str, detail: Json = None) -> ModelError:
        """Word a failure. `detail` is what the server or the network said, which may quote the key."""
        if said := _message_in(detail):
            said = said.replace(self.key, "[key]") if self.key else said
            problem += ": " + " ".join(said.split())[:_MAX_DETAIL_CHARS].rstrip(".")
        return ModelError(f"{self.label} {problem}. {fix}")

    def explain(self, error: Exception, sdk: ModuleType) -> ModelError:
        """Word an exception from the `sdk`, or from the network below it."""
        import httpx2

        if isinstance(error, sdk.APITimeoutError | httpx2.TimeoutException):
            return self.error("did not answer in time", "Try again, or raise the model's timeout.")
        if isinstance(error, httpx2.SSEError):
            return self.error("did not answer with a stream", "Check the base URL.", str(error))
        if not isinstance(error, sdk.APIStatusError):
            fix = "Check the network, the base URL and that the server is running."
            return self.error("could not be reached, or hung up", fix, describe(error.__cause__ or error))
        match status := error.status_code:
            case 401 | 403:
                problem, fix = "denied access", f"Put a valid key in {self.key_variable}, or pass api_key."
            case 404:
                problem, fix = "was not found", "Check the model's id, and the path of the base URL."
            case 429:
                problem, fix = "is over a rate limit or quota", "Wait and try again, or check the account's limits."
            case _ if status >= 500:
                problem, fix = "had a server error", "Try again later, or see the server's log."
            case _:
                problem, fix = "refused the request", "Check the options, and the length of the conversation."
        return self.error(f"{problem} (HTTP {status})", fix, error.body)


def _message_in(detail: Json) -> str:
    """The sentence within an error's wrappers. A gateway's own may be generic, with the cause in `metadata.raw`."""
    match detail:
        case {"error": inner} | [inner] if inner:
            return _message_in(inner)
        case {"metadata": {"raw": cause} as metadata} if cause:
            with contextlib.suppress(TypeError, ValueError):
                cause = json.loads(cause)
            return ": ".join(
                filter(None, map(_message_in, [detail.get("message"), metadata.get("provider_name"), cause]))
            )
        case {"message": inner}:
            return _message_in(inner)
    return as_text(detail) if detail else ""
