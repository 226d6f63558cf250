//! Arithmetic on two lanes at once: `<2 x half>`, `<2 x i16>` and `<2 x float>`.

use wavesmith_ir::{self as ir, Type, Value};
use wavesmith_isa::Op::*;
use wavesmith_isa::{Inst, Op};

use super::Selector;
use super::word::{Source, Word, Words};

impl Selector<'_> {
    pub(super) fn packed(&mut self, inst: Value) {
        let node = &self.function[inst];
        let (element, args) = (node.ty.element(), self.function.args(inst));
        if matches!(node.op, ir::Op::FNeg | ir::Op::FAbs) {
            return self.packed_sign(inst);
        }
        let fusion = if element.is_float() { self.fusion(inst) } else { None };
        let Some(op) = packed_op(if fusion.is_some() { ir::Op::Fma } else { node.op }, element)
            .filter(|_| node.ty.lanes() == 2)
        else {
            return self.unsupported(inst);
        };
        let operands: &[(Value, bool)] = match (fusion, node.op) {
            (Some(fusion), _) => &[0, 1, 2].map(|at| (fusion.values[at], fusion.negated[at])),
            (_, ir::Op::Shl | ir::Op::LShr | ir::Op::AShr) => &[(args[1], false), (args[0], false)],
            _ => &[(args[0], false), (args[1], node.op == ir::Op::FSub)],
        };
        let (mut template, mut sources) = (Inst::bare(op), [Source::from(0); 3]);
        for (at, &(value, negate)) in operands.iter().enumerate() {
            sources[at] = self.packed_source(&mut template, at, value, negate);
        }
        let result = self.alu(template, &sources[..operands.len()]).result;
        self.define(inst, &result);
    }

    /// Sets the modifiers of source `at`, so that the lanes are read from where they are.
    pub(super) fn packed_source(
        &mut self,
        template: &mut Inst,
        at: usize,
        mut value: Value,
        mut negate: bool,
    ) -> Source {
        while self.visible(value) == ir::Op::FNeg {
            (value, negate) = (self.function.arg(value, 0), !negate);
        }
        template.neg_hi |= u8::from(negate) << at;
        let is_wide = self.function.ty(value).element_bits() == 32;
        let (words, [low_is_high, high_is_high]) = match self.pair(value) {
            _ if is_wide && let Some(found) = self.lanes_of_one_pair(value) => found,
            [low, high] if is_wide && low == high => ([low, Word::Undef], [false; 2]),
            pair if is_wide => (pair, [false, true]),
            [Word::Const(bits), _] if bits >> 16 == bits & 0xffff => {
                ([Word::Const(bits >> 16), Word::Undef], [false; 2])
            }
            pair => self.halves_of_one_word(value).unwrap_or((pair, [false, true])),
        };
        template.op_sel |= u8::from(low_is_high) << at;
        template.op_sel_hi &= !(u8::from(!high_is_high) << at);
        Source::from(words).negated(negate)
    }

    /// Two floats of one aligned pair of a longer vector, in any order, are read where they are.
    fn lanes_of_one_pair(&mut self, value: Value) -> Option<([Word; 2], [bool; 2])> {
        let lanes = (self.visible(value) == ir::Op::Vector).then(|| self.args(value))?;
        let [Some((vector, low)), Some((other, high))] = lanes.map(|lane| {
            let [vector, at] = (self.visible(lane) == ir::Op::Extract).then(|| self.args(lane))?;
            Some((vector, self.function.as_constant(at)? as usize))
        }) else {
            return None;
        };
        let words = (vector == other && low / 2 == high / 2).then(|| self.words(vector))?;
        let pair = [*words.get(low & !1)?, *words.get(low | 1)?];
        let is_loaded = self.function.op(vector) != ir::Op::Vector
            && self.function.op(vector) != ir::Op::Bitcast;
        is_loaded.then_some((pair, [low % 2 == 1, high % 2 == 1]))
    }

    fn halves_of_one_word(&mut self, value: Value) -> Option<([Word; 2], [bool; 2])> {
        let [low, high] = (self.visible(value) == ir::Op::Vector)
            .then(|| self.args(value))?
            .map(|lane| self.field(lane));
        let is_one = low.word == high.word
            && low.word.constant().is_none()
            && (low.byte | high.byte) % 2 == 0;
        is_one.then_some(([low.word, Word::Undef], [low.byte == 2, high.byte == 2]))
    }

    fn packed_sign(&mut self, inst: Value) {
        let (node, [value]) = (&self.function[inst], self.args(inst));
        let signs = match node.ty.element_bits() {
            16 => 0x8000_8000,
            32 => 0x8000_0000,
            _ => return self.unsupported(inst),
        };
        let (op, mask) =
            if node.op == ir::Op::FNeg { (ir::Op::Xor, signs) } else { (ir::Op::And, !signs) };
        let words: Words = self
            .words(value)
            .into_iter()
            .map(|word| self.bitwise(op, word, Word::Const(mask)))
            .collect();
        self.define(inst, &words);
    }
}

fn packed_op(op: ir::Op, element: Type) -> Option<Op> {
    use ir::Op::*;
    Some(match (element, op) {
        (Type::F32, FAdd | FSub) => V_PK_ADD_F32,
        (Type::F32, FMul) => V_PK_MUL_F32,
        (Type::F32, Fma) => V_PK_FMA_F32,
        (Type::F16, FAdd | FSub) => V_PK_ADD_F16,
        (Type::F16, FMul) => V_PK_MUL_F16,
        (Type::F16, Fma) => V_PK_FMA_F16,
        (Type::F16, FMin) => V_PK_MIN_F16,
        (Type::F16, FMax) => V_PK_MAX_F16,
        (Type::I16, Add) => V_PK_ADD_U16,
        (Type::I16, Sub) => V_PK_SUB_I16,
        (Type::I16, Mul) => V_PK_MUL_LO_U16,
        (Type::I16, Shl) => V_PK_LSHLREV_B16,
        (Type::I16, LShr) => V_PK_LSHRREV_B16,
        (Type::I16, AShr) => V_PK_ASHRREV_I16,
        (Type::I16, SMin) => V_PK_MIN_I16,
        (Type::I16, SMax) => V_PK_MAX_I16,
        (Type::I16, UMin) => V_PK_MIN_U16,
        (Type::I16, UMax) => V_PK_MAX_U16,
        _ => return None,
    })
}
