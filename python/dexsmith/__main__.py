"""The `dexsmith` command. It runs the same code as the Rust executable."""

import signal
import sys

from ._native import run_command


def main() -> int:
    # Python's handler only sets a flag, which is not checked until the command returns.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(["dexsmith", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
