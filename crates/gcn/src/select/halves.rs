//! Writing a 16-bit result straight into its half of the register that holds its neighbour
//! in a vector, which saves the instruction that would pack the two.

use wavesmith_ir::{self as ir, Type, Value};
use wavesmith_isa::{Class, Feature, Form, Generation, Inst, Op, Select, Unused};

use super::Selector;
use super::word::{Field, Source, Word};
use crate::ssa::{InstId, Marks, Slot, Temp};

/// The value that only becomes the neighbouring lane, and which half this one is.
#[derive(Clone, Copy)]
pub struct Partner {
    pub other: Value,
    pub is_high: bool,
}

impl Selector<'_> {
    /// Notes the partners of the current block, and the loads that are only sign-extended.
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
                    self.partners.insert(high, Partner { other: low, is_high: true });
                    self.partners.insert(low, Partner { other: high, is_high: false });
                }
            }
        }
    }

    /// The register whose other half holds the partner of `inst` already.
    pub(super) fn partner_register(&mut self, inst: Value) -> Option<Temp> {
        let Partner { other, is_high } =
            *self.partners.get(&inst).filter(|it| self.is_selected(it.other))?;
        match self.field(other) {
            Field { word: Word::Temp(temp), byte, .. }
                if !temp.is_scalar() && byte == 2 * u8::from(!is_high) =>
            {
                Some(temp)
            }
            _ => None,
        }
    }

    /// Defines `inst` as its half of the result of the instruction built last, and its partner as
    /// the other half if that was in `register`.
    pub(super) fn define_half(
        &mut self,
        id: InstId,
        result: Word,
        inst: Value,
        register: Option<Temp>,
    ) {
        let Partner { other, is_high } = self.partners[&inst];
        self.define_field(inst, Field::at(result, 2 * u32::from(is_high)));
        if let Some(register) = register {
            self.keep_rest_of(id, &[register]);
            self.define_field(other, Field::at(result, 2 * u32::from(!is_high)));
        }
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
        let is_high = self.function.ty(inst) == Type::F16
            && self.partners.get(&inst).is_some_and(|it| it.is_high);
        let register = if is_high { self.partner_register(inst) } else { None };
        match register.and_then(|_| self.writing_high_half(template)) {
            Some(template) => {
                let built = self.build(template, sources);
                self.define_half(built.id, built.result[0], inst, register);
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
