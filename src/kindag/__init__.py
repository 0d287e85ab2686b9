"""Learn a small study's causal graph with the help of related studies and covariates."""

import lazy_loader

from kindag._version import __version__ as __version__

# The names of __init__.pyi load on first use, so that `import kindag` and `kindag --help` do not wait for numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
