"""The one way to make a request."""

import io
import json
import os
import re
import ssl
import time
from collections.abc import Callable, Mapping
from typing import IO, Any, NamedTuple
from urllib.parse import unquote, urljoin
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import exceptions

from tfward import __version__, limits
from tfward.model import Failure
from tfward.remote.parallel import Once

_REDIRECTS = 10
_CHUNK = 256 * 1024
_ADVICE = {
    401: "it needs a valid token: set TF_TOKEN_<host> or run `terraform login`",
    403: "the token is missing or has no access: set TF_TOKEN_<host> or run `terraform login`",
    429: "too many requests; try again later",
}


class NotFound(Failure):
    """The server answered 404, which in the registry protocols can be an answer and not a fault."""


class Reply(NamedTuple):
    url: str  # after redirects; relative links count from here
    headers: Mapping[str, str]
    body: bytes = b""

    @property
    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError) as error:
            raise fault(self.url, "its answer is not JSON") from error


def host_of(url: str) -> str:
    return re.split("[/?#]", url.partition("://")[2])[0].rpartition("@")[2] or "a URL with no host"


def fault(url: str, cause: str) -> Failure:
    """Only the host is named, since a download URL can hold a signature."""
    return Failure(f"{host_of(url)}: {cause}")


def _setting(name: str, default: int) -> int:
    text = os.environ.get(name, "")
    return int(text) if re.fullmatch("[0-9]{1,6}", text) else default


class Client:
    def __init__(self, on_bytes: Callable[[int], object] = int) -> None:
        self._on_bytes = on_bytes
        self._once = Once()
        self._unreachable: dict[str, Failure] = {}
        self._seconds = _setting("TF_REGISTRY_CLIENT_TIMEOUT", 10) or 10
        self._retries = urllib3.Retry(
            total=_setting("TF_REGISTRY_DISCOVERY_RETRY", 2),
            status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=0.5,
            retry_after_max=limits.RETRY_AFTER_SECONDS,
            raise_on_status=False,
        )

    def get(self, url: str, token: str = "") -> Reply:
        """A small answer, asked for once in a run."""

        def fetch() -> Reply:
            body = io.BytesIO()
            return self.download(url, body, limits.RESPONSE_BYTES, token)._replace(body=body.getvalue())

        return self._once((url, token), fetch)

    def download(self, url: str, into: IO[bytes], limit: int, token: str = "") -> Reply:
        for _ in range(_REDIRECTS):
            if known := self._unreachable.get(host_of(url)):
                raise known
            try:
                # Redirects are followed here, because each hop has its own proxy.
                with self._request(url, token) as response:
                    if not (location := response.get_redirect_location()):
                        self._receive(url, response, into, limit)
                        return Reply(url, response.headers)
                target = urljoin(url, location)
            except exceptions.HTTPError as error:
                raise self._explain(url, error) from error
            except ValueError as error:  # its text would quote the token
                raise fault(url, "the URL or the token has a character that HTTP forbids") from error
            token = token if target.split("/")[:3] == url.split("/")[:3] else ""
            url = target
        raise fault(url, f"more than {_REDIRECTS} redirects")

    def _request(self, url: str, token: str) -> urllib3.BaseHTTPResponse:
        headers = {"User-Agent": f"tfward/{__version__}"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        scheme, host = url.partition(":")[0], host_of(url)
        if scheme not in ("http", "https"):
            raise fault(url, "the URL is not HTTP or HTTPS")
        is_direct = re.match(r"(?:localhost|127[0-9.]+|\[::1\])(?::|$)", host) or proxy_bypass(host)
        proxy = "" if is_direct else getproxies().get(scheme, "")
        pool = self._once((proxy, scheme, "pool"), lambda: _pool(proxy, scheme))
        return pool.request(
            "GET",
            url,
            headers=headers,
            timeout=self._seconds,
            retries=self._retries,
            redirect=False,
            preload_content=False,
        )

    def _receive(self, url: str, response: urllib3.BaseHTTPResponse, into: IO[bytes], limit: int) -> None:
        if response.status == 404:
            raise NotFound(f"{host_of(url)}: HTTP 404, not found")
        if response.status not in (200, 204):
            advice = _ADVICE.get(response.status, "the server could not answer")
            raise fault(url, f"HTTP {response.status}, {advice}")
        deadline, size = time.monotonic() + limits.DOWNLOAD_SECONDS, 0
        while size + (response.length_remaining or 0) <= limit:
            if not (chunk := response.read1(_CHUNK)):
                return
            size += into.write(chunk)
            self._on_bytes(len(chunk))
            if time.monotonic() > deadline:
                raise fault(url, f"the download took more than {limits.DOWNLOAD_SECONDS} seconds")
        raise fault(url, f"the download is larger than the limit of {limits.in_mib(limit)}")

    def _explain(self, url: str, error: exceptions.HTTPError) -> Failure:
        reason = error.reason if isinstance(error, exceptions.MaxRetryError) else error
        if isinstance(reason, exceptions.ProxyError | exceptions.NewConnectionError):
            what = "through the proxy" if isinstance(reason, exceptions.ProxyError) else "to it"
            cause = getattr(reason.__cause__, "strerror", None) or "no answer"
            return self._unreachable.setdefault(host_of(url), fault(url, f"cannot connect {what} ({cause})"))
        if isinstance(reason, exceptions.TimeoutError):
            return fault(url, f"timed out after {self._seconds} s (TF_REGISTRY_CLIENT_TIMEOUT sets this)")
        if isinstance(reason, exceptions.SSLError):
            return fault(url, f"TLS failed ({reason}). For a private CA, set SSL_CERT_FILE")
        if isinstance(reason, exceptions.ProtocolError):
            return fault(url, "the connection was cut before the answer was complete")
        return fault(url, f"the request failed ({type(reason).__name__})")


def _pool(proxy: str, scheme: str) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": 8}
    if scheme == "https":  # shared, since loading the trusted certificates is slow
        options["ssl_context"] = ssl.create_default_context()
    if not proxy:
        return urllib3.PoolManager(**options)
    parsed = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    headers = urllib3.make_headers(proxy_basic_auth=unquote(parsed.auth)) if parsed.auth else None
    return urllib3.ProxyManager(parsed._replace(auth=None).url, proxy_headers=headers, **options)
