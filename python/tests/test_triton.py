import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import wavesmith
import wavesmith.triton

wavesmith.triton.install()

TYPES = {"float16": "*fp16", "float32": "*fp32"}


@triton.jit
def matmul(a, b, out, N: tl.constexpr, K: tl.constexpr):
    lines, steps = tl.arange(0, N), tl.arange(0, 32)
    total = tl.zeros((N, N), tl.float32)
    for k in range(0, K, 32):
        left = tl.load(a + lines[:, None] * K + k + steps[None, :])
        total += tl.dot(left, tl.load(b + (k + steps[:, None]) * N + lines[None, :]))
    tl.store(out + lines[:, None] * N + lines[None, :], total)


@triton.jit
def softmax(x, out, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * WIDTH + columns, columns < WIDTH
    row = tl.load(x + at, inside, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), inside)


@triton.jit
def attention(q, k, v, out, N: tl.constexpr):
    lines = tl.arange(0, N)
    at = lines[:, None] * N + lines[None, :]
    scores = tl.dot(tl.load(q + at), tl.trans(tl.load(k + at)))
    scores = tl.where(lines[:, None] >= lines[None, :], scores, -float("inf"))
    powers = tl.exp(scores - tl.max(scores, 1)[:, None])
    weighted = tl.dot(powers.to(tl.float16), tl.load(v + at))
    tl.store(out + at, weighted / tl.sum(powers, 1)[:, None])


@pytest.fixture(params=[("gfx1100", 32), ("gfx942", 64)], ids=lambda target: target[0])
def launch(request, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    target = GPUTarget("hip", *request.param)

    def launch(kernel, groups, arrays, **constants):
        types = [TYPES[array.dtype.name] for array in arrays] + ["constexpr"] * len(constants)
        signature = dict(zip(kernel.arg_names, types, strict=True))
        built = triton.compile(triton.compiler.ASTSource(kernel, signature, constants), target)
        assert b"LLD" not in built.asm["hsaco"]
        size, lds = built.metadata.num_warps * target.warp_size, built.metadata.shared
        # Triton adds two pointers of its own, for scratch memory and for profiling.
        arguments = [*arrays, None, None]
        wavesmith.run(
            built.asm["hsaco"], groups, size, arguments, kernel=built.name, dynamic_lds=lds
        )

    return launch


def normal(*shape):
    return np.random.default_rng(shape).normal(0, 0.5, shape).astype("float16")


def softmax_of(x):
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def test_matmul(launch):
    a, b, out = normal(64, 96), normal(96, 64), np.zeros((64, 64), "float32")
    launch(matmul, 1, [a, b, out], N=64, K=96)
    np.testing.assert_allclose(out, a.astype("float32") @ b.astype("float32"), atol=1e-4)


def test_softmax(launch):
    x, out = normal(3, 300).astype("float32"), np.zeros((3, 300), "float32")
    launch(softmax, 3, [x, out], WIDTH=300, BLOCK=512)
    np.testing.assert_allclose(out, softmax_of(x), rtol=1e-5)


def test_attention(launch):
    (q, k, v), out = normal(3, 32, 32), np.zeros((32, 32), "float32")
    launch(attention, 1, [q, k, v, out], N=32)
    scores = np.where(np.tri(32), q.astype("float32") @ k.T.astype("float32"), -np.inf)
    np.testing.assert_allclose(out, softmax_of(scores) @ v, atol=2e-3)
