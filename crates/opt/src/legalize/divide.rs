//! Integer division: by multiplication where the divisor is a constant, else from a float estimate.

use wavesmith_ir::analysis::{Facts, Known};
use wavesmith_ir::{Flags, IntPredicate, Op, Type, Value};

use super::integers::ones;
use super::parts::is_legal_type;
use super::{Inst, Legalizer};

/// Dividends of this many bits are divided exactly by one `f32` product: see `divide_small`.
const SMALL_BITS: u32 = 20;

type Division = [Value; 2];

impl Legalizer<'_> {
    /// A quotient or remainder of 32, 64 or 128 bits. Both are made, and the unused one dies.
    pub(super) fn divide(&mut self, op: Op, a: Value, b: Value, flags: Flags) -> Value {
        let signed = matches!(op, Op::SDiv | Op::SRem);
        let wanted = usize::from(matches!(op, Op::URem | Op::SRem));
        let constant = self.function().as_wide_constant(b);
        if let (Some(divisor @ 1..), 0, true) = (constant, wanted, flags.contains(Flags::EXACT)) {
            return self.divide_exactly(signed, a, divisor);
        }
        if let Some(known) = self.divisions.get(&(self.builder.block, signed, a, b)) {
            return known[wanted];
        }
        let both = if signed { self.divide_signed(a, b) } else { self.divide_unsigned(a, b) };
        self.divisions.insert((self.builder.block, signed, a, b), both);
        both[wanted]
    }

    /// A multiple of the divisor is divided by the inverse of its odd part.
    fn divide_exactly(&mut self, signed: bool, a: Value, divisor: u128) -> Value {
        let (spare, twos) = (128 - self.ty(a).bits(), divisor.trailing_zeros());
        let odd = if signed {
            ((divisor << spare) as i128 >> (spare + twos)) as u128
        } else {
            divisor >> twos
        };
        let inverse =
            (0..6).fold(odd, |x, _| x.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(x))));
        let shifted = self.with_bits(if signed { Op::AShr } else { Op::LShr }, a, twos);
        self.with_bits(Op::Mul, shifted, inverse)
    }

    fn with_remainder(&mut self, quotient: Value, a: Value, b: Value) -> Division {
        let product = self.apply(Op::Mul, &[quotient, b]);
        [quotient, self.apply(Op::Sub, &[a, product])]
    }

    fn divide_unsigned(&mut self, a: Value, b: Value) -> Division {
        let (ty, dividend_bits) = (self.ty(a), self.unsigned_bits(a));
        let constant = self.function().as_wide_constant(b);
        match constant {
            Some(0) => return [b, b],
            Some(power) if power.is_power_of_two() => {
                return [
                    self.with_bits(Op::LShr, a, power.ilog2()),
                    self.with_bits(Op::And, a, power - 1),
                ];
            }
            _ => {}
        }
        if ty != Type::I32 && dividend_bits.max(self.unsigned_bits(b)) <= ty.bits() / 2 {
            let [a, b] = [a, b].map(|value| self.cast(Op::Trunc, Type::int(ty.bits() / 2), value));
            return self.divide_unsigned(a, b).map(|result| self.cast(Op::ZExt, ty, result));
        }
        if ty == Type::I64 && dividend_bits <= 32 && constant.is_none() {
            return self.divide_word_by_64(a, b);
        }
        let quotient = match (constant, ty) {
            (Some(divisor), Type::I32 | Type::I64) => {
                self.unsigned_by_constant(a, dividend_bits, divisor)
            }
            (_, Type::I32) if dividend_bits <= SMALL_BITS => self.divide_small(false, a, b),
            (_, Type::I32) => return self.divide_32(a, b),
            (_, Type::I64) if self.selects(Op::Fma, Type::F64) => return self.divide_64(a, b),
            _ => return self.divide_bit_by_bit(a, b),
        };
        self.with_remainder(quotient, a, b)
    }

    fn divide_signed(&mut self, a: Value, b: Value) -> Division {
        let ty = self.ty(a);
        if self.unsigned_bits(a) < ty.bits() && self.unsigned_bits(b) < ty.bits() {
            return self.divide_unsigned(a, b);
        }
        // One bit is kept spare, as the least number over -1 does not fit its own width.
        let dividend_bits = self.signed_bits(a);
        if ty != Type::I32 && (dividend_bits + 1).max(self.signed_bits(b)) <= ty.bits() / 2 {
            let [a, b] = [a, b].map(|value| self.cast(Op::Trunc, Type::int(ty.bits() / 2), value));
            return self.divide_signed(a, b).map(|result| self.cast(Op::SExt, ty, result));
        }
        let quotient = match self.function().as_signed_constant(b) {
            Some(0) => return [b, b],
            Some(divisor) => self.signed_by_constant(a, dividend_bits, divisor),
            None if ty == Type::I32 && dividend_bits <= SMALL_BITS => self.divide_small(true, a, b),
            None => {
                let (sign_a, sign_b) = (self.sign_mask(a), self.sign_mask(b));
                let (a, b) = (self.magnitude(a, sign_a), self.magnitude(b, sign_b));
                let [quotient, remainder] = self.divide_unsigned(a, b);
                let sign = self.apply(Op::Xor, &[sign_a, sign_b]);
                return [self.negate_under(quotient, sign), self.negate_under(remainder, sign_a)];
            }
        };
        self.with_remainder(quotient, a, b)
    }

    fn magnitude(&mut self, value: Value, sign: Value) -> Value {
        if self.unsigned_bits(value) < self.ty(value).bits() {
            value
        } else {
            self.negate_under(value, sign)
        }
    }

    fn unsigned_by_constant(&mut self, a: Value, dividend_bits: u32, divisor: u128) -> Value {
        let (ty, most) = (self.ty(a), ones(dividend_bits.max(1)));
        let bits = ty.bits();
        if divisor > most / 2 {
            let fits = self.icmp_bits(IntPredicate::Uge, a, divisor);
            return self.cast(Op::ZExt, ty, fits);
        }
        let (multiplier, shift) = magic(divisor, most, 0);
        if multiplier.checked_mul(most).is_some_and(|product| product <= ones(bits)) && shift < bits
        {
            let product = self.with_bits(Op::Mul, a, multiplier);
            return self.with_bits(Op::LShr, product, shift);
        }
        let (multiplier, shift) = magic(divisor, most, bits);
        if multiplier <= ones(bits) {
            let high = self.with_bits(Op::UMulHi, a, multiplier);
            return self.with_bits(Op::LShr, high, shift - bits);
        }
        let twos = divisor.trailing_zeros();
        if twos > 0 {
            let halved = self.with_bits(Op::LShr, a, twos);
            return self.unsigned_by_constant(halved, dividend_bits - twos, divisor >> twos);
        }
        // The multiplier's top bit stands for `a` itself, which is averaged in to avoid overflow.
        let high = self.with_bits(Op::UMulHi, a, multiplier);
        let difference = self.apply(Op::Sub, &[a, high]);
        let half = self.with_bits(Op::LShr, difference, 1u32);
        let mean = self.apply(Op::Add, &[half, high]);
        self.with_bits(Op::LShr, mean, shift - bits - 1)
    }

    fn signed_by_constant(&mut self, a: Value, dividend_bits: u32, divisor: i64) -> Value {
        let (bits, magnitude) = (self.ty(a).bits(), u128::from(divisor.unsigned_abs()));
        let quotient = if magnitude == 1 {
            a
        } else if magnitude.is_power_of_two() {
            let sign = if magnitude == 2 { a } else { self.sign_mask(a) };
            let bias = self.with_bits(Op::LShr, sign, bits - magnitude.ilog2());
            let biased = self.apply(Op::Add, &[a, bias]);
            self.with_bits(Op::AShr, biased, magnitude.ilog2())
        } else {
            let (multiplier, shift) = magic(magnitude, 1 << (dividend_bits - 1), bits);
            let mut high = self.with_bits(Op::SMulHi, a, multiplier);
            if multiplier >> (bits - 1) != 0 {
                high = self.apply(Op::Add, &[high, a]);
            }
            let floor = self.with_bits(Op::AShr, high, shift - bits);
            let is_negative = self.with_bits(Op::LShr, a, bits - 1);
            self.apply(Op::Add, &[floor, is_negative])
        };
        if divisor < 0 { self.negate(quotient) } else { quotient }
    }

    /// `(a + 1/2) / b` is at least `1 / 2b` from any integer, and the product errs by less.
    fn divide_small(&mut self, signed: bool, a: Value, b: Value) -> Value {
        let (to_float, to_int) =
            if signed { (Op::SiToFp, Op::FpToSi) } else { (Op::UiToFp, Op::FpToUi) };
        let [a, b] = [a, b].map(|value| self.cast(to_float, Type::F32, value));
        let half = self.float_like(a, 0.5);
        let half = if signed { self.apply(Op::CopySign, &[half, a]) } else { half };
        let (centred, inverse) = (self.apply(Op::FAdd, &[a, half]), self.reciprocal(b));
        let quotient = self.apply(Op::FMul, &[centred, inverse]);
        self.cast(to_int, Type::I32, quotient)
    }

    /// `2^32 / b` from below, sharpened by one Newton step, gives a quotient at most 2 too low.
    fn divide_32(&mut self, a: Value, b: Value) -> Division {
        let float = self.cast(Op::UiToFp, Type::F32, b);
        let float = self.reciprocal(float);
        let scaled = self.with_float(Op::FMul, float, 2f64.powi(32) - 512.0);
        let rough = self.cast(Op::FpToUi, Type::I32, scaled);
        let minus_b = self.negate(b);
        let error = self.apply(Op::Mul, &[minus_b, rough]);
        let step = self.apply(Op::UMulHi, &[rough, error]);
        let inverse = self.apply(Op::Add, &[rough, step]);
        let quotient = self.apply(Op::UMulHi, &[a, inverse]);
        let estimate = self.with_remainder(quotient, a, b);
        let closer = self.correct(estimate, b);
        self.correct(closer, b)
    }

    /// Raises a quotient by one if it is too low.
    fn correct(&mut self, [quotient, remainder]: Division, b: Value) -> Division {
        let is_low = self.icmp(IntPredicate::Uge, remainder, b);
        let one = self.cast(Op::ZExt, self.ty(b), is_low);
        let less = self.apply(Op::Sub, &[remainder, b]);
        let remainder = if self.selects(Op::UMin, self.ty(b)) {
            self.apply(Op::UMin, &[remainder, less])
        } else {
            self.select(is_low, less, remainder)
        };
        [self.apply(Op::Add, &[quotient, one]), remainder]
    }

    /// A divisor that does not fit a word goes into one no times.
    fn divide_word_by_64(&mut self, a: Value, b: Value) -> Division {
        let (word, [low, high]) = (self.cast(Op::Trunc, Type::I32, a), self.halves(b));
        let (fits, zero) = (self.icmp_bits(IntPredicate::Eq, high, 0u32), self.bits_like(word, 0));
        // The low half may be zero when the divisor is not.
        let divisor = self.with_bits(Op::UMax, low, 1u32);
        let [quotient, remainder] = self.divide_unsigned(word, divisor);
        [(quotient, zero), (remainder, word)].map(|(result, otherwise)| {
            let chosen = self.select(fits, result, otherwise);
            self.cast(Op::ZExt, Type::I64, chosen)
        })
    }

    /// Four `f32` estimates, as `f64` is slow on most processors. Their roundings err by at most
    /// `2^-21`, so each is low, by less than `2^-19` of itself. The quotients that they leave are
    /// under `2^45`, `2^26` and `2^7`, and the last estimate is at most one short.
    fn divide_64(&mut self, a: Value, b: Value) -> Division {
        let float = self.roughly_as_float(b);
        let inverse = self.reciprocal(float);
        let inverse = self.with_float(Op::FMul, inverse, 1.0 - 2f64.powi(-20));
        let mut rest = a;
        let estimates = [Type::I64, Type::I64, Type::I32, Type::I32].map(|ty| {
            let float = self.roughly_as_float(rest);
            let product = self.apply(Op::FMul, &[float, inverse]);
            let quotient = self.cast(Op::FpToUi, ty, product);
            let wide = self.cast(Op::ZExt, Type::I64, quotient);
            [_, rest] = self.with_remainder(wide, rest, b);
            quotient
        });
        let is_low = self.icmp(IntPredicate::Uge, rest, b);
        let (less, one) = (self.apply(Op::Sub, &[rest, b]), self.cast(Op::ZExt, Type::I32, is_low));
        let small = self.apply(Op::Add, &estimates[2..]);
        let small = self.apply(Op::Add, &[small, one]);
        let (large, small) =
            (self.apply(Op::Add, &estimates[..2]), self.cast(Op::ZExt, Type::I64, small));
        [self.apply(Op::Add, &[large, small]), self.select(is_low, less, rest)]
    }

    /// An `i64` as a `float`, rounded twice.
    fn roughly_as_float(&mut self, value: Value) -> Value {
        let [low, high] = self.halves(value).map(|half| self.cast(Op::UiToFp, Type::F32, half));
        let word = self.float_like(high, 2f64.powi(32));
        self.apply(Op::FMulAdd, &[high, word, low])
    }

    /// Long division in a loop. The quotient's bits enter as the dividend's leave.
    fn divide_bit_by_bit(&mut self, a: Value, b: Value) -> Division {
        let ty = self.ty(a);
        let initial = [a, self.bits_like(a, 0), self.int32(ty.bits() as i32)];
        let [quotient, remainder, _] = self.repeat(initial, |this, [bits, remainder, count]| {
            let one = this.bits_like(bits, 1);
            let remainder = this.emit(Inst::new(Op::FunnelShl, ty, &[remainder, bits, one]));
            let fits = this.icmp(IntPredicate::Uge, remainder, b);
            let less = this.apply(Op::Sub, &[remainder, b]);
            let (shifted, digit) =
                (this.apply(Op::Shl, &[bits, one]), this.cast(Op::ZExt, ty, fits));
            let count = this.with_bits(Op::Sub, count, 1u32);
            let next =
                [this.apply(Op::Or, &[shifted, digit]), this.select(fits, less, remainder), count];
            (next, this.icmp_bits(IntPredicate::Ne, count, 0u32))
        });
        [quotient, remainder]
    }

    fn known(&self, value: Value) -> Option<Known> {
        let facts = self.facts.as_ref().filter(|_| Facts::tracks(self.ty(value)))?;
        Some(facts.get(self.builder.function, value))
    }

    /// How many low bits of an integer can be set.
    pub(super) fn unsigned_bits(&self, value: Value) -> u32 {
        let (function, bits) = (&*self.builder.function, self.ty(value).bits());
        match (function.as_wide_constant(value), self.known(value)) {
            (Some(constant), _) => 128 - constant.leading_zeros(),
            (_, Some(known)) if is_legal_type(self.ty(value)) => {
                64 - known.unsigned_range(bits).1.leading_zeros()
            }
            _ if bits == 128 && function.op(value) == Op::Vector => match function.args(value) {
                &[low, high] if self.unsigned_bits(high) == 0 => self.unsigned_bits(low),
                _ => bits,
            },
            _ => bits,
        }
    }

    /// The width of the narrowest signed integer that is sure to hold a value.
    pub(super) fn signed_bits(&self, value: Value) -> u32 {
        let width = |number: i64| 65 - (number ^ number >> 63).leading_zeros();
        let bits = self.ty(value).bits();
        self.known(value).map_or(bits, |known| width(known.min).max(width(known.max)).min(bits))
    }
}

/// The least shift from `least` on, and its multiplier, for which `x * multiplier >> shift` is
/// `x / divisor` for every `x` up to `most`. The divisor is no power of two, and is under `2^63`.
fn magic(divisor: u128, most: u128, least: u32) -> (u128, u32) {
    let mut shift = least;
    loop {
        let multiplier = (1 << shift) / divisor + 1;
        if (multiplier * divisor - (1 << shift)) * most < 1 << shift {
            return (multiplier, shift);
        }
        shift += 1;
    }
}
