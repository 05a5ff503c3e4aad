"""Every HTTP request that leaves Zuno: its proxy route, its TLS trust and its connection.

`proxies` decides the route, `tunnel` follows it, and `connection` speaks HTTP/1.1 over it. `pool`
keeps the connections, and `client` puts httpx's API on them.
`public` fetches a URL that a stranger chose, and `faults` puts every failure into safe words.
Callers of `pool` and `client` own their retries and all timers but the connect limit.
"""
