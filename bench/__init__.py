"""Zuno beside its peers, in one run, against one cheap loopback provider.

`python -m bench --help` lists the sections. docs/performance.md has the method.
"""
