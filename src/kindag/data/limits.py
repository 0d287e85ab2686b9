"""How large and how small a problem may be. Past a limit, a fit is refused before it allocates anything."""

from kindag.errors import InputError
from kindag.model.terms import Terms
from kindag.runtime.memory import require_memory

MIN_ROWS = 5
MAX_VARIABLES = 25_000
MAX_TERMS = 500_000  # variables x (1 + covariate features)
MAX_LEVELS = 50  # of a covariate; a nuisance column may have as many as the rows can bear
PAIR_BYTES = 24  # per pair of variables: the correlations, and the constraints and the result beside them
FEWER_VARIABLES = "Keep fewer variables with top_variable, columns or exclude."


def check_variables(n_rows: int, n_variables: int, title: str) -> None:
    """What every method needs. One that needs more calls `require_memory` itself."""
    if n_variables > MAX_VARIABLES:
        raise InputError(
            f"There are {n_variables:,} variables in {title}, and the limit is {MAX_VARIABLES:,}. {FEWER_VARIABLES}"
        )
    require_memory(
        8 * n_rows * n_variables + PAIR_BYTES * n_variables**2,
        f"Fitting {n_rows:,} rows of {n_variables:,} variables from {title}",
        FEWER_VARIABLES,
    )


def check_terms(n_variables: int, n_features: int) -> None:
    if (n_terms := n_variables * (1 + n_features)) > MAX_TERMS:
        raise InputError(
            f"{n_variables:,} variables and {n_features} covariate features make {n_terms:,} terms, and the limit is "
            f"{MAX_TERMS:,}. Move some covariates to adjust, or keep fewer variables with top_variable."
        )


def check_search(terms: Terms, n_studies: int = 1) -> None:
    p, grams, priors = terms.n_variables, 2 * n_studies + 2 * (n_studies > 1), 8 + 4 * (n_studies - 1)
    task = f"Searching {len(terms):,} terms of {p:,} variables"
    require_memory(8 * grams * len(terms) ** 2 + 4 * priors * p * len(terms), task, FEWER_VARIABLES)
