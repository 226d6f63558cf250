//! Vector arithmetic by lanes or pairs of lanes, and lanes chosen at run time.

use wavesmith_ir::{IntPredicate, Op, Type, Value};

use super::parts::is_legal_type;
use super::{Inst, Legalizer, Values};

impl Legalizer<'_> {
    pub(super) fn vector(&mut self, lanes: &[Value]) -> Value {
        let ty = self.ty(lanes[0]).with_lanes(lanes.len() as u32);
        if is_legal_type(ty) || lanes.len() == 1 {
            self.builder.vector(lanes)
        } else {
            self.bundle(ty, lanes)
        }
    }

    fn lanes(&mut self, vector: Value) -> Values {
        (0..self.ty(vector).lanes()).map(|lane| self.builder.extract(vector, lane)).collect()
    }

    pub(super) fn expand_lanes(&mut self, inst: Inst) -> Value {
        let pair = inst.ty.with_lanes(2);
        let packed =
            self.selects(inst.op, pair) && inst.args.iter().all(|&arg| self.ty(arg) == inst.ty);
        let paired = if packed { inst.ty.lanes() & !1 } else { 0 };
        let mut results = Values::new();
        for first in (0..paired).step_by(2) {
            let two_lanes = |&arg: &Value| {
                let lanes = [first, first + 1].map(|lane| self.builder.extract(arg, lane));
                self.builder.vector(&lanes)
            };
            let args: Values = inst.args.iter().map(two_lanes).collect();
            let result = self.emit(Inst { ty: pair, args: &args, ..inst });
            results.extend(self.lanes(result));
        }
        for lane in paired..inst.ty.lanes() {
            let args: Values =
                inst.args.iter().map(|&arg| self.builder.extract(arg, lane)).collect();
            results.push(self.emit(Inst { ty: inst.ty.element(), args: &args, ..inst }));
        }
        self.vector(&results)
    }

    /// A tree of selections, one level for each bit of the index.
    pub(super) fn expand_extract(&mut self, vector: Value, index: Value) -> Value {
        let ty = self.ty(vector);
        match self.function().as_wide_constant(index) {
            Some(lane) if lane < ty.lanes().into() => {
                return self.builder.extract(vector, lane as u32);
            }
            Some(_) => return self.function().undef(ty.element()),
            None => {}
        }
        let index = self.resize(Op::ZExt, Type::I32, index);
        if is_legal_type(ty) && ty.element_bits() < 32 && ty.bits().is_multiple_of(32) {
            return self.extract_from_word(vector, index);
        }
        let mut candidates = self.lanes(vector);
        let mut bit = 1u32;
        while candidates.len() > 1 {
            let masked = self.with_bits(Op::And, index, bit);
            let odd = self.icmp_bits(IntPredicate::Ne, masked, 0u32);
            let choose = |pair: &[Value]| self.select(odd, pair[pair.len() - 1], pair[0]);
            candidates = candidates.chunks(2).map(choose).collect();
            bit <<= 1;
        }
        candidates[0]
    }

    /// Chooses among whole words, then shifts a narrow lane out of one.
    fn extract_from_word(&mut self, vector: Value, index: Value) -> Value {
        let ty = self.ty(vector);
        let words = self.cast(Op::Bitcast, Type::I32.with_lanes(ty.dwords()), vector);
        let position = self.with_bits(Op::Shl, index, ty.element_bits().ilog2());
        let word_index = self.with_bits(Op::LShr, position, 5u32);
        let word = self.expand_extract(words, word_index);
        let shift = self.with_bits(Op::And, position, 31u32);
        let moved = self.apply(Op::LShr, &[word, shift]);
        let bits = self.cast(Op::Trunc, ty.element().as_int(), moved);
        self.cast(Op::Bitcast, ty.element(), bits)
    }

    pub(super) fn expand_insert(&mut self, vector: Value, element: Value, index: Value) -> Value {
        let mut lanes = self.lanes(vector);
        if let Some(index) = self.function().as_wide_constant(index) {
            if index < lanes.len() as u128 {
                lanes[index as usize] = element;
            }
        } else {
            let index = self.resize(Op::ZExt, Type::I32, index);
            for (at, lane) in lanes.iter_mut().enumerate() {
                let here = self.icmp_bits(IntPredicate::Eq, index, at as u32);
                *lane = self.select(here, element, *lane);
            }
        }
        self.vector(&lanes)
    }
}
