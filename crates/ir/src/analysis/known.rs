//! What is known of one integer: some of its bits, and a range.

use crate::IntPredicate;

/// Facts about an integer of at most 64 bits, sign-extended to 64. They hold unless it is poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    /// The bits that are certainly clear, and certainly set.
    pub zeros: u64,
    pub ones: u64,
    /// Its bounds as a signed number. True, as an `i1`, is -1.
    pub min: i64,
    pub max: i64,
}

#[inline]
fn extend(bits: u64, width: u32) -> u64 {
    ((bits << (64 - width)) as i64 >> (64 - width)) as u64
}

#[inline]
pub(super) fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

impl Known {
    #[inline]
    pub fn any(width: u32) -> Self {
        let max = i64::MAX >> (64 - width.clamp(1, 64));
        Self { zeros: 0, ones: 0, min: !max, max }
    }

    #[inline]
    pub fn exactly(bits: u64, width: u32) -> Self {
        let ones = extend(bits, width);
        Self { zeros: !ones, ones, min: ones as i64, max: ones as i64 }
    }

    /// Only the low `width` bits of the masks count.
    #[inline]
    pub fn from_bits(zeros: u64, ones: u64, width: u32) -> Self {
        let (zeros, ones) = (extend(zeros, width), extend(ones, width));
        let open_sign = if (zeros | ones) as i64 >= 0 { u64::MAX << (width - 1) } else { 0 };
        Self { zeros, ones, min: (ones | open_sign) as i64, max: (!zeros & !open_sign) as i64 }
    }

    /// From 0 to `max`, which is an unsigned number.
    pub fn at_most(max: u64, width: u32) -> Self {
        let any = Self::any(width);
        if max <= any.max as u64 { any.within(0, max as i64) } else { any }
    }

    /// These facts, and a range too.
    #[inline]
    pub fn within(self, min: i64, max: i64) -> Self {
        let (min, max) = (self.min.max(min), self.max.min(max));
        if min > max {
            return self;
        }
        let shared = !u64::MAX.unbounded_shr((min ^ max).leading_zeros());
        let (zeros, ones) = (self.zeros | !min as u64 & shared, self.ones | min as u64 & shared);
        Self { zeros, ones, min, max }
    }

    /// What holds of a value that is one of the two.
    #[inline]
    pub fn either(self, other: Self) -> Self {
        Self {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    #[inline]
    pub fn as_constant(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    #[inline]
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// Its bounds as an unsigned number of `width` bits.
    #[inline]
    pub fn unsigned_range(self, width: u32) -> (u64, u64) {
        let mask = low_bits(width);
        if self.min >= 0 || self.max < 0 {
            (self.min as u64 & mask, self.max as u64 & mask)
        } else {
            (self.ones & mask, !self.zeros & mask)
        }
    }

    /// Whether it is its own low `bits` bits, zero-extended; `bits` is less than its width.
    #[inline]
    pub fn fits_unsigned(self, bits: u32) -> bool {
        self.min >= 0 && self.max as u64 <= low_bits(bits)
    }

    /// Whether it is its own low `bits` bits, sign-extended.
    #[inline]
    pub fn fits_signed(self, bits: u32) -> bool {
        let room = Self::any(bits);
        self.min >= room.min && self.max <= room.max
    }

    /// Whether no bit can be set in both.
    #[inline]
    pub fn is_disjoint_from(self, other: Self) -> bool {
        self.zeros | other.zeros == u64::MAX
    }

    /// The result of a comparison, if it is the same for all values.
    pub fn compare(self, predicate: IntPredicate, other: Self, width: u32) -> Option<bool> {
        use IntPredicate::*;
        let range = |known: Self| -> (i128, i128) {
            let (min, max) = known.unsigned_range(width);
            match predicate {
                Ult | Ule | Ugt | Uge => (min.into(), max.into()),
                _ => (known.min.into(), known.max.into()),
            }
        };
        let less =
            |a: (i128, i128), b: (i128, i128)| (a.1 < b.0 || a.0 >= b.1).then_some(a.1 < b.0);
        let (a, b) = (range(self), range(other));
        match predicate {
            Ult | Slt => less(a, b),
            Ugt | Sgt => less(b, a),
            Uge | Sge => less(a, b).map(|holds| !holds),
            Ule | Sle => less(b, a).map(|holds| !holds),
            Eq | Ne => {
                let clash = self.zeros & other.ones | self.ones & other.zeros != 0;
                let differ = clash || a.1 < b.0 || b.1 < a.0;
                (differ || a.0 == a.1 && a == b).then_some(differ == (predicate == Ne))
            }
        }
    }
}
