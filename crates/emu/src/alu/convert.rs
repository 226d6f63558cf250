//! Conversions, those of the 8-, 6- and 4-bit floats among them.

use wavesmith_isa::{Family, Target};

use super::{Lane, LaneFn, Mode, Name, Num};
use crate::float::{Format, Rounding, power_of_two};

/// The format that `fp8`, `bf8`, `fp6`, `bf6` or `fp4` names. gfx942 has 8-bit formats of its own.
pub fn small_format(word: &str, target: Target) -> Format {
    match (word, target.family() == Family::Gfx942) {
        ("fp8", true) => Format::E4M3_FNUZ,
        ("bf8", true) => Format::E5M2_FNUZ,
        ("fp8", false) => Format::E4M3,
        ("bf8", false) => Format::E5M2,
        ("fp6", _) => Format::E2M3,
        ("bf6", _) => Format::E3M2,
        _ => Format::E2M1,
    }
}

fn is_small(ty: Num) -> bool {
    ty.is_float() && ty.bits() <= 8
}

pub(super) fn lookup(name: Name) -> Option<LaneFn> {
    match name.types {
        [dst, ..] if is_small(dst) => to_small(name.stem),
        [_, src, _] if is_small(src) => from_small(name.stem),
        _ => ordinary(name.stem),
    }
}

fn ordinary(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "cvt" => |x| convert(x, 0),
        "cvt_hi" => |x| x.float(x.decode(Format::F16, x.src[0] >> 16)),
        "cvt_f32_ubyte0" => |x| from_byte(x, 0),
        "cvt_f32_ubyte1" => |x| from_byte(x, 1),
        "cvt_f32_ubyte2" => |x| from_byte(x, 2),
        "cvt_f32_ubyte3" => |x| from_byte(x, 3),
        "cvt_floor" => |x| x.env.dst.saturate(x.f(0).floor() as i128),
        "cvt_nearest" => |x| x.env.dst.saturate((x.f(0) + 0.5).floor() as i128),
        "cvt_off" => |x| x.float(x.i(0) as f64 / 16.0),
        "cvt_norm" => |x| normalised(x, 0),
        "cvt_pk_norm" => |x| normalised(x, 0) | normalised(x, 1) << 16,
        "cvt_pk_rtz" => |x| {
            x.rounded(x.f(0), Rounding::TowardZero) | x.rounded(x.f(1), Rounding::TowardZero) << 16
        },
        "cvt_pk" | "cvt_pkaccum" => |x| match x.env.dst {
            Num::Unsigned(8) => {
                let (at, byte) =
                    (8 * (x.src[1] & 3), x.env.dst.saturate(x.f(0).round_ties_even() as i128));
                x.src[2] & !(0xff << at) | byte << at
            }
            _ => convert(x, 0) | convert(x, 1) << 16,
        },
        _ => return None,
    })
}

/// Integers saturate, and a float becomes an integer by truncation, with NaN as 0.
fn convert(x: &Lane, source: usize) -> u64 {
    match (x.env.dst, x.env.src) {
        (Num::Float(Format::BF16), _) => {
            Format::BF16.nearest(x.f(source)) | quiet(x.f(source), Format::BF16)
        }
        (_, Num::Float(Format::BF16)) => (x.src[source] & 0xffff) << 16,
        (Num::Float(_), Num::Float(_)) => x.float(x.f(source)),
        (Num::Float(_), _) => x.float(x.i(source) as i64 as f64),
        (dst, Num::Float(_)) => dst.saturate((x.f(source) as i64).into()),
        (dst, _) => dst.saturate(x.i(source)),
    }
}

fn quiet(value: f64, format: Format) -> u64 {
    if value.is_nan() { format.quiet_bit() } else { 0 }
}

fn from_byte(x: &Lane, byte: u32) -> u64 {
    Format::F32.nearest(f64::from(x.word(0) >> (8 * byte) & 0xff))
}

fn normalised(x: &Lane, source: usize) -> u64 {
    let (lowest, scale) =
        if x.env.dst == Num::Signed(16) { (-1.0, 32767.0) } else { (0.0, 65535.0) };
    x.env.dst.saturate((x.f(source).clamp(lowest, 1.0) * scale).round_ties_even() as i128)
}

/// Only the exponent of a scale counts; all ones is NaN.
fn scale_of(bits: u64) -> f64 {
    match bits >> 23 & 0xff {
        0xff => f64::NAN,
        exponent => power_of_two(exponent as i32 - 127),
    }
}

/// `op_sel` picks which element, or which pair, of the source is read.
fn from_small(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        // The two bits of this selector are the other way round.
        "cvt" => {
            |x| widened(x, u32::from(x.env.op_sel & 1) * 2 + u32::from(x.env.op_sel >> 1 & 1), 1.0)
        }
        "cvt_pk" => |x| widened_pair(x, 1.0),
        "cvt_scalef32" => |x| widened(x, u32::from(x.env.op_sel & 3), scale_of(x.src[1])),
        "cvt_scalef32_pk" => |x| widened_pair(x, scale_of(x.src[1])),
        _ => return None,
    })
}

fn widened(x: &Lane, element: u32, scale: f64) -> u64 {
    x.env
        .dst
        .format()
        .nearest(x.env.src.format().decode(x.src[0] >> (element * x.env.src.bits())) * scale)
}

fn widened_pair(x: &Lane, scale: f64) -> u64 {
    let pair = u32::from(x.env.op_sel) & (16 / x.env.src.bits() - 1);
    widened(x, 2 * pair, scale) | widened(x, 2 * pair + 1, scale) << x.env.dst.bits()
}

/// The result is one or two elements; `op_sel` picks where in the destination they go.
fn to_small(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "cvt_pk" => |x| narrowed_pair(x, [x.src[0], x.src[1]], 1.0),
        "cvt_scalef32_pk" => |x| match x.env.src.bits() {
            32 => narrowed_pair(x, [x.src[0], x.src[1]], scale_of(x.src[2])),
            _ => narrowed_pair(x, [x.src[0], x.src[0] >> 16], scale_of(x.src[1])),
        },
        // Random bits are added below the last place that is kept, and the sum is truncated.
        "cvt_sr" => |x| {
            let (value, format) = (Format::F32.decode(x.src[0]), x.env.dst.format());
            let noise = f64::from(x.word(1)) * power_of_two(-32) * format.spacing(value);
            let steps = ((value.abs() + noise) / format.spacing(value)).floor();
            narrowed(
                format,
                x.mode,
                if value.is_finite() {
                    (steps * format.spacing(value)).copysign(value)
                } else {
                    value
                },
            )
        },
        _ => return None,
    })
}

fn narrowed_pair(x: &Lane, pair: [u64; 2], scale: f64) -> u64 {
    let [low, high] = pair
        .map(|bits| narrowed(x.env.dst.format(), x.mode, x.env.src.format().decode(bits) / scale));
    low | high << x.env.dst.bits()
}

fn narrowed(format: Format, mode: Mode, value: f64) -> u64 {
    format.encode(value, Rounding::NearestEven, mode.has(Mode::FP16_OVERFLOW))
        | if format == Format::E5M2 { quiet(value, format) } else { 0 }
}

/// A scaled conversion of 32 elements, to or from a 6-bit format.
#[derive(Debug, Clone, Copy)]
pub struct WideConversion {
    dst: Format,
    src: Format,
    /// Even elements come from the first source and odd ones from the second.
    interleaved: bool,
}

impl WideConversion {
    pub fn lookup(name: Name) -> Option<WideConversion> {
        let (dst, src) = (name.types[0].format(), name.types[1].format());
        let interleaved = name.stem == "cvt_scalef32_2xpk16";
        (interleaved || name.stem == "cvt_scalef32_pk32").then_some(WideConversion {
            dst,
            src,
            interleaved,
        })
    }

    /// `element` reads a bit field of a source, by its number, position and width.
    pub fn apply(self, mode: Mode, element: impl Fn(usize, u32, u32) -> u64) -> [u32; 33] {
        let sources = 1 + u32::from(self.interleaved);
        let scale = scale_of(element(sources as usize, 0, 32));
        let mut result = [0; 33];
        for n in 0..32 {
            let value = self.src.decode(element(
                (n % sources) as usize,
                n / sources * self.src.bits(),
                self.src.bits(),
            ));
            let bits = match self.dst.bits() {
                6 => narrowed(self.dst, mode, value / scale),
                _ => self.dst.nearest(value * scale),
            };
            let at = (n * self.dst.bits()) as usize;
            result[at / 32] |= (bits << (at % 32)) as u32;
            result[at / 32 + 1] |= (bits << (at % 32) >> 32) as u32;
        }
        result
    }
}
