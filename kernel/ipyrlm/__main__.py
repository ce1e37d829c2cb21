import sys

from ipyrlm.cli import main

sys.exit(main())
