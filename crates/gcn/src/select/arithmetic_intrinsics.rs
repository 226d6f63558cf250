//! Intrinsics that are one arithmetic instruction.

use smallvec::SmallVec;
use wavesmith_ir::{Intrinsic, Type, Value};
use wavesmith_isa::Op::*;
use wavesmith_isa::{Encoding, Feature, Inst, Op};

use super::Selector;
use super::word::{Field, Source, Word, Words, sources};
use crate::ssa::{File, Marks};

/// Stands for a width at which the hardware has no instruction.
const NONE: Op = V_ILLEGAL;

/// For a first argument of `half`, `float` and `double`.
fn by_float_type(intrinsic: Intrinsic) -> Option<[Op; 3]> {
    use Intrinsic::*;
    Some(match intrinsic {
        Rcp => [V_RCP_F16, V_RCP_F32, V_RCP_F64],
        Rsq => [V_RSQ_F16, V_RSQ_F32, V_RSQ_F64],
        Sqrt => [V_SQRT_F16, V_SQRT_F32, V_SQRT_F64],
        Exp2 => [V_EXP_F16, V_EXP_F32, NONE],
        Log2 => [V_LOG_F16, V_LOG_F32, NONE],
        Sin => [V_SIN_F16, V_SIN_F32, NONE],
        Cos => [V_COS_F16, V_COS_F32, NONE],
        Fract => [V_FRACT_F16, V_FRACT_F32, V_FRACT_F64],
        FrexpMantissa => [V_FREXP_MANT_F16, V_FREXP_MANT_F32, V_FREXP_MANT_F64],
        FrexpExponent => [V_FREXP_EXP_I16_F16, V_FREXP_EXP_I32_F32, V_FREXP_EXP_I32_F64],
        Median => [V_MED3_F16, V_MED3_F32, NONE],
        DivFmas => [NONE, V_DIV_FMAS_F32, V_DIV_FMAS_F64],
        DivFixup => [V_DIV_FIXUP_F16, V_DIV_FIXUP_F32, V_DIV_FIXUP_F64],
        TrigPreop => [NONE, NONE, V_TRIG_PREOP_F64],
        _ => return None,
    })
}

/// For those with one signature.
fn only_instruction(intrinsic: Intrinsic) -> Option<Op> {
    use Intrinsic::*;
    Some(match intrinsic {
        MbcntLo => V_MBCNT_LO_U32_B32,
        MbcntHi => V_MBCNT_HI_U32_B32,
        MulLegacy => V_MUL_DX9_ZERO_F32,
        FmaLegacy => V_FMA_DX9_ZERO_F32,
        CubeId => V_CUBEID_F32,
        CubeMa => V_CUBEMA_F32,
        CubeSc => V_CUBESC_F32,
        CubeTc => V_CUBETC_F32,
        BytePermute => V_PERM_B32,
        AlignByte => V_ALIGNBYTE_B32,
        UnsignedField => V_BFE_U32,
        SignedField => V_BFE_I32,
        LeadingSignBits => V_CLS_I32,
        MulU24 => V_MUL_U32_U24,
        MulI24 => V_MUL_I32_I24,
        MulHiU24 => V_MUL_HI_U32_U24,
        MulHiI24 => V_MUL_HI_I32_I24,
        Lerp => V_LERP_U8,
        SadU8 => V_SAD_U8,
        SadHiU8 => V_SAD_HI_U8,
        SadU16 => V_SAD_U16,
        MaskedSadU8 => V_MSAD_U8,
        PackHalvesToZero => V_CVT_PK_RTZ_F16_F32,
        PackNormI16 => V_CVT_PK_NORM_I16_F32,
        PackNormU16 => V_CVT_PK_NORM_U16_F32,
        PackI16 => V_CVT_PK_I16_I32,
        PackU16 => V_CVT_PK_U16_U32,
        PackU8 => V_CVT_PK_U8_F32,
        Dot2F16F16 => V_DOT2_F16_F16,
        Dot2Bf16Bf16 => V_DOT2_BF16_BF16,
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn arithmetic_intrinsic(&mut self, inst: Value, intrinsic: Intrinsic) {
        use Intrinsic::*;
        let (args, ty) = (self.function.args(inst), self.function.ty(inst));
        let op = match (intrinsic, by_float_type(intrinsic), only_instruction(intrinsic)) {
            (DivFixup, ..) if ty == Type::F16 => {
                self.first_of([V_DIV_FIXUP_F16, V_DIV_FIXUP_LEGACY_F16])
            }
            (_, Some(ops), _) => self.for_float(inst, self.function.ty(args[0]), ops),
            (_, _, Some(op)) if ty.bits() <= 32 => op,
            _ => return self.special_arithmetic(inst, intrinsic),
        };
        if op == NONE || !self.target.supports(op) {
            return self.unsupported(inst);
        }
        let sources: SmallVec<[Source; 4]> =
            args.iter().map(|&arg| self.intrinsic_source(arg)).collect();
        self.define_float(inst, Inst::bare(op), &sources);
    }

    fn intrinsic_source(&mut self, value: Value) -> Source {
        match self.function.ty(value) {
            Type::F16 | Type::F32 | Type::F64 => self.float_source(value),
            _ => self.pair(value).into(),
        }
    }

    fn special_arithmetic(&mut self, inst: Value, intrinsic: Intrinsic) {
        use Intrinsic::*;
        match intrinsic {
            DivScale => self.div_scale(inst),
            MulU24 => self.whole_product(inst, [V_MUL_U32_U24, V_MUL_HI_U32_U24]),
            MulI24 => self.whole_product(inst, [V_MUL_I32_I24, V_MUL_HI_I32_I24]),
            Class => {
                let [value, classes] = self.args(inst);
                let classes = self.word(classes);
                let mask = self.class_test(inst, value, classes);
                self.define(inst, &mask);
            }
            Dot2F32F16 => self.dot(inst, V_DOT2_F32_F16),
            Dot2F32Bf16 => self.dot(inst, V_DOT2_F32_BF16),
            SignedDot2 => self.dot(inst, V_DOT2_I32_I16),
            UnsignedDot2 => self.dot(inst, V_DOT2_U32_U16),
            SignedDot4 => self.dot(inst, self.first_of([V_DOT4_I32_IU8, V_DOT4_I32_I8])),
            UnsignedDot4 => self.dot(inst, V_DOT4_U32_U8),
            MixedDot4 => self.dot(inst, V_DOT4_I32_IU8),
            SignedDot8 => self.dot(inst, self.first_of([V_DOT8_I32_IU4, V_DOT8_I32_I4])),
            UnsignedDot8 => self.dot(inst, V_DOT8_U32_U4),
            MixedDot8 => self.dot(inst, V_DOT8_I32_IU4),
            PackFp8 => self.narrow_to_bytes(inst, V_CVT_PK_FP8_F32, 3),
            PackBf8 => self.narrow_to_bytes(inst, V_CVT_PK_BF8_F32, 3),
            StochasticFp8 => self.narrow_to_bytes(inst, V_CVT_SR_FP8_F32, 2),
            StochasticBf8 => self.narrow_to_bytes(inst, V_CVT_SR_BF8_F32, 2),
            FromFp8 => self.widen_bytes(inst, V_CVT_F32_FP8, 1),
            FromBf8 => self.widen_bytes(inst, V_CVT_F32_BF8, 1),
            UnpackFp8 => self.widen_bytes(inst, V_CVT_PK_F32_FP8, 2),
            UnpackBf8 => self.widen_bytes(inst, V_CVT_PK_F32_BF8, 2),
            _ => self.unsupported(inst),
        }
    }

    fn whole_product(&mut self, inst: Value, ops: [Op; 2]) {
        let factors = self.args::<2>(inst).map(|arg| Source::from(self.word(arg)));
        let words = ops.map(|op| self.op(op, &factors));
        self.define(inst, &words);
    }

    /// The first source must be the same register as the numerator or the denominator.
    fn div_scale(&mut self, inst: Value) {
        let [numerator, denominator, of_numerator] = self.args(inst);
        let op = self.for_float(
            inst,
            self.function.ty(numerator),
            [NONE, V_DIV_SCALE_F32, V_DIV_SCALE_F64],
        );
        let (numerator, mut denominator) = (self.pair(numerator), self.pair(denominator));
        if denominator[0].is_scalar() && numerator != denominator {
            denominator = denominator.map(|word| {
                if word == Word::Undef {
                    word
                } else {
                    Word::Temp(self.in_file(word, File::Vector))
                }
            });
        }
        let scaled = if self.immediate(of_numerator) != 0 { numerator } else { denominator };
        let built = self.alu(Inst::bare(op), sources![scaled, denominator, numerator]);
        self.tuples
            .insert(inst, vec![Words::from_slice(&built.result), Words::from_slice(&built.carry)]);
    }

    fn dot(&mut self, inst: Value, op: Op) {
        let mut template = Inst::bare(op);
        let (values, clamp) = match *self.function.args(inst) {
            [a_is_signed, a, b_is_signed, b, sum, clamp] => {
                template.neg =
                    (self.immediate(a_is_signed) | self.immediate(b_is_signed) << 1) as u8;
                ([a, b, sum], clamp)
            }
            _ => {
                template.neg = if matches!(op, V_DOT4_I32_IU8 | V_DOT8_I32_IU4) { 3 } else { 0 };
                (self.args(inst), self.function.arg(inst, 3))
            }
        };
        template.clamp = self.immediate(clamp) != 0;
        // Which halves a constant fills differs between generations, so it goes in a register.
        let in_register = |this: &mut Self, value| match this.word(value) {
            word @ Word::Const(1..) => Word::Temp(this.in_file(word, File::Scalar)),
            word => word,
        };
        let sources = values.map(|value| Source::from(in_register(self, value)));
        debug_assert_eq!(op.encoding(), Encoding::Vop3p);
        self.define_float(inst, template, &sources);
    }

    /// Two sources, the word that takes the result, and where in it: at `op_sel` bit `place`.
    fn narrow_to_bytes(&mut self, inst: Value, op: Op, place: u32) {
        let [first, second, old, part] = self.args(inst);
        let template =
            Inst { op_sel: (self.immediate(part) << place) as u8 & 12, ..Inst::bare(op) };
        let (sources, old) =
            ([first, second].map(|value| self.intrinsic_source(value)), self.word(old));
        let old = self.fresh(old, File::Vector);
        let built = self.build(template, &sources);
        self.keep_rest_of(built.id, &[old]);
        self.append(built.id, Marks::empty());
        self.define(inst, &built.result);
    }

    /// One or two 8-bit floats, from the part of a word that the second argument picks.
    fn widen_bytes(&mut self, inst: Value, op: Op, bytes: u32) {
        let [value, part] = self.args(inst);
        let (word, start) = (self.word(value), self.immediate(part) * bytes % 4);
        let mut template = Inst::bare(op);
        let source = if start > 0 && self.target.has(Feature::Sdwa) {
            use wavesmith_isa::Select::*;
            template.form = wavesmith_isa::Form::Sdwa;
            template.sdwa.src_sel[0] =
                if bytes == 2 { Word1 } else { [Byte0, Byte1, Byte2, Byte3][start as usize] };
            word
        } else {
            self.lowered(Field::at(word, start))
        };
        let result = self.alu(template, sources![source]).result;
        self.define(inst, &result);
    }
}
