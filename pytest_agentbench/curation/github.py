"""GitHub's REST API: one request at a time, every page, and waiting when it says so."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import sleep
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urljoin, urlsplit

from ..core.errors import InfrastructureError, InputError
from ..host import secrets
from ..host.text import shorten
from .issue import Json
from .step import say

if TYPE_CHECKING:
    from httpx2 import Response

_TRIES = 6
_SECONDARY_WAIT = 60
_RATE_LIMITED = re.compile("rate limit|abuse detection", re.IGNORECASE)


class GitHubRefusal(InfrastructureError):
    """GitHub gave an answer that asking again would not change."""

    def __init__(self, status: int, message: str, path: str) -> None:
        hint = " Check the name. A private repository needs a GITHUB_TOKEN that can read it." if status == 404 else ""
        super().__init__(f"GitHub answered {status} ({message}) to {path}.{hint}")
        self.status = status

    @property
    def gone(self) -> bool:
        return self.status in (404, 410, 451)


class GitHub:
    def __init__(self) -> None:
        import httpx2

        self._root = (os.environ.get("GITHUB_API_URL", "").strip() or "https://api.github.com").rstrip("/")
        if not re.match(r"https?://[^/\s]+", self._root):
            raise InputError(f"GITHUB_API_URL must start with http:// or https://, not {self._root!r}.")
        self._token = os.environ.get("GITHUB_TOKEN", "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise InputError("GITHUB_TOKEN holds a character that no token has. Copy the token again.")
        secrets.register(self._token)
        headers = {"Accept": "application/vnd.github+json", "User-Agent": "pytest-agentbench"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        # A renamed repository redirects. The client keeps the token from any other host.
        self._client = httpx2.Client(headers=headers, timeout=60, follow_redirects=True)
        #: When each used-up allowance is renewed. Search has its own.
        self._renewals: dict[bool, float] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, **query: object) -> Any:
        return self._request(self._address(path, query))[0]

    def each(self, path: str, **query: object) -> Iterator[Json]:
        """Yield the items of a list or a search. Each page is fetched when it is needed."""
        url: str | None = self._address(path, {**query, "per_page": 100})
        while url:
            page, following = self._request(url)
            if isinstance(page, dict) and page.get("incomplete_results"):
                say("GitHub's search timed out, so its results may be incomplete.")
            items = page.get("items") if isinstance(page, dict) else page
            if not isinstance(items, list):
                raise InfrastructureError(f"GitHub's answer to {path} is not a list. Check GITHUB_API_URL.")
            yield from items
            # Long lists are paged by a cursor, which only this link has.
            url = following and urljoin(url, following)
            if url and urlsplit(url)[:2] != urlsplit(self._root)[:2]:
                raise InfrastructureError(f"The next page of {path} is at {url}. Set GITHUB_API_URL to that server.")

    def _address(self, path: str, query: Json) -> str:
        return f"{self._root}{path}?{urlencode(query)}".removesuffix("?")

    def _request(self, url: str) -> tuple[Any, str | None]:
        import httpx2

        path = urlsplit(url).path
        searching = url.startswith(f"{self._root}/search/")
        wait, problem = 0.0, ""
        with self._lock:
            for tried in range(_TRIES):
                if (renewal := self._renewals.pop(searching, 0) - time.monotonic()) > wait:
                    hint = "" if self._token else " GITHUB_TOKEN raises it."
                    say(f"GitHub's rate limit is reached: waiting {renewal:,.0f} s.{hint}")
                    sleep(renewal)
                elif wait:
                    say(f"GitHub: {problem}. Trying again in {wait:,.0f} s.")
                    sleep(wait)
                wait = 2.0**tried
                try:
                    response = self._client.get(url)
                    if (seconds := _until_renewal(response)) is not None:
                        self._renewals[searching] = time.monotonic() + seconds
                    if response.is_success:
                        return response.json(), response.links.get("next", {}).get("url")
                except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
                    problem = f"{type(error).__name__}: {error}"
                    continue
                status, message, told = response.status_code, _message(response), _retry_after(response)
                problem = f"status {status} ({message})"
                if status == 401:
                    raise InputError(f"GitHub answered 401 ({message}). Set GITHUB_TOKEN to a valid token.")
                signs = seconds is not None or told is not None or _RATE_LIMITED.search(message)
                limited = status == 429 or (status == 403 and signs)
                if not limited and status < 500:
                    raise GitHubRefusal(status, message, path)
                if told is not None:
                    wait = told
                elif limited and seconds is None:
                    wait *= _SECONDARY_WAIT
        raise InfrastructureError(f"GitHub at {self._root} failed {_TRIES} times, last with {problem}\n{path}")


def _until_renewal(response: "Response") -> float | None:
    """Return the seconds until a used-up allowance is renewed, by the server's clock, or None if some is left."""
    headers, now = response.headers, time.time()
    with suppress(KeyError, ValueError):
        now = parsedate_to_datetime(headers["date"]).timestamp()
    with suppress(KeyError, ValueError):
        if headers["x-ratelimit-remaining"] == "0":
            return max(int(headers["x-ratelimit-reset"]) - now, 0) + 1
    return None


def _retry_after(response: "Response") -> int | None:
    value = response.headers.get("retry-after", "")
    return int(value) if value.isdecimal() else None


def _message(response: "Response") -> str:
    try:
        said = str(response.json()["message"])
    except (ValueError, KeyError, TypeError):
        said = response.reason_phrase
    return shorten(" ".join(secrets.redact(said).split()), 300)
