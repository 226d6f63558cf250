//! Rules of the CDNA matrix units. Lists of figures run over a first of 2, 4, 8 and 16 passes.

use super::case::*;
use super::operands::*;
use super::{Rule, rule};
use crate::effects::Role;
use crate::processors::{Processors, on};

const GFX908: Processors = on!(GFX908);
const GFX90A: Processors = on!(GFX90A);
const GFX942: Processors = on!(GFX942);
const GFX950: Processors = on!(GFX950);
const CDNA3: Processors = on!(CDNA3);
const CDNA2_ON: Processors = on!(GFX90A | CDNA3);

const AS_C: &[Link] = &[vector(WRITE, Role::ACCUMULATOR)];
const AS_A_OR_B: &[Link] = &[vector(WRITE, Role::FACTOR)];
const ANY_USE: &[Link] = &[vector(WRITE, TOUCH)];
const OVERWRITE: &[Link] = &[vector(WRITE, WRITE)];
const C_OVERWRITE: &[Link] = &[vector(Role::ACCUMULATOR, WRITE)];

const NOT_MATRIX: Pattern = is!(VECTOR, except MFMA);
const PLAIN_VALU: Pattern = is!(VALU, except MFMA);

/// `second` takes as C a range that overlaps the first's result without being the same.
const fn overlapping_c(first: Pattern, second: Pattern) -> Case {
    case(CDNA2_ON, first, second).through(AS_C).when(ranges_differ).until_overwritten()
}

const XDL_C_XDL: Case = overlapping_c(is!(XDL), is!(XDL));
const XDL_C_GEMM: Case = overlapping_c(is!(XDL), is!(SGEMM | DGEMM));
const DGEMM_C: Case = overlapping_c(is!(DGEMM), is!(SGEMM | DGEMM));
const XDL_FACTOR: Case = case(CDNA2_ON, is!(XDL), is!(MFMA)).through(AS_A_OR_B);
const DGEMM_FACTOR: Case = case(CDNA2_ON, is!(DGEMM), is!(MFMA)).through(AS_A_OR_B);
const XDL_USE: Case = case(CDNA2_ON, is!(XDL), NOT_MATRIX).through(ANY_USE);
const DGEMM_READ: Case = case(CDNA2_ON, is!(DGEMM), PLAIN_VALU).through(VECTOR_RESULT);

pub(super) const RULES: &[Rule] = &[
    rule(
        "mai908-valu-exec",
        "a VALU instruction writes EXEC",
        "an MFMA or `v_accvgpr_write` follows",
        &[case(GFX908, is!(VALU, with WRITES_EXEC), is!(MFMA | ACC_WRITE)).states(4)],
    ),
    rule(
        "mai908-valu-vgpr",
        "a VALU instruction writes a VGPR",
        "an MFMA or `v_accvgpr_write` reads it",
        &[case(GFX908, is!(VALU, except MFMA | ACC_WRITE), is!(MFMA | ACC_WRITE))
            .through(VECTOR_RESULT)
            .states(2)],
    ),
    rule(
        "mai908-mfma-srcc",
        "an MFMA writes AGPRs",
        "an MFMA's C overlaps them without being the same range",
        &[overlapping_c(is!(MFMA), is!(MFMA)).on(GFX908).states(2)],
    ),
    rule(
        "mai908-mfma-srcab",
        "an MFMA writes AGPRs",
        "an MFMA reads them as A or B",
        &[case(GFX908, is!(MFMA), is!(MFMA)).through(AS_A_OR_B).states(4)],
    ),
    rule(
        "mai908-mfma-accread",
        "an MFMA writes AGPRs",
        "`v_accvgpr_read` reads one",
        &[case(GFX908, is!(MFMA), is!(ACC_READ))
            .through(VECTOR_RESULT)
            .states_by_passes([4, 10, 10, 18])],
    ),
    rule(
        "mai908-mfma-accwrite",
        "an MFMA writes AGPRs",
        "`v_accvgpr_write` overwrites one",
        &[case(GFX908, is!(MFMA), is!(ACC_WRITE))
            .through(OVERWRITE)
            .states_by_passes([1, 7, 7, 15])],
    ),
    rule(
        "mai908-srcc-accwrite",
        "an MFMA reads AGPRs as C",
        "`v_accvgpr_write` overwrites one",
        &[case(GFX908, is!(MFMA), is!(ACC_WRITE))
            .through(C_OVERWRITE)
            .states_by_passes([0, 5, 5, 13])],
    ),
    rule(
        "mai908-accwrite-mfma",
        "`v_accvgpr_write` writes an AGPR",
        "an MFMA reads it",
        &[
            case(GFX908, is!(ACC_WRITE), is!(MFMA)).through(AS_C).states(1).label("as C"),
            case(GFX908, is!(ACC_WRITE), is!(MFMA)).through(AS_A_OR_B).states(3).label("as A or B"),
        ],
    ),
    rule(
        "mai908-accwrite-accread",
        "`v_accvgpr_write` writes an AGPR",
        "`v_accvgpr_read` reads it",
        &[case(GFX908, is!(ACC_WRITE), is!(ACC_READ)).through(VECTOR_RESULT).states(3)],
    ),
    rule(
        "mai908-accread-memory",
        "`v_accvgpr_read` writes a VGPR",
        "a memory instruction reads it",
        &[case(GFX908, is!(ACC_READ), is!(VMEM | DS)).through(VECTOR_RESULT).states(2)],
    ),
    rule(
        "mai908-valu-acc-memory",
        "a VALU instruction writes a VGPR, and an AGPR move comes next",
        "a memory instruction reads that VGPR",
        &[case(GFX908, is!(VALU, except MFMA | ACC_READ | ACC_WRITE), is!(VMEM | DS))
            .via(is!(ACC_READ | ACC_WRITE))
            .through(VECTOR_RESULT)
            .states(2)],
    ),
    rule(
        "mfma-after-valu-exec",
        "a VALU instruction writes EXEC",
        "an MFMA follows",
        &[case(CDNA2_ON, is!(VALU, with WRITES_EXEC), is!(MFMA)).states(4)],
    ),
    rule(
        "mfma-after-valu-vgpr",
        "a VALU instruction writes a vector register",
        "an MFMA reads it",
        &[case(CDNA2_ON, is!(VALU, with WRITES_VECTOR, except MFMA | DOT), is!(MFMA))
            .through(VECTOR_RESULT)
            .states(2)],
    ),
    rule(
        "mfma-same-srcc",
        "a 2-pass MFMA writes its result",
        "an MFMA takes exactly that range as C",
        &[case(CDNA3, is!(XDL | SGEMM), is!(MFMA))
            .through(AS_C)
            .when(ranges_match)
            .states_by_passes([2, 0, 0, 0])],
    )
    .note("The CDNA3 manual asks for none where an SGEMM feeds an XDL instruction."),
    rule(
        "dgemm-same-srcc",
        "a 4x4 DGEMM writes its result",
        "a DGEMM takes exactly that range as C",
        &[case(CDNA2_ON, is!(DGEMM), is!(DGEMM))
            .through(AS_C)
            .when(ranges_match)
            .states_by_passes([4, 4, 0, 0])],
    ),
    rule(
        "xdl-srcc-xdl",
        "an XDL instruction writes its result",
        "an XDL instruction's C overlaps it without being the same range",
        &[
            XDL_C_XDL.on(GFX90A).states_by_passes([2, 8, 8, 16]),
            XDL_C_XDL.on(GFX942).states_by_passes([3, 5, 9, 17]),
            XDL_C_XDL.on(GFX950).states_by_passes([4, 6, 10, 18]),
        ],
    ),
    rule(
        "xdl-srcc-gemm",
        "an XDL instruction writes its result",
        "an SGEMM's or DGEMM's C overlaps it without being the same range",
        &[
            XDL_C_GEMM.on(GFX90A).states_by_passes([3, 9, 9, 17]),
            XDL_C_GEMM.on(GFX942).states_by_passes([3, 5, 9, 17]),
            XDL_C_GEMM.on(GFX950).states_by_passes([3, 6, 10, 18]),
        ],
    ),
    rule(
        "sgemm-srcc",
        "an SGEMM writes its result",
        "an SGEMM's or DGEMM's C overlaps it without being the same range",
        &[
            overlapping_c(is!(SGEMM), is!(SGEMM | DGEMM)).on(CDNA3).states_by_passes([2, 4, 8, 16]),
            overlapping_c(is!(SGEMM), is!(XDL))
                .on(GFX942)
                .states_by_passes([2, 4, 8, 16])
                .label("an XDL instruction's C")
                .disputed("the CDNA3 manual"),
        ],
    ),
    rule(
        "dgemm-srcc",
        "a DGEMM writes its result",
        "an SGEMM's or DGEMM's C overlaps it without being the same range",
        &[
            DGEMM_C.on(on!(GFX90A | GFX942)).states_by_passes([4, 4, 9, 9]),
            DGEMM_C.on(GFX950).states_by_passes([4, 4, 17, 17]),
        ],
    ),
    rule(
        "xdl-srcab",
        "an XDL instruction writes its result",
        "an MFMA reads it as A, B, index or scale",
        &[
            XDL_FACTOR.on(GFX90A).states_by_passes([5, 11, 11, 19]),
            XDL_FACTOR.on(GFX942).states_by_passes([5, 7, 11, 19]),
            XDL_FACTOR.on(GFX950).states_by_passes([5, 8, 12, 20]),
        ],
    ),
    rule(
        "sgemm-srcab",
        "an SGEMM writes its result",
        "an MFMA reads it as A, B, index or scale",
        &[case(CDNA3, is!(SGEMM), is!(MFMA)).through(AS_A_OR_B).states_by_passes([4, 6, 10, 18])],
    ),
    rule(
        "dgemm-srcab",
        "a DGEMM writes its result",
        "an MFMA reads it as A, B, index or scale",
        &[
            DGEMM_FACTOR.on(on!(GFX90A | GFX942)).states_by_passes([6, 6, 11, 11]),
            DGEMM_FACTOR.on(GFX950).states_by_passes([6, 6, 19, 19]),
        ],
    ),
    rule(
        "xdl-result-use",
        "an XDL instruction writes its result",
        "a VALU, memory or export instruction reads or writes it",
        &[
            XDL_USE.on(GFX90A).states_by_passes([5, 11, 11, 19]),
            XDL_USE.on(GFX942).states_by_passes([5, 7, 11, 19]),
            XDL_USE.on(GFX950).states_by_passes([5, 8, 12, 20]),
        ],
    ),
    rule(
        "sgemm-result-use",
        "an SGEMM writes its result",
        "a VALU, memory or export instruction reads or writes it",
        &[case(CDNA3, is!(SGEMM), NOT_MATRIX).through(ANY_USE).states_by_passes([4, 6, 10, 18])],
    ),
    rule(
        "dgemm-valu-read",
        "a DGEMM writes its result",
        "a VALU instruction reads it",
        &[
            DGEMM_READ.on(on!(GFX90A | GFX942)).states_by_passes([6, 6, 11, 11]),
            DGEMM_READ.on(GFX950).states_by_passes([6, 6, 19, 19]),
        ],
    ),
    rule(
        "dgemm-memory-read",
        "a DGEMM writes its result",
        "a memory or export instruction reads it",
        &[case(CDNA2_ON, is!(DGEMM), is!(VMEM | DS | EXPORT))
            .through(VECTOR_RESULT)
            .states_by_passes([9, 9, 18, 18])],
    ),
    rule(
        "dgemm-overwrite",
        "a DGEMM writes its result",
        "a VALU or memory instruction overwrites it",
        &[
            case(CDNA2_ON, is!(DGEMM), NOT_MATRIX)
                .through(OVERWRITE)
                .states_by_passes([6, 6, 11, 11]),
            case(GFX950, is!(DGEMM), PLAIN_VALU)
                .through(OVERWRITE)
                .states_by_passes([6, 6, 19, 19])
                .disputed("the CDNA4 manual"),
        ],
    ),
    rule(
        "xdl-srcc-overwrite",
        "an XDL instruction reads registers as C",
        "a VALU or memory instruction overwrites one",
        &[case(CDNA2_ON, is!(XDL), NOT_MATRIX)
            .through(C_OVERWRITE)
            .states_by_passes([1, 3, 7, 15])],
    ),
    rule(
        "dgemm-fma64",
        "a DGEMM starts",
        "`v_fma_f64` or `v_fmac_f64` follows, on any registers",
        &[case(CDNA2_ON, is!(DGEMM), is!(FMA64)).states(2)],
    ),
    rule(
        "valu-dgemm-memory",
        "a VALU instruction writes a vector register, and a DGEMM comes next",
        "a memory instruction reads that register",
        &[case(GFX90A, PLAIN_VALU, is!(VMEM | DS))
            .via(is!(DGEMM))
            .through(VECTOR_RESULT)
            .states(2)],
    ),
    rule(
        MFMA_PADDING,
        "an MFMA starts",
        "the next MFMA follows, on any registers",
        &[described(
            on!(GFX908 | GFX90A | CDNA3),
            "`s_nop`, up to passes × ratio / 100 wait states",
        )],
    )
    .note(
        "Tuning, not correctness: spacing MFMAs out evens the power draw where two or more waves \
         share a SIMD. It is off unless `--mfma-padding-ratio` is above 0.",
    ),
];

pub(crate) const MFMA_PADDING: &str = "mfma-padding";

/// The row that `--mfma-padding-ratio` asks for.
pub(crate) fn padding(ratio: u8) -> Case {
    let states = [2, 4, 8, 16].map(|passes: u32| (passes * u32::from(ratio.min(100)) / 100) as u8);
    case(on!(GFX908 | GFX90A | CDNA3), is!(MFMA), is!(MFMA))
        .states_by_passes(states)
        .until(const { &[is!(MFMA)] })
}
