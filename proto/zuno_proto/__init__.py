"""Every subject, message, stream event and error that crosses Zuno's bus. No I/O.

Each service has a module of its own name that lists its endpoints. `conversation`, `stream`
and `routes` are the vocabulary that they share.
"""

__version__ = "0.1.0"
