import sys

from scorep_sigclust.cli import main

sys.exit(main())
