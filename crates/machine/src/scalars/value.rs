//! What is known of one 32-bit value.

/// The value's low `bits` bits are those of some number from `low` to `low + spread`.
///
/// That one form holds a constant, a range in either order, and the phase of a loop counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Value {
    bits: u32,
    low: i64,
    spread: i64,
}

/// How two values are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Signed,
    Unsigned,
}

impl Order {
    fn least(self) -> i64 {
        if self == Order::Signed { i32::MIN.into() } else { 0 }
    }
}

impl Value {
    pub(super) const ANY: Value = Value { bits: 0, low: 0, spread: 0 };

    pub(super) fn new(bits: u32, low: i64, spread: i64) -> Value {
        let period = 1 << bits;
        if spread + 1 < period {
            Value { bits, low: low & (period - 1), spread }
        } else {
            Value::ANY
        }
    }

    pub(super) fn between(least: i64, most: i64) -> Value {
        Value::new(32, least, most - least)
    }

    pub(super) fn constant(number: i64) -> Value {
        Value::between(number, number)
    }

    pub(super) fn as_constant(self) -> Option<i64> {
        (self.bits == 32 && self.spread == 0).then_some(self.low)
    }

    /// The least and the most that it can be.
    pub(super) fn bounds(self, order: Order) -> (i64, i64) {
        let (floor, all) = (order.least(), i64::from(u32::MAX));
        let above = (self.low - floor) & all;
        match self.bits == 32 && above + self.spread <= all {
            true => (floor + above, floor + above + self.spread),
            false => (floor, floor + all),
        }
    }

    pub(super) fn contains(self, other: Value) -> bool {
        let period = 1 << self.bits;
        self == Value::ANY
            || self.bits <= other.bits
                && ((other.low - self.low) & (period - 1)) + other.spread <= self.spread
    }

    pub(super) fn plus(self, other: Value) -> Value {
        Value::new(self.bits.min(other.bits), self.low + other.low, self.spread + other.spread)
    }

    pub(super) fn minus(self, other: Value) -> Value {
        self.plus(Value { low: -other.low - other.spread, ..other })
    }

    pub(super) fn shifted_right(self, by: Value) -> Value {
        let Some(by) = by.as_constant().map(|by| by as u32 % 32) else { return Value::ANY };
        let (least, most) = (self.low >> by, (self.low + self.spread) >> by);
        let is_exact = self.bits == 32 && self.low + self.spread <= u32::MAX.into();
        Value::new(if is_exact { 32 } else { self.bits.saturating_sub(by) }, least, most - least)
    }

    pub(super) fn and(self, other: Value) -> Value {
        let (value, mask) = match (self.as_constant(), other.as_constant()) {
            (Some(left), Some(right)) => return Value::constant(left & right),
            (Some(mask), None) => (other, mask),
            (None, Some(mask)) => (self, mask),
            (None, None) => return Value::ANY,
        };
        let (takes_low_bits, least) = (mask & (mask + 1) == 0, value.low & mask);
        match takes_low_bits && mask < 1 << value.bits && least + value.spread <= mask {
            true => Value::new(32, least, value.spread),
            false => Value::between(0, mask),
        }
    }

    /// What is left once it is known to lie within bounds; `None` if it cannot.
    pub(super) fn within(self, order: Order, least: i64, most: i64) -> Option<Value> {
        let (old_least, old_most) = self.bounds(order);
        let (least, most) = (least.max(old_least), most.min(old_most));
        let narrowed = (least <= most).then(|| Value::between(least, most))?;
        // A counter's phase says more than its bounds.
        Some(if self.contains(narrowed) { narrowed } else { self })
    }

    /// What is left once it is known not to be `other`; `None` if it must be.
    pub(super) fn other_than(self, other: Value) -> Option<Value> {
        match other.as_constant().filter(|_| self.bits == 32) {
            Some(number) if number == self.low => {
                (self.spread > 0).then(|| Value::new(32, self.low + 1, self.spread - 1))
            }
            Some(number) if number == (self.low + self.spread) & i64::from(u32::MAX) => {
                Some(Value { spread: self.spread - 1, ..self })
            }
            _ => Some(self),
        }
    }

    /// What holds of both. With `widens` a range that grows is given up, so that loops settle.
    pub(super) fn join(self, other: Value, widens: bool) -> Value {
        let bits = self.bits.min(other.bits);
        match () {
            () if self.contains(other) => self,
            () if self.spread == 0 && other.spread == 0 => {
                Value::new(bits.min((self.low ^ other.low).trailing_zeros()), self.low, 0)
            }
            () if widens => Value::ANY,
            () if other.contains(self) => other,
            () => {
                let [one, two] = [self, other].map(|it| it.bounds(Order::Unsigned));
                Value::between(one.0.min(two.0), one.1.max(two.1))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Order, Value};

    /// Values near the places where arithmetic wraps, each with the numbers at its two ends.
    fn samples() -> Vec<(Value, u32)> {
        let mut samples = Vec::new();
        for bits in [1, 6, 32] {
            for low in [0, 1, 5, 31, 62, 0x7fff_fffe, 0x8000_0000, 0xffff_fffe] {
                for (spread, high_bits) in [(0, 0), (0, 7), (3, 1), (31, -1)] {
                    let ends = [low, low + spread].map(|end| (end + (high_bits << bits)) as u32);
                    samples.extend(ends.map(|end| (Value::new(bits, low, spread), end)));
                }
            }
        }
        samples
    }

    #[test]
    fn every_operation_keeps_the_true_result() {
        let has = |value: Value, number: u32| value.contains(Value::constant(number.into()));
        let samples = samples();
        for &(a, x) in &samples {
            for &(b, y) in &samples {
                let results = [
                    (a.plus(b), x.wrapping_add(y)),
                    (a.minus(b), x.wrapping_sub(y)),
                    (a.and(b), x & y),
                    (a.shifted_right(b), x.wrapping_shr(y)),
                    (a.join(b, false), x),
                    (a.join(b, false), y),
                    (a.join(b, true), y),
                ];
                for (at, (value, number)) in results.into_iter().enumerate() {
                    assert!(has(value, number), "operation {at} on {a:?} {x} and {b:?} {y}");
                }
                assert!(x == y || a.other_than(b).is_some_and(|it| has(it, x)));
                let signed = |number: u32| i64::from(number as i32);
                let below = a.within(Order::Signed, i64::MIN, signed(y));
                assert!(signed(x) > signed(y) || below.is_some_and(|it| has(it, x)));
                let above = a.within(Order::Unsigned, y.into(), i64::MAX);
                assert!(x < y || above.is_some_and(|it| has(it, x)));
            }
        }
    }
}
