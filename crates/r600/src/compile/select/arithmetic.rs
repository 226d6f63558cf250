//! Operations on one dword.

use wavesmith_ir::{Flags, FloatPredicate, IntPredicate, Op, Type, Value};

use super::{Result, Selector};
use crate::Generation;
use crate::compile::code::Operand;
use crate::isa::Opcode::{self, *};

const SIGN: u32 = 1 << 31;

fn negated(operand: Operand) -> Operand {
    operand
        .bits()
        .map_or(Operand { negate: !operand.negate, ..operand }, |bits| (bits ^ SIGN).into())
}

fn absolute(operand: Operand) -> Operand {
    operand
        .bits()
        .map_or(Operand { negate: false, absolute: true, ..operand }, |bits| (bits & !SIGN).into())
}

fn plain_opcode(op: Op) -> Option<Opcode> {
    Some(match op {
        Op::Add => AddInt,
        Op::Sub => SubInt,
        Op::UMulHi => MulHiUint,
        Op::SMulHi => MulHiInt,
        Op::Shl => LShl,
        Op::LShr => LShr,
        Op::AShr => AShr,
        Op::UMin => MinUint,
        Op::UMax => MaxUint,
        Op::SMin => MinInt,
        Op::SMax => MaxInt,
        Op::FunnelShr => BitAlign,
        Op::CountOnes => CountOnes,
        Op::BitReverse => BitReverse,
        Op::FMul => MulIeee,
        Op::Fma => Fma,
        Op::FMulAdd => MulAddIeee,
        Op::FMin => MinDx10,
        Op::FMax => MaxDx10,
        Op::Sqrt => Sqrt,
        Op::Exp2 => Exp,
        Op::Log2 => Log,
        Op::Floor => Floor,
        Op::Ceil => Ceil,
        Op::RoundToZero => Trunc,
        Op::RoundEven => RoundEven,
        Op::FpExt => HalfToFloat,
        Op::FpTrunc => FloatToHalf,
        Op::UiToFp => UintToFloat,
        Op::SiToFp => IntToFloat,
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn arithmetic(&mut self, inst: Value) -> Result<Operand> {
        let (node, values) = (self.function[inst], self.function.args(inst));
        let mut args = [Operand::default(); 3];
        for (arg, &value) in args.iter_mut().zip(values) {
            *arg = self.word(value)?;
        }
        let [a, b, _] = args;
        Ok(match node.op {
            op if let Some(op) = plain_opcode(op) => self.build.alu(op, &args),
            Op::Mul => {
                self.multiply([a, b], [0, 1].map(|at| self.fits_24_bits(values[at], args[at])))
            }
            Op::PtrAdd => self.add_scaled(a, inst, node.imm as u32)?,
            Op::ICmp(predicate) => self.compare_integers(predicate, a, b),
            Op::FCmp(predicate) => self.compare_floats(predicate, a, b),
            Op::FAdd => self.add_floats(values, [a, b]),
            Op::FSub => self.add_floats(values, [a, negated(b)]),
            Op::FNeg => negated(a),
            Op::FAbs => absolute(a),
            Op::CopySign => self
                .build
                .alu(Blend, &[SIGN.into(), b, Operand { negate: false, absolute: false, ..a }]),
            Op::Canonicalize => self.build.alu(MulIeee, &[a, 1f32.to_bits().into()]),
            Op::FpToUi | Op::FpToSi => {
                let is_whole =
                    matches!(self.build.expression(a), Some((Trunc | Floor | Ceil | RoundEven, _)));
                let whole = if is_whole || self.generation < Generation::Evergreen {
                    a
                } else {
                    self.build.alu(Trunc, &[a])
                };
                self.build
                    .alu(if node.op == Op::FpToUi { FloatToUint } else { FloatToInt }, &[whole])
            }
            Op::LeadingZeros | Op::TrailingZeros => {
                let place = self
                    .build
                    .alu(if node.op == Op::LeadingZeros { FirstHigh } else { FirstLow }, &[a]);
                if node.flags.contains(Flags::EXACT) {
                    place
                } else {
                    self.build.alu(MinUint, &[place, 32.into()])
                }
            }
            Op::ByteSwap => {
                let [right, left] =
                    [8, 24].map(|amount| self.build.alu(BitAlign, &[a, a, amount.into()]));
                self.build.alu(Blend, &[0xff00_ff00.into(), right, left])
            }
            op => return Err(format!("the R600 family does not support {op}")),
        })
    }

    fn fits_24_bits(&self, value: Value, word: Operand) -> bool {
        let ty = self.function.ty(value);
        // A narrow product's own bits depend on no more than that.
        ty.bits() < 24
            || self.build.width(word) <= 24
            || ty == Type::I32 && self.facts.get(self.function, value).fits_unsigned(24)
    }

    fn multiply(&mut self, [a, b]: [Operand; 2], are_short: [bool; 2]) -> Operand {
        match b.bits() {
            Some(power) if power.is_power_of_two() => {
                self.build.alu(LShl, &[a, power.ilog2().into()])
            }
            _ if are_short == [true; 2] && self.build.has(MulUint24) => {
                self.build.alu(MulUint24, &[a, b])
            }
            _ => self.build.alu(MulLo, &[a, b]),
        }
    }

    /// `base` plus a `PtrAdd`'s index times `scale`, with all constants in the outermost sum.
    pub(super) fn add_scaled(
        &mut self,
        base: Operand,
        ptr_add: Value,
        scale: u32,
    ) -> Result<Operand> {
        let value = self.function.arg(ptr_add, 1);
        let extend = if self.function[ptr_add].flags.contains(Flags::UNSIGNED_INDEX) {
            Op::ZExt
        } else {
            Op::SExt
        };
        let index = self.resize(extend, value, Type::I32)?[0];
        let ((base, first), (term, second)) =
            (self.build.split_sum(base), self.build.split_sum(index));
        let is_short = self.build.width(term) <= 24
            || second == 0
                && self.function.ty(value) == Type::I32
                && self.fits_24_bits(value, term);
        let sum = if is_short
            && (2..1 << 24).contains(&scale)
            && term.bits().is_none()
            && self.build.has(MulAddUint24)
        {
            self.build.alu(MulAddUint24, &[term, scale.into(), base])
        } else {
            let product = self.multiply([term, scale.into()], [false; 2]);
            self.build.alu(AddInt, &[base, product])
        };
        Ok(self.build.alu(AddInt, &[sum, first.wrapping_add(second.wrapping_mul(scale)).into()]))
    }

    /// The multiply-add rounds its product, so it gives exactly what two instructions would.
    fn add_floats(&mut self, values: &[Value], args: [Operand; 2]) -> Operand {
        for (at, product) in args.into_iter().enumerate() {
            let bare = Operand { negate: false, ..product };
            if let Some((MulIeee, [x, y, _])) = self.build.expression(bare)
                && self.uses.is_single(values[at])
                && [x, y, args[1 - at]].iter().all(|arg| !arg.absolute)
            {
                return self.build.alu(
                    MulAddIeee,
                    &[if product.negate { negated(x) } else { x }, y, args[1 - at]],
                );
            }
        }
        self.build.alu(Add, &args)
    }

    fn compare_integers(&mut self, predicate: IntPredicate, a: Operand, b: Operand) -> Operand {
        use IntPredicate::*;
        let op = match predicate {
            Eq => SetEInt,
            Ne => SetNeInt,
            Ugt | Ult => SetGtUint,
            Uge | Ule => SetGeUint,
            Sgt | Slt => SetGtInt,
            Sge | Sle => SetGeInt,
        };
        self.build
            .alu(op, &if matches!(predicate, Ult | Ule | Slt | Sle) { [b, a] } else { [a, b] })
    }

    fn compare_floats(&mut self, predicate: FloatPredicate, a: Operand, b: Operand) -> Operand {
        let (op, args) = match predicate {
            FloatPredicate::FALSE => return 0.into(),
            FloatPredicate::OEQ => (SetEDx10, [a, b]),
            FloatPredicate::OGT => (SetGtDx10, [a, b]),
            FloatPredicate::OGE => (SetGeDx10, [a, b]),
            FloatPredicate::OLT => (SetGtDx10, [b, a]),
            FloatPredicate::OLE => (SetGeDx10, [b, a]),
            FloatPredicate::ONE => {
                (Or, [[a, b], [b, a]].map(|args| self.build.alu(SetGtDx10, &args)))
            }
            FloatPredicate::ORD if a == b => (SetEDx10, [a, a]),
            FloatPredicate::ORD => (And, [a, b].map(|x| self.build.alu(SetEDx10, &[x, x]))),
            _ => (Xor, [self.compare_floats(predicate.inverse(), a, b), u32::MAX.into()]),
        };
        self.build.alu(op, &args)
    }
}
