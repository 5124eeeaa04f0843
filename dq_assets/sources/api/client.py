"""Getting one page: timeouts, retries, redirects, and keeping tokens at home."""

import logging
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import quote, quote_plus

import httpx
import tenacity

from dq_assets.contract.source import Source
from dq_assets.errors import DqError
from dq_assets.quotes import Piece, Quote
from dq_assets.sources.api import wording
from dq_assets.sources.api.page import BrokenPage, Page
from dq_assets.variables import expand

TRIES = 6
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 900
MAX_REDIRECTS = 10
MAX_PAGE_BYTES = 256 << 20
# However slowly it trickles, a page may take this many timeouts in all.
TIMEOUTS_PER_PAGE = 10
# Headers that do not say who asks.
_PUBLIC_HEADER = re.compile(r"(?i)accept(-.*)?|content-type|user-agent|.*version")


class Refused(DqError):
    """An answer that asking again would not change."""

    def __init__(self, *pieces: Piece, status: int, said: str = "") -> None:
        super().__init__(*pieces)
        self.status, self.said = status, said


class KeptFailing(DqError):
    """Every try failed. `status` and `said` are those of the last answer, if its status was the failure."""

    def __init__(self, *pieces: Piece, status: int, said: str) -> None:
        super().__init__(*pieces)
        self.status, self.said = status, said


@dataclass
class _Transient(Exception):
    cause: Piece
    retry_after: float = 0
    advice: str = ""
    status: int = 0
    said: str = ""


class Objection(NamedTuple):
    """What is wrong with a page that came as a success, and the API's words for it."""

    what: str
    said: str
    advice: str = ""


class Secrets:
    """The values of a source's `${NAME}`s, which an API may echo in its links and errors."""

    def __init__(self, source: Source) -> None:
        names = re.findall(r"\$\{(\w+)\}", " ".join([source.url, *source.headers.values()]))
        values = {name: expand(f"${{{name}}}") for name in names}
        self._spellings = {
            f"<{name}{how}>": spelled
            for name, value in sorted(values.items(), key=lambda item: -len(item[1]))
            for how, spelled in [("", value), (":path", quote(value, safe="")), (":query", quote_plus(value))]
        }

    def hide(self, text: str) -> str:
        marks = {value: mark for mark, value in reversed(self._spellings.items())}
        return re.sub("|".join(map(re.escape, self._spellings.values())) or "(?!)", lambda m: marks[m[0]], text)

    def reveal(self, text: str) -> str:
        return re.sub("|".join(map(re.escape, self._spellings)) or "(?!)", lambda m: self._spellings[m[0]], text)


class Client:
    def __init__(self, source: Source, first: httpx.URL, http: httpx.Client, on_wait: Callable[[str], None]) -> None:
        self._source, self._home, self._http, self._on_wait = source, _origin(first), http, on_wait
        self._headers = {name: expand(value).strip() for name, value in source.headers.items()}
        self.secrets = Secrets(source)
        # It logs each request's URL, and a URL may hold a token.
        logging.getLogger("httpx").setLevel(logging.WARNING)

    def get(
        self, url: httpx.URL, objection: Callable[[Page, httpx.Response], Objection | None], tries: int = TRIES
    ) -> tuple[Page, httpx.Response]:
        """A page to which there is an `objection` is asked for again."""

        def attempt() -> tuple[Page, httpx.Response]:
            page, response = self._follow(url)
            if response.status_code == 202 and not page.has_records(self._source.records):
                raise _Transient("answered 202 Accepted, so its records are not ready")
            if response.status_code != 204 and (problem := objection(page, response)):
                answer, said = f"answered {response.status_code} with {problem.what}", self.secrets.hide(problem.said)
                raise _Transient(Quote(f"{answer} ({said[:280]})", answer), advice=problem.advice)
            return page, response

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Transient),
            stop=tenacity.stop_after_attempt(tries),
            wait=self._wait,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except _Transient as error:
            advice = f"Pull again later: the pages so far are kept. {error.advice}".strip()
            pieces = f"{self.shown(url)} ", error.cause, f", {tries} times running. {advice}"
            raise KeptFailing(*pieces, status=error.status, said=error.said) from None

    def withholds_token(self, url: httpx.URL) -> bool:
        """Whether `source` says who asks, and a request for this URL does not."""
        in_url = re.search(r"\?.*\$\{|//[^/]*@", self._source.url)
        has_token = in_url or not all(map(_PUBLIC_HEADER.fullmatch, self._headers))
        return bool(has_token) and _origin(url) != self._home

    def shown(self, url: httpx.URL) -> str:
        return self.secrets.hide(str(url.copy_with(query=None, userinfo=b"")))

    def _wait(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        assert isinstance(error, _Transient)
        backoff = (tenacity.wait_exponential(FIRST_WAIT_SECONDS) + tenacity.wait_random(0, FIRST_WAIT_SECONDS))(state)
        seconds = max(error.retry_after, backoff)
        self._on_wait(f"The API {error.cause}; trying again in {seconds:.0f} s")
        return seconds

    def _follow(self, url: httpx.URL) -> tuple[Page, httpx.Response]:
        """Redirects are followed here, because httpx would pass every header but `Authorization` to another host."""
        for _ in range(MAX_REDIRECTS):
            body, response = self._request(url)
            if not response.has_redirect_location:
                return self._page(url, body, response), response
            url = url.join(response.headers["location"])
        raise DqError(f"{self.shown(url)} redirects in a circle. Check `source.url`.")

    def _request(self, url: httpx.URL) -> tuple[bytes, httpx.Response]:
        at_home = _origin(url) == self._home
        if url.scheme not in ("http", "https"):
            raise DqError(f"{self.shown(url)} is not an http or https URL. Check `source.url` and `source.next`.")
        if not at_home and self.secrets.hide(str(url)) != str(url):
            raise DqError(
                f"The API links to another host, {self.shown(url)}, with a token in the link. It was not followed."
            )
        if not at_home:
            # A cookie is a token too, and goes to every port of its host.
            self._http.cookies.clear()
        timeout = self._source.timeout_seconds
        deadline, body = time.monotonic() + timeout * TIMEOUTS_PER_PAGE, bytearray()
        try:
            with self._http.stream("GET", url, headers=self._headers if at_home else None, timeout=timeout) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_PAGE_BYTES:
                        raise DqError(f"A page is over the limit of {MAX_PAGE_BYTES >> 20} MiB. Ask for smaller pages.")
                    if time.monotonic() > deadline:
                        raise _Transient("sent a page too slowly")
        except (httpx.LocalProtocolError, UnicodeEncodeError):
            raise DqError("A value in `source.headers` has a character that HTTP does not allow.") from None
        except httpx.TimeoutException:
            raise _Transient(f"did not answer within {timeout:g} s") from None
        except httpx.RequestError as error:
            raise _Transient(f"could not be read ({self.secrets.hide(str(error))})") from None
        return bytes(body), response

    def _said(self, body: bytes) -> str:
        return " ".join(self.secrets.hide(body[:10_000].decode(errors="replace")).split())[:200]

    def _page(self, url: httpx.URL, body: bytes, response: httpx.Response) -> Page:
        status = response.status_code
        answer = f"answered {status} {httpx.codes.get_reason_phrase(status)}"
        # Some APIs, such as GitHub's, answer 403 when their rate limit is reached.
        limited = status >= 400 and status != 401 and ("retry-after" in response.headers or _is_used_up(response))
        if limited or status in (408, 425, 429) or status >= 500:
            if (seconds := _retry_after(response)) > LONGEST_WAIT_SECONDS:
                advice = "Pull again then: the pages so far are kept."
                raise DqError(f"{self.shown(url)} {answer}, and asks to wait {seconds / 60:,.0f} minutes. {advice}")
            raise _Transient(answer, seconds, status=status, said=self._said(body))
        if not response.is_success:
            said = self._said(body)
            advice = "Check the token in `source`, and its rights." if status in (401, 403) else "Check `source`."
            if status not in (401, 403) and wording.is_passing(said):
                advice = "Pull again later."
            elif wording.WINDOW.search(said):
                advice = "The API will not page so far, so nothing landed. Page by a `cursor`."
            if _origin(url) != self._home:
                advice = "That is not the host of `source.url`, so it was sent no token."
            raise Refused(
                f"{self.shown(url)} {answer}", Quote(said and f": {said}"), f". {advice}", status=status, said=said
            )
        try:
            return Page(b"[]" if status == 204 else body)
        except BrokenPage:
            raise _Transient(f"sent {response.headers.get('content-type', 'a body')} that is not whole JSON") from None


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _rate_limit(response: httpx.Response, part: str) -> str:
    names = (f"{prefix}-{part}" for prefix in ("ratelimit", "x-ratelimit", "x-rate-limit"))
    return next((response.headers[name] for name in names if name in response.headers), "")


def _is_used_up(response: httpx.Response) -> bool:
    return response.status_code in (403, 429) and _rate_limit(response, "remaining") == "0"


def _retry_after(response: httpx.Response) -> float:
    """The wait that the API asks for, which it gives as seconds, as a date or as seconds since 1970."""
    value = response.headers.get("retry-after", _rate_limit(response, "reset") if _is_used_up(response) else "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value) - (time.time() if float(value) > 1e9 else 0)
    with suppress(ValueError):
        return float(parsedate_to_datetime(value).timestamp() - time.time())
    return 0
