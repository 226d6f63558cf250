//! Virtual registers.

use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    Scalar,
    Vector,
    Accumulator,
}

/// A 32-bit virtual register: its number above its file. Number 0 is the undefined value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Temp(u32);

impl Temp {
    #[inline]
    pub const fn new(number: u32, file: File) -> Self {
        Self(number << 2 | file as u32)
    }

    /// Stands for any bits at all; it has no definition, and is never live.
    #[inline]
    pub const fn undefined(file: File) -> Self {
        Self::new(0, file)
    }

    /// Unique across the files, and at most [`super::Function::temp_count`].
    #[inline]
    pub const fn index(self) -> usize {
        (self.0 >> 2) as usize
    }

    #[inline]
    pub const fn is_undefined(self) -> bool {
        self.index() == 0
    }

    #[inline]
    pub const fn file(self) -> File {
        match self.0 & 3 {
            0 => File::Scalar,
            1 => File::Vector,
            _ => File::Accumulator,
        }
    }

    #[inline]
    pub const fn is_scalar(self) -> bool {
        self.0 & 3 == 0
    }
}

impl fmt::Debug for Temp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.index() {
            0 => f.write_str("undef"),
            index => write!(f, "%{}{index}", ["s", "v", "a"][self.file() as usize]),
        }
    }
}

/// A run of entries in one of a function's pools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline]
    pub const fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}
