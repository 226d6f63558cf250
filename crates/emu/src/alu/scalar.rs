//! The scalar unit's integer operations. The flag is SCC, and the third source is the
//! destination's old value.

use super::integer::{self, carried, field, trailing};
use super::{Lane, LaneFn, Num};

pub(super) fn lookup(stem: &str) -> Option<LaneFn> {
    arithmetic(stem).or_else(|| logic(stem)).or_else(|| bits(stem))
}

fn arithmetic(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "add" => |x| overflowed(x, x.i(0) + x.i(1)),
        "sub" => |x| overflowed(x, x.i(0) - x.i(1)),
        "addk" => |x| overflowed(x, x.i(2) + x.i(0)),
        "addc" => |x| carried(x, x.i(0) + x.i(1) + i128::from(x.flag)),
        "subb" => |x| carried(x, x.i(0) - x.i(1) - i128::from(x.flag)),
        "lshl1_add" => |x| carried(x, (x.i(0) << 1) + x.i(1)),
        "lshl2_add" => |x| carried(x, (x.i(0) << 2) + x.i(1)),
        "lshl3_add" => |x| carried(x, (x.i(0) << 3) + x.i(1)),
        "lshl4_add" => |x| carried(x, (x.i(0) << 4) + x.i(1)),
        "mulk" => |x| x.src[2].wrapping_mul(x.src[0]),
        "min" => |x| x.set_flag(x.i(0) < x.i(1), x.i(0).min(x.i(1)) as u64),
        "max" => |x| x.set_flag(x.i(0) > x.i(1), x.i(0).max(x.i(1)) as u64),
        "abs" => |x| tested(x, x.i(0).unsigned_abs() as u64),
        "absdiff" => {
            |x| tested(x, (x.word(0).wrapping_sub(x.word(1)) as i32).unsigned_abs().into())
        }
        "sext" => |x| x.i(0) as u64,
        "add_nc" | "sub_nc" | "mul" | "mul_hi" => integer::lookup(stem)?,
        _ => return None,
    })
}

fn logic(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "mov" | "movk" => |x| x.src[0],
        "cmov" | "cmovk" => |x| x.src[if x.flag { 0 } else { 2 }],
        "cselect" => |x| x.src[usize::from(!x.flag)],
        "not" => |x| tested(x, !x.src[0]),
        "and" => |x| tested(x, x.src[0] & x.src[1]),
        "or" => |x| tested(x, x.src[0] | x.src[1]),
        "xor" => |x| tested(x, x.src[0] ^ x.src[1]),
        "nand" => |x| tested(x, !(x.src[0] & x.src[1])),
        "nor" => |x| tested(x, !(x.src[0] | x.src[1])),
        "xnor" => |x| tested(x, !(x.src[0] ^ x.src[1])),
        "and_not0" => |x| tested(x, !x.src[0] & x.src[1]),
        "and_not1" => |x| tested(x, x.src[0] & !x.src[1]),
        "or_not0" => |x| tested(x, !x.src[0] | x.src[1]),
        "or_not1" => |x| tested(x, x.src[0] | !x.src[1]),
        _ => return None,
    })
}

fn bits(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "lshl" => |x| tested(x, x.src[0] << x.shift(1)),
        "lshr" | "ashr" => |x| tested(x, (x.i(0) >> x.shift(1)) as u64),
        "bfe" => |x| tested(x, field(x, x.shift(1), x.word(1) >> 16 & 127)),
        "bcnt0" => |x| tested(x, (!x.src[0] & x.env.src.mask()).count_ones().into()),
        "bcnt1" => |x| tested(x, x.src[0].count_ones().into()),
        "ff0" => |x| trailing(x, !x.src[0]),
        "bitset0" => |x| x.src[2] & !(1 << x.shift(0)),
        "bitset1" => |x| x.src[2] | 1 << x.shift(0),
        "bitcmp0" => |x| x.set_flag(x.src[0] >> x.shift(1) & 1 == 0, 0),
        "bitcmp1" => |x| x.set_flag(x.src[0] >> x.shift(1) & 1 != 0, 0),
        "bitreplicate" => {
            |x| (0..32).fold(0, |wide, n| wide | ((x.src[0] >> n & 1) * 3) << (2 * n))
        }
        "wqm" => |x| tested(x, live_quads(x.src[0]).fold(0, |mask, quad| mask | 15 << (4 * quad))),
        "quadmask" => |x| tested(x, live_quads(x.src[0]).fold(0, |mask, quad| mask | 1 << quad)),
        "pack_ll" => |x| x.src[0] & 0xffff | x.src[1] << 16,
        "pack_lh" => |x| x.src[0] & 0xffff | x.src[1] & 0xffff_0000,
        "pack_hl" => |x| x.src[0] >> 16 | x.src[1] << 16,
        "pack_hh" => |x| x.src[0] >> 16 | x.src[1] & 0xffff_0000,
        "brev" => integer::lookup("bfrev")?,
        "bfm" | "clz" | "cls" | "ctz" => integer::lookup(stem)?,
        _ => return None,
    })
}

/// SCC says whether the result is not zero.
fn tested(x: &mut Lane, result: u64) -> u64 {
    x.set_flag(result & x.env.dst.mask() != 0, result)
}

/// SCC is the carry of an unsigned operation, and the overflow of a signed one.
fn overflowed(x: &mut Lane, value: i128) -> u64 {
    match x.env.dst {
        Num::Signed(_) => x.set_flag(x.env.dst.extend(value as u64) != value, value as u64),
        _ => carried(x, value),
    }
}

fn live_quads(mask: u64) -> impl Iterator<Item = u32> {
    (0..16).filter(move |quad| mask >> (4 * quad) & 15 != 0)
}
