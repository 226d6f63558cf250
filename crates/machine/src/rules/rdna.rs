//! Rules of gfx10 to gfx12.5.

use super::case::*;
use super::operands::*;
use super::{Rule, rule};
use crate::effects::{Role, class};
use crate::processors::{Processors, on};

const ACO: &str = "Mesa's ACO";
const GFX10_1: Processors = on!(GFX10_1);
const GFX12_0: Processors = on!(GFX12_0);
const GFX12_5: Processors = on!(GFX12_5);
const LDS_PARAMS: Processors = on!(GFX11 | GFX12_0);

const VM_VSRC: Remedy = Remedy::Dep(class!(DEP_VM_VSRC));
const VA_VDST: Remedy = Remedy::Dep(class!(DEP_VA_VDST));
const SA_SDST: Remedy = Remedy::Dep(class!(DEP_SA_SDST));
const VA_SDST: Remedy = Remedy::Dep(class!(DEP_VA_SDST));
const VA_VCC: Remedy = Remedy::Dep(class!(DEP_VA_VCC));

/// These wait for every VALU result by themselves.
const VALU_DRAINED: &[Pattern] = &[is!(VMEM | DS | EXPORT | DEP_VA_VDST)];
const SOURCES_READ: &[Pattern] = &[is!(VALU | WAIT_ALL | DEP_VM_VSRC)];
const SCALAR_WRITER: Pattern = is!(SALU | SMEM, with WRITES_SCALAR);
const ALU_READER: Pattern = is!(SALU | VALU, with READS_SCALAR);
const VALU_READER: Pattern = is!(VALU, with READS_SCALAR);

const LDS_SIDE: Pattern = is!(DS | LDS_DMA);
const MEMORY_SIDE: Pattern = is!(VMEM, except FLAT | LDS_DMA);
const fn across_branch(first: Pattern, second: Pattern) -> Case {
    case(GFX10_1, first, second)
        .via(is!(BRANCH))
        .until(const { &[LDS_SIDE, MEMORY_SIDE, is!(WAIT_STORE_ZERO)] })
        .fix(Remedy::DrainStores)
}

const fn before_lds_load(first: Pattern) -> Case {
    case(LDS_PARAMS, first, is!(LDS_PARAM))
        .through(const { &[vector(TOUCH, WRITE)] })
        .after(Clock::Valus, 15)
        .until(VALU_DRAINED)
}

const MEMORY_THEN_LDS_LOAD: Case = case(LDS_PARAMS, is!(VMEM | DS), is!(LDS_PARAM))
    .through(&[vector(TOUCH, WRITE)])
    .until(&[is!(VALU | EXPORT | WAIT_ALL | DEP_VM_VSRC)]);

const fn marked_write(on: Processors, first: Pattern, second: Pattern, fix: Remedy) -> Case {
    case(on, first, second).through(SCALAR_RESULT).when(register_can_be_marked).fix(fix)
}
const fn mask_write(first: Pattern, fix: Remedy) -> Case {
    marked_write(on!(GFX11), first, ALU_READER, fix).only_with(Processors::WAVE64)
}
const SALU_WRITE: Pattern = is!(SALU, with WRITES_MARKED);
const VALU_SGPR_WRITE: Pattern = is!(VALU, with WRITES_MARKED, except WRITES_VCC);
const VALU_VCC_WRITE: Pattern = is!(VALU, with WRITES_MARKED | WRITES_VCC);
const DRAINS_SGPR_WRITES: Pattern = is!(SMEM | BUFFER | IMAGE);

const STRADDLE: Case = case(on!(GFX11), is!(VALU, with WRITES_VECTOR), is!(VALU))
    .only_with(Processors::WAVE64)
    .shape(Shape::Straddle)
    .via(is!(SALU, with WRITES_EXEC))
    .through(VECTOR_RESULT)
    .after(Clock::Valus, 5)
    .until(VALU_DRAINED)
    .fix(VA_VDST);

const WMMA_FACTOR: &[Link] = &[vector(WRITE, Role::FACTOR)];
const COEXECUTING: Case = case(GFX12_5, is!(XDL_WMMA), is!(VALU, except WMMA | TRANS))
    .through(&[vector(WRITE, TOUCH), vector(Role::FACTOR, WRITE)])
    .after_passes(Clock::Valus, [2, 4, 8, 16])
    .fix(Remedy::VectorNops);

pub(super) const RULES: &[Rule] = &[
    rule(
        "vmem-sgpr-scalar-write",
        "a vector memory or LDS instruction reads an SGPR, M0 or EXEC",
        "a scalar instruction overwrites it",
        &[
            case(GFX10_1, is!(VMEM | DS, with READS_SCALAR), SCALAR_WRITER)
                .through(&[scalar(READ, WRITE)])
                .until(SOURCES_READ)
                .fix(VM_VSRC),
            case(GFX10_1, is!(VMEM | DS, except CACHE_CONTROL), is!(SALU | SMEM, with WRITES_EXEC))
                .until(SOURCES_READ)
                .fix(VM_VSRC)
                .label("EXEC as the lane mask"),
        ],
    )
    .note("LLVM 22 misses the implicit write of EXEC by `s_*_saveexec`."),
    rule(
        "smem-sgpr-valu-write",
        "a scalar memory instruction reads an SGPR",
        "a VALU instruction overwrites it",
        &[case(GFX10_1, is!(SMEM), is!(VALU, with WRITES_SCALAR))
            .through(&[scalar(READ, WRITE)])
            .until(&[is!(WAIT_LGKM_ZERO), is!(SALU, except CONTROL | RARE)])
            .fix(Remedy::MoveToNull)],
    ),
    rule(
        "exec-read-cmpx",
        "an instruction outside the VALU reads EXEC",
        "a VALU instruction writes EXEC",
        &[
            case(GFX10_1, is!(NAMES_EXEC, except VALU), is!(VALU, with WRITES_EXEC))
                .until(&[is!(VALU, with WRITES_SCALAR), is!(DEP_SA_SDST)])
                .fix(SA_SDST),
            case(GFX10_1, is!(VMEM | DS | EXPORT), is!(VALU, with WRITES_EXEC))
                .until(&[is!(VALU, with WRITES_SCALAR), is!(DEP_SA_SDST)])
                .fix(SA_SDST)
                .label("EXEC as the lane mask")
                .disputed("LLVM; ACO counts named operands only"),
        ],
    ),
    rule(
        "lds-branch-vmem",
        "an LDS or vector memory access, and then a branch",
        "an access of the other kind follows",
        &[across_branch(LDS_SIDE, MEMORY_SIDE), across_branch(MEMORY_SIDE, LDS_SIDE)],
    )
    .note("The wait on the store counter is needed after loads too."),
    rule(
        "cmpx-permlane",
        "`v_cmpx` writes EXEC",
        "the next VALU instruction is a `v_permlane`",
        &[
            case(on!(GFX10_1 | GFX11 | GFX12), is!(VALU, with WRITES_EXEC), is!(PERMLANE))
                .until(&[is!(VALU, except V_NOP)])
                .fix(Remedy::SelfMove),
            case(on!(GFX10_3), is!(VALU, with WRITES_EXEC), is!(PERMLANE))
                .until(&[is!(VALU, except V_NOP)])
                .fix(Remedy::SelfMove)
                .disputed("the RDNA2 manual"),
        ],
    )
    .note("From gfx11 on, ACO and the manuals accept a `v_nop` between the two. LLVM does not."),
    rule(
        "nsa-buffer-offset",
        "an NSA image instruction of 16 bytes or more",
        "a buffer instruction has bit 1 or 2 of its offset set",
        &[case(GFX10_1, is!(LONG_NSA), is!(VMEM, with BUFFER))
            .when(second_offset_is_odd)
            .states(1)],
    ),
    rule(
        "fp-atomic-denorm-mode",
        "a floating-point atomic",
        "`s_denorm_mode` changes the mode",
        &[case(on!(GFX10), is!(FLOAT_ATOMIC), is!(RARE))
            .when(second_sets_denormals)
            .states(3)
            .until(&[is!(VALU | WAIT)])],
    ),
    rule(
        "writelane-nsa",
        "`v_writelane`",
        "an NSA image instruction follows",
        &[case(GFX10_1, is!(WRITE_LANE), is!(NSA)).states(1).disputed(ACO)],
    ),
    rule(
        "salu-exec-nsa",
        "an SALU instruction writes EXEC",
        "an NSA image instruction of 16 bytes or more follows",
        &[case(on!(GFX10), is!(SALU, with WRITES_EXEC), is!(LONG_NSA)).states(1).disputed(ACO)],
    ),
    rule(
        "smem-store-load",
        "a scalar store",
        "a scalar load from the same base",
        &[case(GFX10_1, is!(SMEM, with STORE), is!(SMEM, with LOAD))
            .through(&[scalar(Role::ADDRESS, Role::ADDRESS)])
            .until(&[is!(WAIT_LGKM_ZERO)])
            .fix(Remedy::DrainScalarLoads)
            .disputed("Mesa's notes on the instruction set")],
    ),
    rule(
        "branch-offset-3f",
        "",
        "a branch's offset field is 0x3f",
        &[described(GFX10_1, "`s_nop 0` after the branch")],
    )
    .note("Assemblers repair this by themselves, so it is reported in binaries only."),
    rule(
        "nsa-in-clause",
        "`s_clause` opens a clause",
        "an NSA image instruction stands inside it",
        &[described(GFX10_1, "end the clause sooner")],
    ),
    rule(
        "hard-clause",
        "`s_clause` opens a clause",
        "a wait, an SALU instruction, a branch, an export or a message stands inside it",
        &[described(on!(GFX10 | GFX11 | GFX12), "end the clause sooner")],
    ),
    rule(
        "valu-lds-direct",
        "a VALU instruction reads or writes a VGPR",
        "an LDS parameter or direct load writes it without waiting for that instruction",
        &[
            before_lds_load(is!(VALU)).when(load_outruns_valu).fix(Remedy::LoadWaitsForDistance),
            before_lds_load(is!(TRANS))
                .when(load_leaves_valus)
                .fix(Remedy::LoadWaitsForAllValus)
                .label("a transcendental first"),
            before_lds_load(is!(VALU))
                .via(is!(TRANS))
                .when(load_leaves_valus)
                .fix(Remedy::LoadWaitsForAllValus)
                .label("a transcendental between"),
        ],
    )
    .note("Transcendentals finish out of order, so no count but 0 says anything about them."),
    rule(
        "vmem-lds-direct",
        "a vector memory or LDS instruction reads or writes a VGPR",
        "an LDS parameter or direct load writes it",
        &[
            MEMORY_THEN_LDS_LOAD.on(on!(GFX11)).fix(VM_VSRC),
            MEMORY_THEN_LDS_LOAD
                .on(GFX12_0)
                .when(load_ignores_sources)
                .fix(Remedy::LoadWaitsForSources),
        ],
    ),
    rule(
        "partial-forward-exec",
        "two VALU instructions write VGPRs, with an SALU write of EXEC between them",
        "a VALU instruction reads both",
        &[
            STRADDLE.when(ranges_differ),
            STRADDLE.label("as the halves of one source too").disputed(ACO),
        ],
    )
    .note("Three VALU instructions between the two writes also prevent it."),
    rule(
        "trans-use",
        "a transcendental instruction writes a VGPR",
        "a VALU instruction reads it",
        &[case(on!(GFX11_0), is!(TRANS), is!(VALU))
            .through(VECTOR_RESULT)
            .after(Clock::Valus, 6)
            .after(Clock::Transcendentals, 2)
            .until(VALU_DRAINED)
            .fix(VA_VDST)],
    ),
    rule(
        "mask-write",
        "an instruction writes SGPRs that a VALU instruction has taken as a mask or carry-in",
        "an SALU or VALU instruction reads them",
        &[
            mask_write(SALU_WRITE, SA_SDST).until(&[is!(DEP_SA_SDST)]).label("after SALU"),
            mask_write(VALU_SGPR_WRITE, VA_SDST).until(&[is!(DEP_VA_SDST)]).label("after VALU"),
            mask_write(VALU_VCC_WRITE, VA_VCC).until(&[is!(DEP_VA_VCC)]).label("VCC after VALU"),
        ],
    ),
    rule(
        "valu-read-sgpr",
        "an instruction writes an SGPR of a pair that a VALU instruction has ever read",
        "an ALU instruction reads it",
        &[
            marked_write(GFX12_0, SALU_WRITE.except(class!(WRITES_VCC)), ALU_READER, SA_SDST)
                .until(&[is!(DEP_SA_SDST), DRAINS_SGPR_WRITES])
                .label("after SALU"),
            marked_write(GFX12_0, is!(SALU, with WRITES_MARKED | WRITES_VCC), ALU_READER, SA_SDST)
                .until(&[is!(DEP_SA_SDST | WRITES_VCC), DRAINS_SGPR_WRITES])
                .label("VCC after SALU"),
            marked_write(GFX12_0, VALU_SGPR_WRITE, VALU_READER, VA_SDST)
                .until(&[is!(DEP_VA_SDST), DRAINS_SGPR_WRITES, is!(SALU, with READS_MARKED_SGPR)])
                .label("VALU after VALU"),
            marked_write(GFX12_0, VALU_VCC_WRITE, VALU_READER, VA_VCC)
                .until(&[
                    is!(DEP_VA_VCC | WRITES_VCC),
                    DRAINS_SGPR_WRITES,
                    is!(SALU, with READS_MARKED_VCC),
                ])
                .label("VCC, VALU after VALU"),
        ],
    )
    .note(
        "A function, and the code after a call, must assume that every pair has been read. Only \
         4 `ds_nop` in a row (8 in wave64) make the hardware forget.",
    ),
    rule(
        "wmma-wmma",
        "a WMMA or SWMMAC writes its result",
        "the next VALU instruction is one that reads it as A, B or index",
        &[case(on!(GFX11 | GFX12), is!(WMMA), is!(WMMA))
            .through(WMMA_FACTOR)
            .after(Clock::Valus, 1)
            .fix(Remedy::VectorNops)],
    ),
    rule(
        "export-priority",
        "",
        "a run of exports ends without the priority sequence",
        &[described(
            on!(GFX11_5),
            "`s_setprio 0`, expcnt 0, two `s_nop 0`, `s_setprio 2`; priority 2 from the entry",
        )],
    )
    .note("Graphics shaders only. Just before `s_endpgm` the first and the nops are enough."),
    rule(
        "dealloc-vgprs-nop",
        "",
        "`s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)` has no `s_nop` directly before it",
        &[described(on!(GFX11 | GFX12_0), "`s_nop 0`")],
    ),
    rule(
        "halt-priority-getreg",
        "`s_sethalt` or `s_setprio`",
        "`s_getreg` reads the state that it changed",
        &[case(GFX12_0, is!(RARE), is!(GETREG))
            .when(state_change_then_read)
            .states(1)
            .disputed("the RDNA4 manual")],
    )
    .note("On gfx12.5 `getreg-wait-idle` covers this."),
    rule(
        "trans-coexec",
        "a transcendental instruction starts",
        "the next VALU instruction reads its result or overwrites its source",
        &[
            case(GFX12_5, is!(TRANS), is!(VALU, except TRANS))
                .through(&[vector(WRITE, READ), vector(READ, WRITE)])
                .after(Clock::Valus, 1)
                .fix(Remedy::VectorNops),
            case(GFX12_5, is!(TRANS), is!(TRANS))
                .through(&[vector(WRITE, READ), vector(READ, WRITE)])
                .after(Clock::Valus, 1)
                .fix(Remedy::VectorNops)
                .label("a transcendental second")
                .disputed("the CDNA5 manual"),
        ],
    ),
    rule(
        WMMA_COEXEC_WMMA,
        "a WMMA or SWMMAC writes its result",
        "another reads it as A, B or index",
        &[case(GFX12_5, is!(XDL_WMMA), is!(XDL_WMMA))
            .through(WMMA_FACTOR)
            .after_passes(Clock::Valus, [3, 5, 9, 17])
            .fix(Remedy::VectorNops)],
    )
    .note(
        "The figures run over: SWMMAC on floats; most WMMA and SWMMAC on iu8; WMMA on iu8 or \
         f8f6f4 with an 8-bit input. gfx1251 takes the third for floats and the fourth for the \
         rest. The f32 16x16x4 WMMA is exempt.",
    ),
    rule(
        WMMA_COEXEC_VALU,
        "a WMMA or SWMMAC starts",
        "a VALU instruction reads its result, or overwrites its result, A, B or index",
        &[
            COEXECUTING,
            Case { second: is!(TRANS), ..COEXECUTING }
                .label("a transcendental second")
                .disputed("LLVM after version 22"),
        ],
    )
    .note("The figures run as for `wmma-coexec-wmma`."),
    rule(
        "wmma-nop-hoist",
        "a WMMA before a loop",
        "a conflicting instruction inside the loop",
        &[described(GFX12_5, "the `v_nop`s go before the loop, if the loop holds no such WMMA")],
    )
    .note("This places the fix of the two co-execution rules. Nothing is reported under this id."),
    rule(
        "getreg-wait-idle",
        "",
        "`s_getreg` reads STATUS, STATE_PRIV or an exception flag register while the ALUs are busy",
        &[described(GFX12_5, "`s_wait_alu 0` before it")],
    )
    .note("The CDNA5 manual adds SCRATCH_BASE, which gives a warning."),
    rule(
        "xnack-state-idle",
        "",
        "an access to the XNACK state or mask register has no `s_wait_idle` before it",
        &[described(GFX12_5, "`s_wait_idle`").disputed("the CDNA5 manual")],
    ),
    rule(
        "async-barrier-arrive",
        "",
        "`ds_atomic_async_barrier_arrive_b64` lacks a wait for vm_vsrc on either side",
        &[described(GFX12_5, "`s_wait_alu depctr_vm_vsrc(0)` before and after it")],
    ),
    rule(
        "scratch-base-forward",
        "an instruction writes s102 or s103",
        "an instruction reads that half of the flat scratch base",
        &[case(GFX12_5, is!(SALU | VALU, with WRITES_SCALAR), is!(READS_SCRATCH_BASE))
            .when(shadows_scratch_base)
            .after(Clock::ScalarWrites, 10)
            .until(&[is!(DEP_SA_SDST, with DEP_VA_SDST)])
            .fix(Remedy::Dep(class!(DEP_SA_SDST | DEP_VA_SDST)))],
    ),
    rule(
        "setreg-mode-nops",
        "",
        "`s_setreg` writes MODE without two `v_nop` directly before it",
        &[described(GFX12_5, "two `v_nop`")],
    )
    .note("LLVM 22 pads only a write of bit 0 alone, so any other field gives a warning."),
    rule(
        "setreg-mode-vgpr-msb",
        "`s_setreg_imm32_b32` writes MODE, and with it the VGPR bank bits",
        "`s_set_vgpr_msb` follows, and is lost",
        &[case(GFX12_5, is!(SETREG), is!(RARE))
            .when(mode_literal_then_bank_switch)
            .states(1)
            .disputed("the CDNA5 manual and LLVM after version 22")],
    ),
    rule(
        "entry-unclaused-vmem",
        "",
        "a kernel's first vector memory instruction may stand in a clause",
        &[described(GFX12_5, "open with `global_wb` and `v_nop`")
            .disputed("LLVM after version 22")],
    ),
];

pub(crate) const WMMA_COEXEC_WMMA: &str = "wmma-coexec-wmma";
pub(crate) const WMMA_COEXEC_VALU: &str = "wmma-coexec-valu";
