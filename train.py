"""The same as `pacgym train`."""

import sys

from pacgym.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    sys.exit(main())
