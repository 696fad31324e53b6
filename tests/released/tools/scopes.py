"""A program with scopes and adopted objects, for a recording: it leaks sessions, and holds weights that it closed."""

import time

import tenure

server = tenure.Scope("server")
model = tenure.Scope("model", owner=server, budget="64M")
weights = model.allocate("8M", name="weights")
engine = model.adopt(object(), name="engine", type="Engine", size="1M")
engine.retain(weights)
weights.close()
sessions = tenure.Scope("sessions", owner=server)
for _ in range(200):
    with tenure.Scope("request", owner=server) as request:
        request.allocate("4K", name="scratch")
        sessions.adopt(bytearray(b"x" * 65536), name="session", type="Session", size=65536)
    time.sleep(0.02)
tenure.snapshot()
