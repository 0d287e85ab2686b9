"""Find the variables that a user names in constraints, queries and interventions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from kindag.errors import InputError
from kindag.reading.names import folded, label, listed, suggestion


def locate(names: Iterable[object], variables: Sequence[str], where: str) -> list[int]:
    """The position of each name. Letter case matters only where it tells two variables apart."""
    spellings = defaultdict(list)
    for j, variable in enumerate(variables):
        spellings[folded(variable)].append(j)
    exact = {variable: [j] for j, variable in enumerate(variables)}
    texts = [label(name) for name in names]
    matches = {text: exact.get(text) or spellings[folded(text)] for text in dict.fromkeys(texts)}
    if unknown := [text for text, match in matches.items() if len(match) != 1]:
        raise InputError(
            f"{where}: the graph has no variable {listed(unknown)}. {suggestion(unknown[0], variables)} "
            "Covariates and columns that were left out are not variables."
        )
    return [matches[text][0] for text in texts]
