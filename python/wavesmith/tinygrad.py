"""Makes tinygrad compile AMD kernels with wavesmith, and adds a device that emulates them."""

import importlib.util
import sys
from types import ModuleType
from typing import Any

from ._versions import require

SUPPORTED = ("0.14.0",)
_LLVM_MODULE = "tinygrad.runtime.support.compiler_llvm"


def install() -> None:
    """Replaces `AMDLLVMCompiler`, and adds the device `WAVESMITH`. Call it before using either."""
    require("tinygrad", SUPPORTED)
    from tinygrad.renderer.llvmir import AMDLLVMRenderer

    from . import _tinygrad_runtime as runtime

    if _LLVM_MODULE not in sys.modules:
        sys.modules[_LLVM_MODULE] = _deferred(_LLVM_MODULE)
    vars(sys.modules[_LLVM_MODULE])["AMDLLVMCompiler"] = runtime.WavesmithCompiler
    sys.modules["tinygrad.runtime.ops_wavesmith"] = runtime
    # tinygrad compiles in fresh processes, which rebuild the renderer from its pickle.
    AMDLLVMRenderer.__reduce__ = lambda self: (_renderer, (self.target,))


def _renderer(target: Any) -> Any:
    from tinygrad.renderer.llvmir import AMDLLVMRenderer

    install()
    return AMDLLVMRenderer(target)


def _deferred(name: str) -> ModuleType:
    """Importing the real module loads libLLVM, so that waits until something else in it is used."""
    spec = importlib.util.find_spec(name)
    assert spec is not None and spec.loader is not None
    loader, module = spec.loader, importlib.util.module_from_spec(spec)

    def load(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        del vars(module)["__getattr__"]
        loader.exec_module(module)
        install()
        return getattr(module, attribute)

    vars(module)["__getattr__"] = load
    return module
