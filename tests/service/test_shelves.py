from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from app.services import shelves


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6), st.integers(0, 4))))
def test_only_the_few_most_recently_used_are_kept(steps):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

    recent, used, clock = shelves.Recent(3, 5), {}, Clock()
    with patch.object(shelves, "time", clock):
        for putting, key, pause in steps:
            clock.now += pause
            if putting:
                recent.put(key, str(key))
                used = {k: at for k, at in used.items() if k != key and clock.now - at <= 5}
                used = dict(list(used.items())[-2:]) | {key: clock.now}
            else:
                assert recent.get(key) == (str(key) if key in used else None)
                if used.pop(key, None) is not None:
                    used[key] = clock.now
