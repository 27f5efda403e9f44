"""The process behind `recover` and `python -m recover`."""

import gc
import sys
from typing import NoReturn

from recover.system.supervisor import supervise

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def run() -> NoReturn:
    # Collecting while modules load, and once more at exit, would be a sixth of a small diff's time.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    supervise()
    from recover.cli.main import main

    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
