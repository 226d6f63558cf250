//! A summary of each instruction, made once and shared by every pass.

mod class;
mod describe;

use std::ops::Range;

pub(crate) use class::{Class, class};
pub(crate) use describe::{DEP_FIELDS, describe};
use wavesmith_isa::Reg;

bitflags::bitflags! {
    /// What an instruction does with a register.
    #[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
    pub(crate) struct Role: u16 {
        const READ = 1 << 0;
        const WRITE = 1 << 1;
        /// An SGPR, VCC, M0 or EXEC. SCC is in neither file.
        const SCALAR = 1 << 2;
        const VECTOR = 1 << 3;
        /// A matrix instruction's A, B, sparse index or scale.
        const FACTOR = 1 << 4;
        /// The C of a matrix instruction or dot product.
        const ACCUMULATOR = 1 << 5;
        /// What a memory instruction stores.
        const DATA = 1 << 6;
        const ADDRESS = 1 << 7;
        const LANE_SELECT = 1 << 8;
        /// A lane mask that picks or carries.
        const MASK = 1 << 9;
        /// The source that DPP takes from other lanes.
        const SHUFFLED = 1 << 11;
        /// Only this half of the register is used. With neither, all of it is.
        const LOW_HALF = 1 << 12;
        const HIGH_HALF = 1 << 13;
        const HALVES = Self::LOW_HALF.bits() | Self::HIGH_HALF.bits();
    }
}

/// Consecutive registers that an instruction uses, numbered as [`Reg`] numbers them.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct Access {
    pub start: u16,
    pub end: u16,
    pub role: Role,
}

impl Access {
    #[inline]
    pub(crate) fn units(self) -> Range<usize> {
        self.start.into()..self.end.into()
    }

    #[inline]
    pub(crate) fn reads(self) -> bool {
        self.role.contains(Role::READ)
    }

    #[inline]
    pub(crate) fn writes(self) -> bool {
        self.role.contains(Role::WRITE)
    }

    #[inline]
    pub(crate) fn shares_register(self, other: Access) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// Whether the two have bits in common, which opposite halves of a register do not.
    #[inline]
    pub(crate) fn overlaps(self, other: Access) -> bool {
        self.shares_register(other) && !(self.role | other.role).contains(Role::HALVES)
    }

    #[inline]
    pub(crate) fn touches(self, reg: Reg) -> bool {
        self.start < reg.end() && reg.index < self.end
    }

    pub(crate) fn reg(self) -> Reg {
        Reg::new(self.start, (self.end - self.start) as u8)
    }

    /// One bit for each pair of registers, folded into a word: accesses that overlap share a bit.
    #[inline]
    pub(crate) fn signature(self) -> u64 {
        let (first, last) = (u32::from(self.start / 2), u32::from((self.end - 1) / 2));
        (u64::MAX >> 63u32.saturating_sub(last - first)).rotate_left(first)
    }
}

/// What the passes need to know about an instruction.
///
/// Its accesses leave out `null`, MODE, and the EXEC that everything in [`Class::VECTOR`] reads.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Effects {
    pub class: Class,
    /// Signatures of the registers read and written, to rule out most overlaps at a glance.
    pub reads: u64,
    pub writes: u64,
    first_access: u32,
    access_count: u8,
    /// Of a matrix instruction, and otherwise 0.
    pub passes: u8,
    pub wait_states: u8,
}

impl Effects {
    #[inline]
    pub(crate) fn is(&self, any: Class) -> bool {
        self.class.intersects(any)
    }

    #[inline]
    pub(crate) fn accesses<'a>(&self, pool: &'a [Access]) -> &'a [Access] {
        let first = self.first_access as usize;
        &pool[first..first + usize::from(self.access_count)]
    }

    /// Which of a rule's four figures applies when this instruction comes first.
    #[inline]
    pub(crate) fn size(&self) -> u8 {
        (self.passes.max(2).ilog2() as u8 - 1).min(3)
    }
}

/// A set of registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct RegisterSet([u64; Reg::LIMIT / 64 + 1]);

impl RegisterSet {
    /// An access is at most 64 registers long, so it lies within two words.
    #[inline]
    fn bits(access: Access) -> (usize, [u64; 2]) {
        let ones = u64::MAX >> 64u16.saturating_sub(access.end - access.start);
        let shift = access.start % 64;
        (usize::from(access.start / 64), [ones << shift, ones >> 1 >> (63 - shift)])
    }

    #[inline]
    pub(crate) fn insert(&mut self, access: Access) {
        let (word, [low, high]) = Self::bits(access);
        self.0[word] |= low;
        self.0[word + 1] |= high;
    }

    #[inline]
    pub(crate) fn intersects(&self, access: Access) -> bool {
        let (word, [low, high]) = Self::bits(access);
        self.0[word] & low | self.0[word + 1] & high != 0
    }
}
