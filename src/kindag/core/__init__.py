"""The checked input (Studies, Constraints) and the result (Graph)."""

from kindag.core.compile_cache import ensure_compile_cache

ensure_compile_cache()  # before any kernel is defined
