//! Which registers an instruction reads and writes.

use std::ops::Deref;

use crate::{
    Class, Encoding, Family, Feature, Flags, Form, Generation, Half, Implicit, Inst, Op, Operand,
    Reg, Select, Target, Unused,
};

/// A short list of registers, without allocation. It derefs to a slice.
#[derive(Clone, Copy, Debug)]
pub struct Regs {
    len: u8,
    regs: [Reg; 20],
}

impl Regs {
    const EMPTY: Regs = Regs { len: 0, regs: [Reg::new(0, 0); 20] };

    #[inline]
    fn push(&mut self, reg: Reg) {
        self.regs[usize::from(self.len)] = reg;
        self.len += 1;
    }

    #[inline]
    fn push_operand(&mut self, operand: &Operand) {
        match operand {
            Operand::Reg(reg) if reg.index != Reg::NULL.index => self.push(*reg),
            Operand::Vgprs(list) => {
                list.numbers().iter().for_each(|&number| self.push(Reg::vgpr(number.into(), 1)));
            }
            _ => {}
        }
    }

    #[inline]
    fn push_implicit(&mut self, implicit: Implicit, mask_dwords: u8) {
        let regs = [
            (Implicit::EXEC, Reg::EXEC_LO.with_count(mask_dwords)),
            (Implicit::VCC, Reg::VCC_LO.with_count(mask_dwords)),
            (Implicit::SCC, Reg::SCC),
            (Implicit::M0, Reg::M0),
            (Implicit::MODE, Reg::MODE),
        ];
        for (flag, reg) in regs {
            if implicit.contains(flag) {
                self.push(reg);
            }
        }
    }

    /// Whether any of these overlaps `reg`.
    pub fn overlaps(&self, reg: Reg) -> bool {
        self.iter().any(|own| own.overlaps(reg))
    }
}

impl Deref for Regs {
    type Target = [Reg];

    #[inline]
    fn deref(&self) -> &[Reg] {
        &self.regs[..self.len.into()]
    }
}

impl IntoIterator for Regs {
    type Item = Reg;
    type IntoIter = std::iter::Take<std::array::IntoIter<Reg, 20>>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.regs.into_iter().take(self.len.into())
    }
}

impl Inst {
    /// Every register whose value the instruction uses, named or implicit, except `null`.
    ///
    /// A destination that is only partly overwritten is not among them: see [`Inst::keeps_old_dst`].
    #[inline]
    pub fn reads(&self, target: Target) -> Regs {
        let mut regs = Regs::EMPTY;
        self.src.iter().for_each(|src| regs.push_operand(src));
        if self.op.class() & (Class::READS_DST | Class::ACCUMULATES) == Class::READS_DST {
            regs.push_operand(&self.dst[0]);
        }
        regs.push_implicit(self.implicit_reads(target), self.implicit_mask_dwords(target));
        regs
    }

    /// Every register that the instruction writes, named or implicit, except `null`.
    #[inline]
    pub fn writes(&self, target: Target) -> Regs {
        let mut regs = Regs::EMPTY;
        self.dst.iter().for_each(|dst| regs.push_operand(dst));
        if self.op.is(Class::WRITES_SRC) {
            regs.push_operand(&self.src[0]);
        }
        regs.push_implicit(self.op.info().implicit_writes, self.implicit_mask_dwords(target));
        regs
    }

    /// The operation's implicit reads, with those that depend on the target or on modifiers.
    #[inline]
    pub fn implicit_reads(&self, target: Target) -> Implicit {
        let info = self.op.info();
        let mut implicit = info.implicit_reads;
        if self.form.is_vopd() {
            implicit |= self.op_y.info().implicit_reads;
        }
        let limited = info.encoding == Encoding::Ds
            && self.op.is(Class::LOAD | Class::STORE | Class::ATOMIC)
            && target.has(Feature::LdsLimitInM0);
        if limited || self.flags.intersects(Flags::LDS | Flags::GDS | Flags::ROW_EN) {
            implicit |= Implicit::M0;
        }
        implicit
    }

    /// `s_and_saveexec_b64` uses all of EXEC in wave32 too, and the `b32` forms half of it in wave64.
    #[inline]
    fn implicit_mask_dwords(&self, target: Target) -> u8 {
        match self.op.info() {
            info if info.encoding == Encoding::Sop1 => {
                (info.src[0].constant_bits(target) / 32) as u8
            }
            _ => target.mask_dwords(),
        }
    }

    /// Which half of `dst[0]` is written, if the other keeps its value.
    ///
    /// [`Half::Full`] also for the 16-bit results that zero the other half: all of gfx8's, most of
    /// gfx9's, and 16-bit loads when SRAM ECC is on.
    pub fn written_half(&self, target: Target) -> Half {
        if self.form == Form::Sdwa {
            return match (self.sdwa.dst_unused, self.sdwa.dst_sel) {
                (Unused::Preserve, Select::Word0) => Half::Lo,
                (Unused::Preserve, Select::Word1) => Half::Hi,
                _ => Half::Full,
            };
        }
        let keeps_other = self.op.is(Class::DST_LO | Class::DST_HI)
            && match target.generation() {
                _ if !self.op.is(Class::VALU) => target.sramecc != crate::Setting::On,
                Generation::Gfx9 => self.keeps_half_on_gfx9(),
                generation => generation > Generation::Gfx9,
            };
        match (keeps_other, self.dst_is_high()) {
            (false, _) => Half::Full,
            (true, false) => Half::Lo,
            (true, true) => Half::Hi,
        }
    }

    fn keeps_half_on_gfx9(&self) -> bool {
        use Op::*;
        match self.op {
            V_MAD_LEGACY_F16
            | V_MAD_LEGACY_I16
            | V_MAD_LEGACY_U16
            | V_FMA_LEGACY_F16
            | V_DIV_FIXUP_LEGACY_F16
            | V_INTERP_P2_LEGACY_F16 => false,
            V_MAC_F16 | V_MADAK_F16 | V_MADMK_F16 => true,
            op => matches!(op.encoding(), Encoding::Vop3 | Encoding::Vop3p),
        }
    }

    /// Whether some bits of `dst[0]`, in active lanes, may keep their old value: a partial write,
    /// SDWA that preserves, or DPP that skips lanes.
    pub fn keeps_old_dst(&self, target: Target) -> bool {
        let all_lanes = self.dpp.bound_ctrl && self.dpp.row_mask & self.dpp.bank_mask == 15;
        match self.form {
            Form::Sdwa => {
                self.sdwa.dst_unused == Unused::Preserve && self.sdwa.dst_sel != Select::Dword
            }
            Form::Dpp16 | Form::E64Dpp16 if !all_lanes => true,
            _ => self.op.is(Class::DST_PART) || self.written_half(target) != Half::Full,
        }
    }

    /// The passes of an MFMA, each of four cycles; 0 for anything else.
    pub fn mfma_passes(&self, target: Target) -> u8 {
        use crate::Element::{F8f6f4, F64};
        let Some(matrix) = self.op.info().matrix.filter(|_| self.op.is(Class::MFMA)) else {
            return 0;
        };
        let single_block_rate = target.family() >= Family::Gfx942
            && (self.op.is(Class::SPARSE) || matrix.k >= 8 || matrix.a == crate::Element::Xf32);
        let fast = match matrix.a {
            F8f6f4 => self.cbsz >= 2 && self.blgp >= 2,
            _ => single_block_rate,
        };
        match (matrix.a, matrix.m) {
            (F64, 4) => 4,
            (F64, _) if target.family() == Family::Gfx950 => 16,
            (F64, _) => 8,
            (_, 4) => 2,
            (_, size) => size / if fast { 4 } else { 2 },
        }
    }
}
