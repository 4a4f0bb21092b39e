"""Opens the window, or hands the arguments to the command line."""

import sys


def main() -> None:
    if len(sys.argv) == 1 and not _is_completing():
        from pgtoll.gui.application import run

        sys.exit(run())
    from pgtoll.cli.main import run as run_command

    run_command()


def _is_completing() -> bool:
    import os

    return "_PGTOLL_COMPLETE" in os.environ


if __name__ == "__main__":
    main()
