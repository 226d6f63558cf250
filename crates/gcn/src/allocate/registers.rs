//! Sets of physical registers.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not};

use wavesmith_isa::Reg;

use crate::ssa::File;

pub(super) const FILES: [File; 3] = [File::Scalar, File::Vector, File::Accumulator];

/// The register of a file with a given number.
#[inline]
pub(super) fn register(file: File, number: u16, count: usize) -> Reg {
    Reg::new((file as u16) << 8 | number, count as u8)
}

/// Registers of all three files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet([Mask; 3]);

impl RegSet {
    pub fn insert(&mut self, reg: Reg) {
        self.0[usize::from(reg.index >> 8)].insert_run(reg.number(), reg.count.into());
    }

    /// Whether any register of the tuple is in the set.
    pub fn overlaps(&self, reg: Reg) -> bool {
        let mask = &self.0[usize::from(reg.index >> 8)];
        (reg.number()..reg.number() + u16::from(reg.count)).any(|number| mask.contains(number))
    }

    /// The members of one file, singly, in ascending order.
    pub fn iter(&self, file: File) -> impl Iterator<Item = Reg> + use<> {
        self.of(file).iter().map(move |number| register(file, number, 1))
    }

    /// One more than the highest number in a file. VCC does not count as an SGPR.
    pub fn count(&self, file: File) -> u32 {
        let numbered = if file == File::Scalar { Reg::VCC.index } else { 256 };
        (self.of(file) & Mask::below(numbered)).end().into()
    }

    #[inline]
    pub(super) fn has(&self, file: File, number: u16) -> bool {
        self.0[file as usize].contains(number)
    }

    #[inline]
    pub(super) fn of(&self, file: File) -> Mask {
        self.0[file as usize]
    }

    #[inline]
    pub(super) fn of_mut(&mut self, file: File) -> &mut Mask {
        &mut self.0[file as usize]
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: Self) {
        FILES.into_iter().for_each(|file| *self.of_mut(file) |= other.of(file));
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> Self {
        let mut set = Self::default();
        regs.into_iter().for_each(|reg| set.insert(reg));
        set
    }
}

/// Registers of one file, by number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Mask([u64; 4]);

impl Mask {
    pub const EMPTY: Mask = Mask([0; 4]);

    #[inline]
    pub fn below(end: u16) -> Mask {
        Mask(std::array::from_fn(|word| match end.saturating_sub(64 * word as u16) {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        }))
    }

    pub fn run(first: u16, count: usize) -> Mask {
        Mask::below(first + count as u16) & !Mask::below(first)
    }

    /// The numbers that leave `residue` when divided by `modulus`, which is 1, 2 or 4.
    #[inline]
    pub fn congruent(residue: u8, modulus: u8) -> Mask {
        let pattern: u64 = match modulus {
            1 => u64::MAX,
            2 => 0x5555_5555_5555_5555,
            _ => 0x1111_1111_1111_1111,
        };
        Mask([pattern << residue; 4])
    }

    #[inline]
    pub fn contains(&self, number: u16) -> bool {
        number < 256 && self.0[usize::from(number >> 6)] >> (number & 63) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, number: u16) {
        self.0[usize::from(number >> 6 & 3)] |= 1 << (number & 63);
    }

    #[inline]
    pub fn remove(&mut self, number: u16) {
        self.0[usize::from(number >> 6 & 3)] &= !(1 << (number & 63));
    }

    #[inline]
    pub fn insert_run(&mut self, first: u16, count: usize) {
        (first..first + count as u16).for_each(|number| self.insert(number));
    }

    pub fn is_empty(&self) -> bool {
        *self == Mask::EMPTY
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub fn first(&self) -> Option<u16> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(64 * word as u16 + self.0[word].trailing_zeros() as u16)
    }

    /// One more than the highest member, or 0.
    pub fn end(&self) -> u16 {
        let word = self.0.iter().rposition(|&word| word != 0);
        word.map_or(0, |word| 64 * (word as u16 + 1) - self.0[word].leading_zeros() as u16)
    }

    /// The numbers that are `distance` below a member. The distance is less than 64.
    #[inline]
    pub fn lowered(self, distance: usize) -> Mask {
        let [a, b, c, d] = self.0;
        let join = |low: u64, high: u64| {
            ((u128::from(high) << 64 | u128::from(low)) >> (distance & 63)) as u64
        };
        Mask([join(a, b), join(b, c), join(c, d), join(d, 0)])
    }

    /// The numbers that start `count` consecutive members.
    #[inline]
    pub fn run_starts(self, count: usize) -> Mask {
        let (mut starts, mut covered) = (self, 1);
        while covered < count {
            let step = covered.min(count - covered).min(63);
            starts = starts & starts.lowered(step);
            covered += step;
        }
        starts
    }

    pub fn iter(mut self) -> impl Iterator<Item = u16> {
        std::iter::from_fn(move || self.first().inspect(|&number| self.remove(number)))
    }
}

impl BitOr for Mask {
    type Output = Mask;

    #[inline]
    fn bitor(self, other: Mask) -> Mask {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Mask([a | e, b | f, c | g, d | h])
    }
}

impl BitOrAssign for Mask {
    #[inline]
    fn bitor_assign(&mut self, other: Mask) {
        *self = *self | other;
    }
}

impl BitAnd for Mask {
    type Output = Mask;

    #[inline]
    fn bitand(self, other: Mask) -> Mask {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Mask([a & e, b & f, c & g, d & h])
    }
}

impl Not for Mask {
    type Output = Mask;

    #[inline]
    fn not(self) -> Mask {
        let [a, b, c, d] = self.0;
        Mask([!a, !b, !c, !d])
    }
}
