"""Makes Triton turn its LLVM IR into AMD code objects with wavesmith."""

import re
from typing import Any

from . import __version__, assemble, compile
from ._versions import require

SUPPORTED = ("3.7.1",)


def install() -> None:
    """Takes over the `amdgcn` and `hsaco` stages. Call it before the first kernel is compiled."""
    require("triton", SUPPORTED)
    from triton.backends.amd.compiler import HIPBackend

    if HIPBackend.make_hsaco is _make_hsaco:
        return
    own_hash = HIPBackend.hash
    HIPBackend.hash = lambda self: f"{own_hash(self)}-wavesmith-{__version__}"
    HIPBackend.make_amdgcn = staticmethod(_make_amdgcn)
    HIPBackend.make_hsaco = staticmethod(_make_hsaco)


def _features(options: Any) -> str:
    return f"+wavefrontsize{options.warp_size}"


def _make_amdgcn(ir: str, metadata: dict[str, Any], options: Any) -> str:
    listing = compile(ir, options.arch, mattr=_features(options), filetype="asm").decode()
    (metadata["name"],) = re.findall(r"^\s*\.amdhsa_kernel (\S+)", listing, re.MULTILINE)
    return listing


def _make_hsaco(listing: str, metadata: dict[str, Any], options: Any) -> bytes:
    return assemble(listing, options.arch, mattr=_features(options))
