"""The Hugging Face client's errors as ours. They never hold a token or a signed address."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from huggingface_hub import errors, get_token

from .findings import DataError, UsageError

LOG_IN = "log in with `hf auth login` or set HF_TOKEN"
UNREACHABLE = (
    httpx2.TransportError,
    ConnectionError,
    errors.RevisionResolutionError,
    errors.LocalEntryNotFoundError,
    errors.XetDownloadError,
)


@contextmanager
def explaining_hub_errors(repo_id: str, revision: str | None = None, then: str = "try again") -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError as error:
        raise UsageError(f'"{repo_id}" is not a Hub repo id; write it as org/name') from error
    except errors.GatedRepoError as error:
        raise DataError.of("hub-access", f"{repo_id} is gated; ask for access on its Hub page, and {LOG_IN}") from error
    except errors.RepositoryNotFoundError as error:
        message = f"there is no folder or Hub dataset {repo_id}; check the name, and if it is private, {LOG_IN}"
        raise UsageError(message) from error
    except errors.RevisionNotFoundError as error:
        raise UsageError(f'{repo_id} has no revision "{revision}"; use one of its tags, branches or commits') from error
    except errors.HfHubHTTPError as error:
        status, reason = error.response.status_code, error.server_message or error.response.reason_phrase
        if token := get_token():
            reason = reason.replace(token, "***")
        if status in (401, 403):
            message = f"{repo_id}: the Hub refused ({reason}); {LOG_IN}, with a token that has the right to do this"
            raise DataError.of("hub-access", message) from None
        raise DataError.of("hub-failed", f"{repo_id}: the Hub answered {status} ({reason}); {then}") from None
    except UNREACHABLE as error:
        message = f"{repo_id}: the Hub cannot be reached ({type(error).__name__}); check the connection and {then}"
        raise DataError.of("hub-unreachable", message) from None
