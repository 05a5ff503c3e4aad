"""Members, their tokens and limits, usage, and the audit log.

Routing enforces the limits with what this service grants: blocks of permits for rates, and
reservations for budgets and concurrency. `service` opens each transaction, and the function that
it calls does the whole of one.
"""
