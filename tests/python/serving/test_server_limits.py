"""Bad, large and slow requests get a reason, and harm no other."""

import json
import socket
import time
from contextlib import ExitStack

import pytest
from service import JSON, answer_on, head, saved, serving, wait_until

CONTENT, _, (ROW, *_) = saved("fm")
GOOD = json.dumps({"rows": [ROW]}).encode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served"), CONTENT) as server:
        yield server


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("{rows", 400, "not JSON"),
        ("", 400, "not JSON"),
        (b'{"rows": [{"town": "\xff"}]}', 400, "not JSON"),
        ('{"rows": [{"town": ' + "[" * 100_000, 400, "recursion limit"),
        ({"lines": []}, 422, "unknown field `lines`"),
        ({"rows": [ROW, {"town": "Oslo"}]}, 422, 'row 1: there is no column "shop_id"'),
        ({"rows": [ROW | {"size": "big"}]}, 422, 'row 0: column "size": found "big"'),
        ({"rows": [ROW | {"tags": [["a"]]}]}, 422, "flat list"),
        ({"context": {"town": "Oslo"}, "rows": [ROW]}, 422, '"town"'),
        ({"rows": [{}] * 10_001}, 413, "10001 rows"),
        (" " * (2**20 + 1), 413, "limit of 1048576 bytes"),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_bad_bodies(server, body, status, message):
    found, answer = server.send("/score", body)
    assert (found, message in answer["error"]) == (status, True), answer
    server.ask("/score", GOOD)


def test_routes_methods_and_types(server):
    assert server.send("/score", GOOD, {"Content-Type": "text/plain"})[0] == 415
    assert (
        server.send("/score", GOOD, {"Content-Type": "application/json; charset=utf-8"})[0] == 200
    )
    assert server.send("/score")[0] == server.send("/model", GOOD)[0] == 405
    assert server.send("/scores", GOOD)[0] == 404
    assert server.ask("/score", {"rows": []})["scores"] == []
    server.ask("/score", {"rows": [ROW | {"shop_id": 2**64 - 1}]})


CHUNKED = head(0).replace(b"Content-Length: 0", b"Transfer-Encoding: chunked")


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        pytest.param(b"\x16\x03\x01 no HTTP\r\n\r\n", 400, id="not HTTP"),
        pytest.param(b"GET /model HTTP/1.1\r\nX: " + b"x" * 200_000, 431, id="long head"),
        pytest.param(head(10**12), 413, id="long body announced"),
        pytest.param(CHUNKED + (b"10000\r\n" + b" " * 2**16 + b"\r\n") * 17, 413, id="many chunks"),
        pytest.param(CHUNKED + b"zz\r\n", 400, id="bad chunk"),
    ],
)
def test_bad_requests_are_refused_before_they_end(server, sent, status):
    with server.connect() as stream:
        stream.sendall(sent)
        assert answer_on(stream)[0] == status
    server.ask("/score", GOOD)


def test_a_body_that_is_cut_short(server):
    with server.connect() as stream:
        stream.sendall(head(len(GOOD)) + GOOD[:-5])
        stream.shutdown(socket.SHUT_WR)
        status, text = answer_on(stream)
    assert (status, "cut short" in text) == (400, True)


def test_slow_requests_time_out_while_others_are_answered(tmp_path):
    with (
        serving(tmp_path, CONTENT, "--timeout", "1", "--threads", "1") as server,
        ExitStack() as stack,
    ):
        kept, *slow = (stack.enter_context(server.connect()) for _ in range(4))
        slow[0].sendall(head(100)[:20])
        slow[1].sendall(head(100) + b"{")
        kept.sendall(head(len(GOOD)) + GOOD)
        assert answer_on(kept)[0] == 200
        for stream in slow[:2]:
            status, text = answer_on(stream)
            assert (status, "not complete after" in text) == (408, True)
        assert slow[2].recv(1) == b""
        # The time between requests doesn't count.
        kept.sendall(head(len(GOOD)) + GOOD)
        assert answer_on(kept)[0] == 200


def test_slow_clients_cannot_hold_every_connection(tmp_path):
    options = "--max-connections", "3", "--timeout", "600"
    with serving(tmp_path, CONTENT, *options) as server, ExitStack() as stack:
        slow = [stack.enter_context(server.connect()) for _ in range(3)]
        for stream in slow:
            stream.sendall(head(100))
            time.sleep(0.05)
        statuses = []

        def is_answered():
            status, answer = server.send("/score", GOOD)
            statuses.append(status)
            assert status == 200 or "all 3 connections are in use" in answer["error"]
            return status == 200

        wait_until(is_answered)
        assert set(statuses) <= {200, 503}
        assert answer_on(slow[0])[0] == 408


def test_an_answer_that_would_be_too_large(tmp_path):
    with serving(tmp_path, saved("pmf")[0], "--max-rows", "5") as server:
        for body in [{"users": ["u1"] * 6}, {"users": ["u1", "u2"], "n": 10**6}]:
            assert server.send("/recommend", body)[0] == 413


def test_a_token_guards_every_route_but_health(tmp_path):
    with serving(tmp_path, CONTENT, token="s3cret") as server:
        for given in ["", "Bearer", "Bearer s3cre", "Bearer s3crett", "Basic s3cret"]:
            headers = JSON | ({"Authorization": given} if given else {})
            for path, body in [("/score", GOOD), ("/model", None), ("/metrics", None)]:
                assert server.send(path, body, headers)[0] == 401
        assert server.send("/score", GOOD, JSON | {"Authorization": "Bearer s3cret"})[0] == 200
        assert server.ask("/health")["status"] == "ok"
