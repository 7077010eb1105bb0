"""The `hexport` command, and `python -m hexport`."""

import os
import signal
import sys
from pathlib import Path

from hexport._running import trust_pythons_certificates


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the program would inherit.
    trust_pythons_certificates()
    os.execv(Path(__file__).parent / "bin/hexport", ["hexport", *sys.argv[1:]])


if __name__ == "__main__":
    main()
