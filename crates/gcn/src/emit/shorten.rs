//! The shortest instruction that does the same, now that its registers are known.

use wavesmith_isa::{Class, Form, Inst, Op, Operand, Target};

pub fn shortest(inst: &Inst, target: Target) -> Inst {
    match inst.src[0] {
        _ if inst.op.is(Class::VALU) => {
            accumulating(inst, target).unwrap_or_else(|| inst.shrink(target))
        }
        Operand::Literal(bits)
            if inst.op == Op::S_MOV_B32 && i16::try_from(bits as i32).is_ok() =>
        {
            Inst { imm: bits as u16, ..Inst::new(Op::S_MOVK_I32, &inst.dst[..1], &[]) }
        }
        // A compare-and-swap is given the registers of all its data, and only returns the first half.
        _ if inst.op.is(Class::BUFFER) && inst.op.is(Class::ATOMIC) => {
            let result = inst.dst[0].reg().map(|reg| reg.with_count(target.dst_dwords(inst.op, 0)));
            Inst { dst: [result.map_or(Operand::None, Operand::Reg), Operand::None], ..*inst }
        }
        _ => *inst,
    }
}

/// A multiply-add in the short encoding, which can also pair with another: one that overwrites its
/// addend, or that has a literal.
fn accumulating(inst: &Inst, target: Target) -> Option<Inst> {
    let in_place = match inst.op {
        Op::V_FMA_F32 => Op::V_FMAC_F32,
        Op::V_FMA_F64 => Op::V_FMAC_F64,
        Op::V_MAD_F32 => Op::V_MAC_F32,
        Op::V_DOT2_F32_F16 => Op::V_DOT2ACC_F32_F16,
        _ => return None,
    };
    if *inst != Inst::new(inst.op, &inst.dst[..1], &inst.src[..3]) {
        return None;
    }
    let [a, b, c, ..] = inst.src;
    let (a, b) = if b.is_vgpr() { (a, b) } else { (b, a) };
    let (op, sources) = match inst.op {
        _ if !b.is_vgpr() => return None,
        _ if c == inst.dst[0] => (in_place, [a, b, c]),
        Op::V_FMA_F32 if c.is_literal() && !a.is_literal() => (Op::V_FMAAK_F32, [a, b, c]),
        Op::V_FMA_F32 if a.is_literal() && c.is_vgpr() => (Op::V_FMAMK_F32, [b, a, c]),
        _ => return None,
    };
    target
        .supports_form(op, Form::E32)
        .then(|| Inst { form: Form::E32, ..Inst::new(op, &inst.dst[..1], &sources) })
}
