//! The names that stand for numbers in operands and modifiers.

use crate::Family::{self, *};
use crate::{Flags, Generation, Target};

/// A name, its number, and the first and last families that have it.
pub(super) struct Named(pub &'static str, pub u8, Family, Family);

impl Named {
    fn is_on(&self, target: Target) -> bool {
        (self.2..=self.3).contains(&target.family())
    }
}

pub(super) fn name_of(table: &[Named], number: u16, target: Target) -> Option<&'static str> {
    table
        .iter()
        .find(|named| u16::from(named.1) == number && named.is_on(target))
        .map(|named| named.0)
}

pub(super) fn number_of(table: &[Named], name: &str, target: Target) -> Option<u16> {
    table.iter().find(|named| named.0 == name && named.is_on(target)).map(|named| named.1.into())
}

/// Without `HW_REG_`. gfx12 prints the `WAVE_` names, and takes the others too.
pub(super) static HARDWARE_REGISTERS: &[Named] = &[
    Named("WAVE_MODE", 1, Gfx120, Gfx125),
    Named("WAVE_STATUS", 2, Gfx120, Gfx125),
    Named("WAVE_STATE_PRIV", 4, Gfx120, Gfx125),
    Named("WAVE_GPR_ALLOC", 5, Gfx120, Gfx125),
    Named("WAVE_LDS_ALLOC", 6, Gfx120, Gfx125),
    Named("WAVE_EXCP_FLAG_PRIV", 17, Gfx120, Gfx125),
    Named("WAVE_EXCP_FLAG_USER", 18, Gfx120, Gfx125),
    Named("WAVE_TRAP_CTRL", 19, Gfx120, Gfx125),
    Named("WAVE_SCRATCH_BASE_LO", 20, Gfx120, Gfx125),
    Named("WAVE_SCRATCH_BASE_HI", 21, Gfx120, Gfx125),
    Named("WAVE_HW_ID1", 23, Gfx120, Gfx125),
    Named("WAVE_HW_ID2", 24, Gfx120, Gfx125),
    Named("WAVE_SCHED_MODE", 26, Gfx120, Gfx125),
    Named("WAVE_DVGPR_ALLOC_LO", 31, Gfx120, Gfx125),
    Named("WAVE_DVGPR_ALLOC_HI", 32, Gfx120, Gfx125),
    Named("MODE", 1, Gfx6, Gfx115),
    Named("STATUS", 2, Gfx6, Gfx115),
    Named("TRAPSTS", 3, Gfx6, Gfx115),
    Named("HW_ID", 4, Gfx6, Gfx950),
    Named("GPR_ALLOC", 5, Gfx6, Gfx115),
    Named("LDS_ALLOC", 6, Gfx6, Gfx115),
    Named("IB_STS", 7, Gfx6, Gfx125),
    Named("PERF_SNAPSHOT_DATA", 10, Gfx120, Gfx125),
    Named("PERF_SNAPSHOT_PC_LO", 11, Gfx120, Gfx125),
    Named("PERF_SNAPSHOT_PC_HI", 12, Gfx120, Gfx125),
    Named("PERF_SNAPSHOT_DATA1", 15, Gfx120, Gfx125),
    Named("PERF_SNAPSHOT_DATA2", 16, Gfx120, Gfx125),
    Named("SH_MEM_BASES", 15, Gfx9, Gfx115),
    Named("TBA_LO", 16, Gfx9, Gfx103),
    Named("TBA_HI", 17, Gfx9, Gfx103),
    Named("TMA_LO", 18, Gfx9, Gfx103),
    Named("TMA_HI", 19, Gfx9, Gfx103),
    Named("PERF_SNAPSHOT_PC_LO", 18, Gfx110, Gfx115),
    Named("PERF_SNAPSHOT_PC_HI", 19, Gfx110, Gfx115),
    Named("XCC_ID", 20, Gfx942, Gfx950),
    Named("SQ_PERF_SNAPSHOT_DATA", 21, Gfx942, Gfx950),
    Named("SQ_PERF_SNAPSHOT_DATA1", 22, Gfx942, Gfx950),
    Named("SQ_PERF_SNAPSHOT_PC_LO", 23, Gfx942, Gfx950),
    Named("SQ_PERF_SNAPSHOT_PC_HI", 24, Gfx942, Gfx950),
    Named("FLAT_SCR_LO", 20, Gfx101, Gfx115),
    Named("FLAT_SCR_HI", 21, Gfx101, Gfx115),
    Named("XNACK_MASK", 22, Gfx101, Gfx101),
    Named("HW_ID1", 23, Gfx101, Gfx115),
    Named("HW_ID", 23, Gfx101, Gfx103),
    Named("HW_ID2", 24, Gfx101, Gfx115),
    Named("POPS_PACKER", 25, Gfx101, Gfx103),
    Named("PERF_SNAPSHOT_DATA", 27, Gfx110, Gfx115),
    Named("IB_STS2", 28, Gfx125, Gfx125),
    Named("SHADER_CYCLES", 29, Gfx103, Gfx115),
    Named("SHADER_CYCLES_LO", 29, Gfx120, Gfx125),
    Named("SHADER_CYCLES_HI", 30, Gfx120, Gfx125),
    Named("XNACK_STATE_PRIV", 33, Gfx125, Gfx125),
    Named("XNACK_MASK", 34, Gfx125, Gfx125),
];

pub(super) static MESSAGES: &[Named] = &[
    Named("MSG_INTERRUPT", 1, Gfx6, Gfx125),
    Named("MSG_GS", 2, Gfx6, Gfx103),
    Named("MSG_GS_DONE", 3, Gfx6, Gfx103),
    Named("MSG_HS_TESSFACTOR", 2, Gfx110, Gfx125),
    Named("MSG_DEALLOC_VGPRS", 3, Gfx110, Gfx125),
    Named("MSG_SAVEWAVE", 4, Gfx8, Gfx103),
    Named("MSG_STALL_WAVE_GEN", 5, Gfx9, Gfx115),
    Named("MSG_HALT_WAVES", 6, Gfx9, Gfx115),
    Named("MSG_ORDERED_PS_DONE", 7, Gfx9, Gfx103),
    Named("MSG_EARLY_PRIM_DEALLOC", 8, Gfx9, Gfx103),
    Named("MSG_GS_ALLOC_REQ", 9, Gfx9, Gfx125),
    Named("MSG_GET_DOORBELL", 10, Gfx9, Gfx103),
    Named("MSG_SAVEWAVE_HAS_TDM", 10, Gfx125, Gfx125),
    Named("MSG_GET_DDID", 11, Gfx101, Gfx103),
    Named("MSG_SYSMSG", 15, Gfx6, Gfx125),
    Named("MSG_RTN_GET_DOORBELL", 128, Gfx110, Gfx125),
    Named("MSG_RTN_GET_DDID", 129, Gfx110, Gfx125),
    Named("MSG_RTN_GET_TMA", 130, Gfx110, Gfx125),
    Named("MSG_RTN_GET_REALTIME", 131, Gfx110, Gfx125),
    Named("MSG_RTN_SAVE_WAVE", 132, Gfx110, Gfx125),
    Named("MSG_RTN_GET_TBA", 133, Gfx110, Gfx125),
    Named("MSG_RTN_GET_TBA_TO_PC", 134, Gfx110, Gfx125),
    Named("MSG_RTN_GET_SE_AID_ID", 135, Gfx120, Gfx125),
    Named("MSG_RTN_GET_CLUSTER_BARRIER_STATE", 136, Gfx125, Gfx125),
];

pub(super) static MESSAGE_OPERATIONS: &[Named] = &[
    Named("GS_OP_NOP", 0, Gfx6, Gfx103),
    Named("GS_OP_CUT", 1, Gfx6, Gfx103),
    Named("GS_OP_EMIT", 2, Gfx6, Gfx103),
    Named("GS_OP_EMIT_CUT", 3, Gfx6, Gfx103),
    Named("SYSMSG_OP_ECC_ERR_INTERRUPT", 1, Gfx6, Gfx125),
    Named("SYSMSG_OP_REG_RD", 2, Gfx6, Gfx125),
    Named("SYSMSG_OP_HOST_TRAP_ACK", 3, Gfx6, Gfx8),
    Named("SYSMSG_OP_TTRACE_PC", 4, Gfx6, Gfx125),
];

/// The one-word modifiers, in the order in which they are written.
pub(super) static FLAGS: [(&str, Flags); 25] = [
    ("unorm", Flags::UNORM),
    ("glc", Flags::GLC),
    ("slc", Flags::SLC),
    ("dlc", Flags::DLC),
    ("scc", Flags::SCC),
    ("scale_offset", Flags::SCALE_OFFSET),
    ("nv", Flags::NV),
    ("r128", Flags::R128),
    ("a16", Flags::A16),
    ("lds", Flags::LDS),
    ("tfe", Flags::TFE),
    ("lwe", Flags::LWE),
    ("da", Flags::DA),
    ("d16", Flags::D16),
    ("gds", Flags::GDS),
    ("done", Flags::DONE),
    ("compr", Flags::COMPR),
    ("vm", Flags::VM),
    ("row_en", Flags::ROW_EN),
    ("high", Flags::HIGH),
    ("matrix_a_reuse", Flags::MATRIX_A_REUSE),
    ("matrix_b_reuse", Flags::MATRIX_B_REUSE),
    ("idxen", Flags::IDXEN),
    ("offen", Flags::OFFEN),
    ("addr64", Flags::ADDR64),
];
/// What gfx942 and gfx950 call the cache bits of vector memory.
pub(super) static SCOPE_FLAGS: [(&str, Flags); 3] =
    [("sc0", Flags::SC0), ("nt", Flags::NT), ("sc1", Flags::SC1)];

pub(super) static FLOATS: [&str; 9] =
    ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
pub(super) static SELECTS: [&str; 7] =
    ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
pub(super) static UNUSED: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];
pub(super) static SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];
/// Without `TH_LOAD_`, `TH_STORE_` or `TH_ATOMIC_`. At system scope, hint 3 of a load or store is `BYPASS`.
pub(super) static LOAD_HINTS: [&str; 8] =
    ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", "RESERVED"];
pub(super) static STORE_HINTS: [&str; 8] =
    ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"];
pub(super) static ATOMIC_HINTS: [&str; 8] =
    ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "RESERVED", "CASCADE_NT", "RESERVED"];
/// Without `SQ_RSRC_IMG_`.
pub(super) static DIMS: [&str; 8] =
    ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
pub(super) static PARAMETERS: [&str; 3] = ["p10", "p20", "p0"];
pub(super) static INDEX_MODES: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];
pub(super) static DELAYS: [&str; 12] = [
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
pub(super) static SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];
pub(super) static MATRIX_FORMATS: [&str; 5] =
    ["MATRIX_FMT_FP8", "MATRIX_FMT_BF8", "MATRIX_FMT_FP6", "MATRIX_FMT_BF6", "MATRIX_FMT_FP4"];
pub(super) static SCALE_ROWS: [&str; 2] = ["MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"];
pub(super) static SCALE_FORMATS: [&str; 3] =
    ["MATRIX_SCALE_FMT_E8", "MATRIX_SCALE_FMT_E5M3", "MATRIX_SCALE_FMT_E4M3"];

/// A prefix, the first target that has it, and how many do. A lone target has no number after it.
pub(super) static EXPORT_TARGETS: [(&str, u16, u16); 7] = [
    ("mrtz", 8, 1),
    ("null", 9, 1),
    ("prim", 20, 1),
    ("mrt", 0, 8),
    ("pos", 12, 5),
    ("dual_src_blend", 21, 2),
    ("param", 32, 32),
];

/// Without `BUF_DATA_FORMAT_`.
pub(super) static DATA_FORMATS: [&str; 16] = [
    "INVALID",
    "8",
    "16",
    "8_8",
    "32",
    "16_16",
    "10_11_11",
    "11_11_10",
    "10_10_10_2",
    "2_10_10_10",
    "8_8_8_8",
    "32_32",
    "16_16_16_16",
    "32_32_32",
    "32_32_32_32",
    "RESERVED_15",
];
/// Without `BUF_NUM_FORMAT_`.
pub(super) static NUMBER_FORMATS: [&str; 8] =
    ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT"];

/// From gfx10 one number covers both formats: it counts, from 1, the pairs that exist.
pub(super) fn unified_formats(target: Target) -> impl Iterator<Item = (usize, usize)> {
    const INTEGERS: u8 = 0b0011_1111;
    const ALL: u8 = 0b1011_1111;
    const WIDE: u8 = 0b1011_0000;
    let (eleven, ten) = if target.generation() >= Generation::Gfx11 {
        (0b1000_0000, 0b0011_0011)
    } else {
        (ALL, INTEGERS)
    };
    let numbers = [
        0, INTEGERS, ALL, INTEGERS, WIDE, ALL, eleven, eleven, ten, INTEGERS, INTEGERS, WIDE, ALL,
        WIDE, WIDE,
    ];
    let pairs = numbers.into_iter().enumerate();
    pairs.flat_map(|(data, exist)| {
        (0..8).filter(move |number| exist >> number & 1 != 0).map(move |number| (data, number))
    })
}
