"""Other people's clients get through the local proxies, and only to where a test routed them."""

import ssl

import httpx
import pytest
import trustme
from python_socks import ProxyError
from python_socks.sync import Proxy as Client

from tests.standins import Provider
from tests.standins.proxies import Proxy

LOGIN = ("me", "p@ss:word")


@pytest.mark.parametrize("kind", ["http", "socks4", "socks5"])
def test_a_tunnel_reaches_only_the_routed_port(provider, kind):
    with Proxy(kind, credentials=LOGIN, routes={"vendor.test:80": provider.port}) as proxy:
        with Client.from_url(proxy.url, rdns=True).connect("vendor.test", 80) as tunnel:
            tunnel.sendall(b"GET /x HTTP/1.1\r\nHost: vendor.test\r\n\r\n")
            assert tunnel.recv(12) == b"HTTP/1.1 404"
        with pytest.raises(ProxyError):
            Client.from_url(proxy.url).connect("127.0.0.1", provider.port)
        assert proxy.targets == ["vendor.test:80", f"127.0.0.1:{provider.port}"]
        with pytest.raises(ProxyError):
            Client.from_url(proxy.url.replace("me", "you"), rdns=True).connect("vendor.test", 80)


@pytest.mark.parametrize("kind", ["http", "https"])
def test_an_http_proxy_forwards_tunnels_and_refuses(provider, kind):
    ca, trust = trustme.CA(), ssl.create_default_context()
    ca.configure_trust(trust)
    with Provider(ca=ca, names=["vendor.test"]) as secure, Proxy(kind, ca=ca) as proxy:
        proxy.routes = {"vendor.test:80": provider.port, "vendor.test:443": secure.port}
        proxy.refusals["vendor.test"] = [403]
        route = httpx.Proxy(proxy.url, ssl_context=trust if kind == "https" else None)
        with httpx.Client(proxy=route, verify=trust, trust_env=False) as client:
            with pytest.raises(httpx.ProxyError, match="403"):
                client.get("https://vendor.test/a")
            client.get("https://vendor.test/b")
            client.get("http://vendor.test/c?d")
        assert [asked.method for asked in proxy.requests] == ["CONNECT", "CONNECT", "GET"]
        assert (secure.requests[0].path, provider.requests[0].query) == ("/b", "d")
