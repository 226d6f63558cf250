//! `shift64-high-reg`: on gfx90a a 64-bit shift fetches the register after its amount too.

use wavesmith_isa::{Inst, Op, Operand, Reg};

use crate::code::Code;
use crate::waits::Wait;

/// One more than the highest VGPR that the program names.
pub(super) fn vgprs_named(code: &Code) -> u16 {
    let accesses = code.layout.order.iter().flat_map(|&id| code.accesses(id));
    let vgprs = accesses.filter(|access| access.reg().is_vgpr());
    vgprs.map(|access| access.end - Reg::FIRST_VGPR).max().unwrap_or(0)
}

/// What goes before the shift, the shift itself, and what goes after; or `None` if it is safe.
pub(super) fn rewrite(
    code: &Code,
    shift: &Inst,
    vgprs: u16,
) -> Option<(Vec<Inst>, Inst, Vec<Inst>)> {
    let amount = shift.src[0].reg().filter(|reg| reg.is_vgpr())?;
    if amount.number() % 8 != 7 || amount.number() + 1 < vgprs {
        return None;
    }
    let (result, value) = (shift.dst[0].reg()?, shift.src[1].reg());
    let mut rewritten = *shift;
    if !value.is_some_and(|value| value.overlaps(result)) {
        rewritten.src[0] = result.part(0, 1).into();
        let copy = Inst::new(Op::V_MOV_B32, &[rewritten.src[0]], &[amount.into()]);
        return Some((vec![copy.shrink(code.target)], rewritten, Vec::new()));
    }
    // No register is known to be free, so borrow one. If the amount is half of the value, the
    // whole pair has to move.
    let moved = if result.overlaps(amount) { result } else { amount };
    let candidates = (0..6).step_by(2).map(|number| Reg::vgpr(number, moved.count));
    let borrowed = candidates.into_iter().find(|reg| !reg.overlaps(result))?;
    rewritten.src[0] = borrowed.part(moved.count - 1, 1).into();
    if moved == result {
        (rewritten.dst[0], rewritten.src[1]) = (borrowed.into(), borrowed.into());
    }
    let swaps = (0..moved.count).map(|part| {
        let operands: [Operand; 2] = [borrowed.part(part, 1).into(), moved.part(part, 1).into()];
        Inst::new(Op::V_SWAP_B32, &operands[..1], &operands[1..]).shrink(code.target)
    });
    let drain = Wait::everything_but_stores(code.target).instructions(code.target);
    Some((drain.into_iter().chain(swaps.clone()).collect(), rewritten, swaps.collect()))
}
