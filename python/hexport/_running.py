"""Runs a job on a thread of its own, so that the caller's can take Ctrl-C and log what the job says."""

import json
import logging
import os
import queue
import ssl
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from pathlib import Path

from hexport import _native
from hexport._data import Datum
from hexport._errors import Error, Report, UsageError
from hexport._images import c_string

_DEBIAN_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
_log = logging.getLogger("hexport")


def trust_pythons_certificates() -> None:
    """The wheel's libcurl looks for certificates where Debian has them. Elsewhere it gets those that Python trusts."""
    if not _DEBIAN_CERTIFICATES.exists() and (certificates := ssl.get_default_verify_paths().cafile):
        os.environ.setdefault("SSL_CERT_FILE", certificates)


def run(name: str, options: Mapping[str, Iterable[str]], data: Iterable[Datum] = ()) -> Report:
    messages: queue.SimpleQueue[tuple[int, str] | None] = queue.SimpleQueue()
    job = _native.Job(lambda warns, text: messages.put((logging.WARNING if warns else logging.INFO, text)))
    for option, values in options.items():
        job.set(c_string(option), list(map(c_string, values)))
    for datum in data:
        job.add(*datum)
    trust_pythons_certificates()
    outcome: Future[tuple[str, bool]] = Future()

    def work() -> None:
        try:
            outcome.set_result(job.run(name))
        except BaseException as error:
            outcome.set_exception(error)
        messages.put(None)

    thread = threading.Thread(target=work, name=f"hexport {name}")
    try:
        thread.start()
        while message := messages.get():
            _log.log(message[0], "%s", message[1])
    finally:
        job.cancel()  # After an interruption. It ends its children, and removes its unfinished files.
        thread.join()
    answer, misused = outcome.result()
    report: Report = json.loads(answer)
    if "error" in report:
        raise (UsageError if misused else Error)(report["error"], report)
    return report
