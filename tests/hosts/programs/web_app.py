"""One page, for WSGI and for ASGI."""


def page():
    return b"".join([bytes([65 + index % 26]) * (600 + index) for index in range(300)])


def application(environ, start_response):
    body = page()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


async def asynchronous(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": page()})
