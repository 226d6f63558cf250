//! Values of illegal types, as bundles of parts.
//!
//! A bundle is a `Vector` node that is in no block. An illegal vector's parts are its lanes, an
//! `i128` has its two halves, and any other integer has one part: itself, zero-extended to the next
//! of 32, 64 and 128 bits. Parts may be bundles in turn.

use wavesmith_ir::{Block, Op, Type, Value};

use super::{Inst, Legalizer, Values};

#[inline]
pub(super) fn is_legal_type(ty: Type) -> bool {
    !ty.is_int() || matches!(ty.element_bits(), 8 | 16 | 32 | 64) || ty == Type::I1
}

/// The next of `i32`, `i64` and `i128`.
pub(super) fn promoted(ty: Type) -> Type {
    Type::int(ty.element_bits().next_power_of_two().max(32))
}

/// The legal type in which a value crosses a call.
pub(super) fn carrier(ty: Type) -> Type {
    match promoted_lanes(ty) {
        _ if is_legal_type(ty) => ty,
        wide if wide.element() == Type::I128 => Type::I32.with_lanes(wide.dwords()),
        wide => wide,
    }
}

fn promoted_lanes(ty: Type) -> Type {
    if ty.is_int() { ty.with_element(promoted(ty)) } else { ty }
}

/// The type and number of the parts of an illegal type.
fn layout(ty: Type) -> (Type, u32) {
    match ty {
        _ if ty.is_vector() => (ty.element(), ty.lanes()),
        Type::I128 => (Type::I64, 2),
        _ => (promoted(ty), 1),
    }
}

impl Legalizer<'_> {
    pub(super) fn bundle(&mut self, ty: Type, parts: &[Value]) -> Value {
        self.function().create(Block::ENTRY, Op::Vector, ty, parts, 0)
    }

    pub(super) fn parts(&mut self, value: Value) -> Values {
        let function = self.function();
        let (part, count) = layout(function.ty(value));
        if let Some(bits) = function.as_wide_constant(value) {
            return (0..count).map(|at| function.wide_constant(part, bits >> (64 * at))).collect();
        }
        match function.op(value) {
            // An undefined integer must still be zero above its width.
            Op::Undef if count == 1 => Values::from_elem(function.constant(part, 0), 1),
            Op::Undef => Values::from_elem(function.undef(part), count as usize),
            _ => Values::from_slice(function.args(value)),
        }
    }

    pub(super) fn pack(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if is_legal_type(ty) {
            return value;
        }
        let wide = self.cast(Op::ZExt, promoted_lanes(ty), value);
        self.cast(Op::Bitcast, carrier(ty), wide)
    }

    pub(super) fn unpack(&mut self, value: Value, ty: Type) -> Value {
        if is_legal_type(ty) {
            return value;
        }
        let wide = self.cast(Op::Bitcast, promoted_lanes(ty), value);
        self.cast(Op::Trunc, ty, wide)
    }

    /// A phi of any type, to be completed by [`Self::set_incoming`].
    pub(super) fn phi(&mut self, ty: Type) -> Value {
        if is_legal_type(ty) {
            return self.builder.emit(Op::Phi, ty, &[]);
        }
        let (part, count) = layout(ty);
        let parts: Values = (0..count).map(|_| self.phi(part)).collect();
        self.bundle(ty, &parts)
    }

    pub(super) fn set_incoming(&mut self, phi: Value, incoming: &[Value]) {
        let incoming: Values = incoming.iter().map(|&value| self.current(value)).collect();
        if is_legal_type(self.ty(phi)) {
            return self.function().set_args(phi, &incoming);
        }
        let incoming: Vec<Values> = incoming.iter().map(|&value| self.parts(value)).collect();
        for (index, part) in self.parts(phi).into_iter().enumerate() {
            let column: Values = incoming.iter().map(|parts| parts[index]).collect();
            self.set_incoming(part, &column);
        }
    }

    /// An operation on an illegal scalar that treats each part alike.
    pub(super) fn expand_by_parts(&mut self, inst: Inst) -> Value {
        let (ty, count) = layout(inst.ty);
        let mut results = Values::new();
        for index in 0..count as usize {
            let part =
                |&arg: &Value| if self.ty(arg) == inst.ty { self.parts(arg)[index] } else { arg };
            let args: Values = inst.args.iter().map(part).collect();
            results.push(self.emit(Inst::new(inst.op, ty, &args)));
        }
        self.bundle(inst.ty, &results)
    }

    /// The low and high half of an `i64` or `i128`.
    pub fn halves(&mut self, value: Value) -> [Value; 2] {
        let (ty, op) = (self.ty(value), self.function().op(value));
        let half = Type::int(ty.bits() / 2);
        if ty == Type::I128 {
            let parts = self.parts(value);
            return [parts[0], parts[1]];
        }
        if let Some(bits) = self.function().as_constant(value) {
            return [bits, bits >> 32].map(|bits| self.function().constant(half, bits));
        }
        if matches!(op, Op::ZExt | Op::SExt) {
            let source = self.function().arg(value, 0);
            let low = self.cast(op, half, source);
            return [low, if op == Op::ZExt { self.int32(0) } else { self.sign_mask(low) }];
        }
        let pair = self.cast(Op::Bitcast, half.with_lanes(2), value);
        [0, 1].map(|lane| self.builder.extract(pair, lane))
    }

    /// The inverse of [`Self::halves`].
    pub fn join(&mut self, low: Value, high: Value) -> Value {
        let bits = self.ty(low).bits();
        let ty = Type::int(2 * bits);
        match [low, high].map(|half| self.builder.function.as_wide_constant(half)) {
            [Some(low), Some(high)] => self.function().wide_constant(ty, low | high << bits),
            _ if ty == Type::I128 => self.bundle(ty, &[low, high]),
            [_, Some(0)] => self.cast(Op::ZExt, ty, low),
            _ => {
                let pair = self.builder.vector(&[low, high]);
                self.cast(Op::Bitcast, ty, pair)
            }
        }
    }

    pub(super) fn expand_bitcast(&mut self, value: Value, ty: Type) -> Value {
        let words = self.words_of(value);
        self.read_words(&words, 0, ty)
    }

    /// The bits of any value as `i32`s, lowest first, padded with zeros.
    pub(super) fn words_of(&mut self, value: Value) -> Values {
        let mut words = Values::from_elem(self.int32(0), self.ty(value).dwords() as usize);
        self.write_words(&mut words, 0, value);
        words
    }

    fn write_words(&mut self, words: &mut [Value], offset: u32, value: Value) {
        let ty = self.ty(value);
        if ty == Type::I64 {
            for (half, at) in self.halves(value).into_iter().zip([0, 32]) {
                self.write_words(words, offset + at, half);
            }
        } else if is_legal_type(ty) && ty.bits() > 32 && ty.bits().is_multiple_of(32) {
            let all = self.cast(Op::Bitcast, Type::I32.with_lanes(ty.dwords()), value);
            for index in 0..ty.dwords() {
                let word = self.builder.extract(all, index);
                self.write_words(words, offset + 32 * index, word);
            }
        } else if ty.is_vector() && !(is_legal_type(ty) && matches!(ty.bits(), 16 | 32)) {
            for index in 0..ty.lanes() {
                let lane = self.builder.extract(value, index);
                self.write_words(words, offset + index * ty.element_bits(), lane);
            }
        } else if !is_legal_type(ty) {
            for (part, at) in self.parts(value).into_iter().zip([0, 64]) {
                self.write_words(words, offset + at, part);
            }
        } else {
            let bits = self.cast(Op::Bitcast, Type::int(ty.bits()), value);
            let word = self.cast(Op::ZExt, Type::I32, bits);
            let (index, shift) = (offset as usize / 32, offset % 32);
            let mut merge = |this: &mut Self, index: usize, op: Op, amount: u32| {
                if let Some(slot) = words.get_mut(index) {
                    let moved = this.with_bits(op, word, amount);
                    *slot = this.apply(Op::Or, &[*slot, moved]);
                }
            };
            merge(self, index, Op::Shl, shift);
            if shift + ty.bits() > 32 {
                merge(self, index + 1, Op::LShr, 32 - shift);
            }
        }
    }

    /// The value whose bits start `offset` bits into `words`.
    pub(super) fn read_words(&mut self, words: &[Value], offset: u32, ty: Type) -> Value {
        if is_legal_type(ty) && ty.bits().is_multiple_of(32) {
            let all: Values = (0..ty.dwords())
                .map(|index| self.read_field(words, offset + 32 * index, 32))
                .collect();
            let all = self.builder.vector(&all);
            return self.cast(Op::Bitcast, ty, all);
        }
        if ty.is_vector() {
            let lane =
                |index| self.read_words(words, offset + index * ty.element_bits(), ty.element());
            let lanes: Values = (0..ty.lanes()).map(lane).collect();
            return self.vector(&lanes);
        }
        let bits = if ty.bits() <= 32 {
            self.read_field(words, offset, ty.bits())
        } else {
            let half = Type::int(promoted(ty).bits() / 2);
            let [low, high] = [0, half.bits()].map(|at| self.read_words(words, offset + at, half));
            self.join(low, high)
        };
        let exact = self.cast(Op::Trunc, ty.as_int(), bits);
        self.cast(Op::Bitcast, ty, exact)
    }

    /// An `i32` whose lowest `bits` are those at `offset`.
    fn read_field(&mut self, words: &[Value], offset: u32, bits: u32) -> Value {
        let (index, shift, zero) = (offset as usize / 32, offset % 32, self.int32(0));
        let [low, high] = [index, index + 1].map(|index| words.get(index).copied().unwrap_or(zero));
        if shift + bits <= 32 {
            return self.with_bits(Op::LShr, low, shift);
        }
        let amount = self.int32(shift as i32);
        self.apply(Op::FunnelShr, &[high, low, amount])
    }
}
