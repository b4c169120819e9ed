"""Notices a call, or a cycle of calls, that keeps giving the same results."""

from __future__ import annotations

from collections import deque

WARN_AT = 3
END_AT = 5
LONGEST_CYCLE = 12
WARNING = (
    "You have now done the same thing three times with the same results. Change your approach, or say what blocks you."
)


class Repeats:
    def __init__(self) -> None:
        self._steps: deque[int] = deque(maxlen=END_AT * LONGEST_CYCLE)

    def rounds(self, step: int) -> int:
        """How many times in a row the latest cycle has run, given a hash of a step's calls and results."""
        self._steps.append(step)
        steps = list(reversed(self._steps))
        most = 1
        for length in range(1, LONGEST_CYCLE + 1):
            rounds = 1
            while steps[rounds * length : (rounds + 1) * length] == steps[:length]:
                rounds += 1
            most = max(most, rounds)
        return most

    def forget(self) -> None:
        self._steps.clear()
