//! What is different in a program for the R600 family.
//!
//! It has no doubles, 64-bit atomics, flat pointers, cross-lane operations, recursion or indirect
//! calls. These processors flush denormals, so none may arise: a `float` that comes from bits or
//! goes into a product is zero or at least 2^-40. Every sum is then a multiple of 2^-126.

use wavesmith_ir::{Type, encode_float};

use super::writer::{Val, Writer};

const SMALLEST: f64 = 1.0 / (1u64 << 40) as f64;

impl Writer<'_> {
    fn flushes(&self, ty: Type) -> bool {
        self.program.r600.is_some() && matches!(ty.element(), Type::F32 | Type::BF16)
    }

    /// A float with anything near the denormals replaced, on a processor that flushes them.
    pub fn coarse(&mut self, value: Val) -> Val {
        let ty = value.ty;
        if !self.flushes(ty) {
            return value;
        }
        let bits =
            self.cast("bitcast", value.clone(), ty.with_element(Type::int(ty.element_bits())));
        let magnitude = self.with_bits("and", &bits, (1 << (ty.element_bits() - 1)) - 1);
        let above_zero = self.with_bits("sub", &magnitude, 1);
        let is_tiny = self.with_bits("icmp ult", &above_zero, encode_float(SMALLEST, ty) - 1);
        self.select(&is_tiny, &Val::bits(ty, encode_float(-5.0, ty)), &value)
    }

    /// A divisor that leaves the quotient of a coarse float far from the denormals.
    pub fn divisor(&mut self, value: Val) -> Val {
        let ty = value.ty;
        if !self.flushes(ty) {
            return value;
        }
        let magnitude = self.intrinsic("fabs", &[&value]);
        let is_huge = self.with_bits("fcmp ogt", &magnitude, encode_float(1.0 / SMALLEST, ty));
        let value = self.select(&is_huge, &Val::bits(ty, encode_float(7.0, ty)), &value);
        self.coarse(value)
    }

    /// Without it, division is not rounded correctly either.
    pub fn has_fma(&self) -> bool {
        self.program.r600.is_none_or(|processor| processor.has_fma())
    }
}
