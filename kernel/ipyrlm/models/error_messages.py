"""Turn a failed request into one line that gives the cause and the fix, and never the key."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

from ipyrlm.core.chat import Tokens
from ipyrlm.core.errors import Fault, ModelError
from ipyrlm.models.endpoints import Endpoint

# Providers do not agree on error codes, and some have none, so these search codes and text alike.
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credits)|billing_error|credit[_ ]balance|spend_limit"
    r"|usage_limit_exceeded|api usage limits"
)
_BAD_KEY = re.compile(r"api_key_invalid|pass a valid api key")
_NOT_FOR_CHAT = re.compile(r"only supported in v1/responses|not a chat model")
_OVERFLOW = re.compile(
    r"context[_ ](length|size|window|limit)|prompt is too long|maximum model length"
    r"|input (length|is too long)|request_too_large|exceeds the maximum number of tokens"
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|not a valid model|(unknown|invalid) model"
    r"|supported (api )?model names|not_found_error.*model|no endpoints found for"
    r"|model\b.{0,100}\b(not found|not exist)"
)
_FILTERED = re.compile(r"content_filter|content_policy|moderation|flagged|content exists risk")
_BAD_GENERATION = re.compile(
    r"tool_use_failed|json_validate_failed|output_parse_failed|failed_generation"
)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


@dataclass(frozen=True)
class ServerError:
    """An error as a server sent it, parsed from any provider's JSON layout."""

    status: int
    text: str
    codes_and_text: str
    """Every error code and the text, in lower case, to be searched."""
    headers: Mapping[str, str] = field(default_factory=dict)
    mid_stream: bool = False
    """Whether it came after a status of 200, when work may have begun."""

    @classmethod
    def parse(cls, status: int, body: str, headers: Mapping[str, str]) -> "ServerError":
        error = _error_object(body)
        text = str(error.get("message") or error.get("detail") or "")
        upstream = _upstream_error(error)
        if said := upstream.get("message"):
            text = f"{text}: {said}"
        mid_stream = status == 200
        if mid_stream:
            code = error.get("code")
            known = isinstance(code, int) and 400 <= code < 600
            status = error["code"] if known else _STATUS_OF_TYPE.get(str(error.get("type")), 500)
        codes = [
            source.get(name) or ""
            for source in (error, upstream)
            for name in ("type", "code", "param", "details")
        ]
        return cls(status, text, " ".join(map(str, [*codes, text])).lower(), headers, mid_stream)

    @property
    def retry_after(self) -> float | None:
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            value = self.headers.get(name, "")
            try:
                seconds = float(value) * unit
            except ValueError:
                try:
                    seconds = parsedate_to_datetime(value).timestamp() - time.time()
                except ValueError:
                    continue
            if math.isfinite(seconds):
                return max(seconds, 0)
        return None

    @property
    def bad_generation(self) -> bool:
        """Groq sends a 400 when it rejects what the model wrote, though the request was valid."""
        return bool(_BAD_GENERATION.search(self.codes_and_text))

    @property
    def fault(self) -> Fault:
        status = self.status
        if self.bad_generation:
            return "invalid"
        if status == 401 or _BAD_KEY.search(self.codes_and_text):
            return "key"
        if status == 402 and "retry-after" in self.headers:
            return "busy"  # OpenRouter holds credit back for requests in flight.
        if status == 402 or _NO_CREDIT.search(self.codes_and_text):
            return "credit"
        if "request too large" in self.codes_and_text:
            return "overflow"  # It exceeds a whole minute's allowance, so waiting cannot help.
        if status in (408, 409, 429):
            return "busy"
        if status == 413 or _OVERFLOW.search(self.codes_and_text):
            return "overflow"
        if _UNKNOWN_MODEL.search(self.codes_and_text) or _NOT_FOR_CHAT.search(self.codes_and_text):
            return "unknown_model"
        if _FILTERED.search(self.codes_and_text):
            return "refused"
        if status == 403:
            return "key"
        if status >= 500 and status != 501:
            return "busy"
        return "unreachable" if status < 400 or status in (404, 405, 407) else "invalid"

    def unbilled(self, began: bool) -> bool:
        """Whether it surely cost nothing. A timeout or a crash may come after the work is done."""
        rejected = self.status < 500 and self.status != 408 and not self.bad_generation
        if self.mid_stream:
            # A filter may have judged output that was never shown.
            return rejected and not began and self.fault != "refused"
        return rejected or self.status in (503, 529)


def _error_object(body: str) -> dict[str, Any]:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        # A proxy's error page says no more than its status does.
        return {} if body.lstrip().startswith("<") else {"message": body}
    match found:
        case {"error": dict(error)} | {"choices": [{"error": dict(error)}, *_]}:
            return error
        case [{"error": dict(error)}, *_]:  # Gemini's
            return error
        case {"error": str(text)} if "message" not in found:
            return {"message": text}
        case dict():
            return found
    return {"message": body}


def _upstream_error(error: dict[str, Any]) -> dict[str, Any]:
    """The real error, where OpenRouter itself says only "Provider returned error"."""
    match error:
        case {"metadata": {"raw": raw}} if raw:
            return _error_object(raw if isinstance(raw, str) else json.dumps(raw))
    return {}


@dataclass(frozen=True)
class ErrorFactory:
    """Makes the ModelErrors for one model at one address."""

    model: str
    endpoint: Endpoint
    url: str
    key: str | None = field(repr=False)

    @property
    def server(self) -> str:
        title = self.endpoint.title
        return title if self.endpoint.owns(self.url) else f"The server at {self.url}"

    def missing_key(self) -> ModelError:
        message = f"{self.endpoint.title} needs a key. {self._how_to_set_key()}"
        return ModelError(message, "key", tokens=Tokens())

    def from_server(
        self, error: ServerError, reported: Tokens | None = None, *, began: bool = False
    ) -> ModelError:
        fault = error.fault
        cause, fix = self._cause_and_fix(error)
        status = "" if error.mid_stream else f"HTTP {error.status}"
        detail = ": ".join(filter(None, [status, self._quote(error.text)]))
        advice = error.headers.get("x-should-retry")
        retryable = (
            advice != "false" if fault == "busy" else advice == "true" and fault == "invalid"
        )
        return ModelError(
            f"{self.server} {cause}{f' ({detail})' if detail else ''}. {fix}",
            fault,
            retryable=retryable or error.bad_generation,
            retry_after=error.retry_after,
            tokens=Tokens() if error.unbilled(began) else reported,
        )

    def unreachable(self, error: Exception, *, seen_alive: bool) -> ModelError:
        """Retryable only if the server has answered before. If not, its address is likely wrong."""
        fix = self.endpoint.if_down
        if "CERTIFICATE" in str(error):
            fix = "If you trust its certificate's issuer, name that in SSL_CERT_FILE."
        return ModelError(
            f"Cannot reach {self.url} ({self._quote(str(error) or type(error).__name__)}). {fix}",
            "unreachable",
            retryable=seen_alive,
            tokens=Tokens(),
        )

    def cut(self, reason: str, reported: Tokens | None) -> ModelError:
        """For a reply that broke off part way."""
        return ModelError(
            f"{self.server} broke off its reply ({self._quote(reason)}). Try again.",
            "cut",
            retryable=True,
            tokens=reported,
        )

    def garbled(self, sample: str) -> ModelError:
        """For a reply that is not in the provider's format."""
        return ModelError(
            f"{self.server} did not stream a reply as {self.endpoint.title} does "
            f"({self._quote(sample) or 'nothing'}). Check the base URL and the provider's name."
        )

    def _cause_and_fix(self, error: ServerError) -> tuple[str, str]:
        match error.fault:
            case "key" if self.key is None:
                return "wants a key, and none was sent", self._how_to_send_key()
            case "key" if error.status == 403:
                return "denied access", f"Check that the key may use {self.model}."
            case "key":
                return "rejected the key", self._how_to_set_key()
            case "credit":
                return "says the account is out of credit", "Add credit, or raise its spend limit."
            case "unknown_model" if _NOT_FOR_CHAT.search(error.codes_and_text):
                return f"does not serve {self.model} for chat completions", "Use another model."
            case "unknown_model":
                fix = self.endpoint.if_unknown.format(model=self.model)
                return f"has no model {self.model!r}", fix
            case "overflow":
                return "says the request is too long", "Send less at a time, or set `window`."
            case "refused":
                return "filtered the request", "Reword it, or use another model."
            case "invalid" if error.bad_generation:
                return "rejected what the model wrote", "Try again, or use another model."
            case "busy":
                return "is busy or failing", "Try again shortly."
            case "unreachable" if error.status < 400:
                where = self._quote(error.headers.get("location", "another address"))
                return f"redirects to {where}", "If you trust that address, make it the base URL."
            case "unreachable":
                example = self.endpoint.url or self.endpoint.example
                return "has no chat API there", f"Check the base URL; it should be like {example}"
        return "rejected the request", "Change the setting that it names, or use another model."

    def _how_to_set_key(self) -> str:
        own = self.endpoint.owns(self.url) and self.endpoint.key_variable
        return f"Set {own or 'IPYRLM_API_KEY'} to a valid key, or enter one with `%rlm key`."

    def _how_to_send_key(self) -> str:
        fix = "Give one with `%rlm key` or IPYRLM_API_KEY."
        if variable := self.endpoint.key_variable:
            fix += (
                f" {variable} goes to a custom URL only with the setting "
                "`send_key_to_base_url = true` (or IPYRLM_SEND_KEY_TO_BASE_URL=1)."
            )
        return fix

    def _quote(self, text: str) -> str:
        """A server's text, made safe for a notebook: one short line with no part of the key."""
        line = " ".join("".join(c if c.isprintable() else " " for c in text[:4000]).split())
        if key := self.key:
            # Servers echo a key whole, escaped, cut short, or with its middle starred out.
            pieces = {key[start : start + 8] for start in range(max(len(key) - 7, 1))}
            pieces |= {quote(key, safe=""), f"*{key[-4:]}"}
            words = line.split(" ")
            line = " ".join("[key]" if any(p in word for p in pieces) else word for word in words)
        return line.rstrip(".") if len(line) <= 240 else f"{line[:240]}…"
