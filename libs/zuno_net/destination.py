"""Where a request goes, and the head that it opens with. No I/O."""

import re
from collections.abc import Mapping

from yarl import URL

from zuno_net import faults
from zuno_net.faults import NetworkError
from zuno_net.proxies import authorization

_NOT_IN_A_TARGET = re.compile(r"[\x00-\x20\x7f]")


class Destination:
    """A URL with its route worked out, to be used for any number of requests."""

    def __init__(self, url: URL, proxy: str | None) -> None:
        self.url = url
        self.proxy = proxy
        self.route = (url.scheme, url.raw_host, url.port, proxy)  # alike, they share connections
        # An HTTP proxy is given a plain request itself, since many tunnel only to port 443.
        self.forwarded = url.scheme == "http" and (proxy or "").startswith("http")
        self._host = url.host_port_subcomponent or ""
        origin = f"http://{self._host}" if self.forwarded else ""
        self._target = origin + url.raw_path_qs
        self._login = authorization(proxy) if proxy and self.forwarded else ""
        self._flaw = ""
        if url.scheme not in ("http", "https") or not self._host:
            self._flaw = "The URL must start with http:// or https://."
        elif _NOT_IN_A_TARGET.search(self._host + self._target):
            self._flaw = "The URL holds a space or a control character."

    def head(self, method: str, headers: Mapping[str, str], size: int) -> bytes:
        """`headers` leave out how the body is framed. A `host` among them replaces the URL's."""
        if self._flaw:
            raise NetworkError(self._flaw, lasting=True)
        if "host" not in headers:
            headers = {"Host": self._host, **headers}
        fields = "\r\n".join(map(": ".join, headers.items()))
        if not fields.count("\r") == fields.count("\n") == len(headers) - 1:
            raise NetworkError("A header holds a line break.", lasting=True)
        length = f"Content-Length: {size}\r\n" if size or method != "GET" else ""
        return f"{method} {self._target} HTTP/1.1\r\n{fields}\r\n{self._login}{length}\r\n".encode()

    def fault(self, error: BaseException) -> NetworkError:
        return faults.translate(error, str(self.url), self.proxy)
