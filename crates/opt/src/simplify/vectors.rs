//! Rules that see through the building and taking apart of vectors.

use smallvec::SmallVec;
use wavesmith_ir::{Function, Op, Type, Value};

use super::Simplifier;

/// A chain of inserts into a longer vector is left alone, as each link would copy every lane.
const MAX_BUILT_LANES: u32 = 64;

/// The vector whose lanes these are, all of them and in order.
pub(crate) fn reassembled(
    function: &Function,
    lanes: impl ExactSizeIterator<Item = Value>,
) -> Option<Value> {
    let (count, mut source) = (lanes.len(), None);
    for (at, lane) in lanes.enumerate() {
        let (Op::Extract, &[vector, index]) = (function.op(lane), function.args(lane)) else {
            return None;
        };
        if function.as_constant(index) != Some(at as u64) || *source.get_or_insert(vector) != vector
        {
            return None;
        }
    }
    source.filter(|&vector| function.ty(vector).lanes() as usize == count)
}

impl Simplifier<'_> {
    pub(super) fn fold_vector(&mut self, inst: Value) -> Option<Value> {
        let lanes = self.function.args(inst);
        if lanes.iter().all(|&lane| self.function.op(lane).is_constant()) {
            let lanes = SmallVec::<[Value; 16]>::from_slice(lanes);
            return Some(self.function.constant_vector(self.function.ty(inst), &lanes));
        }
        reassembled(self.function, lanes.iter().copied())
    }

    pub(super) fn fold_extract(&mut self, inst: Value) -> Option<Value> {
        let ((vector, index), ty) = (self.pair(inst), self.function.ty(inst));
        let lane = self.function.as_constant(index)?;
        if lane >= self.function.ty(vector).lanes().into() {
            return Some(self.function.undef(ty));
        }
        match (self.function.op(vector), self.function.args(vector)) {
            (Op::Undef, _) => Some(self.function.undef(ty)),
            (Op::Vector | Op::ConstVector, lanes) => Some(lanes[lane as usize]),
            (Op::Insert, &[rest, element, at]) => Some(match self.function.as_constant(at)? {
                at if at == lane => element,
                _ => self.extract(rest, lane),
            }),
            (Op::Bitcast, &[source])
                if self.function.op(source) == Op::Vector
                    && self.function.ty(source).lanes() == self.function.ty(vector).lanes() =>
            {
                let element = self.function.arg(source, lane as usize);
                Some(self.make(Op::Bitcast, ty, &[element]))
            }
            _ if self.function.ty(index) != Type::I32 => Some(self.extract(vector, lane)),
            _ => None,
        }
    }

    pub(super) fn extract(&mut self, vector: Value, lane: u64) -> Value {
        let index = self.function.constant(Type::I32, lane);
        self.make(Op::Extract, self.function.ty(vector).element(), &[vector, index])
    }

    /// An insert at a constant index becomes a `Vector` of all the lanes.
    pub(super) fn fold_insert(&mut self, inst: Value) -> Option<Value> {
        let &[vector, element, index] = self.function.args(inst) else { return None };
        let (ty, at) = (self.function.ty(inst), self.function.as_constant(index)?);
        if at >= ty.lanes().into() {
            return Some(self.function.undef(ty));
        }
        if ty.lanes() > MAX_BUILT_LANES {
            return None;
        }
        let mut lanes: SmallVec<[Value; 16]> = match self.function.op(vector) {
            Op::Vector | Op::ConstVector => SmallVec::from_slice(self.function.args(vector)),
            Op::Undef => {
                SmallVec::from_elem(self.function.undef(ty.element()), ty.lanes() as usize)
            }
            _ => (0..ty.lanes()).map(|lane| self.extract(vector, lane.into())).collect(),
        };
        lanes[at as usize] = element;
        self.function[inst].op = Op::Vector;
        self.function.set_args(inst, &lanes);
        self.fold_vector(inst)
    }
}
