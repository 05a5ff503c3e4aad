"""A turn: one prompt, the model's steps and the tools between them, committed as it goes.

runner, recent     the turns on this replica: their leases, their callers, their histories
opening            what a prompt adds to a session, checked before anything is stored
turn               the loop of steps
step, draft        one foreground request, from the history to a stored answer
auxiliary          titles and compaction
tools, schemas     declaring tools, and checking and running calls
hooks, guard       the operator's code, and what it may not change
history, receipts  what the model is shown, and the record of it
journal            events and messages on their way to the sessions service and to the caller
context, stopping  what all of these share, and how a turn is interrupted or fails
"""
