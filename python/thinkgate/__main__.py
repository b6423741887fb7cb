"""The `thinkgate` command."""

import signal
import sys

from thinkgate._native import run_command


def main() -> None:
    # Python's own handler would not run until the command had returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(["thinkgate", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
