"""HTTP in front of the bus: admin, session and compatible endpoints, and the console.

It checks tokens and translates. Every decision belongs to the service that it calls.
"""
