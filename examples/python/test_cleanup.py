import io

import tenure


@tenure.assert_no_leaks()
def test_a_request_closes_its_session() -> None:
    session = io.BytesIO()  # or any engine's object
    with tenure.Scope("request") as request:
        adopted = request.adopt(session, size="2M")
        with adopted.lease() as lease:  # a close on another thread is put off until this ends
            lease.value.write(b"work")
    assert session.closed
