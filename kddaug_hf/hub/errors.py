"""The Hub client's failures, each as one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub.errors import (
    GatedRepoError,
    LocalEntryNotFoundError,
    LocalTokenNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from kddaug_hf.errors import KddaugError, first_line

_LOG_IN = "log in with `hf auth login`"
_BY_STATUS = {
    401: f"the Hub rejected the token, or the repo is private or absent; {_LOG_IN}",
    412: "someone else changed the repo meanwhile; run the same command again",
    429: "the Hub's rate limit was reached; wait, then run the same command again",
}


@contextmanager
def hub_errors(doing: str) -> Iterator[None]:
    """Report a failure of the block's Hub calls as `doing` and its cause."""
    try:
        yield
    except KddaugError:
        raise
    except Exception as error:  # Transport errors come from whichever HTTP library the client uses.
        raise KddaugError(f"{doing} failed: {_cause(error)}.") from error


def refusal(error: BaseException | None) -> str | None:
    """Why the Hub refused the request that led to `error`, if it did."""
    while error:
        if isinstance(error, GatedRepoError):
            return f"the repo is gated; ask for access on its page on the Hub, and {_LOG_IN}"
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status == 403:  # The token may lack a right, or the storage may be full: only the server knows.
            return f"the Hub forbids this: {_one_line(getattr(error, 'server_message', None) or error)}"
        if status in _BY_STATUS:
            return _BY_STATUS[status]
        error = error.__cause__
    return None


def _cause(error: Exception) -> str:
    if refused := refusal(error):
        return refused
    if isinstance(error, LocalTokenNotFoundError):
        return f"there is no token; {_LOG_IN}"
    if isinstance(error, RevisionNotFoundError):
        return "the repo has no such version"
    if isinstance(error, RepositoryNotFoundError):
        return f"there is no such repo; if it is private, {_LOG_IN}"
    if isinstance(error, LocalEntryNotFoundError):
        return "the Hub cannot be reached, and these files of this version were not downloaded before"
    return _one_line(error) or first_line(error)


def _one_line(message: object) -> str:
    return " ".join(str(message).split())[:300].rstrip(".")
