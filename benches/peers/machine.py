"""What the processor is and what it can do, as Linux reports it."""

import platform
from pathlib import Path


def _cpu_info() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    return {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}


_INFO = _cpu_info()
_FLAGS = set(_INFO.get("flags", "").split())

HAS_AVX2 = "avx2" in _FLAGS
HAS_AVX512 = "avx512f" in _FLAGS
HAS_VNNI = bool(_FLAGS & {"avx512_vnni", "avx_vnni"})

_NOTABLE = ["avx2", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "amx_int8"]
DESCRIPTION = "{} ({})".format(
    _INFO.get("model name", platform.machine()),
    ", ".join(flag for flag in _NOTABLE if flag in _FLAGS) or "no AVX2",
)
