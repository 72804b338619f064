"""The one way to make a request. urllib3 follows redirects, speaks to proxies and retries.

A socket's timeout starts again with each byte, so a server that sends slowly never reaches it. Here the
work runs in a thread of its own, and the caller stops waiting for that thread when the time is up.
"""

import io
import os
import re
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import IO, Any, TypeVar
from urllib.parse import unquote

import truststore
import urllib3
from urllib3 import BaseHTTPResponse, exceptions

from tfward import __version__, limits
from tfward.console import progress
from tfward.model import Failure
from tfward.remote import cli_config, proxies
from tfward.remote.parallel import Once
from tfward.remote.replies import NotFound, Reply, fault, host_of

_Result = TypeVar("_Result")
__all__ = ["Client", "NotFound"]

_REDIRECTS = 10
_CHUNK = 256 * 1024
_SIGN_IN = "set TF_TOKEN_<host> or run `terraform login`; a download takes its password from .netrc"
_ADVICE = {
    401: f"it needs valid credentials: {_SIGN_IN}",
    403: f"the credentials are missing or have no access: {_SIGN_IN}",
    407: "the proxy needs a user and password in its URL",
    429: "too many requests; try again later",
}


class Expired(Exception):
    pass


class Deadline:
    def __init__(self, seconds: float, cause: str) -> None:
        self._end = time.monotonic() + seconds
        self._cause = cause

    def check(self) -> None:
        if time.monotonic() >= self._end:
            raise Expired(self._cause)

    def postpone(self, seconds: float) -> None:
        self.check()
        self._end += seconds

    def restart(self, seconds: float, cause: str) -> None:
        self.check()
        self._end = time.monotonic() + seconds
        self._cause = cause

    def run(self, work: Callable[[], _Result]) -> _Result:
        """The work should call `check` where it can, so that it ends once nobody waits for it."""
        outcome: Future[_Result] = Future()

        def settle() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=settle, daemon=True).start()
        while not outcome.done():
            self.check()
            wait([outcome], timeout=self._end - time.monotonic())
        return outcome.result()


@dataclass
class _Request:
    """One request, through all its redirects and retries."""

    url: str  # the one that is being asked now
    authorization: str
    deadline: Deadline
    send: Callable[..., BaseHTTPResponse]
    pause: int  # how many seconds the server may be silent


# urllib3 calls the classes below with no way to pass the request along.
_request: ContextVar[_Request] = ContextVar("request")


class _Routed(urllib3.PoolManager):
    """Hands each redirect back to the client, because the next host may need another proxy."""

    def urlopen(self, method: str, url: str, redirect: bool = True, **options: Any) -> BaseHTTPResponse:  # type: ignore[override]
        return _request.get().send(url, options["retries"])

    def send(self, url: str, **options: Any) -> BaseHTTPResponse:
        return super().urlopen("GET", url, **options)


class _RoutedProxy(_Routed, urllib3.ProxyManager):
    pass


class _Retry(urllib3.Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        """Some servers send a fraction, or words."""
        if re.fullmatch(r"[0-9]{1,9}\.[0-9]+", retry_after):
            return min(float(retry_after), limits.RETRY_AFTER_SECONDS)
        with suppress(exceptions.InvalidHeader):
            return super().parse_retry_after(retry_after)
        return 0

    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        """The wait between attempts does not count against the deadline."""
        asked_for = response and self.get_retry_after(response)
        _request.get().deadline.postpone(asked_for or self.get_backoff_time())
        super().sleep(response)


class _SystemTrust(ssl.SSLContext):
    """Gives each connection its own truststore context, because one makes a single handshake at a time."""

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        return _tls_context().wrap_socket(*arguments, **options)

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        return _tls_context().wrap_bio(*arguments, **options)


def _setting(name: str, default: int) -> int:
    text = os.environ.get(name, "")
    if re.fullmatch("[0-9]{1,6}", text):
        return int(text)
    return default


class Client:
    def __init__(self) -> None:
        self._once = Once()
        self._unreachable: dict[str, Failure] = {}
        self._answered_at: dict[str, float] = {}
        self.seconds = _setting("TF_REGISTRY_CLIENT_TIMEOUT", 10) or 10
        self._retries = _setting("TF_REGISTRY_DISCOVERY_RETRY", 2)

    def get(self, url: str, token: str = "", *, use_netrc: bool = False) -> Reply:
        """A small answer, asked for once in a run."""

        def fetch() -> Reply:
            body = io.BytesIO()
            reply = self._fetch(url, body, limits.RESPONSE_BYTES, token, use_netrc=use_netrc, is_large=False)
            return reply._replace(body=body.getvalue())

        return self._once((url, token, use_netrc), fetch)

    def download(self, url: str, into: IO[bytes], limit: int, token: str = "") -> Reply:
        """A package, whose body may take much longer than an answer."""
        progress.measure(into.tell)
        return self._fetch(url, into, limit, token, use_netrc=True, is_large=True)

    def _fetch(
        self, url: str, into: IO[bytes], limit: int, token: str, *, use_netrc: bool, is_large: bool
    ) -> Reply:
        pause, seconds = self.seconds, self.seconds * (self._retries + 1)
        timed_out = f"timed out after {pause} s an attempt (TF_REGISTRY_CLIENT_TIMEOUT sets this)"
        if is_large:  # A proxy may fetch and scan the whole package before it sends a byte.
            pause = seconds = limits.PAUSE_SECONDS
            timed_out = f"the download timed out after a pause of {pause} seconds"
        request = _Request(url, "", Deadline(seconds, timed_out), self._send, pause)
        started = time.monotonic()

        def exchange() -> Reply:
            _request.set(request)
            for _ in range(self._retries):
                with suppress(exceptions.ProtocolError):  # urllib3 does not try again after a cut body.
                    return attempt()
            return attempt()

        def attempt() -> Reply:
            request.url = url
            request.authorization = _authorization(url, token, use_netrc=use_netrc)
            with self._send(url, self._retry_policy()) as response:
                self._answered_at[_origin(request.url)[1]] = time.monotonic()
                _require_success(request.url, response)
                if is_large:
                    longest = limits.DOWNLOAD_SECONDS
                    request.deadline.restart(longest, f"the download took more than {longest} seconds")
                self._receive(request, response, into, limit)
                return Reply(request.url, response.headers)

        try:
            return request.deadline.run(exchange)
        except Expired as error:
            raise self._mark_stalled(request.url, str(error), started) from error
        except exceptions.HTTPError as error:
            failure = self._explain(request.url, error)
            raise failure or self._mark_stalled(request.url, timed_out, started) from error
        except ValueError as error:  # Its text would quote the token.
            raise fault(request.url, "the URL or the token has a character that HTTP forbids") from error

    def _retry_policy(self) -> urllib3.Retry:
        return _Retry(
            total=None,
            connect=self._retries,
            read=self._retries,
            status=self._retries,
            other=0,
            redirect=_REDIRECTS,
            status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=0.5,
            retry_after_max=limits.RETRY_AFTER_SECONDS,
            raise_on_status=False,
        )

    def _send(self, url: str, retries: urllib3.Retry) -> BaseHTTPResponse:
        """Asks the first URL, or one that a redirect leads to."""
        request = _request.get()
        request.deadline.check()
        if not _may_share_credentials(request.url, url):
            request.authorization = ""
        request.url = url
        scheme, host = _origin(url)
        if scheme not in ("http", "https"):
            raise fault(url, "the URL is not HTTP or HTTPS")
        if known := self._unreachable.get(host):
            raise known
        url, from_url = cli_config.split_credentials(url)
        if from_url and not request.authorization.startswith("Bearer "):
            request.authorization = from_url
        headers = {"User-Agent": f"tfward/{__version__}"}
        if request.authorization:
            headers["Authorization"] = request.authorization
        pool = self._once((scheme, host), lambda: _pool(url))
        timeout = urllib3.Timeout(connect=self.seconds, read=request.pause)
        return pool.send(url, headers=headers, timeout=timeout, retries=retries, preload_content=False)

    def _receive(self, request: _Request, response: BaseHTTPResponse, into: IO[bytes], limit: int) -> None:
        into.seek(0)
        size = into.truncate()
        while size + (response.length_remaining or 0) <= limit:
            chunk = response.read1(_CHUNK)
            request.deadline.check()
            if not chunk:
                return
            size += into.write(chunk)
        raise fault(request.url, f"the download is larger than the limit of {limits.in_mib(limit)}")

    def _explain(self, url: str, error: exceptions.HTTPError) -> Failure | None:
        """None for a timeout. urllib3's own messages quote the URL, so none of them is shown."""
        reason: Exception | None = error
        if isinstance(error, exceptions.MaxRetryError):
            reason = error.reason
        if isinstance(reason, exceptions.ProxyError):
            return self._mark_unreachable(url, "through the proxy", reason)
        if isinstance(reason, exceptions.NewConnectionError):
            return self._mark_unreachable(url, "to it", reason)
        if isinstance(reason, exceptions.TimeoutError):
            return None
        if isinstance(reason, exceptions.SSLError):
            return fault(
                url, f"TLS failed ({reason}). Add a private CA to the system's trust store or SSL_CERT_FILE"
            )
        if isinstance(reason, exceptions.ProtocolError):
            return fault(url, "the connection was cut before the answer was complete")
        if isinstance(reason, exceptions.ResponseError):
            return fault(url, f"more than {_REDIRECTS} redirects")
        return fault(url, f"the request failed ({type(reason).__name__})")

    def _mark_unreachable(self, url: str, route: str, reason: Exception) -> Failure:
        cause = getattr(reason.__cause__, "strerror", None) or "no answer"
        if refusal := re.search("Tunnel connection failed: ([0-9]{3})", str(reason)):
            cause = f"it answers HTTP {refusal[1]}. Have it allow this host, or list that in NO_PROXY"
        _, host = _origin(url)
        return self._unreachable.setdefault(host, fault(url, f"cannot connect {route} ({cause})"))

    def _mark_stalled(self, url: str, cause: str, since: float) -> Failure:
        """A host that has answered nothing in all that time is not waited for again."""
        _, host = _origin(url)
        if self._answered_at.get(host, 0) < since:
            self._unreachable.setdefault(host, fault(url, cause))
        return fault(url, cause)


def _authorization(url: str, token: str, *, use_netrc: bool) -> str:
    if token:
        return f"Bearer {token}"
    return cli_config.from_netrc(url) if use_netrc else ""


def _require_success(url: str, response: BaseHTTPResponse) -> None:
    if response.status == 404:
        raise NotFound(f"{host_of(url)}: HTTP 404, not found")
    if response.status not in (200, 204):
        advice = _ADVICE.get(response.status, "the server could not answer")
        if url.lower().startswith("http:") and _proxy_for(url):  # which may have answered by itself
            advice += ". It went through a proxy, which NO_PROXY can change"
        raise fault(url, f"HTTP {response.status}, {advice}")


def _origin(url: str) -> tuple[str, str]:
    """The scheme and the host with its port, read by the parser that will also make the connection."""
    parsed = urllib3.util.parse_url(url)
    host = parsed.host or ""
    if parsed.port:
        host += f":{parsed.port}"
    return parsed.scheme or "", host


def _may_share_credentials(url: str, target: str) -> bool:
    scheme, host = _origin(url)
    return _origin(target) in ((scheme, host), ("https", host))


def _proxy_for(url: str) -> str:
    parsed = urllib3.util.parse_url(url)
    return proxies.proxy_for(parsed.scheme or "", (parsed.host or "").strip("[]"), parsed.port)


def _pool(url: str) -> _Routed:
    options: dict[str, Any] = {"maxsize": 8}
    if _origin(url)[0] == "https":
        options["ssl_context"] = _SystemTrust(ssl.PROTOCOL_TLS_CLIENT)
    proxy = _proxy_for(url)
    if not proxy:
        return _Routed(**options)
    parsed = urllib3.util.parse_url(proxy)
    if parsed.scheme not in ("http", "https"):
        raise fault(url, f"its proxy is {parsed.scheme}://, and tfward can use only an HTTP or HTTPS one")
    if parsed.auth:
        options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=unquote(parsed.auth))
    if parsed.scheme == "https":
        options["proxy_ssl_context"] = _SystemTrust(ssl.PROTOCOL_TLS_CLIENT)
    return _RoutedProxy(parsed._replace(auth=None).url, **options)


def _tls_context() -> ssl.SSLContext:
    """Trusts what Terraform trusts. Python's default context, from 3.13, refuses many company CAs."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        # On macOS and Windows, truststore alone would ask only the system.
        context.set_default_verify_paths()
    return context
