"""`python -m warptally` is the command line."""

import sys

from warptally.cli import main

sys.exit(main())
