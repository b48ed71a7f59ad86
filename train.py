"""The same as `pacgym train`."""

import sys

from pacgym.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
