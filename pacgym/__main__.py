import sys

from pacgym.cli import main

sys.exit(main())
