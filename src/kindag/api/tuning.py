"""Check an estimator's numeric tuning options."""

from numbers import Integral, Real

from kindag.errors import InputError


def check_number(name: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    right_kind = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (right_kind and isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"{name} must be a {'whole ' * whole}number from {low:g} to {high:g}, not {value!r}.")
