//! Loads, stores and atomics.

mod address;
mod atomic;
mod scalar;
mod transfer;

pub use scalar::ScalarAccess;
pub use transfer::VectorAccess;
use wavesmith_isa::{Half, Inst, Target};

use crate::alu::{Name, Num};
use atomic::Atomic;

/// What an instruction does with the bytes at an address.
#[derive(Debug, Clone, Copy)]
enum Kind {
    Load,
    Store,
    Atomic(Atomic),
    /// Reads a matrix with elements of this many bits, and transposes it between 16 lanes.
    Transpose(u32),
    /// Invalidates or writes back a cache, and moves nothing.
    Nothing,
}

/// What the name of a memory instruction says.
#[derive(Debug, Clone, Copy)]
struct Shape {
    kind: Kind,
    /// Bytes at each address.
    size: usize,
    signed: bool,
    /// The half of the register that a `d16` form uses.
    half: Half,
}

impl Shape {
    fn of(inst: &Inst, target: Target) -> Option<Shape> {
        const DECORATIONS: [&str; 14] = [
            "s", "ds", "flat", "global", "scratch", "buffer", "atomic", "rtn", "2addr", "stride64",
            "addtid", "lds", "d16", "hi",
        ];
        let words: Vec<&str> = inst.op.name().split('_').collect();
        let half = match (words.contains(&"d16"), words.contains(&"hi")) {
            (false, _) => Half::Full,
            (true, is_high) => {
                if is_high {
                    Half::Hi
                } else {
                    Half::Lo
                }
            }
        };
        if inst.is(wavesmith_isa::Class::CACHE) || inst.op == wavesmith_isa::Op::DS_NOP {
            return Some(Shape { kind: Kind::Nothing, size: 0, signed: false, half });
        }
        let plain: Vec<&str> =
            words.into_iter().filter(|word| !DECORATIONS.contains(word)).collect();
        let (kind, width) = match plain[..] {
            ["load", width] => (Kind::Load, width),
            ["store", width] => (Kind::Store, width),
            ["load", width, "tr", element] => (Kind::Transpose(element[1..].parse().ok()?), width),
            _ => {
                let plain = plain.join("_");
                let atomic = Atomic::lookup(Name::parse(&plain, target))?;
                return Some(Shape {
                    kind: Kind::Atomic(atomic),
                    size: atomic.size(),
                    signed: false,
                    half,
                });
            }
        };
        let signed = matches!(Num::parse(width, target), Some(Num::Signed(_)));
        Some(Shape { kind, size: width[1..].parse::<usize>().ok()? / 8, signed, half })
    }

    /// A loaded byte or short as a dword.
    #[inline]
    fn extend(&self, word: u32) -> u32 {
        match (self.size, self.signed) {
            (1, true) => word as i8 as u32,
            (2, true) => word as i16 as u32,
            _ => word,
        }
    }
}

/// The half of its data register that a store reads.
pub fn data_half(inst: &Inst, target: Target) -> Half {
    match Shape::of(inst, target) {
        Some(Shape { half: Half::Hi, .. }) => Half::Hi,
        Some(Shape { size: 1 | 2, .. }) => Half::Lo,
        _ => Half::Full,
    }
}

/// The half that a load writes. With SRAM ECC, `d16` loads clear the other half, and code that
/// is built for either setting must allow for that.
pub fn loaded_half(inst: &Inst, target: Target) -> Half {
    Shape::of(inst, target)
        .filter(|_| !target.sramecc.may_be_on())
        .map_or(Half::Full, |shape| shape.half)
}
