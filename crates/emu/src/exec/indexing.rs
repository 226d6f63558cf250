//! Registers that are named relative to M0.

use wavesmith_isa::{Class, Inst, Op, Operand, Reg};

use crate::fault::{Outcome, forbidden, implemented};
use crate::wave::Wave;

/// The plain move that an operation is, and the offsets of its destination and source for an M0.
fn relative_move(op: Op, m0: u32) -> Option<(Op, u32, u32)> {
    let (high, low) = (m0 >> 16 & 0x3ff, m0 & 0x3ff);
    Some(match op {
        Op::V_MOVRELD_B32 => (Op::V_MOV_B32, m0, 0),
        Op::V_MOVRELS_B32 => (Op::V_MOV_B32, 0, m0),
        Op::V_MOVRELSD_B32 => (Op::V_MOV_B32, m0, m0),
        Op::V_MOVRELSD_2_B32 => (Op::V_MOV_B32, high, low),
        Op::V_SWAPREL_B32 => (Op::V_SWAP_B32, high, low),
        Op::S_MOVRELD_B32 => (Op::S_MOV_B32, m0, 0),
        Op::S_MOVRELD_B64 => (Op::S_MOV_B64, m0, 0),
        Op::S_MOVRELS_B32 => (Op::S_MOV_B32, 0, m0),
        Op::S_MOVRELS_B64 => (Op::S_MOV_B64, 0, m0),
        Op::S_MOVRELSD_2_B32 => (Op::S_MOV_B32, high, low),
        _ => return None,
    })
}

pub fn is_relative_move(op: Op) -> bool {
    relative_move(op, 0).is_some()
}

fn shift(operand: &mut Operand, offset: u32) -> Outcome {
    let Operand::Reg(reg) = operand else { return Ok(()) };
    let file_size = if reg.is_vector() { 256 } else { Reg::VCC.index.into() };
    if offset > 0
        && offset.saturating_add(u32::from(reg.number() + u16::from(reg.count))) > file_size
    {
        return Err(forbidden(format!("index {offset} from {reg} leaves the register file")));
    }
    reg.index += offset as u16;
    Ok(())
}

pub fn as_plain_move(inst: &Inst, wave: &Wave) -> Outcome<Inst> {
    let (op, dst_offset, src_offset) = implemented(relative_move(inst.op, wave.scalar(Reg::M0)))?;
    let mut plain = Inst { op, ..*inst };
    shift(&mut plain.dst[0], dst_offset)?;
    shift(&mut plain.src[0], src_offset)?;
    Ok(plain)
}

/// In the indexing mode of gfx8 and gfx9, M0 holds an offset and says which operands take it.
pub fn with_gpr_index(inst: &Inst, wave: &Wave) -> Outcome<Inst> {
    let (m0, mut indexed) = (wave.scalar(Reg::M0), *inst);
    let third_bit = if inst.is(Class::ACCUMULATES) { 15 } else { 14 };
    let [a, b, c, ..] = &mut indexed.src;
    for (operand, bit) in [(a, 12), (b, 13), (c, third_bit), (&mut indexed.dst[0], 15)] {
        if m0 >> bit & 1 != 0 && operand.reg().is_some_and(Reg::is_vector) {
            shift(operand, m0 & 0xff)?;
        }
    }
    Ok(indexed)
}
