//! Where a run of registers may start, and how an instruction's operands may overlap.

use wavesmith_isa::{Class, Feature, Op, Target};

use super::registers::Mask;
use crate::ssa::{Binding, File, Instruction, Kind, Slot};

/// The first register leaves `residue` when divided by `modulus`, a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Alignment {
    modulus: u8,
    residue: u8,
}

impl Alignment {
    pub const ANY: Alignment = Alignment { modulus: 1, residue: 0 };

    #[inline]
    pub fn of_list(target: Target, file: File, len: usize) -> Alignment {
        let modulus = match file {
            File::Scalar => target.sgpr_alignment(len.min(4) as u8),
            _ => target.vgpr_alignment(len.min(4) as u8),
        };
        Alignment { modulus, residue: 0 }
    }

    /// What follows for the register that is `distance` above the first.
    pub fn moved(self, distance: i32) -> Alignment {
        let residue = (i32::from(self.residue) + distance) as u8 & (self.modulus - 1);
        Alignment { residue, ..self }
    }

    /// The stricter of the two, if they agree.
    pub fn meet(self, other: Alignment) -> Option<Alignment> {
        let (loose, strict) =
            if self.modulus < other.modulus { (self, other) } else { (other, self) };
        loose.allows(strict.residue.into()).then_some(strict)
    }

    #[inline]
    pub fn allows(self, first: u16) -> bool {
        first as u8 & (self.modulus - 1) == self.residue
    }

    pub fn starts(self) -> Mask {
        Mask::congruent(self.residue, self.modulus)
    }
}

/// Which of an instruction's sources may share registers with its results.
#[derive(Clone, Copy, Default)]
pub(super) struct Overlap {
    /// The bindings, one bit each, that no result may touch.
    apart: u64,
    /// A matrix instruction's addend, which its result equals or avoids.
    pub addend: Option<usize>,
}

impl Overlap {
    #[inline]
    pub fn of(inst: &Instruction, bindings: &[Binding], target: Target) -> Overlap {
        let op = inst.op;
        let is_matrix = inst.kind == Kind::Real && op.is(Class::MFMA | Class::WMMA);
        let early = bindings.iter().any(|binding| binding.early_clobber)
            || matches!(op, Op::V_MAD_U64_U32 | Op::V_MAD_I64_I32)
                && target.has(Feature::Mad64OverlapBug);
        if !is_matrix && !early {
            return Overlap::default();
        }
        let is_tied = |index: usize| bindings.iter().any(|each| each.tied == Some(index as u8));
        let addend = bindings.iter().position(|binding| binding.slot == Slot::Src(2));
        let addend = addend.filter(|&index| is_matrix && !op.is(Class::SPARSE) && !is_tied(index));
        let wide = bindings.iter().any(|binding| binding.written && binding.temps.len > 4);
        let mut apart = 0;
        if early || wide || op.is(Class::WMMA) {
            let sources = (0..bindings.len().min(64)).filter(|&index| !bindings[index].written);
            for index in sources.filter(|&index| !is_tied(index) && addend != Some(index)) {
                apart |= 1 << index;
            }
        }
        Overlap { apart, addend }
    }

    /// Bindings past the 64th follow the last one before them.
    #[inline]
    pub fn is_apart(self, binding: usize) -> bool {
        self.apart >> binding.min(63) & 1 != 0
    }
}
