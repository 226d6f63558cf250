"""The classes that tinygrad asks of a compiler and of a device."""

import time
from typing import Any

import numpy as np
from tinygrad.device import Compiled, CompileError, Compiler, Program, TinyELF
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.ops_python import PythonAllocator

from . import Argument, Error, compile, disassemble, run


class WavesmithCompiler(Compiler):
    """It has no cache key, so no code of LLVM or of another version is ever taken for its own."""

    def __init__(self, arch: str) -> None:
        super().__init__()
        self.arch = arch

    def compile(self, src: str) -> bytes:
        try:
            return compile(src, self.arch, mattr="+cumode")
        except Error as error:
            raise CompileError(str(error)) from error

    def disassemble(self, lib: bytes) -> None:
        print(disassemble(lib))


class WavesmithProgram(Program):
    def __init__(self, dev: "WavesmithDevice", obj: TinyELF) -> None:
        self.code, self.signature = obj.lib, obj.signature

    def __call__(
        self,
        *bufs: memoryview,
        global_size: tuple[int, ...] = (1, 1, 1),
        local_size: tuple[int, ...] = (1, 1, 1),
        vals: tuple[int, ...] = (),
        **_: Any,
    ) -> float:
        def argument(slot: int, size: int) -> Argument:
            if slot < len(bufs):
                return np.frombuffer(bufs[slot], np.uint8)
            return (vals[slot - len(bufs)] % (1 << 8 * size)).to_bytes(size, "little")

        started = time.perf_counter()
        args = [argument(slot, dtype.itemsize) for _, slot, dtype, _ in self.signature]
        run(self.code, global_size, local_size, args)
        return time.perf_counter() - started


class WavesmithDevice(Compiled):
    def __init__(self, device: str) -> None:
        allocator = PythonAllocator(self)
        super().__init__(device, allocator, [AMDLLVMRenderer], WavesmithProgram, arch="gfx1100")
