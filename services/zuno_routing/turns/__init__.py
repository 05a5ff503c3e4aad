"""A turn: one prompt, the model's steps and the tools between them, committed as it goes.

runner      the turns on this replica: their leases, their callers, the drain
opening     what a prompt adds to a session, checked before anything is stored
turn        the loop of steps
step        one foreground request, from the history to a stored answer
history     stored messages as the model is shown them, and back
journal     events and messages on their way to the sessions service and to the caller
"""
