"""One provider request: encode, sign, send, decode, retry.

Config says where a model is, auth says with what key, and `zuno_wire` owns the bodies. This service
owns the endpoints, the cloud chains, the timers, the retries and what a failure may reveal.
"""
