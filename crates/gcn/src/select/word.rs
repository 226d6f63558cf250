//! What a selected value is made of.

use smallvec::SmallVec;
use wavesmith_isa::Reg;

use crate::ssa::Temp;

/// 32 bits of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    Temp(Temp),
    Const(u32),
    Undef,
    /// A register that is not allocated, such as EXEC. It stands for a whole operand.
    Reg(Reg),
}

pub type Words = SmallVec<[Word; 4]>;

/// A 64-bit value, or a lane mask. In wave32 the second word of a mask is not read.
pub type Pair = [Word; 2];

impl Word {
    pub const ZERO: Self = Self::Const(0);
    pub const ONES: Self = Self::Const(u32::MAX);

    /// Whether the scalar unit can read it.
    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::Temp(temp) if !temp.is_scalar())
    }

    pub fn constant(self) -> Option<u32> {
        match self {
            Self::Const(bits) => Some(bits),
            Self::Undef => Some(0),
            _ => None,
        }
    }
}

pub fn constant_pair(bits: u64) -> Pair {
    [Word::Const(bits as u32), Word::Const((bits >> 32) as u32)]
}

/// What is known of the bits above a value that is narrower than its register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Upper {
    #[default]
    Unknown,
    Zeros,
    Signs,
}

impl Upper {
    pub fn of_extension(signed: bool) -> Self {
        if signed { Self::Signs } else { Self::Zeros }
    }
}

/// A scalar of 8 or 16 bits, which may lie anywhere in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub word: Word,
    pub byte: u8,
    pub upper: Upper,
}

impl Field {
    pub fn low(word: Word) -> Self {
        Self::at(word, 0)
    }

    pub fn at(word: Word, byte: u32) -> Self {
        match word {
            Word::Const(bits) => {
                Self { word: Word::Const(bits >> (8 * byte)), ..Self::low(Word::Undef) }
            }
            Word::Undef => Self { word, byte: 0, upper: Upper::Unknown },
            _ => Self { word, byte: byte as u8, upper: Upper::Unknown },
        }
    }
}

/// A source of an ALU instruction, with its modifiers.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub words: Pair,
    pub neg: bool,
    pub abs: bool,
    /// The value is the upper 16 bits of the word.
    pub high: bool,
}

impl Source {
    pub fn is_scalar(&self) -> bool {
        self.words[0].is_scalar() && self.words[1].is_scalar()
    }

    pub fn has_modifiers(&self) -> bool {
        self.neg || self.abs || self.high
    }

    pub fn negated(self, negate: bool) -> Self {
        Self { neg: self.neg ^ negate, ..self }
    }
}

impl From<Pair> for Source {
    fn from(words: Pair) -> Self {
        Self { words, neg: false, abs: false, high: false }
    }
}

impl From<Word> for Source {
    fn from(word: Word) -> Self {
        [word, Word::Undef].into()
    }
}

impl From<u32> for Source {
    fn from(bits: u32) -> Self {
        Word::Const(bits).into()
    }
}

impl From<Reg> for Source {
    fn from(reg: Reg) -> Self {
        Word::Reg(reg).into()
    }
}

/// An array of [`Source`]s, from anything that converts to one.
macro_rules! sources {
    ($($source:expr),* $(,)?) => { &[$($crate::select::word::Source::from($source)),*] };
}
pub(crate) use sources;
