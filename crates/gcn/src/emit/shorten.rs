//! The shortest instruction that does the same, now that its registers are known.

use wavesmith_isa::{Class, Feature, Inst, Op, Operand, Target};

pub fn shortest(inst: &Inst, target: Target) -> Inst {
    match inst.src[0] {
        // A reversal cannot pair, as a move can.
        Operand::Literal(bits) if inst.op == Op::V_MOV_B32 && !target.has(Feature::Vopd) => {
            reversed(inst, bits, Op::V_BFREV_B32).unwrap_or(*inst).shrink(target)
        }
        _ if inst.op.is(Class::VALU) => inst.shrink(target),
        Operand::Literal(bits) if inst.op == Op::S_MOV_B32 => {
            reversed(inst, bits, Op::S_BREV_B32).unwrap_or_else(|| inst.shrink(target))
        }
        _ if inst.op.is(Class::SALU) => with_immediate(inst, target).unwrap_or(*inst),
        // A compare-and-swap is given the registers of all its data, and only returns the first half.
        _ if inst.op.is(Class::BUFFER) && inst.op.is(Class::ATOMIC) => {
            let result = inst.dst[0].reg().map(|reg| reg.with_count(target.dst_dwords(inst.op, 0)));
            Inst { dst: [result.map_or(Operand::None, Operand::Reg), Operand::None], ..*inst }
        }
        _ => *inst,
    }
}

/// A move of a literal, as the reversal of an inline constant.
fn reversed(inst: &Inst, bits: u32, op: Op) -> Option<Inst> {
    let (source, mut reversal) = (Operand::int(bits.reverse_bits() as i32), Inst { op, ..*inst });
    reversal.src[0] = source;
    (!source.is_literal()).then_some(reversal)
}

/// A scalar operation whose literal fits in the instruction's own 16 bits.
fn with_immediate(inst: &Inst, target: Target) -> Option<Inst> {
    use Op::*;
    let (Operand::Reg(reg), Operand::Literal(bits)) = (inst.src[0], inst.src[1]) else {
        return None;
    };
    let (signed, unsigned) = (i16::try_from(bits as i32).is_ok(), u16::try_from(bits).is_ok());
    let op = match inst.op {
        S_ADD_I32 if signed && inst.dst[0] == inst.src[0] => S_ADDK_I32,
        S_MUL_I32 if signed && inst.dst[0] == inst.src[0] => S_MULK_I32,
        S_CMP_EQ_U32 if signed => S_CMPK_EQ_I32,
        S_CMP_LG_U32 if signed => S_CMPK_LG_I32,
        S_CMP_LT_I32 if signed => S_CMPK_LT_I32,
        S_CMP_GT_I32 if signed => S_CMPK_GT_I32,
        S_CMP_LT_U32 if unsigned => S_CMPK_LT_U32,
        S_CMP_GT_U32 if unsigned => S_CMPK_GT_U32,
        _ => return None,
    };
    let short = match op.is(Class::COMPARE) {
        true => Inst::new(op, &[], &[reg.into()]),
        false => Inst::new(op, &[reg.into()], &[]),
    };
    target.supports(op).then_some(Inst { imm: bits as u16, ..short })
}
