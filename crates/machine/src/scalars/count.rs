//! The values of a counter in a loop that is unrolled by three, or by any other odd factor.
//!
//! Such a phase is not in the low bits, and is lost if the counter wraps, so it comes with a bound.

use super::value::Order;

/// Where a growing bound rests: the most that a counter has before and after its last step.
const CEILINGS: [u32; 3] = [i32::MAX as u32 - 1, i32::MAX as u32, u32::MAX - 1];

/// `least` plus some multiple of `period`, and no more than `most`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Count {
    least: u32,
    period: u32,
    most: u32,
}

impl Count {
    pub(super) fn constant(number: u32) -> Count {
        Count { least: number, period: 0, most: number }
    }

    pub(super) fn plus(self, stride: u32) -> Option<Count> {
        let most = self.most.checked_add(stride)?;
        Some(Count { least: self.least + stride, most, ..self })
    }

    pub(super) fn at_most(self, order: Order, bound: i64) -> Count {
        let is_comparable = order == Order::Unsigned || i32::try_from(self.most).is_ok();
        let most = bound.clamp(self.least.into(), self.most.into()) as u32;
        if is_comparable { Count { most, ..self } } else { self }
    }

    pub(super) fn remainder(self, divisor: u32) -> Option<u32> {
        self.period.is_multiple_of(divisor).then(|| self.least % divisor)
    }

    /// What holds of both, if that is more than the low bits say.
    pub(super) fn join(self, other: Count, widens: bool) -> Option<Count> {
        let period = gcd(gcd(self.period, other.period), self.least.abs_diff(other.least));
        if period == 0 || period.is_power_of_two() {
            return None;
        }
        let most = match widens && other.most > self.most {
            true => CEILINGS.into_iter().find(|&ceiling| ceiling >= other.most)?,
            false => self.most.max(other.most),
        };
        Some(Count { least: self.least % period, period, most })
    }
}

fn gcd(one: u32, other: u32) -> u32 {
    if other == 0 { one } else { gcd(other, one % other) }
}

#[cfg(test)]
mod tests {
    use super::{Count, Order};

    #[test]
    fn a_phase_is_lost_where_the_counter_could_wrap() {
        let thirds = Count::constant(0).join(Count::constant(3), true).unwrap();
        assert_eq!([3, 2].map(|divisor| thirds.remainder(divisor)), [Some(0), None]);
        let next = thirds.plus(1).unwrap();
        assert_eq!(next.remainder(3), Some(1));
        // Past the signed range a counter looks small, so a signed bound no longer holds it.
        let far = next.plus(1 << 30).unwrap().at_most(Order::Signed, 9);
        assert_eq!(far.plus(1 << 30).and_then(|it| it.plus(1)), None);
        assert!(next.at_most(Order::Signed, 9).plus(1 << 31).is_some());
    }
}
