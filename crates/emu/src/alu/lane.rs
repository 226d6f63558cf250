//! One lane's view of an instruction: typed sources, and rounding by the wave's modes.

use wavesmith_isa::{Generation, Inst, Omod, Target};

use super::{Name, small_format};
use crate::float::{Format, Rounding, add_to_odd, sum_error};

/// A type in an operation's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Num {
    Float(Format),
    Signed(u8),
    Unsigned(u8),
}

impl Num {
    pub fn parse(word: &str, target: Target) -> Option<Num> {
        Some(match word {
            "f16" => Num::Float(Format::F16),
            "f32" => Num::Float(Format::F32),
            "f64" => Num::Float(Format::F64),
            "bf16" => Num::Float(Format::BF16),
            "fp8" | "bf8" | "fp6" | "bf6" | "fp4" => Num::Float(small_format(word, target)),
            _ => match word.split_at_checked(word.find(|c: char| c.is_ascii_digit())?)? {
                ("i", bits) => Num::Signed(bits.parse().ok()?),
                ("u" | "b" | "iu", bits) => Num::Unsigned(bits.parse().ok()?),
                _ => return None,
            },
        })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Num::Float(_))
    }

    pub fn bits(self) -> u32 {
        match self {
            Num::Float(format) => format.bits(),
            Num::Signed(bits) | Num::Unsigned(bits) => bits.into(),
        }
    }

    /// The float format; `f32` for the integers, which do not ask.
    pub fn format(self) -> Format {
        if let Num::Float(format) = self { format } else { Format::F32 }
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The low bits of `raw` as an integer of this type.
    #[inline]
    pub fn extend(self, raw: u64) -> i128 {
        let unused = 64 - self.bits();
        match self {
            Num::Signed(_) => ((raw << unused) as i64 >> unused).into(),
            _ => (raw << unused >> unused).into(),
        }
    }

    pub fn saturate(self, value: i128) -> u64 {
        let lowest = if let Num::Signed(bits) = self { -1 << (bits - 1) } else { 0 };
        value.clamp(lowest, lowest + i128::from(self.mask())) as u64 & self.mask()
    }
}

/// The MODE register.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    pub const DENORM_SHIFT: u32 = 4;
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    pub const FP16_OVERFLOW: u32 = 1 << 23;
    /// gfx8 and gfx9: M0 is added to vector register numbers.
    pub const GPR_INDEX: u32 = 1 << 27;

    pub fn has(self, bit: u32) -> bool {
        self.0 & bit != 0
    }

    /// `f32` has the low two bits of each field, and the other formats share the high two.
    fn field(self, shift: u32, format: Format) -> u32 {
        self.0 >> (shift + if format == Format::F32 { 0 } else { 2 }) & 3
    }

    pub fn rounding(self, format: Format) -> Rounding {
        Rounding::from_bits(self.field(0, format))
    }

    pub fn keeps_denormal_inputs(self, format: Format) -> bool {
        self.field(Mode::DENORM_SHIFT, format) & 1 != 0
    }

    pub fn keeps_denormal_results(self, format: Format) -> bool {
        self.field(Mode::DENORM_SHIFT, format) & 2 != 0
    }
}

/// What all lanes of an instruction share.
#[derive(Debug, Clone, Copy)]
pub struct Env {
    pub dst: Num,
    pub src: Num,
    /// Differs from `src` in dot products of two formats.
    pub second: Num,
    pub clamp: bool,
    pub omod: Omod,
    /// For the operations that read these bits as something other than modifiers.
    pub op_sel: u8,
    pub neg: u8,
    /// The outcomes that a comparison accepts, or the truth table of `v_bitop3`.
    pub table: u8,
    /// From gfx12, the IEEE and DX10 clamp modes are gone.
    pub has_legacy_modes: bool,
}

impl Env {
    pub(super) fn new(name: Name, inst: &Inst, target: Target) -> Env {
        let [dst, src, second] = name.types;
        Env {
            dst,
            src,
            second,
            clamp: inst.clamp,
            omod: inst.omod,
            op_sel: inst.op_sel | u8::from(inst.src_is_high(0)),
            neg: inst.neg,
            table: inst.imm as u8,
            has_legacy_modes: target.generation() < Generation::Gfx12,
        }
    }
}

pub struct Lane<'a> {
    pub env: &'a Env,
    pub mode: Mode,
    /// After selection and sign modifiers.
    pub src: [u64; 3],
    /// This lane's bit of the mask that is read, and afterwards of the mask that is written.
    pub flag: bool,
    pub index: u32,
}

impl Lane<'_> {
    pub fn set_flag(&mut self, flag: bool, result: u64) -> u64 {
        self.flag = flag;
        result
    }

    pub fn word(&self, source: usize) -> u32 {
        self.src[source] as u32
    }

    /// A source as an integer of the source type.
    #[inline]
    pub fn i(&self, source: usize) -> i128 {
        self.env.src.extend(self.src[source])
    }

    /// The third source, which has the type of the result.
    pub fn addend(&self) -> i128 {
        self.env.dst.extend(self.src[2])
    }

    /// A source as a shift count for the source type.
    pub fn shift(&self, source: usize) -> u32 {
        self.word(source) & (self.env.src.bits() - 1)
    }

    /// An integer result: saturated if the instruction clamps, and otherwise wrapped.
    #[inline]
    pub fn int(&self, value: i128) -> u64 {
        if self.env.clamp {
            self.env.dst.saturate(value)
        } else {
            value as u64 & self.env.dst.mask()
        }
    }

    /// A source as a float of the source type.
    #[inline]
    pub fn f(&self, source: usize) -> f64 {
        self.decode(self.env.src.format(), self.src[source])
    }

    #[inline]
    pub fn decode(&self, format: Format, bits: u64) -> f64 {
        format.decode(if self.mode.keeps_denormal_inputs(format) {
            bits
        } else {
            format.flush(bits)
        })
    }

    /// A source of an operation that cannot handle denormals.
    pub fn flushed(&self, source: usize) -> f64 {
        let format = self.env.src.format();
        format.decode(format.flush(self.src[source]))
    }

    pub fn rounding(&self) -> Rounding {
        self.mode.rounding(self.env.dst.format())
    }

    /// A float result, from a value that is exact or rounded to odd.
    #[inline]
    pub fn float(&self, value: f64) -> u64 {
        self.rounded(value, self.rounding())
    }

    #[inline]
    pub fn rounded(&self, value: f64, rounding: Rounding) -> u64 {
        let format = self.env.dst.format();
        let saturate = format == Format::F16 && self.mode.has(Mode::FP16_OVERFLOW);
        let encode = |value: f64| format.encode(value, rounding, saturate);
        let mut bits = encode(value) | if value.is_nan() { format.quiet_bit() } else { 0 };
        let scale = self.output_scale(format);
        if let Some(scale) = scale {
            bits = encode(format.decode(format.flush(bits)) * scale + 0.0);
        }
        if scale.is_some() || !self.mode.keeps_denormal_results(format) {
            bits = format.flush(bits);
        }
        if self.env.clamp { self.clamped(format, bits) } else { bits }
    }

    /// Before gfx12, the output modifier is ignored in IEEE mode and when denormals are kept.
    fn output_scale(&self, format: Format) -> Option<f64> {
        let scale = match self.env.omod {
            Omod::None => return None,
            Omod::Mul2 => 2.0,
            Omod::Mul4 => 4.0,
            Omod::Div2 => 0.5,
        };
        let ignored = self.mode.has(Mode::IEEE) || self.mode.keeps_denormal_results(format);
        (!(self.env.has_legacy_modes && ignored)).then_some(scale)
    }

    fn clamped(&self, format: Format, bits: u64) -> u64 {
        match format.decode(bits) {
            value if value > 1.0 => format.nearest(1.0),
            value if value > 0.0 => bits,
            value
                if value.is_nan()
                    && self.env.has_legacy_modes
                    && !self.mode.has(Mode::DX10_CLAMP) =>
            {
                bits
            }
            _ => 0,
        }
    }

    /// `a * b + c`, fit to pass to [`Lane::float`].
    #[inline]
    pub fn fused(&self, a: f64, b: f64, c: f64) -> f64 {
        let rounding = self.rounding();
        let value = match self.env.dst {
            Num::Float(Format::F64) => directed_fma(a, b, c, rounding),
            _ => add_to_odd(a * b, c),
        };
        // Rounding down, opposites add up to -0.
        if rounding == Rounding::Down && value == 0.0 && a * b == -c {
            -(-a * b - c)
        } else {
            value
        }
    }

    /// `a * b`, fit to pass to [`Lane::float`].
    #[inline]
    pub fn product(&self, a: f64, b: f64) -> f64 {
        self.fused(a, b, 0.0_f64.copysign(a * b))
    }
}

/// The host rounds only to nearest: the sign of the exact error says whether to step from there.
fn directed_fma(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    let nearest = a.mul_add(b, c);
    if rounding == Rounding::NearestEven || ![a, b, c].iter().all(|value| value.is_finite()) {
        return nearest;
    }
    let (high, low) = (a * b, a.mul_add(b, -(a * b)));
    let (partial, total) = (c + low, high + (c + low));
    let error = match nearest.is_finite() {
        true => (total - nearest + sum_error(high, partial, total)) + sum_error(c, low, partial),
        false => -nearest,
    };
    let upwards = rounding == Rounding::Up
        || (rounding == Rounding::TowardZero && nearest.is_sign_negative());
    match upwards {
        true if error > 0.0 => nearest.next_up(),
        false if error < 0.0 => nearest.next_down(),
        _ => nearest,
    }
}
