"""An HTTP source that is no archive: a page that names the real source."""

from html.parser import HTMLParser
from urllib.parse import urljoin

from tfward.remote.http import Client
from tfward.remote.replies import fault


class _MetaTags(HTMLParser):
    source = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "meta" and attributes.get("name") == "terraform-get" and not self.source:
            self.source = attributes.get("content") or ""


def source_named_by(client: Client, url: str) -> str:
    base, _, query = url.partition("#")[0].partition("?")
    parameters = "&".join(filter(None, (query, "terraform-get=1")))
    reply = client.get(f"{base}?{parameters}", use_netrc=True)
    source = reply.headers.get("X-Terraform-Get") or _from_meta_tag(reply.body)
    if not source:
        raise fault(url, "the source is no archive, and it names none by X-Terraform-Get or a meta tag")
    try:
        return resolved(source, reply.url)
    except ValueError as error:
        raise fault(url, "the source that it names is not a valid URL") from error


def resolved(source: str, base: str) -> str:
    if source.startswith(("/", "./", "../")):
        return urljoin(base, source)
    return source


def _from_meta_tag(page: bytes) -> str:
    tags = _MetaTags()
    try:
        tags.feed(page.decode(errors="replace"))
    except AssertionError:  # This is how the parser refuses a malformed declaration.
        return tags.source
    return tags.source
