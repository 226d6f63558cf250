//! The modifier fields of an instruction.

use bitflags::bitflags;

bitflags! {
    /// One-bit modifiers, by their names in assembly.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// On an atomic this asks for the old value, and follows from `dst[0]` when encoding.
        const GLC = 1 << 0;
        const SLC = 1 << 1;
        const DLC = 1 << 2;
        /// gfx90a's `scc`.
        const SCC = 1 << 3;
        /// gfx942's name for `GLC`.
        const SC0 = 1 << 0;
        /// gfx942's name for `SLC`.
        const NT = 1 << 1;
        /// gfx942's name for `SCC`.
        const SC1 = 1 << 3;
        const NV = 1 << 4;
        const OFFEN = 1 << 5;
        const IDXEN = 1 << 6;
        const ADDR64 = 1 << 7;
        /// The load goes to LDS, and `dst[0]` is unused.
        const LDS = 1 << 8;
        const GDS = 1 << 9;
        /// `dst[0]` has one more register, for the status.
        const TFE = 1 << 10;
        const SCALE_OFFSET = 1 << 11;
        const LWE = 1 << 12;
        const UNORM = 1 << 13;
        const DA = 1 << 14;
        const R128 = 1 << 15;
        const A16 = 1 << 16;
        const D16 = 1 << 17;
        const DONE = 1 << 18;
        const COMPR = 1 << 19;
        const VM = 1 << 20;
        const ROW_EN = 1 << 21;
        /// Interpolates the high half of an attribute.
        const HIGH = 1 << 22;
        /// A scalar load with a register offset also spells out its immediate one, though it is zero.
        const ZERO_OFFSET = 1 << 23;
        const MATRIX_A_REUSE = 1 << 24;
        const MATRIX_B_REUSE = 1 << 25;
        /// gfx12's `wait_vm_vsrc:1` of an LDS parameter or direct load, which does not wait.
        const WAIT_VM_VSRC = 1 << 26;
    }
}

/// The output modifier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Omod {
    #[default]
    None,
    Mul2,
    Mul4,
    Div2,
}

impl Omod {
    /// From the low two of `bits`.
    pub fn from_bits(bits: u32) -> Omod {
        [Omod::None, Omod::Mul2, Omod::Mul4, Omod::Div2][bits as usize & 3]
    }
}

/// How far a gfx12 memory access is coherent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    #[default]
    Cu,
    Se,
    Device,
    System,
}

impl Scope {
    /// From the low two of `bits`.
    pub fn from_bits(bits: u32) -> Scope {
        [Scope::Cu, Scope::Se, Scope::Device, Scope::System][bits as usize & 3]
    }
}

/// The lane pattern of DPP16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DppControl {
    /// Two bits for each lane of a quad, lane 0 lowest.
    QuadPerm(u8),
    RowShl(u8),
    RowShr(u8),
    RowRor(u8),
    WaveShl1,
    WaveRol1,
    WaveShr1,
    WaveRor1,
    RowMirror,
    RowHalfMirror,
    RowBcast15,
    RowBcast31,
    /// `row_newbcast` on gfx90a to gfx950.
    RowShare(u8),
    RowXmask(u8),
}

impl DppControl {
    /// From the 9-bit field, as `llvm.amdgcn.update.dpp` also takes it.
    pub fn from_bits(bits: u32) -> Option<DppControl> {
        let amount = bits as u8 & 15;
        Some(match bits {
            0..=0xff => DppControl::QuadPerm(bits as u8),
            0x101..=0x10f => DppControl::RowShl(amount),
            0x111..=0x11f => DppControl::RowShr(amount),
            0x121..=0x12f => DppControl::RowRor(amount),
            0x130 => DppControl::WaveShl1,
            0x134 => DppControl::WaveRol1,
            0x138 => DppControl::WaveShr1,
            0x13c => DppControl::WaveRor1,
            0x140 => DppControl::RowMirror,
            0x141 => DppControl::RowHalfMirror,
            0x142 => DppControl::RowBcast15,
            0x143 => DppControl::RowBcast31,
            0x150..=0x15f => DppControl::RowShare(amount),
            0x160..=0x16f => DppControl::RowXmask(amount),
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            DppControl::QuadPerm(lanes) => lanes.into(),
            DppControl::RowShl(amount) => 0x100 | u32::from(amount),
            DppControl::RowShr(amount) => 0x110 | u32::from(amount),
            DppControl::RowRor(amount) => 0x120 | u32::from(amount),
            DppControl::WaveShl1 => 0x130,
            DppControl::WaveRol1 => 0x134,
            DppControl::WaveShr1 => 0x138,
            DppControl::WaveRor1 => 0x13c,
            DppControl::RowMirror => 0x140,
            DppControl::RowHalfMirror => 0x141,
            DppControl::RowBcast15 => 0x142,
            DppControl::RowBcast31 => 0x143,
            DppControl::RowShare(lane) => 0x150 | u32::from(lane),
            DppControl::RowXmask(mask) => 0x160 | u32::from(mask),
        }
    }
}

/// Which lane each lane reads `src[0]` from, in the DPP forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dpp {
    /// DPP16: [`DppControl::bits`]. DPP8: three bits for each lane of eight, lane 0 lowest.
    pub control: u32,
    pub row_mask: u8,
    pub bank_mask: u8,
    /// A lane with no source reads zero, rather than being left unwritten.
    pub bound_ctrl: bool,
    /// Inactive lanes are read too.
    pub fetch_inactive: bool,
}

impl Dpp {
    /// All rows and banks.
    pub const fn new(control: u32) -> Dpp {
        Dpp { control, row_mask: 15, bank_mask: 15, bound_ctrl: false, fetch_inactive: false }
    }
}

/// The part of a register that SDWA reads or writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Select {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    #[default]
    Dword,
}

impl Select {
    /// In the order of their encodings.
    pub const ALL: [Select; 7] = {
        use Select::*;
        [Byte0, Byte1, Byte2, Byte3, Word0, Word1, Dword]
    };
}

/// What SDWA does with the rest of the destination.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Unused {
    #[default]
    Pad,
    Sext,
    Preserve,
}

impl Unused {
    /// In the order of their encodings.
    pub const ALL: [Unused; 3] = [Unused::Pad, Unused::Sext, Unused::Preserve];
}

/// The selections of the SDWA form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sdwa {
    pub dst_sel: Select,
    pub dst_unused: Unused,
    pub src_sel: [Select; 2],
    /// Bit N sign-extends source N.
    pub sext: u8,
}
