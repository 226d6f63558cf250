//! The vector unit's integer and bit operations.

use super::{Lane, LaneFn, Num};

pub(super) fn lookup(stem: &str) -> Option<LaneFn> {
    arithmetic(stem).or_else(|| bitwise(stem)).or_else(|| bytewise(stem))
}

fn arithmetic(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "add" | "add_nc" => |x| x.int(x.i(0) + x.i(1)),
        "sub" | "sub_nc" => |x| x.int(x.i(0) - x.i(1)),
        "subrev_nc" => |x| x.int(x.i(1) - x.i(0)),
        "add_co" => |x| carried(x, x.i(0) + x.i(1)),
        "sub_co" => |x| carried(x, x.i(0) - x.i(1)),
        "subrev_co" => |x| carried(x, x.i(1) - x.i(0)),
        "add_co_ci" => |x| carried(x, x.i(0) + x.i(1) + i128::from(x.flag)),
        "sub_co_ci" => |x| carried(x, x.i(0) - x.i(1) - i128::from(x.flag)),
        "subrev_co_ci" => |x| carried(x, x.i(1) - x.i(0) - i128::from(x.flag)),
        "add3" => |x| (x.i(0) + x.i(1) + x.i(2)) as u64,
        "xad" => |x| ((x.i(0) ^ x.i(1)) + x.i(2)) as u64,
        "add_lshl" => |x| ((x.i(0) + x.i(1)) << x.shift(2)) as u64,
        // The 64-bit form shifts by 4 at most, and takes larger counts as 0.
        "lshl_add" => |x| {
            let count = if x.env.dst.bits() == 64 {
                [0, 1, 2, 3, 4, 0, 0, 0][x.word(1) as usize & 7]
            } else {
                x.shift(1)
            };
            (x.src[0] << count).wrapping_add(x.src[2])
        },
        "mul" => |x| x.int(x.i(0).wrapping_mul(x.i(1))),
        "mul_lo" => |x| (x.i(0) * x.i(1)) as u64,
        "mul_hi" => |x| ((x.i(0) * x.i(1)) >> 32) as u64,
        "mad" | "mad_legacy" => |x| {
            let sum = x.i(0) * x.i(1) + x.addend();
            x.set_flag(sum >> 64 & 1 != 0, x.int(sum))
        },
        "min" => |x| x.i(0).min(x.i(1)) as u64,
        "max" => |x| x.i(0).max(x.i(1)) as u64,
        "min3" => |x| x.i(0).min(x.i(1)).min(x.i(2)) as u64,
        "max3" => |x| x.i(0).max(x.i(1)).max(x.i(2)) as u64,
        "minmax" => |x| x.i(0).min(x.i(1)).max(x.i(2)) as u64,
        "maxmin" => |x| x.i(0).max(x.i(1)).min(x.i(2)) as u64,
        "med3" => |x| x.i(2).clamp(x.i(0).min(x.i(1)), x.i(0).max(x.i(1))) as u64,
        "dot2" | "dot4" | "dot8" | "dot2c" | "dot4c" | "dot8c" => dot,
        _ => return None,
    })
}

fn bitwise(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "mov" | "accvgpr_mov" | "accvgpr_read" | "accvgpr_write" => |x| x.src[0],
        "cndmask" => |x| x.src[usize::from(x.flag)],
        "not" => |x| !x.src[0],
        "and" => |x| x.src[0] & x.src[1],
        "or" => |x| x.src[0] | x.src[1],
        "xor" => |x| x.src[0] ^ x.src[1],
        "xnor" => |x| !(x.src[0] ^ x.src[1]),
        "or3" => |x| x.src[0] | x.src[1] | x.src[2],
        "xor3" => |x| x.src[0] ^ x.src[1] ^ x.src[2],
        "and_or" => |x| x.src[0] & x.src[1] | x.src[2],
        "lshl_or" => |x| x.src[0] << x.shift(1) | x.src[2],
        "bfi" => |x| x.src[0] & x.src[1] | !x.src[0] & x.src[2],
        "bitop3" => |x| {
            let term = |row: u8| {
                (0..3).fold(!0, |all, n| all & if row & 4 >> n != 0 { x.src[n] } else { !x.src[n] })
            };
            (0..8)
                .filter(|row| x.env.table >> row & 1 != 0)
                .map(term)
                .fold(0, |any, term| any | term)
        },
        "lshlrev" => |x| x.src[1] << x.shift(0),
        "lshrrev" | "ashrrev" => |x| (x.i(1) >> x.shift(0)) as u64,
        "lshl" => |x| x.src[0] << x.shift(1),
        "lshr" | "ashr" => |x| (x.i(0) >> x.shift(1)) as u64,
        "alignbit" => |x| (x.src[0] << 32 | x.src[1]) >> (x.src[2] & 31),
        "alignbyte" => |x| (x.src[0] << 32 | x.src[1]) >> (8 * (x.src[2] & 3)),
        "bfe" => |x| field(x, x.shift(1), x.shift(2)),
        "bfm" => |x| ((1 << x.shift(0)) - 1) << x.shift(1),
        "bfrev" => |x| x.src[0].reverse_bits() >> (64 - x.env.src.bits()),
        "bcnt" => |x| u64::from(x.word(0).count_ones()) + x.src[1],
        "clz" => |x| leading(x, x.src[0]),
        "cls" => |x| leading(x, if x.i(0) < 0 { !x.src[0] } else { x.src[0] }),
        "ctz" => |x| trailing(x, x.src[0]),
        "mbcnt_lo" => |x| u64::from((x.src[0] & ((1 << x.index) - 1)).count_ones()) + x.src[1],
        "mbcnt_hi" => {
            |x| u64::from((x.src[0] << 32 & ((1 << x.index) - 1)).count_ones()) + x.src[1]
        }
        "prng" => |x| x.src[0] << 1 ^ if x.word(0) >> 31 != 0 { 197 } else { 0 },
        _ => return None,
    })
}

fn bytewise(stem: &str) -> Option<LaneFn> {
    Some(match stem {
        "perm" => |x| bytes(|n| permuted_byte(x.src[0] << 32 | x.src[1], byte(x.src[2], n))),
        "lerp" => {
            |x| bytes(|n| (byte(x.src[0], n) + byte(x.src[1], n) + (byte(x.src[2], n) & 1)) / 2)
        }
        "sad" => |x| accumulated(x, differences(x.src[0], x.src[1], x.env.src, false)),
        "sad_hi" => |x| accumulated(x, differences(x.src[0], x.src[1], x.env.src, false) << 16),
        "msad" => |x| accumulated(x, differences(x.src[0], x.src[1], x.env.src, true)),
        "qsad_pk" => |x| sliding_differences(x, false),
        "mqsad_pk" => |x| sliding_differences(x, true),
        "sat_pk" => |x| {
            x.env.dst.saturate(x.i(0)) | x.env.dst.saturate(x.env.src.extend(x.src[0] >> 16)) << 8
        },
        "ashr_pk" => |x| {
            x.env.dst.saturate(x.i(0) >> x.shift(2)) | x.env.dst.saturate(x.i(1) >> x.shift(2)) << 8
        },
        _ => return None,
    })
}

pub(super) fn carried(x: &mut Lane, value: i128) -> u64 {
    x.set_flag(value >> x.env.dst.bits() != 0, x.int(value))
}

/// `width` bits of the first source from `offset`, extended as its type says.
pub(super) fn field(x: &Lane, offset: u32, width: u32) -> u64 {
    let ty = match (x.env.src, width.min(64) as u8) {
        (_, 0) => return 0,
        (Num::Signed(_), width) => Num::Signed(width),
        (_, width) => Num::Unsigned(width),
    };
    ty.extend((x.i(0) >> offset) as u64) as u64
}

/// The zeros above the highest one of a value of the source type, or -1.
pub(super) fn leading(x: &Lane, value: u64) -> u64 {
    let top = value << (64 - x.env.src.bits());
    if top == 0 { u64::MAX } else { top.leading_zeros().into() }
}

pub(super) fn trailing(x: &Lane, value: u64) -> u64 {
    if value & x.env.src.mask() == 0 { u64::MAX } else { value.trailing_zeros().into() }
}

/// The `iu` forms take each source as signed if its `neg` bit is set.
fn dot(x: &mut Lane) -> u64 {
    let bits = x.env.src.bits();
    let element = |source: usize, n: u32| {
        let ty = if x.env.neg >> source & 1 != 0 { Num::Signed(bits as u8) } else { x.env.src };
        ty.extend(x.src[source] >> (n * bits))
    };
    x.int((0..32 / bits).map(|n| element(0, n) * element(1, n)).sum::<i128>() + x.addend())
}

fn byte(value: u64, n: u64) -> u64 {
    value >> (8 * n) & 0xff
}

fn bytes(each: impl Fn(u64) -> u64) -> u64 {
    (0..4).fold(0, |word, n| word | each(n) << (8 * n))
}

fn permuted_byte(pool: u64, selector: u64) -> u64 {
    match selector {
        0..8 => byte(pool, selector),
        8..12 => (pool >> (16 * (selector - 8) + 15) & 1) * 0xff,
        12 => 0,
        _ => 0xff,
    }
}

/// The sum of absolute differences of the elements in two dwords. `masked` skips zeros of `b`.
fn differences(a: u64, b: u64, element: Num, masked: bool) -> u64 {
    let pairs = (0..32)
        .step_by(element.bits() as usize)
        .map(|at| (a >> at & element.mask(), b >> at & element.mask()));
    pairs.filter(|&(_, b)| !masked || b != 0).map(|(a, b)| a.abs_diff(b)).sum()
}

fn accumulated(x: &Lane, sum: u64) -> u64 {
    if x.env.clamp { (sum + x.src[2]).min(u32::MAX.into()) } else { sum + x.src[2] }
}

fn sliding_differences(x: &Lane, masked: bool) -> u64 {
    let sum = |n: u64| {
        differences(x.src[0] >> (8 * n), x.src[1], x.env.src, masked)
            + (x.src[2] >> (16 * n) & 0xffff)
    };
    (0..4).fold(0, |result, n| result | x.int(sum(n).into()) << (16 * n))
}
