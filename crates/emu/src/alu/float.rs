//! Floating-point operations, at every width.

use std::f64::consts::TAU;

use super::{Lane, LaneFn, Mode, division};
use crate::float::{Format, Rounding, exponent_of, power_of_two};

pub(super) fn lookup(stem: &str) -> Option<LaneFn> {
    arithmetic(stem).or_else(|| selection(stem)).or_else(|| unary(stem)).or_else(|| graphics(stem))
}

fn arithmetic(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "add" => |x| x.float(x.fused(x.f(0), 1.0, x.f(1))),
        "sub" => |x| x.float(x.fused(x.f(1), -1.0, x.f(0))),
        "subrev" => |x| x.float(x.fused(x.f(0), -1.0, x.f(1))),
        "mul" => |x| x.float(x.product(x.f(0), x.f(1))),
        "fma" | "fmac" | "fmaak" | "fmamk" | "fma_legacy" => {
            |x| x.float(x.fused(x.f(0), x.f(1), x.f(2)))
        }
        "mad" | "mac" | "madak" | "madmk" => |x| unfused(x, x.flushed(0) * x.flushed(1)),
        "mul_dx9_zero" => |x| x.float(zero_wins(x.f(0), x.f(1))),
        "fma_dx9_zero" | "fmac_dx9_zero" => {
            |x| x.float(x.fused(zero_wins(x.f(0), x.f(1)), 1.0, x.f(2)))
        }
        // For `f16`, "legacy" means only that the other half of the register is cleared.
        "mad_legacy" | "mac_legacy" => |x| match x.env.src.format() {
            Format::F32 => unfused(x, zero_wins(x.flushed(0), x.flushed(1))),
            _ => unfused(x, x.flushed(0) * x.flushed(1)),
        },
        // The mixed-precision forms with a 16-bit result: an `f32` operation, then a conversion.
        "fma_mix" => |x| x.float(as_f32(x, crate::float::add_to_odd(x.f(0) * x.f(1), x.f(2)))),
        "mad_mix" => |x| {
            x.float(as_f32(
                x,
                flush_to(Format::F32, x.flushed(0) * x.flushed(1), Rounding::NearestEven)
                    + x.flushed(2),
            ))
        },
        "ldexp" => |x| {
            let exponent =
                if x.env.src.bits() == 16 { (x.word(1) as i16).into() } else { x.word(1) as i32 };
            x.float(scaled(x.f(0), exponent))
        },
        "dot2" | "dot2acc" | "dot2c" | "dot4" => dot,
        "pack" => |x| x.env.src.format().nearest(x.f(0)) | x.env.src.format().nearest(x.f(1)) << 16,
        "div_scale" => division::scale,
        "div_fmas" => division::fma_and_unscale,
        "div_fixup" | "div_fixup_legacy" => division::fix_up,
        "trig_preop" => division::two_over_pi_segment,
        _ => return None,
    })
}

fn selection(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "min" => |x| x.float(min(x, x.f(0), x.f(1))),
        "max" => |x| x.float(max(x, x.f(0), x.f(1))),
        "min3" => |x| x.float(min(x, min(x, x.f(0), x.f(1)), x.f(2))),
        "max3" => |x| x.float(max(x, max(x, x.f(0), x.f(1)), x.f(2))),
        "minmax" => |x| x.float(max(x, min(x, x.f(0), x.f(1)), x.f(2))),
        "maxmin" => |x| x.float(min(x, max(x, x.f(0), x.f(1)), x.f(2))),
        "med3" => |x| {
            let (low, high, third) = (min(x, x.f(0), x.f(1)), max(x, x.f(0), x.f(1)), x.f(2));
            let any_nan = (0..3).any(|source| x.f(source).is_nan());
            x.float(if any_nan { min(x, low, third) } else { max(x, low, min(x, high, third)) })
        },
        "minimum" => |x| x.float(minimum(x.f(0), x.f(1))),
        "maximum" => |x| x.float(maximum(x.f(0), x.f(1))),
        "minimum3" => |x| x.float(minimum(minimum(x.f(0), x.f(1)), x.f(2))),
        "maximum3" => |x| x.float(maximum(maximum(x.f(0), x.f(1)), x.f(2))),
        "minimummaximum" => |x| x.float(maximum(minimum(x.f(0), x.f(1)), x.f(2))),
        "maximumminimum" => |x| x.float(minimum(maximum(x.f(0), x.f(1)), x.f(2))),
        _ => return None,
    })
}

fn unary(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "floor" => |x| x.float(x.f(0).floor()),
        "ceil" => |x| x.float(x.f(0).ceil()),
        "trunc" => |x| x.float(x.f(0).trunc()),
        "rndne" => |x| x.float(x.f(0).round_ties_even()),
        "fract" => |x| {
            let (fraction, below_one) =
                (x.f(0) - x.f(0).floor(), 1.0 - x.env.dst.format().spacing(0.5));
            x.float(if fraction > below_one { below_one } else { fraction })
        },
        "frexp_mant" => |x| x.float(scaled(x.f(0), -frexp_exponent(x.f(0)))),
        "frexp_exp" => |x| frexp_exponent(x.f(0)) as u64,
        "rcp" | "rcp_iflag" => |x| approximated(x, f64::recip),
        "rsq" => |x| approximated(x, |value| value.sqrt().recip()),
        "sqrt" => |x| approximated(x, f64::sqrt),
        "exp" | "exp_legacy" => |x| approximated(x, f64::exp2),
        "log" | "log_legacy" => |x| approximated(x, f64::log2),
        "sin" => |x| x.rounded(sine_of_turns(x.f(0)), Rounding::NearestEven),
        "cos" => |x| {
            x.rounded(sine_of_turns(0.25 - (x.f(0) - x.f(0).round()).abs()), Rounding::NearestEven)
        },
        _ => return None,
    })
}

fn graphics(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "cubeid" => |x| x.float(cube_face(x)[0]),
        "cubesc" => |x| x.float(cube_face(x)[1]),
        "cubetc" => |x| x.float(cube_face(x)[2]),
        "cubema" => |x| x.float(cube_face(x)[3]),
        "mullit" => |x| {
            let lowest = f32::MIN.into();
            x.float(if x.f(1) > lowest && x.f(2) > 0.0 {
                zero_wins(x.f(0), x.f(1))
            } else {
                lowest
            })
        },
        _ => return None,
    })
}

/// The second source has one bit for each class: signalling and quiet NaN, then infinity, normal,
/// denormal and zero when negative, and the reverse when positive.
pub(super) fn class(x: &mut Lane) -> u64 {
    let format = x.env.src.format();
    let value = format.decode(x.src[0]);
    let size = match value.abs() {
        0.0 => 0,
        f64::INFINITY => 3,
        _ if x.src[0] & format.exponent_mask() == 0 => 1,
        _ => 2,
    };
    let bit = match value {
        _ if value.is_nan() => u32::from(!is_signalling(value)),
        _ if value.is_sign_negative() => 5 - size,
        _ => 6 + size,
    };
    x.set_flag(x.src[1] >> bit & 1 != 0, 0)
}

fn is_signalling(value: f64) -> bool {
    value.is_nan() && value.to_bits() & Format::F64.quiet_bit() == 0
}

/// The smaller or the larger, with -0 below +0. A number wins over a NaN.
pub fn min_or_max(a: f64, b: f64, larger: bool) -> f64 {
    if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_gt() == larger) { a } else { b }
}

/// In IEEE mode, a signalling NaN wins, and is made quiet.
fn signalled(x: &Lane, a: f64, b: f64) -> Option<f64> {
    let nan = [a, b].into_iter().find(|&value| is_signalling(value))?;
    let quiet = f64::from_bits(nan.to_bits() | Format::F64.quiet_bit());
    (x.env.has_legacy_modes && x.mode.has(Mode::IEEE)).then_some(quiet)
}

fn min(x: &Lane, a: f64, b: f64) -> f64 {
    signalled(x, a, b).unwrap_or_else(|| min_or_max(a, b, false))
}

fn max(x: &Lane, a: f64, b: f64) -> f64 {
    signalled(x, a, b).unwrap_or_else(|| min_or_max(a, b, true))
}

fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { a + b } else { min_or_max(a, b, false) }
}

fn maximum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { a + b } else { min_or_max(a, b, true) }
}

/// The DirectX 9 product, which is +0 if either factor is zero.
fn zero_wins(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

fn flush_to(format: Format, value: f64, rounding: Rounding) -> f64 {
    format.decode(format.flush(format.encode(value, rounding, false)))
}

fn as_f32(x: &Lane, value: f64) -> f64 {
    Format::F32.decode(Format::F32.encode(value, x.mode.rounding(Format::F32), false))
}

/// A multiply-add that rounds its product and never keeps denormals.
fn unfused(x: &Lane, product: f64) -> u64 {
    let format = x.env.dst.format();
    format.flush(x.float(x.fused(flush_to(format, product, x.rounding()), 1.0, x.flushed(2))))
}

/// `value * 2^exponent`, rounded once.
pub(super) fn scaled(value: f64, exponent: i32) -> f64 {
    if value == 0.0 || !value.is_finite() {
        return value;
    }
    let own = exponent_of(value);
    let significand = value * power_of_two(-own / 2) * power_of_two(-own + own / 2);
    match own.saturating_add(exponent) {
        total @ -1022..=1023 => significand * power_of_two(total),
        1024.. => significand * f64::INFINITY,
        total => significand * power_of_two(-1000) * power_of_two(total.max(-1100) + 1000),
    }
}

fn frexp_exponent(value: f64) -> i32 {
    if value == 0.0 || !value.is_finite() { 0 } else { exponent_of(value) + 1 }
}

/// The hardware's approximations are not published, so the nearest value stands in for them. What
/// the manuals do promise is kept: `f32` denormals are flushed, and `f64` has only 24 good bits.
fn approximated(x: &Lane, function: fn(f64) -> f64) -> u64 {
    const IMPRECISE_BITS: u64 = (1 << 29) - 1;
    let nearest = |value| x.rounded(value, Rounding::NearestEven);
    match x.env.dst.format() {
        Format::F32 => Format::F32.flush(nearest(function(x.flushed(0)))),
        Format::F64 => nearest(f64::from_bits(function(x.f(0)).to_bits() & !IMPRECISE_BITS)),
        _ => nearest(function(x.f(0))),
    }
}

fn sine_of_turns(turns: f64) -> f64 {
    let part = if turns == 0.0 { turns } else { turns - turns.round() };
    let folded = if part.abs() > 0.25 { 0.5_f64.copysign(part) - part } else { part };
    (folded * TAU).sin()
}

fn dot(x: &mut Lane) -> u64 {
    let (a, b) = (x.env.src.format(), x.env.second.format());
    let products = (0..32)
        .step_by(a.bits() as usize)
        .map(|at| a.decode(x.src[0] >> at) * b.decode(x.src[1] >> at));
    x.rounded(products.sum::<f64>() + x.decode(x.env.dst.format(), x.src[2]), Rounding::NearestEven)
}

/// The face of a cube map that a direction points at, its two coordinates, and twice the major axis.
fn cube_face(lane: &Lane) -> [f64; 4] {
    let (x, y, z) = (lane.f(0), lane.f(1), lane.f(2));
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}
