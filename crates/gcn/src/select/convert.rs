//! Conversions between numbers.

use wavesmith_ir::{self as ir, Flags, Type, Value};
use wavesmith_isa::{Inst, Op};

use super::Selector;
use super::word::{Field, Upper, Word, sources};

const FROM_BYTE: [Op; 4] =
    [Op::V_CVT_F32_UBYTE0, Op::V_CVT_F32_UBYTE1, Op::V_CVT_F32_UBYTE2, Op::V_CVT_F32_UBYTE3];

impl Selector<'_> {
    pub(super) fn resize(&mut self, inst: Value) {
        let (node, [value]) = (&self.function[inst], self.args(inst));
        let (from, to) = (self.function.ty(value), node.ty);
        if from.is_vector() || from.bits().max(to.bits()) > 64 {
            return self.unsupported(inst);
        }
        if node.op == ir::Op::Trunc {
            return self.truncate(inst, value);
        }
        let signed = node.op == ir::Op::SExt;
        let word = match from {
            Type::I1 => self.choose(
                value,
                &[if signed { Word::ONES } else { Word::Const(1) }],
                &[Word::ZERO],
            )[0],
            _ => self.extended(value, signed),
        };
        if to != Type::I64 {
            return self
                .define_field(inst, Field { word, byte: 0, upper: Upper::of_extension(signed) });
        }
        let pair = self.widened(word, signed && !self.known(value).is_non_negative());
        self.define(inst, &pair);
    }

    fn truncate(&mut self, inst: Value, value: Value) {
        let bits = self.function.ty(inst).bits();
        if bits == 1 {
            let word = self.word(value);
            let bit = self.bitwise(ir::Op::And, word, Word::Const(1));
            let mask = match bit.is_scalar() {
                true => [self.subtract(Word::ZERO, bit); 2],
                false => self.wide(Op::V_CMP_NE_U32, sources![0, bit]),
            };
            return self.define(inst, &mask);
        }
        if let Some(field) = self.shifted_field(value, bits) {
            return self.define_field(inst, field);
        }
        let mut field = self.field(value);
        let is_whole_word = self.function.ty(value).bits() >= 32;
        field.upper = match self.known(value) {
            known if is_whole_word && known.fits_unsigned(bits) => Upper::Zeros,
            known if is_whole_word && known.fits_signed(bits) => Upper::Signs,
            _ => Upper::Unknown,
        };
        self.define_field(inst, field);
    }

    /// The low `bits` of a right shift by a constant, taken from its argument.
    fn shifted_field(&mut self, value: Value, bits: u32) -> Option<Field> {
        let is_shift = matches!(self.visible(value), ir::Op::LShr | ir::Op::AShr);
        let [source, amount] = is_shift.then(|| self.args(value))?;
        let start = u32::try_from(self.function.as_constant(amount)?).ok()?;
        let source_bits = self.function.ty(source).bits();
        if start >= source_bits
            || start + bits > source_bits
            || self.is_scalar(value) != self.is_scalar(source)
        {
            return None;
        }
        if source_bits < 32 {
            let Field { word, byte, .. } = self.field(source);
            return (start % bits == 0).then(|| Field::at(word, u32::from(byte) + start / 8));
        }
        let word = self.word_at(source, start as usize / 32);
        if start % bits == 0 {
            return Some(Field::at(word, start % 32 / 8));
        }
        let next = (start < 32 && source_bits == 64 && self.uses.is_single(value))
            .then(|| self.word_at(source, 1))?;
        Some(Field::low(self.funnel(next, word, Word::Const(start))))
    }

    pub(super) fn resize_float(&mut self, inst: Value) {
        let [value] = self.args(inst);
        let op = match (self.function.ty(value), self.function.ty(inst)) {
            (Type::BF16, Type::F32) => {
                let word = match self.field(value) {
                    Field { word, byte: 2, .. } => {
                        self.bitwise(ir::Op::And, word, Word::Const(0xffff_0000))
                    }
                    field => {
                        let word = self.lowered(field);
                        self.shift(ir::Op::Shl, word, Word::Const(16))
                    }
                };
                return self.define(inst, &[word]);
            }
            (Type::F32, Type::BF16) => {
                let source = self.float_source(value);
                let word = self.op(Op::V_CVT_PK_BF16_F32, &[source, 0.into()]);
                return self.define(inst, &[word]);
            }
            (Type::F32, Type::F16) => match self.narrowing_fma(value) {
                Some((template, sources)) => return self.define_float(inst, template, &sources),
                None => (Op::S_CVT_F16_F32, Op::V_CVT_F16_F32),
            },
            (Type::F16, Type::F32) => (Op::S_CVT_F32_F16, Op::V_CVT_F32_F16),
            (Type::F32, Type::F64) => (Op::V_CVT_F64_F32, Op::V_CVT_F64_F32),
            (Type::F64, Type::F32) => (Op::V_CVT_F32_F64, Op::V_CVT_F32_F64),
            _ => return self.unsupported(inst),
        };
        let source = [self.float_source(value)];
        let op = if self.suit_scalar_unit(op.0, &source) { op.0 } else { op.1 };
        self.define_float(inst, Inst::bare(op), &source);
    }

    pub(super) fn float_to_integer(&mut self, inst: Value) {
        let (node, [value]) = (&self.function[inst], self.args(inst));
        let signed = matches!(node.op, ir::Op::FpToSi | ir::Op::FpToSiSat);
        let (scalar, vector) = match (self.function.ty(value), node.ty, signed) {
            (Type::F32, Type::I32, true) => (Op::S_CVT_I32_F32, Op::V_CVT_I32_F32),
            (Type::F32, Type::I32, false) => (Op::S_CVT_U32_F32, Op::V_CVT_U32_F32),
            (Type::F64, Type::I32, true) => (Op::V_CVT_I32_F64, Op::V_CVT_I32_F64),
            (Type::F64, Type::I32, false) => (Op::V_CVT_U32_F64, Op::V_CVT_U32_F64),
            _ => return self.unsupported(inst),
        };
        let source = [self.float_source(value)];
        let word =
            self.op(if self.suit_scalar_unit(scalar, &source) { scalar } else { vector }, &source);
        // Uniform integers go on on the scalar unit, as in the expansion of a division.
        let word = if self.uniformity.is_uniform(inst) { self.on_scalar_unit(word) } else { word };
        self.define(inst, &[word]);
    }

    pub(super) fn integer_to_float(&mut self, inst: Value) {
        let (node, [value]) = (&self.function[inst], self.args(inst));
        let signed = node.op == ir::Op::SiToFp && !node.flags.contains(Flags::NON_NEGATIVE);
        if self.function.ty(value) != Type::I32 {
            return self.unsupported(inst);
        }
        let result = match (node.ty, self.unsigned_byte(value)) {
            (Type::F32, Some(Field { word, byte, .. })) => {
                self.wide(FROM_BYTE[usize::from(byte)], sources![word])
            }
            (Type::F32, None) => {
                let (scalar, vector) = match signed {
                    true => (Op::S_CVT_F32_I32, Op::V_CVT_F32_I32),
                    false => (Op::S_CVT_F32_U32, Op::V_CVT_F32_U32),
                };
                let word = self.word(value);
                [self.either(scalar, vector, [word]); 2]
            }
            (Type::F64, _) => {
                let word = self.word(value);
                self.wide(
                    if signed { Op::V_CVT_F64_I32 } else { Op::V_CVT_F64_U32 },
                    sources![word],
                )
            }
            _ => return self.unsupported(inst),
        };
        self.define(inst, &result);
    }

    /// The byte of a vector register that an `i32` is the zero extension of.
    fn unsigned_byte(&mut self, value: Value) -> Option<Field> {
        let field = match (self.visible(value), self.function.args(value)) {
            (ir::Op::ZExt, &[byte]) if self.function.ty(byte) == Type::I8 => self.field(byte),
            (ir::Op::And, &[source, mask]) if self.function.as_constant(mask) == Some(0xff) => {
                self.shifted_field(source, 8).unwrap_or_else(|| self.field(source))
            }
            _ => return None,
        };
        (!field.word.is_scalar()).then_some(field)
    }
}
