"""NVIDIA's compiler and assembler, from the packages that `kernels/cuda/build` installs."""

import ctypes
import functools
import os
import re
import subprocess
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("purelib")) / "nvidia"


class BuildError(Exception):
    """A fault in the kernels or the request, with a message for whoever is editing them."""


@dataclass(frozen=True)
class Usage:
    """What one kernel takes on one architecture. Registers are per thread; the rest are bytes."""

    kernel: str
    architecture: int
    registers: int
    spilled: int
    stack: int
    static_shared: int
    dynamic_shared: int


@functools.cache
def nvrtc() -> ctypes.CDLL:
    folder = PACKAGES / "cuda_nvrtc" / "lib"
    # NVRTC opens its built-ins by name, which works only if they are already loaded.
    for builtins in folder.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(folder / "libnvrtc.so.12"))


def text_of(program: ctypes.c_void_p, part: str) -> str:
    size = ctypes.c_size_t()
    nvrtc()[f"nvrtcGet{part}Size"](program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    nvrtc()[f"nvrtcGet{part}"](program, buffer)
    return buffer.value.decode()


def compile_to_ptx(source: Path, options: list[str]) -> tuple[str, str]:
    """Returns the PTX and the compiler's warnings."""
    program = ctypes.c_void_p()
    text = source.read_text(encoding="utf-8").encode()
    if nvrtc().nvrtcCreateProgram(ctypes.byref(program), text, os.fsencode(source), 0, None, None):
        raise BuildError(f"NVRTC could not start on {source}")
    try:
        arguments = (ctypes.c_char_p * len(options))(*map(os.fsencode, options))
        failed = nvrtc().nvrtcCompileProgram(program, len(options), arguments)
        log = text_of(program, "ProgramLog").strip()
        if failed:
            raise BuildError(f"{source} does not compile:\n{log}")
        return text_of(program, "PTX"), log
    finally:
        nvrtc().nvrtcDestroyProgram(ctypes.byref(program))


def number_in(text: str, pattern: str) -> int:
    """Zero if there is none: both the assembler and the compiler leave zeros out."""
    found = re.search(pattern, text)
    return int(found[1]) if found else 0


def assemble(name: str, ptx: str, architecture: int) -> list[Usage]:
    """Turns PTX into machine code, as a driver would, and reads the assembler's report."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{name}.ptx"
        path.write_text(ptx, encoding="utf-8")
        ptxas = PACKAGES / "cuda_nvcc" / "bin" / "ptxas"
        command = [str(ptxas), "--verbose", f"--gpu-name=sm_{architecture}", path.name]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BuildError(f"{name} does not assemble for sm_{architecture}:\n{result.stderr}")

    usages = []
    for entry in (result.stdout + result.stderr).split("Compiling entry function '")[1:]:
        kernel, report = entry.split("'", 1)
        usages.append(
            Usage(
                kernel,
                architecture,
                registers=number_in(report, r"Used (\d+) registers"),
                spilled=number_in(report, r"(\d+) bytes spill stores"),
                stack=number_in(report, r"(\d+) bytes stack frame"),
                static_shared=number_in(report, r"(\d+) bytes smem"),
                dynamic_shared=number_in(ptx, rf"\b{kernel}_shared_bytes = (\d+);"),
            )
        )
    return usages
