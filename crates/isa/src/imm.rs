//! The fields packed into the 16-bit immediates of waits, delays and hardware register accesses.

use crate::{Generation, Target};

/// The counts of `s_waitcnt`. A count at or above its [`Waitcnt::max`] does not wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waitcnt {
    pub vm: u8,
    pub exp: u8,
    pub lgkm: u8,
}

impl Waitcnt {
    /// The largest value of each field: no wait at all.
    pub fn max(target: Target) -> Waitcnt {
        Waitcnt::decode(u16::MAX, target)
    }

    pub fn decode(imm: u16, target: Target) -> Waitcnt {
        let field = |shift: u32, mask: u16| (imm >> shift & mask) as u8;
        let split_vm = field(0, 15) | field(14, 3) << 4;
        match target.generation() {
            Generation::Gfx11 | Generation::Gfx12 => {
                Waitcnt { vm: field(10, 63), exp: field(0, 7), lgkm: field(4, 63) }
            }
            Generation::Gfx10 => Waitcnt { vm: split_vm, exp: field(4, 7), lgkm: field(8, 63) },
            Generation::Gfx9 => Waitcnt { vm: split_vm, exp: field(4, 7), lgkm: field(8, 15) },
            _ => Waitcnt { vm: field(0, 15), exp: field(4, 7), lgkm: field(8, 15) },
        }
    }

    /// Counts that are too large for their field become its largest value.
    pub fn encode(self, target: Target) -> u16 {
        let max = Waitcnt::max(target);
        let [vm, exp, lgkm] =
            [self.vm.min(max.vm), self.exp.min(max.exp), self.lgkm.min(max.lgkm)].map(u16::from);
        if target.generation() >= Generation::Gfx11 {
            vm << 10 | lgkm << 4 | exp
        } else {
            (vm >> 4) << 14 | lgkm << 8 | exp << 4 | vm & 15
        }
    }
}

/// A field of `s_waitcnt_depctr` (`s_wait_alu` on gfx12). A field of all ones does not wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depctr {
    HoldCnt,
    SaSdst,
    VaVdst,
    VaSdst,
    VaSsrc,
    VaVcc,
    VmVsrc,
}

impl Depctr {
    pub const ALL: [Depctr; 7] = {
        use Depctr::*;
        [HoldCnt, SaSdst, VaVdst, VaSdst, VaSsrc, VaVcc, VmVsrc]
    };

    /// The immediate that waits for nothing.
    pub const NO_WAIT: u16 = 0xffff;

    /// Also waits for nothing, but has only the bits of the target's fields, as assemblers write it.
    pub fn no_wait(target: Target) -> u16 {
        if target.family() == crate::Family::Gfx101 { 0xff1f } else { 0xff9f }
    }

    /// The field's bits, in place.
    pub const fn mask(self) -> u16 {
        [0x0080, 0x0001, 0xf000, 0x0e00, 0x0100, 0x0002, 0x001c][self as usize]
    }

    pub const fn get(self, imm: u16) -> u16 {
        (imm & self.mask()) >> self.mask().trailing_zeros()
    }

    /// `imm` with this field set to `value`.
    pub const fn set(self, imm: u16, value: u16) -> u16 {
        imm & !self.mask() | value << self.mask().trailing_zeros() & self.mask()
    }

    pub const fn name(self) -> &'static str {
        [
            "depctr_hold_cnt",
            "depctr_sa_sdst",
            "depctr_va_vdst",
            "depctr_va_sdst",
            "depctr_va_ssrc",
            "depctr_va_vcc",
            "depctr_vm_vsrc",
        ][self as usize]
    }
}

/// The fields of `s_delay_alu`.
///
/// A dependence is 0 for none, 1 to 4 for the nth latest VALU, 5 to 7 for the nth latest TRANS,
/// 8 for an FMA accumulator, and 9 to 11 for one to three SALU cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DelayAlu {
    /// The dependence of the next instruction.
    pub first: u8,
    /// How many instructions after that one `second` applies to: 0 to 5.
    pub skip: u8,
    pub second: u8,
}

impl DelayAlu {
    pub const fn decode(imm: u16) -> DelayAlu {
        DelayAlu {
            first: imm as u8 & 15,
            skip: (imm >> 4) as u8 & 7,
            second: (imm >> 7) as u8 & 15,
        }
    }

    pub const fn encode(self) -> u16 {
        self.first as u16 | (self.skip as u16) << 4 | (self.second as u16) << 7
    }
}

/// The bits of a hardware register that `s_getreg_b32` or `s_setreg_b32` accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HwReg {
    pub id: u8,
    pub offset: u8,
    /// From 1 to 32.
    pub width: u8,
}

impl HwReg {
    pub const MODE: u8 = 1;
    pub const STATUS: u8 = 2;
    /// Up to gfx11.
    pub const TRAPSTS: u8 = 3;
    /// gfx12.
    pub const STATE_PRIV: u8 = 4;
    /// gfx9 to gfx11.
    pub const SH_MEM_BASES: u8 = 15;
    /// gfx12.
    pub const EXCP_FLAG_PRIV: u8 = 17;
    /// gfx12.
    pub const EXCP_FLAG_USER: u8 = 18;
    /// From gfx10.
    pub const FLAT_SCRATCH_LO: u8 = 20;
    /// From gfx10.
    pub const FLAT_SCRATCH_HI: u8 = 21;

    pub const fn decode(imm: u16) -> HwReg {
        HwReg { id: imm as u8 & 63, offset: (imm >> 6) as u8 & 31, width: (imm >> 11) as u8 + 1 }
    }

    pub const fn encode(self) -> u16 {
        self.id as u16 | (self.offset as u16) << 6 | (self.width as u16 - 1) << 11
    }
}
