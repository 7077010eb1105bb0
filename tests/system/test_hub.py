"""Downloads, against a hub on the loopback interface that misbehaves to order."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from interrupts import each_signal, interrupt

MODEL = "acme/tiny"
WEIGHTS = "model.safetensors"
TOKEN = "hf_made_up"


def etag_of(name, content):
    if name.endswith(".safetensors"):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, headers=None, body=b"", sent=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def do_GET(self):
        hub = self.server
        name = "api" if self.path.startswith("/api/") else self.path.removesuffix("?moved").split("/", 5)[-1]
        hub.requests.append((self.command, name, self.headers))
        faults = hub.faults.get((self.command, name))
        if faults:
            faults.pop(0)(self)
        elif MODEL not in self.path:
            self.reply(401)
        elif name == "api":
            self.reply(200, body=json.dumps({"sha": hub.commit}).encode())
        elif name not in hub.files or self.path.split("/")[4] not in ("main", hub.commit):
            self.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": hub.commit})
        else:
            self.serve(name, hub.files[name])

    def do_HEAD(self):
        self.do_GET()

    def serve(self, name, content):
        hub = self.server
        etag = f'"{etag_of(name, content)}"'
        headers = {"X-Repo-Commit": hub.commit}
        if hub.storage and name == WEIGHTS:
            linked = {"X-Linked-Etag": etag, "X-Linked-Size": len(content), "Location": hub.storage.url + self.path}
            self.reply(302, headers | linked)
        elif hub.storage and not self.path.endswith("?moved"):
            self.reply(307, headers | {"X-Linked-Etag": etag, "Location": f"{self.path}?moved"})
        elif "Range" in self.headers:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            self.reply(206, {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}, content[start:])
        else:
            self.reply(200, headers | {"ETag": etag}, content)


class Hub(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = files
        self.commit = "a" * 40
        self.storage = None  # Another Hub, to which large files redirect.
        self.faults = {}  # For a method and file, what answers its next requests.
        self.requests = []

    def downloads(self):
        """The range that each download of the weights asked for."""
        return [headers["Range"] for method, file, headers in self.requests if (method, file) == ("GET", WEIGHTS)]

    def tokens(self):
        return {headers["Authorization"] for _, _, headers in self.requests}


@contextmanager
def serving(files):
    with Hub(files) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        try:
            yield server
        finally:
            server.shutdown()


def answer(status, headers=None, body=b""):
    return lambda handler: handler.reply(status, {"Retry-After": 0, **(headers or {})}, body)


def truncate(handler):
    handler.reply(200, body=handler.server.files[WEIGHTS], sent=1000)


def stall(handler):
    truncate(handler)
    handler.rfile.read(1)  # Returns when the client hangs up.


@pytest.fixture
def hub(tiny_checkpoint):
    with serving({file.name: file.read_bytes() for file in tiny_checkpoint.iterdir()}) as server:
        yield server


@pytest.fixture
def home(tmp_path):
    return tmp_path / "hf home"


@pytest.fixture
def settings(hub, home):
    return {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(home),
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_TOKEN": "",
        "HUGGING_FACE_HUB_TOKEN": "",
        "HF_TOKEN_PATH": str(home / "token"),
        "HF_HUB_OFFLINE": "",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "no_proxy": "127.0.0.1",
    }


@pytest.fixture
def fetch(hexport, settings, tmp_path):
    """Compiles the model, and returns what was said."""

    def run(model=MODEL, status=0, **env):
        options = ("--target", "cpu", "--precision", "f32", "-o", tmp_path / "model.hxp")
        return hexport("compile", model, *options, env=settings | env, status=status).stderr

    return run


@pytest.fixture
def official_client(settings):
    """Prints an expression of huggingface_hub's, in a process of its own: it reads its settings on import."""

    def evaluate(expression, **env):
        command = [sys.executable, "-c", f"import huggingface_hub as hf; print({expression})"]
        return subprocess.check_output(command, env=os.environ | settings | env, text=True).strip()

    return evaluate


@pytest.fixture
def cached(hub, home):
    return lambda name=WEIGHTS: home / "hub/models--acme--tiny/snapshots" / hub.commit / name


def test_downloads_once(fetch, hub, cached):
    fetch()
    fetch()
    assert cached().read_bytes() == hub.files[WEIGHTS]
    assert hub.downloads() == [None]


def test_a_new_commit_downloads_only_what_changed(fetch, hub, cached):
    fetch()
    hub.commit = "b" * 40
    hub.files["config.json"] += b"\n"
    fetch()
    assert cached("config.json").read_bytes() == hub.files["config.json"]
    assert cached().exists()
    assert hub.downloads() == [None]


def test_the_official_client_reads_our_cache(fetch, official_client, cached):
    fetch()
    assert official_client(f"hf.hf_hub_download('{MODEL}', '{WEIGHTS}')", HF_HUB_OFFLINE="1") == str(cached())
    assert official_client("len((scan := hf.scan_cache_dir()).repos), scan.warnings") == "1 []"


def test_reads_the_official_clients_cache(fetch, hub, official_client):
    official_client(f"[hf.hf_hub_download('{MODEL}', name) for name in {list(hub.files)}]")
    hub.requests.clear()
    fetch(HF_HUB_OFFLINE="1")
    assert hub.requests == []


def test_remembers_that_a_file_is_absent(fetch, hub, official_client):
    del hub.files[WEIGHTS]
    assert "safetensors" in fetch(status=1)
    assert official_client(f"hf.try_to_load_from_cache('{MODEL}', '{WEIGHTS}') is hf._CACHED_NO_EXIST") == "True"


def test_offline_without_a_cache(fetch, hub):
    assert "HF_HUB_OFFLINE is set" in fetch(status=1, HF_HUB_OFFLINE="1")
    assert hub.requests == []


def test_uses_the_cache_when_the_hub_is_down(fetch, hub):
    fetch()
    hub.faults["GET", "api"] = [lambda handler: None]
    assert "using the cached copy" in fetch()


@pytest.mark.parametrize("fault", [truncate, stall])
def test_resumes_a_broken_download(fetch, hub, cached, fault):
    hub.faults["GET", WEIGHTS] = [fault]
    fetch(HF_HUB_DOWNLOAD_TIMEOUT="1")
    assert hub.downloads()[:2] == [None, "bytes=1000-"]
    assert cached().read_bytes() == hub.files[WEIGHTS]


def test_gives_up_and_resumes_in_the_next_run(fetch, hub, cached):
    hub.faults["GET", WEIGHTS] = [truncate] + [answer(503, body=b"busy")] * 4
    assert "HTTP status 503" in fetch(status=1)
    assert not cached().exists()
    fetch()
    assert hub.downloads() == [None] + ["bytes=1000-"] * 5


def test_starts_again_if_the_server_ignores_the_range(fetch, hub, cached):
    hub.faults["GET", WEIGHTS] = [truncate, answer(200, body=hub.files[WEIGHTS])]
    fetch()
    assert cached().read_bytes() == hub.files[WEIGHTS]


def test_starts_again_if_the_inherited_part_is_wrong(fetch, hub, home, cached):
    blobs = home / "hub/models--acme--tiny/blobs"
    blobs.mkdir(parents=True)
    (blobs / f"{etag_of(WEIGHTS, hub.files[WEIGHTS])}.incomplete").write_bytes(b"junk")
    fetch()
    assert hub.downloads() == ["bytes=4-", None]
    assert cached().read_bytes() == hub.files[WEIGHTS]


@pytest.mark.parametrize(("extra", "cause"), [(0, "SHA-256"), (1, "sent more than")])
def test_refuses_the_wrong_content(fetch, hub, cached, extra, cause):
    hub.faults["GET", WEIGHTS] = [answer(200, body=bytes(len(hub.files[WEIGHTS]) + extra))]
    assert cause in fetch(status=1)
    assert not cached().exists()
    fetch()


@pytest.mark.parametrize("request_kind", [("GET", "api"), ("HEAD", WEIGHTS), ("GET", WEIGHTS)])
def test_waits_out_a_rate_limit(fetch, hub, request_kind):
    hub.faults[request_kind] = [answer(429), answer(500)]
    assert "HTTP status 429" in fetch()


@pytest.mark.parametrize("through_redirect", [False, True])
def test_a_small_file_is_checked_against_gits_hash(fetch, hub, cached, through_redirect):
    config = hub.files["config.json"]
    hub.faults["GET", "config.json"] = [answer(200, body=config.replace(b"64", b"32"))]
    hub.storage = hub if through_redirect else None
    assert "config.json: its SHA-1 is not the one stated" in fetch(status=1)
    assert not cached("config.json").exists()
    hub.storage = None
    fetch()
    assert cached("config.json").read_bytes() == config


@pytest.mark.parametrize("digest", [hashlib.sha1, hashlib.md5])
def test_a_mirror_may_hash_in_its_own_way(fetch, hub, cached, digest):
    config = hub.files["config.json"]
    hub.faults["HEAD", "config.json"] = [answer(200, {"ETag": digest(config).hexdigest()}, config)]
    fetch()
    assert cached("config.json").read_bytes() == config


def test_waits_for_as_long_as_the_hubs_quota_says(fetch, hub):
    times = []
    spent = answer(429, {"RateLimit": '"pages";r=7;t=200, "api"; r=0; t=1'})
    hub.faults["GET", "api"] = [lambda handler: (times.append(time.monotonic()), spent(handler))]
    hub.faults["HEAD", WEIGHTS] = [answer(429, {"RateLimit": '"resolvers";r=3;t=200'})]
    said = fetch()
    assert time.monotonic() - times[0] >= 2
    assert "trying again in 2 s" in said and "trying again in 0 s" in said


@pytest.mark.parametrize("header", [{"RateLimit": '"api";r=0;t=3599'}, {"Retry-After": 3600}])
def test_a_long_wait_is_named_and_not_cut_short(fetch, hub, header):
    hub.faults["GET", "api"] = [answer(429, header)]
    assert "a request to wait 3600 s" in fetch(status=1)
    assert len(hub.requests) == 1


@pytest.mark.parametrize(
    "variables",
    [{"HF_TOKEN": "", "HUGGING_FACE_HUB_TOKEN": TOKEN}, {"HF_TOKEN": TOKEN, "HUGGING_FACE_HUB_TOKEN": "older"}],
)
def test_takes_the_token_that_the_official_client_does(fetch, hub, home, official_client, variables):
    home.mkdir()
    (home / "token").write_text("stored")
    fetch(**variables)
    assert hub.tokens() == {f"Bearer {official_client('hf.get_token()', **variables)}"} == {f"Bearer {TOKEN}"}


@pytest.mark.parametrize(
    ("written", "password"), [("s3cret", "s3cret"), ("s3%40cret", "s3@cret"), ("s3/c@ret", "s3/c@ret")]
)
def test_a_password_reaches_the_hub_and_nothing_else(fetch, hub, tmp_path, written, password):
    endpoint = hub.url.replace("//", f"//me:{written}@")
    with serving(hub.files) as hub.storage:
        said = fetch(HF_ENDPOINT=endpoint)
    assert hub.tokens() == {"Basic " + base64.b64encode(f"me:{password}".encode()).decode()}
    assert hub.storage.tokens() == {None}
    said += fetch("acme/other", status=1, HF_ENDPOINT=endpoint)
    for fault in (answer(403), answer(400), answer(200, body=b"{")):
        hub.faults["GET", "api"] = [fault]
        said += fetch(HF_ENDPOINT=endpoint)
    assert said.count(hub.url) == 4 and "s3" not in said
    assert not any(written.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "proxy",
    ["http://me:s3cret x@{}", "gopher://me:s3cret@{}", "http://me:" + "s3cret/" * 50 + "@{}"],
    ids=["space", "scheme", "long"],
)
def test_a_proxys_password_is_not_printed(fetch, hub, proxy):
    fetch()
    said = fetch(http_proxy=proxy.format(f"127.0.0.1:{hub.server_port}"), no_proxy="", NO_PROXY="")
    assert "is not one that libcurl can use" in said and "s3cret" not in said


def test_the_token_stays_with_the_hub(fetch, hub, cached):
    with serving(hub.files) as hub.storage:
        fetch(HF_TOKEN=TOKEN)
    assert cached().read_bytes() == hub.files[WEIGHTS]
    assert hub.tokens() == {f"Bearer {TOKEN}"}
    assert hub.storage.tokens() == {None}


def test_the_token_stays_behind_when_metadata_redirects(fetch, hub):
    with serving(hub.files) as other:
        hub.faults["HEAD", WEIGHTS] = [answer(308, {"Location": f"{other.url}/{MODEL}/resolve/main/{WEIGHTS}"})]
        fetch(HF_TOKEN=TOKEN)
    assert other.tokens() == {None}


@pytest.mark.parametrize("request_kind", [("GET", "api"), ("HEAD", WEIGHTS), ("GET", WEIGHTS)])
def test_the_token_does_not_follow_to_another_name_on_the_same_port(fetch, hub, request_kind):
    elsewhere = f"localhost:{hub.server_port}"
    hub.faults[request_kind] = [lambda handler: handler.reply(302, {"Location": f"http://{elsewhere}{handler.path}"})]
    fetch(HF_TOKEN=TOKEN, no_proxy="127.0.0.1,localhost")
    assert [headers["Authorization"] for _, _, headers in hub.requests if headers["Host"] == elsewhere] == [None]


@pytest.mark.parametrize("request_kind", [("GET", "api"), ("HEAD", WEIGHTS), ("GET", WEIGHTS)])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(answer(429), "HTTP status 429"), (lambda handler: handler.reply(302, {"Location": handler.path}), "redirects")],
    ids=["rate limit", "redirects"],
)
def test_a_fault_that_never_ends_is_named(fetch, hub, home, request_kind, fault, cause):
    hub.faults[request_kind] = [fault] * 100
    assert cause in fetch(status=1).partition("error:")[2]
    assert not any(home.rglob("*.incomplete"))


@pytest.mark.parametrize("request_kind", [("GET", "api"), ("HEAD", WEIGHTS)])
def test_a_server_that_never_answers_is_asked_again(fetch, hub, request_kind):
    hub.faults[request_kind] = [lambda handler: handler.rfile.read(1)]
    assert "sent nothing for 1 second" in fetch(HF_HUB_ETAG_TIMEOUT="1")


@pytest.mark.parametrize(("status", "cause"), [(401, "is gated"), (404, "HTTP status 404")])
def test_a_refusal_of_the_file_itself_is_named(fetch, hub, home, status, cause):
    hub.faults["GET", WEIGHTS] = [answer(status, body=b"<html>")]
    assert cause in fetch(status=1)
    assert not any(home.rglob("*.incomplete"))


def test_reads_the_token_file(fetch, hub, home):
    home.mkdir()
    (home / "token").write_text(f"{TOKEN}\r\n")
    fetch(HF_TOKEN_PATH="")
    assert hub.tokens() == {f"Bearer {TOKEN}"}


@pytest.mark.parametrize("status", [401, 403])
def test_says_how_to_get_at_a_gated_model(fetch, hub, status):
    hub.faults["HEAD", "config.json"] = [answer(status, {"X-Error-Code": "GatedRepo"})]
    message = fetch(status=1, HF_TOKEN=TOKEN)
    assert f"{MODEL} is gated" in message
    assert f"https://huggingface.co/{MODEL}" in message
    assert TOKEN not in message


def test_says_that_a_model_is_missing(fetch, hub):
    assert "there is no model acme/other" in fetch("acme/other", status=1)
    hub.faults["GET", "api"] = [answer(404)]
    assert f"there is no model {MODEL}" in fetch(status=1)


def test_a_commit_cannot_leave_the_cache(fetch, hub):
    hub.commit = "../../../escaped"
    assert "no valid commit" in fetch(status=1)


def test_an_etag_cannot_leave_the_cache(fetch, hub):
    hub.faults["HEAD", WEIGHTS] = [answer(200, {"ETag": '"../../../escaped"'})]
    assert "no valid ETag" in fetch(status=1)


def test_a_shard_cannot_leave_the_cache(fetch, hub):
    del hub.files[WEIGHTS]
    hub.files[f"{WEIGHTS}.index.json"] = json.dumps({"weight_map": {"w": "../../../../escaped"}}).encode()
    assert "../escaped" in fetch(status=1)
    assert not any("escaped" in name for _, name, _ in hub.requests)


def test_two_processes_share_one_download(fetch, hub):
    with ThreadPoolExecutor() as pool:
        list(pool.map(fetch, [MODEL, MODEL]))
    assert hub.downloads() == [None]


@each_signal
def test_an_interrupt_leaves_no_part_of_a_download(fetch, hub, settings, home, cached, tmp_path, sent):
    def has_begun(_):
        return any(file.stat().st_size for file in home.rglob(f"{etag_of(WEIGHTS, hub.files[WEIGHTS])}.incomplete"))

    hub.faults["GET", WEIGHTS] = [stall]
    interrupt("compile", MODEL, "--target", "cpu", "-o", tmp_path / "m.hxp", when=has_begun, sent=sent, env=settings)
    assert list(tmp_path.iterdir()) == [home]
    assert {blob.read_bytes() for blob in home.glob("hub/*/blobs/*")} < set(hub.files.values())
    fetch()
    assert cached().read_bytes() == hub.files[WEIGHTS]
