//! Compares a buffer with what the launch expects.

use std::fmt;

use serde::Deserialize;

use super::{Array, Dtype};
use crate::float::Format;

/// What an integer array really holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NarrowFloat {
    Bf16,
    Fp8e4m3,
    Fp8e4m3fnuz,
    Fp8e5m2,
    Fp8e5m2fnuz,
}

impl NarrowFloat {
    pub(super) fn format(self) -> Format {
        match self {
            NarrowFloat::Bf16 => Format::BF16,
            NarrowFloat::Fp8e4m3 => Format::E4M3,
            NarrowFloat::Fp8e4m3fnuz => Format::E4M3_FNUZ,
            NarrowFloat::Fp8e5m2 => Format::E5M2,
            NarrowFloat::Fp8e5m2fnuz => Format::E5M2_FNUZ,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tolerance {
    Exact,
    /// `|got - expected| <= atol + rtol * |expected|`.
    Near {
        rtol: f64,
        atol: f64,
    },
    /// In units of the last place of the expected value.
    Ulp(f64),
}

/// What a buffer must hold after the run. NaN equals NaN, and +0 equals -0.
#[derive(Debug, Clone, PartialEq)]
pub struct Expectation {
    pub array: Array,
    pub holds: Option<NarrowFloat>,
    pub tolerance: Tolerance,
}

/// How a buffer differs from its expectation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    /// Counting all arguments from 0.
    pub arg: usize,
    /// The first wrong element.
    pub index: usize,
    pub got: String,
    pub expected: String,
    pub wrong: usize,
    pub total: usize,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Difference { arg, index, got, expected, wrong, total } = self;
        write!(
            f,
            "argument {arg}: element {index} is {got}, expected {expected} ({wrong} of {total} wrong)"
        )
    }
}

fn elements(bytes: &[u8], size: usize) -> impl Iterator<Item = u64> {
    bytes
        .chunks_exact(size)
        .map(|chunk| chunk.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

impl Expectation {
    /// Reads `got` as the expected array's type.
    pub fn compare(&self, arg: usize, got: &[u8]) -> Option<Difference> {
        let size = self.array.dtype.size();
        let pairs = elements(got, size).zip(elements(&self.array.bytes, size));
        let mut wrong = pairs.enumerate().filter(|&(_, (got, want))| !self.accepts(got, want));
        let (index, (got, want)) = wrong.next()?;
        let (wrong, total) = (1 + wrong.count(), self.array.bytes.len() / size);
        Some(Difference {
            arg,
            index,
            got: self.show(got),
            expected: self.show(want),
            wrong,
            total,
        })
    }

    fn format(&self) -> Option<Format> {
        self.holds.map(NarrowFloat::format).or(match self.array.dtype {
            Dtype::Float16 => Some(Format::F16),
            Dtype::Float32 => Some(Format::F32),
            Dtype::Float64 => Some(Format::F64),
            _ => None,
        })
    }

    fn value(&self, bits: u64) -> f64 {
        self.holds
            .map_or_else(|| self.array.dtype.float(bits), |narrow| narrow.format().decode(bits))
    }

    fn accepts(&self, got_bits: u64, want_bits: u64) -> bool {
        let (got, want) = (self.value(got_bits), self.value(want_bits));
        let allowed = match (self.tolerance, self.format()) {
            (Tolerance::Near { rtol, atol }, _) => atol + rtol * want.abs(),
            (Tolerance::Ulp(ulp), Some(format)) => ulp * format.spacing(want),
            (Tolerance::Exact, Some(_)) => 0.0,
            (_, None) => return got_bits == want_bits,
        };
        let near = want.is_finite() && (got - want).abs() <= allowed;
        near || got == want || (got.is_nan() && want.is_nan())
    }

    fn show(&self, bits: u64) -> String {
        match self.format() {
            Some(Format::F64) => format!("{:?}", self.value(bits)),
            Some(_) => format!("{:?}", self.value(bits) as f32),
            None => self.array.dtype.integer(bits).to_string(),
        }
    }
}
