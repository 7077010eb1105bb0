"""Who may call the server, and what a client that misbehaves can cost the others."""

import concurrent.futures
import contextlib
import json
import random
import select
import socket
import time
from pathlib import Path

import openai
import pytest

import schemas
import serving

CHAT = "/v1/chat/completions"
ASK = {"model": "chat", "messages": [{"role": "user", "content": "tam sol"}], "temperature": 0, "max_tokens": 8}
# It would take minutes, as the model may not stop.
ENDLESS = ASK | {"max_tokens": 2000, "n": 128, "logit_bias": {"0": -100}, "temperature": 1}


@pytest.fixture(scope="module")
def server(chatter):
    with serving.serve(
        chatter.bundle, "--queue", 1, "--allow-origin", "http://app.test", "--allow-host", "robot.test"
    ) as started:
        yield started


def request_bytes(body):
    content = json.dumps(body).encode()
    return (
        f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(content)}\r\n\r\n".encode()
        + content
    )


def sent(server, data):
    connection = socket.create_connection(server.address, timeout=60)
    connection.sendall(data)
    return connection


def test_web_pages_are_kept_out(server):
    for host in ("localhost:1", "127.0.0.1", "[::1]:80", "ROBOT.test:8080"):
        assert server.ask(CHAT, ASK, Host=host)[0] == 200
    for host in ("page.test", "localhost.page.test", "127.0.0.1.page.test:80", "192.0.2.1", ""):
        assert server.ask(CHAT, ASK, Host=host)[0] == server.ask("/v1/models", Host=host)[0] == 403
    for origin in ("http://page.test", "null", "http://localhost:3000", "http://app.test.page.test"):
        status, _, headers = server.ask(CHAT, method="OPTIONS", Origin=origin)
        assert (status, headers["Access-Control-Allow-Origin"], server.ask(CHAT, ASK, Origin=origin)[0]) == (
            403,
            None,
            403,
        )
    assert server.ask(CHAT, method="OPTIONS", Origin="http://app.test")[0] == 204
    assert server.ask(CHAT, ASK, Origin="http://app.test")[2]["Access-Control-Allow-Origin"] == "http://app.test"
    assert server.ask(CHAT, ASK, Content_Type="text/plain")[0] == 415


def test_keys(hexport, chatter, tmp_path):
    assert "needs an API key" in hexport("serve", chatter.bundle, "--host", "0.0.0.0", status=2).stderr
    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbfanns\r\n\r\nbobs \r\n")
    with serving.serve(chatter.bundle, "--api-key-file", tmp_path / "keys") as own:
        assert own.url.startswith("http://127.0.0.1:")
        for key in ("ann", "annsanns", "anns, bobs"):
            with pytest.raises(openai.AuthenticationError):
                own.client(key).models.list()
        assert (own.ask("/health")[0], own.ask("/v1/models")[0]) == (200, 401)
        cached = [
            own.client(key).chat.completions.create(**ASK).usage.prompt_tokens_details.cached_tokens > 0
            for key in ("anns", "anns", "bobs")
        ]
        assert cached == [False, True, False]
        assert "in use" in hexport("serve", chatter.bundle, "--port", own.address[1], status=1).stderr


def test_the_log_quotes_no_request(server):
    for body in (ASK | {"model": "hush"}, ASK | {"hush": 1}, ASK | {"messages": [{"role": "user", "content": "hush"}]}):
        server.ask(CHAT + "?hush", body)
    server.ask("/hush", Origin="http://hush.test")
    assert "hush" not in server.logged()
    assert "200 in" in server.logged()


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"\x16\x03\x01 rubbish\r\n\r\n", 400),
        (b"GET /health HTTP/1.1\r\nHost: localhost\r\nX: " + b"a" * 20_000 + b"\r\n\r\n", 431),
        (request_bytes({}).replace(b"Length: 2", b"Length: 40000000"), 413),
        (request_bytes({}).replace(b"{}", b'{"'), 400),
        (request_bytes(dict.fromkeys(map(str, range(2000)))), 400),
        (request_bytes({}).replace(b"Length: 2\r\n\r\n{}", b"Length: 9000\r\n\r\n" + b"[" * 9000), 400),
        (b"GET /v1/../../etc/passwd HTTP/1.1\r\nHost: localhost\r\n\r\n", 404),
        (f"GET {CHAT} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode(), 405),
    ],
    ids=range(8),
)
def test_rubbish_gets_an_error(server, data, status):
    with sent(server, data) as connection:
        assert int(connection.recv(99).split()[1]) == status
    assert server.ask(CHAT, ASK)[0] == 200


def status_once_not(server, passing):
    deadline = time.monotonic() + 60
    while (status := server.ask(CHAT, ASK)[0]) == passing and time.monotonic() < deadline:
        time.sleep(0.02)
    return status


def test_the_queue_is_bounded_and_abandoned_requests_stop(chatter):
    with serving.serve(chatter.bundle, "--queue", 0) as own:
        for streams in (True, False):
            with (
                sent(own, request_bytes(ENDLESS | {"stream": streams})) as first,
                sent(own, request_bytes(ENDLESS)) as second,
            ):
                assert select.select([first, second], [], [], 60)[0]
                assert status_once_not(own, 200) == 429
                assert own.ask("/health")[0] == 200
            assert status_once_not(own, 429) == 200


def test_a_request_has_only_so_much_time(chatter):
    with serving.serve(chatter.bundle, "--timeout", 1) as own:
        assert own.ask(CHAT, ENDLESS)[0] == 504
        with pytest.raises(openai.APIError, match="limit of 1 seconds"):
            list(own.client().chat.completions.create(**ENDLESS, stream=True))


def misbehave(server, pick):
    whole = request_bytes(ENDLESS | {"stream": pick.random() < 0.5, "n": 1})
    spoilt = bytes(pick.randrange(256) if pick.random() < 0.01 else byte for byte in request_bytes(ASK))
    data = pick.choice([whole, whole[: pick.randrange(len(whole))], pick.randbytes(pick.randrange(9000)), spoilt])
    with contextlib.suppress(OSError), sent(server, data):
        time.sleep(pick.choice([0, 0, 0.01, 0.1, 0.1, 2, 12]))


def resident_megabytes(server):
    return int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1000


@pytest.mark.long
def test_sixteen_clients_for_five_minutes(chatter):
    """Six of them hang up, stall or send rubbish."""
    requests = [
        ASK
        | {
            "messages": [{"role": "user", "content": "tam " * (seed % 5 * 20)}],
            "seed": seed,
            "temperature": 1,
            "max_tokens": 60,
        }
        | {"model": "adapter" if seed % 7 == 0 else "chat"}
        | ({"response_format": schemas.as_format(schemas.SCHEMAS[seed // 2])} if seed % 2 else {})
        for seed in range(40)
    ]

    def reply_to(client, request, streams):
        answer = client.chat.completions.create(**request, stream=streams)
        return (
            "".join(chunk.choices[0].delta.content or "" for chunk in answer)
            if streams
            else answer.choices[0].message.content
        )

    def keep_asking(number):
        pick, client, count = random.Random(number), own.client(), 0
        while time.monotonic() < end:
            index, count = pick.randrange(len(requests)), count + (number >= 6)
            if number < 6:
                misbehave(own, pick)
            else:
                assert reply_to(client, requests[index], pick.random() < 0.5) == alone[index]
        return count

    with (
        serving.serve(chatter.bundle, "--lora", chatter.adapter, "--threads", 1) as own,
        concurrent.futures.ThreadPoolExecutor(16) as pool,
    ):
        alone, end = [reply_to(own.client(), request, False) for request in requests], time.monotonic() + 300
        clients = pool.map(keep_asking, range(16))
        memory = [time.sleep(30) or resident_megabytes(own) for _ in range(10)]
        print(sum(clients), "replies; megabytes each half minute:", memory)
        assert max(memory[5:]) < max(memory[:3]) + 3
