"""Names of columns, levels and subjects: their spelling, matching them, and listing them in messages."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from kindag.errors import InputError

LISTED_NAMES = 8
SHORTEST_SLIP, FEW_UNKNOWN = 3, 5
_NOT_ALPHANUMERIC, _LOOK_ALIKES = re.compile(r"[\W_]|(?<![\d.])0+(?=\d)"), str.maketrans("ol", "01")
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?|__index_level_\d+__)?")
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|date)|id[\W_].*|index|idx|subj|rowname|probe|gene|"
    r"(subject|sample|patient|participant|record|row|scan)[\W_]?(id|no|nr|num|number)?)|.*[a-z](ID|Id)"
)
STATISTIC = re.compile(
    r"(?i)(grand |row ?|base)?(totals?|sum|mean|average|avg|median|minimum|maximum|variance|"
    r"st(an)?d(ard)?\W*(dev|err)\w*)(\W+s[de]m?)?\W*"
)


def label(cell: Any) -> str:
    """The cell as a name: trimmed, with composed accents, and without the point of a whole number."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    if isinstance(cell, tuple):
        return "_".join(filter(None, map(label, cell)))
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return unicodedata.normalize("NFC", text).strip()


def folded(cell: Any) -> str:
    """What two spellings of one name have in common."""
    text = unicodedata.normalize("NFKC", label(cell)).casefold()
    return text.rstrip(".") or text


def is_unnamed(name: str) -> bool:
    return _UNNAMED.fullmatch(name) is not None


def names_identifier(name: str) -> bool:
    """Whether whole numbers under this name label rows, and do not measure anything."""
    return _IDENTIFIER.fullmatch(name) is not None


def match_names(wanted: Iterable[str], available: Iterable[str], distinct: bool = True) -> dict[str, str]:
    """Each wanted name that is available, exactly or else in one other letter case, with its spelling there.

    If the wanted names are `distinct` things, what one of them matches exactly is not there for the others.
    """
    wanted, available = list(wanted), set(available)
    matches = {name: name for name in wanted if name in available}
    if len(matches) < len(wanted):
        spellings = defaultdict(list)
        for name in available.difference(matches) if distinct else available:
            spellings[folded(name)].append(name)
        matches |= {n: spellings[folded(n)][0] for n in wanted if n not in matches and len(spellings[folded(n)]) == 1}
    return {name: matches[name] for name in wanted if name in matches}


def locate(names: Iterable[object], variables: Sequence[str], where: str) -> list[int]:
    """The position of each variable that a user names in constraints, queries or interventions."""
    texts, position = [label(name) for name in names], {variable: j for j, variable in enumerate(variables)}
    matches = match_names(dict.fromkeys(texts), variables, distinct=False)
    if unknown := [text for text in dict.fromkeys(texts) if text not in matches]:
        raise InputError(
            f"{where}: the graph has no variable {listed(unknown)}. {suggestion(unknown[0], variables)} "
            "Covariates and columns that were left out are not variables."
        )
    return [position[matches[text]] for text in texts]


def measured(
    names: Iterable[object], variables: Sequence[str], where: str, others: Sequence[str] = ()
) -> dict[str, int]:
    """The positions of those names that are variables. The rest are taken as unmeasured, unless one looks misspelt,
    is among the `others` that are measured but no variables, or nothing matches at all."""
    texts = list(dict.fromkeys(label(name) for name in names))
    matches, position = match_names(texts, variables, distinct=False), {name: j for j, name in enumerate(variables)}
    if unknown := [text for text in texts if text not in matches]:
        locate(list(match_names(unknown, others)) if matches else unknown, variables, where)
        if slip := _misspelling(unknown, variables):
            raise InputError(
                f"{where}: the graph has no variable '{slip[0]}'. Did you mean '{slip[1]}'? "
                "If it is a variable that was not measured, leave it out."
            )
    return {text: position[name] for text, name in matches.items()}


def _misspelling(unknown: Sequence[str], variables: Sequence[str]) -> tuple[str, str] | None:
    """A name that is one slip from a variable's, with that variable.

    Members of a family differ in their numbers, as STAT1 and STAT3 do. They may differ in one letter too, as FOXA1 and
    FOXO1 do, so among many unknown names only a swap or a doubled letter counts.
    """
    keys = {_NOT_ALPHANUMERIC.sub("", folded(name)): name for name in variables}
    alike = {key.translate(_LOOK_ALIKES): name for key, name in keys.items()}
    letters = sorted({letter for key in keys for letter in key if letter.isalpha()})
    for name in unknown:
        key = _NOT_ALPHANUMERIC.sub("", folded(name))
        cuts = [(key[:k], key[k:]) for k in range(len(key) + 1)] if len(key) >= SHORTEST_SLIP else []
        slips = [a + b[1] + b[0] + b[2:] for a, b in cuts if len(b) > 1 and not b[:2].isdigit()]
        slips += [a + b[1:] for a, b in cuts if b[:1].isalpha() and a.endswith(b[0])]
        slips += [a + b[0] + b for a, b in cuts if b[:1].isalpha()]
        if len(unknown) <= FEW_UNKNOWN and len(key) > SHORTEST_SLIP:
            slips += [a + new + b[1:] for a, b in cuts if b[:1].isalpha() for new in ("", *letters)]
            slips += [a + new + b for a, b in cuts for new in letters]
        if meant := next((keys[slip] for slip in slips if slip in keys), alike.get(key.translate(_LOOK_ALIKES))):
            return name, meant
    return None


def matching(pattern: str, available: Sequence[str]) -> list[str]:
    """What a name, or else a wildcard, stands for."""
    return list(match_names([pattern], available).values()) or [n for n in available if fnmatchcase(n, pattern)]


def as_names(names: Any) -> list[str]:
    """One name, or any collection of names, as a list."""
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return list(dict.fromkeys(label(name) for name in (names if several else [names])))


def listed(names: Iterable[Any], quote: bool = True) -> str:
    """'a', 'b' and 'c', cut short when there are many."""
    words = [f"'{name}'" if quote else str(name) for name in names]
    if len(words) > LISTED_NAMES + 1:
        words[LISTED_NAMES:] = [f"{len(words) - LISTED_NAMES:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, available: Sequence[str]) -> str:
    """A sentence that helps with a name that was not found."""
    close = get_close_matches(name, available, 1, 0.75)
    return f"Did you mean '{close[0]}'?" if close else f"There are {listed(available)}."
