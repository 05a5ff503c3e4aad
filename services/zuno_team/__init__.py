"""Members, their tokens and limits, usage, and the audit log.

Routing enforces the limits with what this service grants: blocks of permits for rates, and
reservations for budgets and concurrency. Modules other than `service` are functions of one
database transaction.
"""
