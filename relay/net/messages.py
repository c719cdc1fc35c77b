"""What a caller is told when a download fails."""

from http import HTTPStatus

from relay.errors import HttpStatusError, Refused, RelayError, UpstreamError
from relay.net.dialing import PeerFailure
from relay.net.freshness import retry_after
from relay.policy.urls import Url

_ELSEWHERE = "Try another source."
_LATER = "Try again later, or use another source."

_AFTER_FAILURE = {
    "dns": "Check the URL's spelling.",
    "tls": "Nothing was read. If it is an internal site, the operator can trust its CA with SSL_CERT_FILE.",
    "tls_chain": "Nothing was read. The operator can allow that host, or add the issuer to SSL_CERT_FILE.",
    "proxy": "The operator can check FETCH_PROXY and the proxy's rules.",
    "too_large": "Look for a smaller version, or ask the operator to raise that setting.",
    "encoding": _ELSEWHERE,
    "protocol": _ELSEWHERE,
    "redirects": f"The page may need a login or a browser. {_ELSEWHERE}",
}
_AFTER_STATUS = {
    401: f"The page needs a login, or the credentials given were wrong. {_ELSEWHERE}",
    402: f"The page is behind a paywall. {_ELSEWHERE}",
    403: f"The site denies access, perhaps to all automated readers. {_ELSEWHERE}",
    404: "There is no page at that URL. Check it, or search for the page.",
    410: "The page was removed. Search for a copy.",
    429: "The site is limiting requests. Wait before asking it again.",
    451: f"The page is withheld for legal reasons. {_ELSEWHERE}",
}
_PHRASES = {status.value: f" {status.phrase}" for status in HTTPStatus}


class HttpErrorResponse(HttpStatusError):
    """Also carries the headers and the start of the body, which can reveal a challenge page."""

    def __init__(
        self, url: Url, status: int, headers: dict[str, str], body: bytes, *, forwarded: bool = False
    ) -> None:
        if forwarded and (status in (401, 403) or status >= 500):
            advice = f"The answer may be the proxy's own. {_AFTER_FAILURE['proxy']}"
        elif status >= 500:
            advice = f"The fault is the site's. {_LATER}"
        elif 300 <= status < 400:
            advice = f"It gave no redirect that can be followed. {_ELSEWHERE}"
        else:
            advice = _AFTER_STATUS.get(status, f"The site rejected the request. {_ELSEWHERE}")
        if wait := retry_after(headers):
            advice += f" It asks for a pause of {wait} s."
        super().__init__(status, f"{url.host} answered HTTP {status}{_PHRASES.get(status, '')}. {advice}")
        self.url = url
        self.headers = headers
        self.body = body


class BadRedirect(UpstreamError):
    """The redirects never end, or lead to something that is not a web URL."""


class TooLarge(Refused):
    """A refusal, because another source would only bring the same file."""


_KINDS: dict[str, type[RelayError]] = {"too_large": TooLarge, "redirects": BadRedirect}


def explain(url: Url, failure: PeerFailure) -> RelayError:
    kind = _KINDS.get(failure.code, UpstreamError)
    return kind(failure.code, f"{url.host} {failure.what}. {_AFTER_FAILURE.get(failure.code, _LATER)}")
