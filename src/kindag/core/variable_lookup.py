"""Find the variables that a user names in constraints, queries and interventions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from kindag.errors import InputError

NAMES_SHOWN = 10


def locate(names: Iterable[object], variables: Sequence[str], where: str) -> list[int]:
    """The position of each name. Letter case and outer spaces matter only where they tell two variables apart."""
    exact = {name: j for j, name in enumerate(variables)}
    loose = defaultdict(list)
    for name, j in exact.items():
        loose[_folded(name)].append(j)
    texts = [str(name) for name in names]
    matches = [[exact[text]] if text in exact else loose.get(_folded(text), []) for text in texts]
    unknown = list(dict.fromkeys(text for text, match in zip(texts, matches, strict=True) if len(match) != 1))
    if unknown:
        listed = ", ".join(_with_hint(text, variables) for text in unknown[:NAMES_SHOWN])
        more = f" and {len(unknown) - NAMES_SHOWN} more" if len(unknown) > NAMES_SHOWN else ""
        raise InputError(
            f"{where}: the graph has no variable {listed}{more}. "
            "Covariates and columns that were left out are not variables."
        )
    return [match[0] for match in matches]


def _folded(name: str) -> str:
    return name.strip().casefold()


def _with_hint(name: str, variables: Sequence[str]) -> str:
    spellings = {_folded(variable): variable for variable in variables}
    close = get_close_matches(_folded(name), spellings, n=1)
    return f"{name!r} (did you mean {spellings[close[0]]!r}?)" if close else repr(name)
