"""Real parts for tests. `conftest.py` offers each as a fixture.

home      an empty user's folders; `home.configure({...})`, `home.zuno("run", "hi")`
nats      a nats-server that enforces Zuno's permissions
postgres  the URL of a new, empty database
database  runs the test on SQLite (None) and on Postgres
cluster   the services inside the test's event loop, on `nats`; `await cluster.start()`
served    `served("--split")` starts a real `zuno serve` for `home`
provider  the strict stand-in provider
"""

from tests.harness.cluster import Cluster
from tests.harness.home import Home
from tests.harness.served import Served
from tests.harness.waiting import eventually, free_port, wait_for

__all__ = ["Cluster", "Home", "Served", "eventually", "free_port", "wait_for"]
