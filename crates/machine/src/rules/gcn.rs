//! Wait-state rules of gfx6 to gfx9, and the vector ALU rules that CDNA adds.

use super::case::*;
use super::operands::*;
use super::{Rule, rule};
use crate::effects::Role;
use crate::processors::{Processors, on};

const ACO: &str = "Mesa's ACO";
const ACO_AND_MANUALS: &str = "Mesa's ACO and the CDNA manuals";

const SCALAR_MEMORY_RUN: Case = case(on!(GFX8 | GFX9 | GFX10_1 | GFX12_5), is!(SMEM), is!(SMEM))
    .only_with(Processors::XNACK)
    .until(&[is!(UNITS, except SMEM)]);
const VECTOR_MEMORY_RUN: Case = case(on!(GFX8 | GFX9), is!(VMEM), is!(VMEM))
    .only_with(Processors::XNACK)
    .until(&[is!(UNITS, except VMEM)]);
const NEAR: Shape = Shape::Run { reach: 5 };
const FAR: Shape = Shape::Run { reach: FOREVER };
const WHOLE_RUN: &str = "the rule as stated; LLVM looks back only 5 instructions";

const VALU_SCALAR: Pattern = is!(VALU, with WRITES_SCALAR);
const VALU_VECTOR: Pattern = is!(VALU, with WRITES_VECTOR);
const VALU_EXEC: Pattern = is!(VALU, with WRITES_EXEC);
const SALU_M0: Pattern = is!(SALU, with WRITES_M0);
const STORE_DATA: &[Link] = &[vector(Role::DATA, WRITE)];

const WIDE_STORE: Case =
    case(on!(GFX7), is!(WIDE_STORE, except REGISTER_OFFSET | IMAGE), is!(VALU)).through(STORE_DATA);

pub(super) const RULES: &[Rule] = &[
    rule(
        "smem-soft-clause",
        "an unbroken run of scalar loads",
        "a scalar access that stores, or after which the run both reads and writes some register",
        &[SCALAR_MEMORY_RUN.shape(NEAR), SCALAR_MEMORY_RUN.shape(FAR).disputed(WHOLE_RUN)],
    )
    .note(
        "After a page fault the whole run is replayed, so its inputs must still be intact. Any \
         other instruction ends the run. Code built with `-xnack` is not affected.",
    ),
    rule(
        "vmem-soft-clause",
        "an unbroken run of vector memory loads",
        "a vector access that stores, or after which the run both reads and writes some register",
        &[VECTOR_MEMORY_RUN.shape(NEAR), VECTOR_MEMORY_RUN.shape(FAR).disputed(WHOLE_RUN)],
    )
    .note("The vector memory counterpart of `smem-soft-clause`."),
    rule(
        "valu-sgpr-smem",
        "a VALU instruction writes an SGPR",
        "a scalar memory instruction reads it",
        &[case(on!(GFX6), VALU_SCALAR, is!(SMEM)).through(SCALAR_RESULT).states(4)],
    ),
    rule(
        "salu-sgpr-smem-buffer",
        "an SALU instruction writes an SGPR",
        "`s_buffer_load` reads it",
        &[case(on!(GFX6), is!(SALU, with WRITES_SCALAR), is!(SMEM, with BUFFER))
            .through(SCALAR_RESULT)
            .states(4)],
    )
    .note("No manual gives the figure: it is what compilers use."),
    rule(
        "valu-sgpr-vmem",
        "a VALU instruction writes an SGPR, VCC or EXEC",
        "a vector memory instruction reads it",
        &[
            case(on!(GFX8 | GFX9), VALU_SCALAR, is!(VMEM)).through(SCALAR_RESULT).states(5),
            case(on!(GFX8 | GFX9), VALU_EXEC, is!(VMEM))
                .states(5)
                .label("EXEC as the lane mask")
                .disputed("LLVM; ACO counts named operands only"),
            case(on!(GFX6 | GFX7), VALU_SCALAR, is!(VMEM))
                .through(SCALAR_RESULT)
                .states(5)
                .disputed(ACO),
        ],
    ),
    rule(
        "vgpr-dpp",
        "an instruction writes a VGPR",
        "a DPP instruction reads it",
        &[
            case(on!(GFX8 | GFX9), VALU_VECTOR, is!(DPP))
                .through(&[vector(WRITE, Role::SHUFFLED)])
                .states(2),
            case(on!(GFX8 | GFX9), is!(WRITES_VECTOR), is!(DPP))
                .through(VECTOR_RESULT)
                .states(2)
                .label("any writer; any source, or the old value")
                .disputed("LLVM"),
        ],
    ),
    rule(
        "valu-exec-dpp",
        "a VALU instruction writes EXEC",
        "a DPP instruction follows",
        &[case(on!(GFX8 | GFX9), VALU_EXEC, is!(DPP)).states(5)],
    ),
    rule(
        "valu-vcc-div-fmas",
        "a VALU instruction writes VCC",
        "`v_div_fmas` reads it",
        &[case(on!(GCN), is!(VALU, with WRITES_VCC), is!(DIV_FMAS)).states(4)],
    ),
    rule(
        "setreg-getreg",
        "`s_setreg` writes a hardware register",
        "`s_getreg` reads that register",
        &[
            case(on!(GCN), is!(SETREG), is!(GETREG)).when(same_hardware_register).states(2),
            case(on!(GCN), is!(SETREG), is!(GETREG)).states(2).label("any register").disputed(ACO),
        ],
    ),
    rule(
        "setreg-setreg",
        "`s_setreg` writes a hardware register",
        "`s_setreg` writes that register again",
        &[
            case(on!(GFX6 | GFX7), is!(SETREG), is!(SETREG)).when(same_hardware_register).states(1),
            case(on!(GFX8 | GFX9), is!(SETREG), is!(SETREG)).when(same_hardware_register).states(2),
            case(on!(GCN), is!(SETREG), is!(SETREG)).states(2).label("any register").disputed(ACO),
        ],
    ),
    rule(
        "setreg-rfe",
        "`s_setreg` writes TRAPSTS",
        "`s_rfe_b64` returns from the trap",
        &[case(on!(GFX8 | GFX9), is!(SETREG), is!(RARE)).when(trap_status_then_return).states(1)],
    ),
    rule(
        "setreg-vskip-vector",
        "`s_setreg` writes MODE's VSKIP bit",
        "a vector instruction follows",
        &[case(on!(GCN), is!(SETREG), is!(VECTOR))
            .when(first_sets_vskip)
            .states(2)
            .disputed(ACO_AND_MANUALS)],
    ),
    rule(
        "setvskip-getreg",
        "`s_setvskip` changes MODE",
        "`s_getreg` reads MODE",
        &[case(on!(CDNA3), is!(RARE), is!(GETREG))
            .when(vskip_then_mode_read)
            .states(2)
            .disputed("the CDNA3 and CDNA4 manuals")],
    ),
    rule(
        "valu-zero-flag-read",
        "a VALU instruction writes VCC or EXEC",
        "a VALU instruction reads VCCZ or EXECZ as data",
        &[case(
            on!(GFX9),
            is!(WRITES_VCC | WRITES_EXEC, with VALU),
            is!(READS_ZERO_FLAG, with VALU),
        )
        .states(5)
        .disputed("the Vega, CDNA3 and CDNA4 manuals")],
    ),
    rule(
        "wide-store-data",
        "a store or atomic reads over 64 bits of data",
        "a VALU instruction overwrites that data",
        &[
            WIDE_STORE.on(on!(GFX7 | GFX8 | GFX900 | GFX908 | GFX90A)).states(1),
            WIDE_STORE.on(on!(CDNA3)).states(2),
            WIDE_STORE.on(on!(GFX6)).states(1).disputed(ACO),
            case(on!(GCN), is!(WIDE_STORE, with IMAGE), is!(VALU))
                .through(STORE_DATA)
                .when(first_has_short_descriptor)
                .states(1)
                .label("image store with a 128-bit descriptor")
                .disputed(ACO),
            case(
                on!(CDNA3),
                is!(WIDE_STORE, except REGISTER_OFFSET),
                is!(WRITES_VECTOR, except VALU),
            )
            .through(STORE_DATA)
            .states(1)
            .label("any other writer")
            .disputed("the CDNA3 and CDNA4 manuals"),
        ],
    )
    .note("A buffer store with a register in `soffset` falls under `wide-store-data-soffset`."),
    rule(
        "wide-store-data-soffset",
        "a buffer store with a register in `soffset` reads over 64 bits of data",
        "a VALU instruction overwrites that data",
        &[case(on!(CDNA3), is!(WIDE_STORE, with REGISTER_OFFSET), is!(VALU))
            .through(STORE_DATA)
            .states(1)],
    )
    .note(
        "LLVM 22 and the manuals ask for nothing here. LLVM added the wait state later, after \
         corrupt stores were seen on gfx950.",
    ),
    rule(
        "valu-sgpr-lane-select",
        "a VALU instruction writes an SGPR or VCC",
        "`v_readlane` or `v_writelane` picks its lane with it",
        &[case(on!(GCN), VALU_SCALAR, is!(READ_LANE | WRITE_LANE))
            .through(&[scalar(WRITE, Role::LANE_SELECT)])
            .states(4)],
    ),
    rule(
        "interp-readlane",
        "`v_interp` writes a VGPR",
        "`v_readlane` or `v_readfirstlane` reads it",
        &[case(on!(GFX6), is!(INTERP), is!(READ_LANE))
            .through(VECTOR_RESULT)
            .states(1)
            .disputed(ACO)],
    ),
    rule(
        "m0-message-gds",
        "an SALU instruction writes M0",
        "a message, `s_ttracedata`, or a GDS or GWS instruction reads it",
        &[
            case(on!(GFX8 | GFX9), SALU_M0, is!(MESSAGE | GDS)).states(1),
            case(on!(GFX6 | GFX7), SALU_M0, is!(MESSAGE | GDS)).states(1).disputed(ACO),
        ],
    ),
    rule(
        "m0-movrel-interp",
        "an SALU instruction writes M0",
        "`s_movrel`, `v_interp` or a `ds_*_addtid` access reads it",
        &[case(on!(GFX9), SALU_M0, is!(M0_INDEXED | INTERP)).states(1)],
    ),
    rule(
        "m0-lds-dma",
        "an SALU instruction writes M0",
        "a transfer between memory and LDS takes its LDS address from it",
        &[
            case(on!(GFX9), SALU_M0, is!(LDS_DMA, except BUFFER)).states(1),
            case(on!(GFX9), SALU_M0, is!(LDS_DMA, with BUFFER | STORE))
                .states(1)
                .label("a buffer store"),
            case(on!(GFX9), SALU_M0, is!(LDS_DMA, with BUFFER, except STORE))
                .states(1)
                .label("a buffer load")
                .disputed("LLVM; ACO leaves it out"),
        ],
    ),
    rule(
        "m0-lds-direct",
        "an SALU instruction writes M0",
        "an instruction reads `src_lds_direct`",
        &[case(on!(GFX9), SALU_M0, is!(READS_LDS_DIRECT)).states(1)],
    ),
    rule(
        "opaque-inline-asm",
        "a wide store or a partial write",
        "inline assembly touches those VGPRs",
        &[described(on!(GFX7 | GFX8 | GFX9), "that of the rule which the decoded text breaks")],
    )
    .note(
        "LLVM pads before inline assembly because it cannot see inside. wavesmith decodes the \
         text and applies every ordinary rule to it, so nothing is reported under this id.",
    ),
    rule(
        "trans-forward",
        "a transcendental instruction writes a VGPR",
        "another kind of VALU instruction reads it",
        &[case(on!(CDNA3), is!(TRANS), is!(VALU, except TRANS)).through(VECTOR_RESULT).states(1)],
    ),
    rule(
        "partial-write-forward",
        "a VALU instruction writes part of a VGPR",
        "a VALU instruction reads or writes that VGPR",
        &[case(on!(CDNA3), is!(PARTIAL_WRITE), is!(VALU))
            .through(&[vector(WRITE, TOUCH)])
            .states(1)],
    )
    .note(
        "A partial write is an SDWA `dst_sel` other than DWORD, an `op_sel` that picks the high \
         half, an 8-bit conversion into any byte but the first, or a stochastic 4-bit conversion.",
    ),
    rule(
        "valu-sgpr-valu",
        "a VALU instruction writes an SGPR or VCC",
        "a VALU instruction reads it",
        &[
            case(on!(CDNA3), VALU_SCALAR, is!(VALU, with READS_SCALAR))
                .through(SCALAR_RESULT)
                .when(second_is_not_carry_in)
                .until_overwritten()
                .states(2),
            case(on!(CDNA3), VALU_SCALAR, is!(VALU, with READS_SCALAR))
                .through(SCALAR_RESULT)
                .states(2)
                .label("as a carry-in, or after an SALU has overwritten it")
                .disputed("LLVM; the manuals say 0 for a carry-in"),
        ],
    )
    .note(
        "This covers the manuals' wait state between the two names of VCC too. No source says \
         that the mask of `v_cndmask` counts as a carry-in, so it is an error, though AMD's own \
         assembly kernels often leave it no gap.",
    ),
    rule(
        "valu-exec-lane",
        "a VALU instruction writes EXEC",
        "`v_readlane`, `v_readfirstlane` or `v_writelane` follows",
        &[case(on!(CDNA3), VALU_EXEC, is!(READ_LANE | WRITE_LANE)).states(4)],
    ),
    rule(
        "valu-vgpr-readlane",
        "a VALU instruction writes a VGPR",
        "`v_readlane` or `v_readfirstlane` reads it",
        &[case(on!(CDNA3), VALU_VECTOR, is!(READ_LANE)).through(VECTOR_RESULT).states(1)],
    ),
    rule(
        "cmpx-permlane-swap",
        "`v_cmpx` writes EXEC",
        "`v_permlane16_swap` or `v_permlane32_swap` follows",
        &[case(on!(GFX950), VALU_EXEC, is!(PERMLANE_SWAP)).states(4)],
    ),
    rule(
        "valu-vgpr-permlane-swap",
        "a VALU instruction writes a VGPR",
        "`v_permlane16_swap` or `v_permlane32_swap` swaps it",
        &[case(on!(GFX950), VALU_VECTOR, is!(PERMLANE_SWAP)).through(VECTOR_RESULT).states(2)],
    ),
    rule(
        "dot-read",
        "`v_dot` writes a VGPR",
        "a VALU, memory or export instruction reads it",
        &[case(on!(GFX90A | CDNA3), is!(DOT), is!(VECTOR, except MFMA))
            .through(VECTOR_RESULT)
            .when(is_not_same_accumulation)
            .states(3)],
    )
    .note("The same opcode may take the result as its accumulator at once."),
    rule(
        "dot-write",
        "`v_dot` writes a VGPR",
        "an instruction with another opcode writes it",
        &[case(on!(GFX90A | CDNA3), is!(DOT), is!(VECTOR, except MFMA))
            .through(&[vector(WRITE, WRITE)])
            .when(opcodes_differ)
            .states(3)],
    ),
    rule(
        "shift64-high-reg",
        "",
        "a 64-bit shift takes its amount from the last allocated VGPR, v(8k+7)",
        &[described(
            on!(GFX90A),
            "copy the amount into the destination, or swap it with another register",
        )],
    )
    .note("A VGPR counts as allocated if the function names it or a higher one."),
];
