"""One short error for a failed call, whichever provider's library raised it."""

import re
from collections.abc import Mapping
from typing import Any

from inspect_parallax.errors import without_keys

_LONGEST = 300
_REQUEST_ID = re.compile(
    r"\breq_\w{8,}|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{24,}\b", re.IGNORECASE
)
_FILTER_CODES = {"content_filter", "content_policy_violation", "responsibleaipolicyviolation", "refusal"}
_ABOUT_TOOLS = re.compile(r"tool|function.call", re.IGNORECASE)


class CallError(RuntimeError):
    """The HTTP status and the server's message.

    It quotes neither the request nor its id. Inspect renders each distinct traceback once, at the cost of
    many calls, and the closing error groups failures by their text.
    """

    def __init__(
        self,
        text: str,
        status_code: int | None = None,
        *,
        original: BaseException | None = None,
        is_filter: bool = False,
        may_pass: bool | None = None,
    ) -> None:
        text = _REQUEST_ID.sub("<id>", " ".join(text.split()))[:_LONGEST]
        self.message = f"HTTP {status_code}: {text}" if status_code else text
        super().__init__(self.message)
        self.status_code = status_code
        self.original = original
        self.is_filter = is_filter
        """A content filter turned the request down, which is a reply's status and no failure."""
        self.may_pass = may_pass
        """Whether to try again. None leaves it to Inspect's rules for the original error."""

    @property
    def may_be_the_prompts(self) -> bool:
        """Any other failure says that the service, the key or the quota is gone."""
        return self.status_code in (400, 403, 413, 422)

    @property
    def rejects_tools(self) -> bool:
        return self.status_code in (400, 404, 422, 501) and bool(_ABOUT_TOOLS.search(self.message))


def timed_out(seconds: float | None) -> CallError:
    return CallError(f"No answer within {seconds or 0:g} s.", may_pass=True)


def is_passing(status: int | None) -> bool:
    return status is not None and (status in (408, 429) or status >= 500)


def from_exception(error: BaseException, key: str | None) -> CallError | None:
    """None for what is not the provider's doing, such as a limit of Inspect's or a bug."""
    status, details = _status_and_details(error)
    if status or details:
        return _failure(status, details, str(error), key, error)
    if type(error).__module__.startswith(("builtins", "inspect_")) and not isinstance(error, OSError):
        safe = without_keys(str(error), key)
        return None if safe == str(error) else CallError(safe, original=error)
    # The libraries say "Connection error." over the reason.
    reason = error
    while reason.__cause__ is not None:
        reason = reason.__cause__
    parts = dict.fromkeys(filter(None, (str(error), str(reason))))
    return CallError(without_keys(" ".join(parts) or type(error).__name__, key), original=error)


def from_response(response: object, key: str | None) -> CallError | None:
    """The error inside a response with status 200, as gateways send it once the model has started."""
    if not isinstance(response, Mapping) or "choices" not in response:
        return None
    choice = _mapping(next(iter(response["choices"] or ()), None))
    if choice.get("finish_reason") == "error":
        given = choice.get("error") or response.get("error") or "The reply ended with finish_reason error."
    elif response["choices"] is None or (response.get("error") and not choice):
        given = response.get("error") or response.get("message") or response.get("detail")
    else:
        return None
    details = _mapping(given) or {"message": given or "The response holds no reply."}
    status = int(code) if re.fullmatch(r"[45]\d\d", code := str(details.get("code"))) else None
    failure = _failure(status, details, str(given), key, None)
    failure.may_pass = status is None or is_passing(status)
    return failure


def _status_and_details(error: Any) -> tuple[int | None, Mapping[str, Any]]:
    response = getattr(error, "response", None)
    if isinstance(response, Mapping) and "Error" in response:  # botocore
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status, {name.lower(): value for name, value in response["Error"].items()}
    # OpenAI's and Anthropic's libraries have `body`, Google's `details`, and Inspect's OpenRouter `response`.
    bodies = (getattr(error, "body", None), getattr(error, "details", None), response)
    body = next(filter(None, map(_mapping, bodies)), {})
    details = _mapping(body.get("error")) or body
    if inner := getattr(error, "error", None):  # Azure
        details = {name: getattr(inner, name, None) for name in ("code", "message", "innererror")}
    codes = (getattr(error, "status_code", None), getattr(error, "code", None), details.get("code"))
    return next((code for code in codes if isinstance(code, int)), None), details


def _failure(
    status: int | None, details: Mapping[str, Any], whole: str, key: str | None, error: BaseException | None
) -> CallError:
    metadata = _mapping(details.get("metadata"))
    said = details.get("message") or details.get("detail") or details.get("error") or whole
    # OpenRouter says "Provider returned error", and keeps the reason aside.
    text = f"{said} {metadata.get('raw') or ''}"
    codes = (details.get("code"), _mapping(details.get("innererror")).get("code"), metadata.get("error_type"))
    is_filter = bool(_FILTER_CODES & {str(code).lower() for code in codes}) or (
        status == 403 and bool({"flagged_input", "reasons"} & set(metadata))
    )
    return CallError(without_keys(text, key), status, original=error, is_filter=is_filter)


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
