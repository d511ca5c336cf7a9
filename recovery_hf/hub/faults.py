"""What the Hub's refusals mean: try again, or tell the user what to do."""

import logging
from collections.abc import Callable
from json import JSONDecodeError
from time import sleep
from typing import TypeVar

from httpx2 import Response, TransportError
from huggingface_hub import get_token
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import parse_ratelimit_headers

from recovery_hf.core.errors import RecoveryError, first_line

log = logging.getLogger(__name__)

T = TypeVar("T")
LOGIN = "Run `hf auth login` with a write token, or set HF_TOKEN."
_WAITS = (1, 2, 4, 8, 16)
# The Hub counts requests in windows of five minutes. A longer wait is a daily quota.
_LONGEST_WAIT = 330
_AGAIN = "Run the same command later: what has been sent stays, and is not sent again."
_ADVICE = {
    401: f"The token is invalid or has expired. {LOGIN} HF_TOKEN wins over a stored login.",
    402: (
        "The account's plan does not cover it. A free account may host two ZeroGPU Spaces, and its private "
        "storage is limited: free one of them or upgrade. `publish study --no-demo` leaves the demo out."
    ),
    403: "The token may not write there. Check the owner's name, and use a token with write access to it.",
    429: f"The rate limit is used up. {_AGAIN}",
}


def attempt(what: str, request: Callable[[], T]) -> T:
    """The result of `request`, which must be safe to repeat. `what` completes "Could not ..."."""
    waits = iter(_WAITS)
    while True:
        try:
            return request()
        except OfflineModeIsEnabled:
            raise RecoveryError(f"Could not {what}: HF_HUB_OFFLINE is set. Unset it.") from None
        except Exception as error:
            fault = _fault(error)
            if fault is None:
                raise
        response = fault.response if isinstance(fault, HfHubHTTPError) else None
        cause, wait = _describe(fault), next(waits, None)
        status = 503 if response is None else response.status_code
        # 412: someone else committed since we read the card.
        passing = status in (408, 412, 429) or status >= 500
        if passing and wait is not None and (wait := max(wait, _asked_wait(response))) <= _LONGEST_WAIT:
            log.warning("Could not %s: %s. Trying again in %d s.", what, cause, wait)
            sleep(wait)
            continue
        advice = _ADVICE.get(status, _AGAIN if passing else "Put that right, and run the command again.")
        raise RecoveryError(f"Could not {what}: {cause}. {advice}") from None


def _fault(error: BaseException | None) -> BaseException | None:
    """The Hub's or the network's part in `error`, which the client may have wrapped."""
    # The client parses one reply before it looks at the status, so a proxy's error page is bad JSON.
    faults = (HfHubHTTPError, TransportError, ConnectionError, JSONDecodeError)
    while error is not None and not isinstance(error, faults):
        error = error.__cause__
    return error


def _describe(fault: BaseException) -> str:
    if isinstance(fault, HfHubHTTPError):
        said = " ".join((fault.server_message or "").split()).rstrip(".")
        text = f"the Hub answered {fault.response.status_code}" + (f" ({said[:300]})" if said else "")
    else:
        text = f"no answer came from the Hub ({first_line(fault)})"
    token = get_token()
    return text.replace(token, "<token>") if token else text


def _asked_wait(response: Response | None) -> int:
    if response is None:
        return 0
    if response.status_code == 429 and (limit := parse_ratelimit_headers(response.headers)):
        return limit.reset_in_seconds + 1
    after = response.headers.get("Retry-After", "")
    return int(after) if after.isdecimal() else 0
