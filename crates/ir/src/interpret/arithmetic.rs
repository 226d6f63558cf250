//! One element of a result, with the poison that broken promises give.

use super::memory::cast_address;
use super::{Cell, Outcome};
use crate::{AtomicOp, Flags, Node, Op, Type, decode_float, evaluate};

pub fn signed(bits: u128, ty: Type) -> i128 {
    let spare = 128u32.saturating_sub(ty.element_bits());
    (bits << spare) as i128 >> spare
}

fn mask(ty: Type) -> u128 {
    u128::MAX >> 128u32.saturating_sub(ty.element_bits())
}

/// `types` are those of the first and the last argument.
pub fn element(node: &Node, [first, last]: [Type; 2], args: &[Cell]) -> Outcome<Cell> {
    match (node.op, args) {
        (Op::Select, &[condition, a, b]) => {
            return Ok(condition.and_then(|it| if it != 0 { a } else { b }));
        }
        (Op::Freeze, &[a]) => return Ok(a.or(Some(0))),
        (Op::UDiv | Op::SDiv | Op::URem | Op::SRem, &[a, b]) => {
            let overflows = matches!(node.op, Op::SDiv | Op::SRem)
                && b == Some(mask(first))
                && a.is_none_or(|a| a == 1 << (first.element_bits() - 1));
            if b.is_none_or(|b| b == 0) || overflows {
                return Err("the division is undefined".into());
            }
        }
        _ => {}
    }
    let mut bits = [0; 3];
    for (place, &arg) in bits.iter_mut().zip(args) {
        let Some(arg) = arg else { return Ok(None) };
        *place = arg;
    }
    let [a, b, _] = bits;
    let result = match node.op {
        Op::AddrSpaceCast => Some(cast_address(a, first, node.ty)),
        Op::PtrAdd => {
            let index = if node.flags.contains(Flags::UNSIGNED_INDEX) {
                b as i128
            } else {
                signed(b, last)
            };
            Some(a.wrapping_add_signed(index.wrapping_mul((node.imm as i64).into())) & mask(first))
        }
        op => evaluate(op, node.ty, first, node.imm, &bits[..args.len()]),
    };
    Ok(result
        .filter(|&result| node.flags.is_empty() || keeps_promises(node, first, [a, b], result)))
}

fn keeps_promises(node: &Node, ty: Type, [a, b]: [u128; 2], result: u128) -> bool {
    let (signed_a, signed_b, signed_result) =
        (signed(a, ty), signed(b, ty), signed(result, node.ty));
    let (fits_unsigned, fits_signed) = match node.op {
        Op::Add => (
            a.checked_add(b) == Some(result),
            signed_a.checked_add(signed_b) == Some(signed_result),
        ),
        Op::Sub => (a >= b, signed_a.checked_sub(signed_b) == Some(signed_result)),
        Op::Mul => (
            a.checked_mul(b) == Some(result),
            signed_a.checked_mul(signed_b) == Some(signed_result),
        ),
        Op::Shl => (result >> b == a, signed_result >> b == signed_a),
        Op::Trunc => (result == a, signed_result == signed_a),
        _ => (true, true),
    };
    let is_exact = match node.op {
        Op::LShr | Op::AShr => u128::from(a.trailing_zeros()) >= b,
        Op::UDiv => a.is_multiple_of(b),
        Op::SDiv => signed_a % signed_b == 0,
        Op::LeadingZeros | Op::TrailingZeros => a != 0,
        _ => true,
    };
    let number = if node.ty.is_float() { decode_float(result, node.ty) } else { 0.0 };
    [
        (Flags::NO_UNSIGNED_WRAP, fits_unsigned),
        (Flags::NO_SIGNED_WRAP, fits_signed),
        (Flags::EXACT, is_exact),
        (Flags::DISJOINT, a & b == 0),
        (Flags::NON_NEGATIVE, signed_a >= 0),
        (Flags::NO_NANS, !number.is_nan()),
        (Flags::NO_INFINITIES, !number.is_infinite()),
    ]
    .iter()
    .all(|&(flag, holds)| holds || !node.flags.contains(flag))
}

/// What an atomic operation leaves in memory.
pub fn atomic(operation: AtomicOp, ty: Type, old: Cell, operand: Cell) -> Cell {
    if operation == AtomicOp::Exchange {
        return operand;
    }
    let (old, operand) = (old?, operand?);
    let op = match operation {
        AtomicOp::Exchange => return Some(operand),
        AtomicOp::Nand => return Some(!(old & operand) & mask(ty)),
        AtomicOp::IncrementWrap => return Some(if old >= operand { 0 } else { old + 1 }),
        AtomicOp::DecrementWrap => {
            return Some(if old == 0 || old > operand { operand } else { old - 1 });
        }
        AtomicOp::SubConditional => return Some(old.checked_sub(operand).unwrap_or(old)),
        AtomicOp::SubSaturating => Op::USubSat,
        AtomicOp::Add => Op::Add,
        AtomicOp::Sub => Op::Sub,
        AtomicOp::And => Op::And,
        AtomicOp::Or => Op::Or,
        AtomicOp::Xor => Op::Xor,
        AtomicOp::SMax => Op::SMax,
        AtomicOp::SMin => Op::SMin,
        AtomicOp::UMax => Op::UMax,
        AtomicOp::UMin => Op::UMin,
        AtomicOp::FAdd => Op::FAdd,
        AtomicOp::FSub => Op::FSub,
        AtomicOp::FMax => Op::FMax,
        AtomicOp::FMin => Op::FMin,
        AtomicOp::FMaximum => Op::FMaximum,
        AtomicOp::FMinimum => Op::FMinimum,
    };
    evaluate(op, ty, ty, 0, &[old, operand])
}
