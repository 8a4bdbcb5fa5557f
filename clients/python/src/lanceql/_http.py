"""Requests, with pooled connections, retries, and every failure as an Error."""

import json
import os
import urllib.request
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from lanceql._errors import Error, from_graphql

DEFAULT_TIMEOUT = 60.0
PARALLEL_REQUESTS = 8

# A query that is posted is as safe to repeat as a GET.
_RETRY = urllib3.Retry(
    total=3, backoff_factor=0.2, status_forcelist=(502, 503), allowed_methods=None, raise_on_status=False
)
# A write that got no answer may have been committed, so it is repeated only if it was never sent.
_RETRY_UNSENT = urllib3.Retry(
    total=3, read=0, other=0, redirect=False, backoff_factor=0.2, respect_retry_after_header=False
)
_STATUS_CODES = {401: "UNAUTHENTICATED", 403: "FORBIDDEN", 404: "NOT_FOUND", 410: "GONE", 413: "LIMIT_EXCEEDED"}


@cache
def _pool(scheme: str, host: str, _process: int) -> urllib3.PoolManager:
    """There is a pool for each process, because a forked worker must not share its parent's sockets."""
    proxy = urllib.request.getproxies().get(scheme)
    if not proxy or host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return urllib3.PoolManager(maxsize=PARALLEL_REQUESTS)
    login = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=unquote(login) if login else None)
    return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=PARALLEL_REQUESTS)


def require_http(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"{url!r} is not an http or https URL")


@contextmanager
def request(
    url: str,
    headers: Mapping[str, str],
    timeout: float,
    body: bytes | Iterable[Any] | None = None,
    repeatable: bool = True,
) -> Iterator[urllib3.BaseHTTPResponse]:
    """A GET, or with a body a POST. The response is streamed, and leaving the block early drops the rest."""
    parts = urlsplit(url)
    try:
        response = _pool(parts.scheme, parts.hostname, os.getpid()).request(
            "GET" if body is None else "POST",
            url,
            body=body,
            headers=headers,
            timeout=timeout,
            retries=_RETRY if repeatable else _RETRY_UNSENT,
            preload_content=False,
        )
        try:
            yield response
        finally:
            response.close()  # A connection that was read to the end is back in the pool already.
            response.release_conn()
    except urllib3.exceptions.HTTPError as error:
        # The message leaves out the path, since a signed URL is a credential.
        cause = error.reason if isinstance(error, urllib3.exceptions.MaxRetryError) else error
        raise Error(f"the connection to {parts.scheme}://{parts.netloc} failed: {cause}") from None


def graphql_body(response: urllib3.BaseHTTPResponse) -> dict[str, Any]:
    """Parses a GraphQL response, which is also the shape of the server's errors on its other routes."""
    try:
        body = json.loads(response.read())
    except ValueError:
        body = None
    if isinstance(body, dict) and ("data" in body or isinstance(body.get("errors"), list)):
        return body
    message = f"got HTTP {response.status}, and not an answer from a LanceQL server"
    raise Error(message, _STATUS_CODES.get(response.status, "UNAVAILABLE"))


def require_success(response: urllib3.BaseHTTPResponse) -> None:
    if response.status not in (200, 206):
        raise from_graphql(graphql_body(response).get("errors") or [{"message": f"got HTTP {response.status}"}])
