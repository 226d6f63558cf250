//! Floating-point arithmetic on scalars, with source modifiers and fused multiply-adds.

use wavesmith_ir::{self as ir, Flags, Type, Value};
use wavesmith_isa::Op::*;
use wavesmith_isa::{Class, Feature, Inst, Op};

use super::Selector;
use super::word::{Field, Source, Word, constant_pair, sources};

/// A product and an addend, and whether each is negated.
#[derive(Clone, Copy)]
pub struct Fusion {
    pub values: [Value; 3],
    pub negated: [bool; 3],
}

impl Selector<'_> {
    /// A float without the negations and absolute values around it; then whether it is negated,
    /// and whether its magnitude is taken first.
    pub(super) fn peel_signs(&self, mut value: Value) -> (Value, bool, bool) {
        let (mut neg, mut abs) = (false, false);
        loop {
            match self.visible(value) {
                ir::Op::FNeg => neg ^= !abs,
                ir::Op::FAbs => abs = true,
                _ => return (value, neg, abs),
            }
            value = self.function.arg(value, 0);
        }
    }

    pub(super) fn float_source(&mut self, value: Value) -> Source {
        let (value, neg, abs) = self.peel_signs(value);
        match self.field(value) {
            Field { word, byte: 2, .. } => Source { neg, abs, high: true, ..word.into() },
            _ => Source { neg, abs, ..self.pair(value).into() },
        }
    }

    /// Like [`Self::float_source`], perhaps negated. A constant takes the sign itself.
    fn signed_source(&mut self, value: Value, negate: bool) -> Source {
        match self.function.as_constant(value) {
            Some(bits) => {
                constant_pair(bits ^ u64::from(negate) << (self.function.ty(value).bits() - 1))
                    .into()
            }
            None => self.float_source(value).negated(negate),
        }
    }

    pub(super) fn suit_scalar_unit(&self, op: Op, sources: &[Source]) -> bool {
        op.is(Class::SALU)
            && self.target.supports(op)
            && sources.iter().all(|source| source.is_scalar() && !source.has_modifiers())
    }

    /// The operation for `half`, `float` or `double`.
    pub(super) fn for_float(&mut self, inst: Value, ty: Type, ops: [Op; 3]) -> Op {
        let at = [Type::F16, Type::F32, Type::F64].iter().position(|&each| each == ty);
        if at.is_none() {
            self.unsupported(inst);
        }
        ops[at.unwrap_or(1)]
    }

    pub(super) fn float(&mut self, inst: Value) {
        let node = &self.function[inst];
        if let Some(word) = self.with_dpp_source(inst) {
            return self.define(inst, &[word]);
        }
        if let Some(fusion) = self.fusion(inst) {
            return self.fused_multiply_add(inst, fusion);
        }
        if let Some((template, sources)) = self.widening_operation(inst) {
            return self.define_float(inst, template, &sources);
        }
        let (scalar, ops) = match node.op {
            ir::Op::FNeg | ir::Op::FAbs | ir::Op::CopySign => return self.sign_operation(inst),
            ir::Op::FMin | ir::Op::FMax => return self.float_extremum(inst),
            ir::Op::FMulAdd => return self.multiply_then_add(inst),
            ir::Op::FAdd => (S_ADD_F32, [V_ADD_F16, V_ADD_F32, V_ADD_F64]),
            ir::Op::FSub => (S_SUB_F32, [V_SUB_F16, V_SUB_F32, V_ADD_F64]),
            ir::Op::FMul => (S_MUL_F32, [V_MUL_F16, V_MUL_F32, V_MUL_F64]),
            ir::Op::Floor => (S_FLOOR_F32, [V_FLOOR_F16, V_FLOOR_F32, V_FLOOR_F64]),
            ir::Op::Ceil => (S_CEIL_F32, [V_CEIL_F16, V_CEIL_F32, V_CEIL_F64]),
            ir::Op::RoundToZero => (S_TRUNC_F32, [V_TRUNC_F16, V_TRUNC_F32, V_TRUNC_F64]),
            ir::Op::RoundEven => (S_RNDNE_F32, [V_RNDNE_F16, V_RNDNE_F32, V_RNDNE_F64]),
            ir::Op::Ldexp if node.ty != Type::F16 => {
                (V_LDEXP_F32, [V_LDEXP_F16, V_LDEXP_F32, V_LDEXP_F64])
            }
            ir::Op::Canonicalize => (S_MUL_F32, [V_MUL_F16, V_MUL_F32, V_MUL_F64]),
            _ => return self.unsupported(inst),
        };
        let args = self.function.args(inst);
        let mut sources = [self.float_source(args[0]); 2];
        let count = match (node.op, args.get(1)) {
            (ir::Op::Canonicalize, _) => {
                sources[1] = constant_pair(one(node.ty)).into();
                2
            }
            (_, Some(&right)) => {
                sources[1] =
                    self.signed_source(right, node.op == ir::Op::FSub && node.ty == Type::F64);
                2
            }
            _ => 1,
        };
        let is_scalar = node.ty == Type::F32 && self.suit_scalar_unit(scalar, &sources[..count]);
        let op = if is_scalar { scalar } else { self.for_float(inst, node.ty, ops) };
        self.define_float(inst, Inst::bare(op), &sources[..count]);
    }

    /// The instruction that multiplies and adds at full rate, where rounding once or twice will do.
    fn contracted_op(&self, ty: Type) -> Option<Op> {
        match ty.element() {
            Type::F32 if !self.target.has(Feature::FastFmaF32) => {
                self.function.attributes.flush_f32_denormals.then_some(V_MAD_F32)
            }
            _ => Some(self.fused_op(ty)),
        }
    }

    fn fused_op(&self, ty: Type) -> Op {
        match ty.element() {
            Type::F16 => self.first_of([V_FMA_F16, V_FMA_LEGACY_F16]),
            Type::F32 => V_FMA_F32,
            _ => V_FMA_F64,
        }
    }

    /// The multiply-add that an instruction is, or may become together with a product.
    pub(super) fn fusion(&self, inst: Value) -> Option<Fusion> {
        let node = &self.function[inst];
        match node.op {
            ir::Op::Fma => return Some(Fusion { values: self.args(inst), negated: [false; 3] }),
            ir::Op::FMulAdd => {
                return self
                    .contracted_op(node.ty)
                    .map(|_| Fusion { values: self.args(inst), negated: [false; 3] });
            }
            ir::Op::FAdd | ir::Op::FSub if node.flags.contains(Flags::CONTRACT) => {
                self.contracted_op(node.ty)?
            }
            _ => return None,
        };
        let ([left, right], subtracts) = (self.args(inst), node.op == ir::Op::FSub);
        let with_product =
            |term: Value, term_negated: bool, addend: Value, addend_negated: bool| {
                let (product, neg, abs) = self.peel_signs(term);
                let found = &self.function[product];
                let fuses = found.op == ir::Op::FMul
                    && found.flags.contains(Flags::CONTRACT)
                    && found.block == self.ir_block;
                let [a, b] = (fuses && !abs).then(|| self.args(product))?;
                let fusion = Fusion {
                    values: [a, b, addend],
                    negated: [false, neg ^ term_negated, addend_negated],
                };
                Some((self.uses.is_single(product), fusion))
            };
        match (
            with_product(left, false, right, subtracts),
            with_product(right, subtracts, left, false),
        ) {
            (Some((false, _)), Some((true, fusion)))
            | (Some((_, fusion)), _)
            | (_, Some((_, fusion))) => Some(fusion),
            (None, None) => None,
        }
    }

    fn fused_multiply_add(&mut self, inst: Value, fusion: Fusion) {
        let node = &self.function[inst];
        if node.ty == Type::BF16 {
            return self.unsupported(inst);
        }
        if node.ty == Type::F32
            && fusion.values.iter().any(|&value| self.widened_half(value).is_some())
            && let Some((template, sources)) = self.mixed(V_FMA_MIX_F32, fusion)
        {
            return self.define_float(inst, template, &sources);
        }
        let sources: [Source; 3] =
            std::array::from_fn(|at| self.signed_source(fusion.values[at], fusion.negated[at]));
        let op = match node.op {
            _ if node.ty == Type::F32 && self.suit_scalar_unit(S_FMAC_F32, &sources) => S_FMAC_F32,
            ir::Op::Fma => self.fused_op(node.ty),
            _ => self.contracted_op(node.ty).unwrap_or(V_FMA_F32),
        };
        self.define_float(inst, Inst::bare(op), &sources);
    }

    fn multiply_then_add(&mut self, inst: Value) {
        let [a, b, addend] = self.args(inst).map(|arg| self.float_source(arg));
        let product = self.op(V_MUL_F32, &[a, b]);
        self.define_float(inst, Inst::bare(V_ADD_F32), &[product.into(), addend]);
    }

    /// The `half` that a `float` extends, under any signs.
    fn widened_half(&self, value: Value) -> Option<Value> {
        let value = self.peel_signs(value).0;
        let [half] = (self.visible(value) == ir::Op::FpExt).then(|| self.args(value))?;
        (self.function.ty(half) == Type::F16).then_some(half)
    }

    /// A mixed-precision multiply-add, which reads `half` sources as they are.
    fn mixed(&mut self, op: Op, fusion: Fusion) -> Option<(Inst, [Source; 3])> {
        let mut template = self.target.supports(op).then(|| Inst::bare(op))?;
        let sources = std::array::from_fn(|at| {
            self.mixed_source(&mut template, at, fusion.values[at], fusion.negated[at])
        });
        Some((template, sources))
    }

    fn mixed_source(
        &mut self,
        template: &mut Inst,
        at: usize,
        value: Value,
        negate: bool,
    ) -> Source {
        let Some(half) =
            self.widened_half(value).filter(|&half| self.field(half).word.constant().is_none())
        else {
            return self.constant_in_register(value, negate);
        };
        template.op_sel_hi |= 1 << at;
        let (inner, (_, neg, abs)) = (self.float_source(half), self.peel_signs(value));
        Source { neg: negate ^ neg ^ (inner.neg && !abs), abs: abs || inner.abs, ..inner }
    }

    /// A `float` source of a mixed-precision instruction, whose constants are otherwise 16 bits.
    fn constant_in_register(&mut self, value: Value, negate: bool) -> Source {
        let source = self.signed_source(value, negate);
        Source { words: [self.mixed_constant(source.words[0]), Word::Undef], ..source }
    }

    fn mixed_constant(&mut self, word: Word) -> Word {
        match word {
            Word::Const(1..) => Word::Temp(self.in_file(word, crate::ssa::File::Scalar)),
            _ => word,
        }
    }

    /// An add or multiply of a widened `half`, as a mixed multiply-add that needs no conversion.
    fn widening_operation(&mut self, inst: Value) -> Option<(Inst, [Source; 3])> {
        let node = &self.function[inst];
        let is_candidate =
            node.ty == Type::F32 && matches!(node.op, ir::Op::FAdd | ir::Op::FSub | ir::Op::FMul);
        let [left, right] =
            (is_candidate && self.target.supports(V_FMA_MIX_F32)).then(|| self.args(inst))?;
        let saves = |value| self.uses.is_single(value) && self.widened_half(value).is_some();
        if !(saves(left) || saves(right)) || self.is_scalar(left) || self.is_scalar(right) {
            return None;
        }
        let mut template = Inst::bare(V_FMA_MIX_F32);
        let first = self.mixed_source(&mut template, 0, left, false);
        if node.op == ir::Op::FMul {
            let second = self.mixed_source(&mut template, 1, right, false);
            return Some((template, [first, second, Source::from(0).negated(true)]));
        }
        let unit = self.mixed_constant(Word::Const(one(Type::F32) as u32));
        let addend = self.mixed_source(&mut template, 2, right, node.op == ir::Op::FSub);
        Some((template, [first, unit.into(), addend]))
    }

    /// A `float` multiply-add that is only narrowed, as one instruction with a `half` result.
    pub(super) fn narrowing_fma(&mut self, value: Value) -> Option<(Inst, [Source; 3])> {
        let folds = self.uses.is_single(value) && self.function[value].block == self.ir_block;
        let fusion = self.fusion(value).filter(|_| folds)?;
        self.mixed(V_FMA_MIXLO_F16, fusion)
    }

    fn float_extremum(&mut self, inst: Value) {
        let (node, [left, right]) = (&self.function[inst], self.args(inst));
        let (scalar, ops, of_three) = match node.op {
            ir::Op::FMin => (S_MIN_F32, [V_MIN_F16, V_MIN_F32, V_MIN_F64], V_MIN3_F32),
            _ => (S_MAX_F32, [V_MAX_F16, V_MAX_F32, V_MAX_F64], V_MAX3_F32),
        };
        let sources = [left, right].map(|arg| self.float_source(arg));
        if node.ty == Type::F32 && self.suit_scalar_unit(scalar, &sources) {
            return self.define_float(inst, Inst::bare(scalar), &sources);
        }
        // An inner operation that has taken three sources itself is no use.
        let inner = |this: &Self, value| {
            this.sole_use::<2>(value, node.op).filter(|_| !this.of_three.contains(&value))
        };
        let fused = inner(self, left)
            .map(|pair| (pair, sources[1]))
            .or(inner(self, right).map(|pair| (pair, sources[0])));
        if let Some((pair, other)) = fused.filter(|_| node.ty == Type::F32) {
            let [a, b] = pair.map(|arg| self.float_source(arg));
            self.of_three.insert(inst);
            return self.define_float(inst, Inst::bare(of_three), &[a, b, other]);
        }
        let op = self.for_float(inst, node.ty, ops);
        self.define_float(inst, Inst::bare(op), &sources);
    }

    /// `FNeg`, `FAbs` and `CopySign`, on the word that holds the sign.
    fn sign_operation(&mut self, inst: Value) {
        let (node, [value]) = (&self.function[inst], self.args(inst));
        let (mut words, top) = (self.pair(value), node.ty.dwords() as usize - 1);
        let sign = 1 << ((node.ty.bits() - 1) % 32);
        words[top] = match node.op {
            ir::Op::FNeg => self.bitwise(ir::Op::Xor, words[top], Word::Const(sign)),
            ir::Op::FAbs => self.bitwise(ir::Op::And, words[top], Word::Const(sign - 1)),
            _ => {
                let other = self.pair(self.function.arg(inst, 1))[top];
                self.op(V_BFI_B32, sources![sign - 1, words[top], other])
            }
        };
        self.define(inst, &words);
    }
}

fn one(ty: Type) -> u64 {
    match ty {
        Type::F16 => 0x3c00,
        Type::F32 => 1f32.to_bits().into(),
        _ => 1f64.to_bits(),
    }
}
