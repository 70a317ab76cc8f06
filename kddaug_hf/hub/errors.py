"""The Hub client's failures, each as one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub.errors import LocalEntryNotFoundError, RepositoryNotFoundError, RevisionNotFoundError

from kddaug_hf.errors import KddaugError, first_line

_LOG_IN = "log in with `hf auth login`"
_BY_STATUS = {
    401: f"the Hub rejected the token, or the repo is private or absent; {_LOG_IN}",
    403: f"the token does not allow this; {_LOG_IN}, with a token that has access",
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
        if (status := getattr(getattr(error, "response", None), "status_code", None)) in _BY_STATUS:
            return _BY_STATUS[status]
        error = error.__cause__
    return None


def _cause(error: Exception) -> str:
    if refused := refusal(error):
        return refused
    if isinstance(error, RevisionNotFoundError):
        return "the repo has no such version"
    if isinstance(error, RepositoryNotFoundError):
        return f"there is no such repo; if it is private, {_LOG_IN}"
    if isinstance(error, LocalEntryNotFoundError):
        return "the Hub cannot be reached, and these files of this version were not downloaded before"
    return " ".join(str(error).split())[:300].rstrip(".") or first_line(error)
