"""The trackers, by the names that commands and arms give them."""

from collections.abc import Callable

from policy_core.domain.model import Domain
from policy_core.errors import InputError
from policy_core.tracking.belief import Tracker
from policy_core.tracking.focus import FocusTracker
from policy_core.tracking.his import HisTracker

TRACKERS: dict[str, Callable[[Domain], Tracker]] = {"focus": FocusTracker, "his": HisTracker}
DEFAULT_TRACKER = "focus"


def tracker_named(name: str, domain: Domain) -> Tracker:
    if name not in TRACKERS:
        raise InputError(f"There is no tracker {name!r}. Choose from: {', '.join(TRACKERS)}.")
    return TRACKERS[name](domain)
