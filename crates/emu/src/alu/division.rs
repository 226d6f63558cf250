//! The helper instructions for correctly rounded division and for trigonometric range reduction.

use super::Lane;
use super::float::scaled;
use crate::float::{Format, power_of_two};

/// The biased exponent field of a source.
fn exponent(x: &Lane, source: usize) -> i32 {
    let format = x.env.src.format();
    ((x.src[source] & format.exponent_mask()) >> format.mantissa_bits()) as i32
}

/// The power of two by which operands are moved away from the ends of the range.
fn step(format: Format) -> i32 {
    if format == Format::F64 { 128 } else { 64 }
}

/// Scales the first source, which is the denominator (second) or the numerator (third), so that
/// Newton's iteration meets no denormal. The flag says that the quotient is scaled as well.
pub(super) fn scale(x: &mut Lane) -> u64 {
    let format = x.env.src.format();
    let (value, denominator, numerator) = (x.f(0), x.f(1), x.f(2));
    let (huge_ratio, tiny_numerator) = if format == Format::F64 { (768, 53) } else { (96, 23) };
    let is_tiny = |value: f64| value.abs() < power_of_two(format.min_exponent());
    let only = |operand: f64, direction: i32| (if value == operand { direction } else { 0 }, true);
    let (direction, quotient_is_scaled) =
        match (is_tiny(1.0 / denominator), is_tiny(numerator / denominator)) {
            _ if numerator == 0.0 || denominator == 0.0 => {
                return x.set_flag(false, x.float(-f64::NAN));
            }
            _ if exponent(x, 2) - exponent(x, 1) >= huge_ratio => only(denominator, 1),
            _ if is_tiny(denominator) => (1, false),
            (true, true) => only(denominator, -1),
            (true, false) => (-1, false),
            (false, true) => only(numerator, 1),
            _ => (i32::from(exponent(x, 2) <= tiny_numerator), false),
        };
    x.set_flag(quotient_is_scaled, x.float(scaled(value, direction * step(format))))
}

/// The last step of the iteration. A quotient that was scaled is scaled back before it is rounded:
/// it was made smaller if it is large now, and larger if it is small.
pub(super) fn fma_and_unscale(x: &mut Lane) -> u64 {
    let format = x.env.src.format();
    let [a, b, c] = x.src.map(|bits| format.decode(bits));
    let sum = x.fused(a, b, c);
    if !x.flag {
        return x.float(sum);
    }
    let back = if c.abs() >= 2.0 { step(format) } else { -step(format) };
    let result = scaled(sum, back);
    // An `f64` sum is rounded already. If that made it a tie between two denormals, undo the harm.
    let (excess, error) = (sum - scaled(result, -back), a.mul_add(b, c - sum));
    let is_tie = format == Format::F64 && excess.abs() == power_of_two(step(format) - 1075);
    x.float(match is_tie && error != 0.0 && (error > 0.0) == (excess > 0.0) {
        true => result + scaled(2.0 * excess, back),
        false => result,
    })
}

/// Gives the quotient (first source) its sign, or replaces it in the special cases.
pub(super) fn fix_up(x: &mut Lane) -> u64 {
    let format = x.env.src.format();
    let (quotient, denominator, numerator) = (x.f(0), x.f(1), x.f(2));
    let is_special = |value: f64| value == 0.0 || !value.is_finite();
    if is_special(numerator) || is_special(denominator) {
        return x.float(numerator / denominator);
    }
    let vanishes = format.min_exponent() - format.mantissa_bits() as i32 - 1;
    let magnitude = match quotient.abs() {
        _ if exponent(x, 2) - exponent(x, 1) < vanishes => 0.0,
        magnitude if magnitude.is_nan() => f64::INFINITY,
        magnitude => magnitude,
    };
    x.float(magnitude * numerator.signum() * denominator.signum())
}

/// The first 1,201 bits of the fraction of 2/pi.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// 53 bits of 2/pi: the segment that the second source numbers, among those that matter for the first.
pub(super) fn two_over_pi_segment(x: &mut Lane) -> u64 {
    let skipped = (x.word(1) & 31) as i32 * 53 + (exponent(x, 0) - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = word(skipped / 64) << 64 | word(skipped / 64 + 1);
    let segment = (window << (skipped % 64) >> (128 - 53)) as u64;
    let scale = -53 - skipped + if exponent(x, 0) >= 1968 { 128 } else { 0 };
    let below_denormals = (-1074 - scale).clamp(0, 53);
    x.float(scaled((segment >> below_denormals << below_denormals) as f64, scale))
}

#[cfg(test)]
mod tests {
    use wavesmith_isa::{Inst, Op, Target};

    use crate::alu::{Lane, Mode, Operation};
    use crate::float::Format;
    use crate::random::Random;

    /// The sequence that the instructions were designed for.
    fn divide(format: Format, numerator: u64, denominator: u64) -> u64 {
        let target = Target::parse("gfx942", "").unwrap();
        let run = |stem: &str, src: [u64; 3], flag: bool| {
            let name = format!("{stem}_f{}", format.bits());
            let Operation { function, env } =
                Operation::vector(&name, &Inst::bare(Op::V_NOP), target).unwrap();
            let mut lane = Lane { env: &env, mode: Mode(0x3f0), src, flag, index: 0 };
            (function(&mut lane), lane.flag)
        };
        let fma = |a, b, c| run("fma", [a, b, c], false).0;
        let (scaled, _) = run("div_scale", [denominator, denominator, numerator], false);
        let (top, is_scaled) = run("div_scale", [numerator, denominator, numerator], false);
        let (minus, one) = (scaled ^ format.sign_bit(), format.nearest(1.0));
        let refine = |inverse| fma(fma(minus, inverse, one), inverse, inverse);
        let mut inverse = refine(run("rcp", [scaled, 0, 0], false).0);
        if format == Format::F64 {
            inverse = refine(inverse);
        }
        let mut quotient = run("mul", [top, inverse, 0], false).0;
        if format == Format::F32 {
            quotient = fma(fma(minus, quotient, top), inverse, quotient);
        }
        let (unscaled, _) =
            run("div_fmas", [fma(minus, quotient, top), inverse, quotient], is_scaled);
        run("div_fixup", [unscaled, denominator, numerator], false).0
    }

    #[test]
    fn division_is_correctly_rounded_over_the_whole_range() {
        let mut random = Random::new(2);
        for format in [Format::F32, Format::F64].repeat(30_000) {
            let mut operand = || {
                let ends = [0, 0, format.exponent_mask() - (2 << format.mantissa_bits())];
                let bits = random.bits() >> (64 - format.bits());
                let extreme = bits & !(format.exponent_mask() << 1 & format.exponent_mask());
                ends.get(random.below(8)).map_or(bits, |end| extreme.wrapping_add(*end))
            };
            let (numerator, denominator) = (operand(), operand());
            let exact = format
                .decode(format.nearest(format.decode(numerator) / format.decode(denominator)));
            let got = format.decode(divide(format, numerator, denominator));
            assert!(
                got.to_bits() == exact.to_bits() || (got.is_nan() && exact.is_nan()),
                "{numerator:x} / {denominator:x}: {got:e}, not {exact:e}"
            );
        }
    }
}
