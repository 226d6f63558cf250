//! What atomics compute.

use crate::alu::{Name, Num, min_or_max};
use crate::float::add_to_odd;

/// From the type, the old value and the two data operands, the new value.
type Function = fn(Num, u64, u64, u64) -> u64;

#[derive(Debug, Clone, Copy)]
pub struct Atomic {
    function: Function,
    ty: Num,
    /// Two 16-bit values to the dword.
    packed: bool,
    /// Takes a value to compare with, as its second data operand.
    pub compares: bool,
}

impl Atomic {
    pub fn lookup(name: Name) -> Option<Atomic> {
        let (ty, stem) = (name.types[0], name.stem.trim_start_matches("pk_"));
        let function = if ty.is_float() { float(stem)? } else { integer(stem)? };
        Some(Atomic { function, ty, packed: stem != name.stem, compares: stem.starts_with("cmp") })
    }

    pub fn size(self) -> usize {
        self.ty.bits().max(32) as usize / 8
    }

    pub fn apply(self, old: u64, data: u64, second: u64) -> u64 {
        let element = |shift: u32| {
            let [old, data, second] =
                [old, data, second].map(|value| value >> shift & self.ty.mask());
            ((self.function)(self.ty, old, data, second) & self.ty.mask()) << shift
        };
        element(0) | if self.packed { element(16) } else { 0 }
    }
}

fn integer(stem: &str) -> Option<Function> {
    Some(match stem {
        "swap" | "storexchg" => |_, _, data, _| data,
        "cmpswap" | "cmpstore" => |_, old, data, expected| if old == expected { data } else { old },
        "add" | "append" => |_, old, data, _| old.wrapping_add(data),
        "sub" | "consume" => |_, old, data, _| old.wrapping_sub(data),
        "rsub" => |_, old, data, _| data.wrapping_sub(old),
        "csub" | "sub_clamp" => |_, old, data, _| old.saturating_sub(data),
        "cond_sub" => |_, old, data, _| old.checked_sub(data).unwrap_or(old),
        "wrap" => |_, old, data, second| old.checked_sub(data).unwrap_or(old.wrapping_add(second)),
        "inc" => |_, old, limit, _| if old >= limit { 0 } else { old + 1 },
        "dec" => |_, old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        "min" => |ty, old, data, _| ty.extend(old).min(ty.extend(data)) as u64,
        "max" => |ty, old, data, _| ty.extend(old).max(ty.extend(data)) as u64,
        "and" => |_, old, data, _| old & data,
        "or" => |_, old, data, _| old | data,
        "xor" => |_, old, data, _| old ^ data,
        "mskor" => |_, old, mask, data| old & !mask | data,
        _ => return None,
    })
}

fn float(stem: &str) -> Option<Function> {
    fn combine(ty: Num, old: u64, data: u64, with: fn(f64, f64) -> f64) -> u64 {
        ty.format().nearest(with(ty.format().decode(old), ty.format().decode(data)))
    }
    Some(match stem {
        "add" => |ty, old, data, _| {
            combine(ty, old, data, if ty.bits() == 64 { |a, b| a + b } else { add_to_odd })
        },
        "min" => |ty, old, data, _| combine(ty, old, data, |a, b| min_or_max(a, b, false)),
        "max" => |ty, old, data, _| combine(ty, old, data, |a, b| min_or_max(a, b, true)),
        "cmpswap" | "cmpstore" => |ty, old, data, expected| {
            if ty.format().decode(old) == ty.format().decode(expected) { data } else { old }
        },
        _ => return None,
    })
}
