//! Following a division by a constant through the steps that stand in for a divide instruction.
//!
//! A float reciprocal, refined once, gives a quotient that is at most two short. Each of two
//! comparisons then makes up one.

use wavesmith_isa::{Form, Inst, Omod, Op, Operand, Reg};

use super::{Facts, is_scalar};
use crate::effects::Access;

/// The float just under 2³², which keeps the estimate of the inverse from being too high.
const SCALE: u32 = 0x4f7f_fffe;

/// What a value is to the division. A number says how far short its quotient may still be.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    One,
    Scale,
    Divisor,
    MinusDivisor,
    Dividend,
    Float,
    Reciprocal,
    Scaled,
    Estimate,
    Error,
    Correction,
    Inverse,
    Quotient(u8),
    Multiple(u8),
    Remainder(u8),
    IsShort(u8),
    NextQuotient(u8),
    NextRemainder(u8),
}

/// A division that every active lane makes alike.
#[derive(Clone, PartialEq)]
pub(super) struct Division {
    divisor: u32,
    /// A scalar register, once the inverse has been multiplied by it.
    dividend: Option<Reg>,
    parts: Vec<(Reg, Part)>,
}

impl Division {
    /// The division under way after `inst`, given what held before it.
    pub(super) fn after(facts: &Facts, inst: &Inst, accesses: &[Access]) -> Option<Division> {
        let result = inst.dst[0].reg().filter(|_| is_plain(inst));
        if let (Op::V_CVT_F32_U32, Some(float), true) = (inst.op, result, facts.has_lanes) {
            let divisor = facts.get(inst.src[0]).as_constant().filter(|&it| it > 1)? as u32;
            return Some(Division { divisor, dividend: None, parts: vec![(float, Part::Float)] });
        }
        let mut division = facts.division.clone()?;
        let made = result.and_then(|reg| Some((reg, division.part_made_by(facts, inst)?)));
        let is_lost = |reg: Reg| accesses.iter().any(|it| it.writes() && it.touches(reg));
        division.parts.retain(|&(reg, _)| !is_lost(reg));
        division.parts.extend(made);
        (!division.parts.is_empty() && !division.dividend.is_some_and(is_lost)).then_some(division)
    }

    /// The dividend and the divisor, if `reg` holds exactly their remainder.
    pub(super) fn remainder_in(&self, reg: Reg) -> Option<(Reg, u32)> {
        let is_remainder = self.parts.contains(&(reg, Part::Remainder(0)));
        Some((self.dividend.filter(|_| is_remainder)?, self.divisor))
    }

    fn part_in(&self, facts: &Facts, operand: Operand) -> Option<Part> {
        if let Some(&(_, part)) = self.parts.iter().find(|(reg, _)| operand.reg() == Some(*reg)) {
            return Some(part);
        }
        if self.dividend.zip(operand.reg()).is_some_and(|(one, two)| facts.are_copies(one, two)) {
            return Some(Part::Dividend);
        }
        match facts.get(operand).as_constant()? as u32 {
            1 => Some(Part::One),
            SCALE => Some(Part::Scale),
            number if number == self.divisor => Some(Part::Divisor),
            number => (number.wrapping_neg() == self.divisor).then_some(Part::MinusDivisor),
        }
    }

    fn part_made_by(&mut self, facts: &Facts, inst: &Inst) -> Option<Part> {
        let [a, b, c] = [0, 1, 2].map(|slot| self.part_in(facts, inst.src[slot]));
        match (inst.op, self.dividend, [a, b].iter().position(|&it| it == Some(Part::Inverse))) {
            (Op::V_MUL_HI_U32, None, Some(inverse)) => {
                let dividend = inst.src[1 - inverse];
                self.dividend = Some(dividend.reg().filter(|_| is_scalar(dividend))?);
                Some(Part::Quotient(2))
            }
            (op, ..) => ordered_step(op, a?, b, c).or_else(|| commuting_step(op, a?, b?)),
        }
    }
}

fn ordered_step(op: Op, a: Part, b: Option<Part>, c: Option<Part>) -> Option<Part> {
    use Part::*;
    Some(match (op, a, b) {
        (Op::V_READFIRSTLANE_B32 | Op::S_MOV_B32, Quotient(_) | Remainder(_), _) => a,
        (Op::V_RCP_IFLAG_F32, Float, _) => Reciprocal,
        (Op::V_CVT_U32_F32, Scaled, _) => Estimate,
        (Op::V_SUB_NC_U32 | Op::S_SUB_U32 | Op::S_SUB_I32, Dividend, Some(Multiple(short))) => {
            Remainder(short)
        }
        (Op::V_CMP_LE_U32, Divisor, Some(Remainder(short @ 1..))) => IsShort(short),
        (Op::V_SUBREV_NC_U32, Divisor, Some(Remainder(short))) => NextRemainder(short),
        (Op::V_CNDMASK_B32, Quotient(short), Some(next))
            if (next, c) == (NextQuotient(short), Some(IsShort(short))) =>
        {
            Quotient(short - 1)
        }
        (Op::V_CNDMASK_B32, Remainder(short), Some(next))
            if (next, c) == (NextRemainder(short), Some(IsShort(short))) =>
        {
            Remainder(short - 1)
        }
        _ => return None,
    })
}

fn commuting_step(op: Op, a: Part, b: Part) -> Option<Part> {
    use Part::*;
    [(a, b), (b, a)].into_iter().find_map(|(a, b)| match (op, a, b) {
        (Op::V_MUL_F32, Scale, Reciprocal) => Some(Scaled),
        (Op::V_MUL_LO_U32, MinusDivisor, Estimate) => Some(Error),
        (Op::V_MUL_HI_U32, Estimate, Error) => Some(Correction),
        (Op::V_ADD_NC_U32, Estimate, Correction) => Some(Inverse),
        (Op::V_MUL_LO_U32 | Op::S_MUL_I32, Quotient(short), Divisor) => Some(Multiple(short)),
        (Op::V_ADD_NC_U32, Quotient(short), One) => Some(NextQuotient(short)),
        _ => None,
    })
}

pub(super) fn is_plain(inst: &Inst) -> bool {
    let is_modified = inst.neg | inst.abs != 0 || inst.clamp || inst.omod != Omod::None;
    !is_modified && matches!(inst.form, Form::Native | Form::E32 | Form::E64)
}
