"""`python -m skysift`."""

import sys

from skysift.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
