"""The figures that Chang et al. 2017 report. An infinite Hitting Time is their ULT."""

from math import inf

HEURISTICS = ("Early", "Rand", "FPT", "SIT", "SUT", "SUT&FPT")
STRATEGIES = ("CA", "EA", "EAPC")


def _by_scheme(untaught: float, **columns: tuple[float, ...]) -> dict[str, float]:
    return {"none": untaught} | {
        f"{strategy}+{heuristic}": value
        for strategy, column in columns.items()
        for heuristic, value in zip(HEURISTICS, column, strict=True)
    }


RISK = _by_scheme(  # Table 2
    202.9,
    CA=(98.5, 193.4, 154.4, 230.8, 183.5, 131.6),
    EA=(110.6, 102.4, 86.2, 121.7, 95.8, 101.8),
    EAPC=(56.1, 65.5, 53.6, 66.0, 44.5, 54.6),
)
HITTING_TIME = _by_scheme(  # Table 3
    3204.1,
    CA=(3390.9, 3669.0, 3089.4, 3576.4, 3230.4, 2890.7),
    EA=(3479.4, 3518.5, 2921.1, 4339.7, 2954.5, 3393.0),
    EAPC=(4354.7, 2979.2, 2798.4, 3768.7, 3300.2, 2702.2),
)
# Table 4: 30% feedback
SPARSE_RISK = _by_scheme(608.2, EAPC=(223.0, 226.6, 171.5, 308.8, 183.3, 155.4))
SPARSE_HITTING_TIME = _by_scheme(inf, EAPC=(6881.8, inf, 6753.0, 7868.4, 5876.9, 8420.9))
