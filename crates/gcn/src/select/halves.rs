//! Writing a 16-bit result straight into the upper half of the register that holds its neighbour
//! in a vector, which saves the instruction that would pack the two.

use wavesmith_ir::{self as ir, Type, Value};
use wavesmith_isa::{Class, Feature, Form, Generation, Inst, Op, Select, Unused};

use super::Selector;
use super::word::{Field, Source, Word};
use crate::ssa::{InstId, Marks, Slot, Temp};

impl Selector<'_> {
    /// Notes, for each 16-bit value of the current block that only becomes an odd lane, the value
    /// that only becomes the lane before; and the loads that are only sign-extended.
    pub(super) fn find_partners(&mut self) {
        let function = self.function;
        self.partners.clear();
        for &inst in &function.blocks[self.ir_block].insts {
            if function.op(inst) == ir::Op::SExt
                && self.sole_use::<1>(function.arg(inst, 0), ir::Op::Load).is_some()
            {
                self.sign_extended.insert(function.arg(inst, 0));
            }
            if function.op(inst) != ir::Op::Vector || function.ty(inst).element_bits() != 16 {
                continue;
            }
            for &[low, high] in function.args(inst).as_chunks().0 {
                let is_free = |lane: Value| {
                    let node = &function[lane];
                    node.block == self.ir_block
                        && node.op != ir::Op::Extract
                        && self.uses.is_single(lane)
                };
                if is_free(low) && is_free(high) {
                    self.partners.insert(high, low);
                }
            }
        }
    }

    /// The value whose register `inst` should share, and that register.
    pub(super) fn partner(&mut self, inst: Value) -> Option<(Value, Temp)> {
        let low = *self.partners.get(&inst).filter(|&&low| self.is_selected(low))?;
        match self.field(low) {
            Field { word: Word::Temp(temp), byte: 0, .. } if !temp.is_scalar() => Some((low, temp)),
            _ => None,
        }
    }

    /// Ties the result of the instruction built last to its partner's register, and defines both.
    pub(super) fn join_halves(
        &mut self,
        id: InstId,
        result: Word,
        high: Value,
        (low, register): (Value, Temp),
    ) {
        self.keep_rest_of(id, &[register]);
        self.define_field(low, Field::at(result, 0));
        self.define_field(high, Field::at(result, 2));
    }

    /// Makes the instruction built last write over `old`, of which it keeps some lanes or bits.
    pub(super) fn keep_rest_of(&mut self, id: InstId, old: &[Temp]) {
        let index = self.ssa.insts[id].bindings.len;
        self.bind_source(Slot::Unnamed, old);
        self.ssa.insts[id].bindings.len += 1;
        if let Some(result) = self.binding(id, Slot::Dst(0)) {
            result.tied = Some(index as u8);
        }
    }

    /// Appends the instruction that gives `inst`.
    pub(super) fn define_float(&mut self, inst: Value, template: Inst, sources: &[Source]) {
        let is_half = self.function.ty(inst) == Type::F16;
        let partner = if is_half { self.partner(inst) } else { None };
        match partner.and_then(|partner| Some((partner, self.writing_high_half(template)?))) {
            Some((partner, template)) => {
                let built = self.build(template, sources);
                self.join_halves(built.id, built.result[0], inst, partner);
                self.append(built.id, Marks::empty());
            }
            None => {
                let result = self.alu(template, sources).result;
                self.define(inst, &result);
            }
        }
    }

    fn writing_high_half(&self, mut inst: Inst) -> Option<Inst> {
        let target = self.target;
        if inst.op == Op::V_FMA_MIXLO_F16 {
            inst.op = Op::V_FMA_MIXHI_F16;
        } else if inst.op.is(Class::SALU)
            || inst.op == Op::V_CVT_F16_F32 && self.paired_narrowing(Type::F16).is_some()
        {
            return None;
        } else if target.has(Feature::True16) && target.real_true16 {
            inst.op_sel |= 8;
        } else if target.generation() >= Generation::Gfx9
            && target.supports_form(inst.op, Form::Sdwa)
        {
            inst.form = Form::Sdwa;
            (inst.sdwa.dst_sel, inst.sdwa.dst_unused) = (Select::Word1, Unused::Preserve);
        } else {
            return None;
        }
        Some(inst)
    }
}
