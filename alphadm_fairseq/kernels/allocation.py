"""Keeps freed memory in the process, for training on the CPU."""

import ctypes
import functools
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@functools.cache
def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, unless the user has tuned it.

    By default it returns them to the kernel, and every step faults their pages in again.
    """
    # oneDNN and torch each keep kernels for 1,024 shapes, which split the freed blocks and can
    # triple the heap. Shapes change with the batch, so only one step's are worth keeping.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "64")
    tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not tuned:
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
