"""Refusing work that would not fit in memory, before anything is allocated."""

from pathlib import Path

from kindag.errors import InputError

UNCHECKED_BYTES = 32 << 20
_CGROUP = Path("/sys/fs/cgroup")


def available_memory() -> int:
    """The bytes that this process can still take: the least that the machine, ulimit -v and a container allow."""
    import psutil

    process, room = psutil.Process(), [psutil.virtual_memory().available]
    used = process.memory_info()
    if psutil.LINUX:
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
        for file in (_CGROUP / "memory.max", _CGROUP / "memory" / "memory.limit_in_bytes"):
            if file.is_file() and (limit := file.read_text().strip()).isdigit():
                room.append(int(limit) - used.rss)
    return max(min(room), 0)


def require_memory(needed: float, what: str, remedy: str) -> None:
    if needed > UNCHECKED_BYTES and needed > (available := available_memory()):
        raise InputError(
            f"{what} would need about {needed / 1e9:.2g} GB of memory, and {available / 1e9:.2g} GB is free. {remedy}"
        )
