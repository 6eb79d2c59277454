"""The trackers, by the names that commands and arms give them."""

from collections.abc import Callable

from policy_core.domain.model import Domain
from policy_core.tracking.belief import Tracker
from policy_core.tracking.focus import FocusTracker
from policy_core.tracking.his import HisTracker

TRACKERS: dict[str, Callable[[Domain], Tracker]] = {"focus": FocusTracker, "his": HisTracker}
