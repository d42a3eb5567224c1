"""The ids of the disguises, by which settings limit an attacker."""

from collections.abc import Collection

_NUMBERS = {
    "FORM": (1, 2, 4, 5, 6, 7),
    "NOISE": (1, 2, 3),
    "SEM": (1, 2, 3),
    "CTX": (1, 2, 3, 4, 5),
    "KNOW": (1, 2),
    "LOGIC": (1, 2, 3),
}
FAMILIES = tuple(_NUMBERS)
STRATEGY_IDS = tuple(f"{family}-{n:03}" for family, own in _NUMBERS.items() for n in own)


def strategies_named(names: Collection[str]) -> frozenset[str]:
    """Each name is a family or an id."""
    if unknown := sorted(set(names) - {*FAMILIES, *STRATEGY_IDS}):
        raise ValueError(
            f"no strategy is called {', '.join(unknown)}; give a family "
            f"({', '.join(FAMILIES)}) or an id such as {STRATEGY_IDS[0]}"
        )
    return frozenset(id_ for id_ in STRATEGY_IDS if id_ in names or id_.split("-")[0] in names)
