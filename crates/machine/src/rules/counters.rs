//! Rules about wait counters, and about code that cannot be seen. `crate::waits` enforces most.

use super::case::described;
use super::{Rule, rule};
use crate::processors::{Processors, on};

const ALL: Processors = on!(GCN | GFX10 | GFX11 | GFX12);

pub(super) const WAITS: &[Rule] = &[
    rule(
        "missing-wait",
        "a memory instruction's result is still on its way",
        "an instruction reads or overwrites that register",
        &[described(ALL, "a wait on the access's counter")],
    )
    .note(
        "Scalar loads finish in any order, as do generic flat accesses up to gfx9, so only a wait \
         for 0 covers them. Up to gfx11 a load may overwrite the result of an earlier one of its \
         own kind. A counter that is full stalls the wave, which retires the oldest access. On gfx7 and gfx8 \
         `check` takes a flat access for a global one, as it cannot know the address.",
    ),
    rule(
        "source-overwritten",
        "an export, a GDS access, a gfx6 store or a gfx12.5 access has not read its sources yet",
        "an instruction overwrites one of them, or EXEC",
        &[described(ALL, "a wait on expcnt or xcnt")],
    ),
    rule(
        "call-boundary-wait",
        "the caller's, or the function's own, loads may be in flight",
        "a function uses a register before it has waited for all of them, or returns",
        &[described(ALL, "a wait for 0 on every counter but the store counter")],
    )
    .note("By the calling convention the callee waits, on entry and again before it returns."),
    rule(
        "smem-vccz",
        "a scalar load is, or was, in flight when VCC was last written",
        "a branch tests VCCZ",
        &[described(on!(GFX6 | GFX7), "lgkmcnt 0, then `s_mov_b64 vcc, vcc`")],
    ),
    rule(
        "partial-vcc-vccz",
        "an instruction writes one half of VCC",
        "a branch tests VCCZ",
        &[described(on!(GCN), "`s_mov_b64 vcc, vcc`")],
    ),
    rule(
        "system-store-waits",
        "memory accesses are in flight",
        "a store with system scope starts",
        &[described(on!(GFX12_0), "a wait for 0 on the load, store, sample, BVH and km counters")
            .disputed("LLVM, and not for atomic stores, which look the same")],
    ),
];

pub(super) const UNSEEN: &[Rule] = &[
    rule(
        "unknown-code",
        "any hazard is still open",
        "a call, a return or a jump leaves the function",
        &[described(ALL, "the open rule's own fix, before the jump").disputed("Mesa's ACO")],
    )
    .note(
        "LLVM takes every function boundary to be free of hazards, so nearly all compiled code \
         would draw this warning. It is reported under `--strict` only.",
    ),
    rule(
        "undecodable",
        "",
        "reachable bytes are no instruction of this processor",
        &[described(ALL, "none: check that the processor is the right one")],
    )
    .note("Nothing can be said about what follows, so the code does not count as clean."),
    rule(
        "unfollowed-jump",
        "",
        "a jump's target is not known",
        &[described(ALL, "none: hazards across the jump have to be checked by reading")],
    )
    .note("Calls and returns that follow the calling convention are not reported."),
];
