"""Compiles every Triton kernel for an A100 and an H100, which needs no GPU."""

import itertools

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from cuda_ops import propagation, warp

VARIANTS = [
    (warp.warp_kernel, {"WRITES": writes, "TAPS": taps, "PIXELS": 32, "CHANNELS": 32})
    for writes, taps in itertools.product(("vectors", "weights", "maps"), (1, 4))
] + [
    (kernel, {"BLOCK": 256})
    for kernel in (propagation.sweep_kernel, propagation.sweep_backward_kernel)
]

for (kernel, constants), capability in itertools.product(VARIANTS, (80, 90)):
    signature = {
        name: "constexpr"
        if name in constants
        else "i32"
        if kind is int
        else "*i32"
        if name == "index"
        else "*fp32"
        for name, kind in kernel.fn.__annotations__.items()
        if name != "return"
    }
    compiled = triton.compile(
        ASTSource(kernel, signature, constants), GPUTarget("cuda", capability, 32), {"num_warps": 8}
    )
    print(kernel.__name__, f"sm_{capability}", len(compiled.asm["cubin"]))
