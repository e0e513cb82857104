"""The vector registers of the processor that Numba compiles for."""

import platform

from numba import config
from numba.core.codegen import get_host_cpu_features


def _features() -> set[str]:
    given = config.CPU_FEATURES  # type: ignore[attr-defined]
    return set((get_host_cpu_features() if given is None else given).split(","))


def registers(machine: str, features: set[str]) -> tuple[int, int]:
    """How many vector registers there are, and how many float32 values each holds."""
    if "+avx512f" in features:
        return 32, 16
    if features & {"+avx", "+avx2"}:
        return 16, 8
    return (16 if machine.lower() in ("x86_64", "amd64") else 32), 4


FEATURES = _features()
REGISTERS, WIDTH = registers(platform.machine(), FEATURES)
