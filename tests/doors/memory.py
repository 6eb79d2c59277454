"""A cap on a real process's memory, which its children inherit."""

import resource

from tests.conftest import skip_outside_ci

CAP = 2**30
CEILING = 3 * 2**30  # The workbook reader sets a cap of its own, which must be the one that holds.


def cap_memory(pid):
    if not hasattr(resource, "prlimit"):
        skip_outside_ci("only Linux can cap another process's memory")
    resource.prlimit(pid, resource.RLIMIT_DATA, (CAP, CEILING))
