"""The routing service: turns, and the way in for every model request."""

from zuno_proto.subjects import Endpoint
from zuno_proto.worker import ClientRequest, Forwarded

# Routing admits and meters the request; its frames come straight from the worker.
FORWARD = Endpoint("routing", "forward", ClientRequest, Forwarded, ("api",), timeout=None)
