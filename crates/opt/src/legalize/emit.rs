//! The builder that expansions use. Whatever is asked of it comes out legal.

use rustc_hash::FxHashMap;
use wavesmith_ir::analysis::Facts;
use wavesmith_ir::{
    Access, Block, Builder, Error, Flags, FloatPredicate, Function, IntPredicate, Intrinsic, Op,
    Type, Value, evaluate,
};

use super::parts::{carrier, is_legal_type};
use super::walk::is_legal;
use super::{Inst, Target, Values};

pub struct Legalizer<'a> {
    pub(super) builder: Builder<'a>,
    pub(super) target: &'a dyn Target,
    pub(super) error: Option<Error>,
    /// Ranges of integers, kept only in a function whose expansions depend on them.
    pub(super) facts: Option<Facts>,
    /// What stands for each parameter of an illegal type.
    pub(super) params: FxHashMap<u64, Value>,
    /// Quotient and remainder by block, signedness and arguments.
    pub(super) divisions: FxHashMap<(Block, bool, Value, Value), [Value; 2]>,
}

impl<'a> Legalizer<'a> {
    pub(super) fn new(function: &'a mut Function, target: &'a dyn Target) -> Self {
        let builder = Builder::new(function, Block::ENTRY);
        let (params, divisions) = Default::default();
        Self { builder, target, error: None, facts: None, params, divisions }
    }

    pub fn function(&mut self) -> &mut Function {
        self.builder.function
    }

    pub fn ty(&self, value: Value) -> Type {
        self.builder.function.ty(value)
    }

    pub fn emit(&mut self, inst: Inst) -> Value {
        if let Some(simpler) = self.fold(inst).or_else(|| self.simplify(inst)) {
            return simpler;
        }
        if is_legal(self.builder.function, self.target, inst) {
            return self.emit_as_is(inst);
        }
        self.expand(inst).unwrap_or_else(|| self.refuse(inst))
    }

    pub(super) fn emit_as_is(&mut self, inst: Inst) -> Value {
        let value = self.builder.emit_with(inst.op, inst.ty, inst.args, inst.imm, inst.flags);
        if let Some(facts) = self.facts.as_mut().filter(|_| Facts::tracks(inst.ty)) {
            facts.learn(value, facts.derive(self.builder.function, value));
        }
        value
    }

    fn expand(&mut self, inst: Inst) -> Option<Value> {
        use Op::*;
        let operand = inst.args.first().map_or(Type::VOID, |&arg| self.ty(arg));
        Some(match inst.op {
            Call | InlineAsm | Intrinsic(_) | Return => {
                let args: Values = inst.args.iter().map(|&arg| self.pack(arg)).collect();
                let result = self.emit_as_is(Inst { ty: carrier(inst.ty), args: &args, ..inst });
                self.unpack(result, inst.ty)
            }
            Result => self.emit_result(inst),
            Vector => self.bundle(inst.ty, inst.args),
            Extract => self.expand_extract(inst.args[0], inst.args[1]),
            Insert => self.expand_insert(inst.args[0], inst.args[1], inst.args[2]),
            Bitcast => self.expand_bitcast(inst.args[0], inst.ty),
            Load => self.expand_load(inst),
            Store => self.expand_store(inst),
            MemCopy | MemMove | MemSet => self.expand_block_operation(inst),
            Atomic | CompareSwap => self.expand_atomic(inst)?,
            _ if inst.ty.is_vector() => self.expand_lanes(inst),
            Select | Freeze => self.expand_by_parts(inst),
            PtrAdd => self.expand_pointer_add(inst),
            _ if let Some(own) = self.target.expand(self, inst) => own,
            FpTrunc | FpExt | FpToUi | FpToSi | FpToUiSat | FpToSiSat | UiToFp | SiToFp => {
                self.expand_conversion(inst)?
            }
            _ if operand.is_float() => self.expand_float(inst)?,
            _ => self.expand_integer(inst)?,
        })
    }

    fn refuse(&mut self, inst: Inst) -> Value {
        let ty = inst.args.last().map_or(inst.ty, |&arg| self.ty(arg));
        let message = format!("the operation {:?} is not supported on {ty}", inst.op);
        self.error.get_or_insert(Error::new(self.builder.line, message));
        self.function().undef(inst.ty)
    }

    fn fold(&mut self, inst: Inst) -> Option<Value> {
        let function = &mut *self.builder.function;
        let mut bits = [0; 3];
        for (index, &arg) in inst.args.iter().enumerate() {
            *bits.get_mut(index)? = function.as_wide_constant(arg)?;
        }
        let from = function.ty(*inst.args.first().filter(|_| !inst.ty.is_vector())?);
        let result = evaluate(inst.op, inst.ty, from, inst.imm, &bits[..inst.args.len()])?;
        Some(function.wide_constant(inst.ty, result))
    }

    /// The identities that keep expansions short when some of their arguments are constants.
    fn simplify(&mut self, inst: Inst) -> Option<Value> {
        use Op::*;
        let function = &*self.builder.function;
        let constant = |index: usize| function.as_wide_constant(inst.args[index]);
        match (inst.op, inst.args) {
            (Trunc | ZExt | SExt | Bitcast, &[value]) if function.ty(value) == inst.ty => {
                Some(value)
            }
            (Bitcast, &[value]) if function.op(value) == Bitcast => {
                let source = function.arg(value, 0);
                Some(self.cast(Bitcast, inst.ty, source))
            }
            (Select, &[_, if_true, if_false]) if if_true == if_false => Some(if_true),
            (Select, &[_, if_true, if_false]) => {
                Some(if constant(0)? == 1 { if_true } else { if_false })
            }
            (Add | Or | Xor, &[_, right]) if constant(0) == Some(0) => Some(right),
            (Mul | And | UMulHi | Shl | LShr | AShr, &[left, _]) if constant(0) == Some(0) => {
                Some(left)
            }
            (Add | Sub | Or | Xor | Shl | LShr | AShr, &[left, _]) => {
                (constant(1)? == 0).then_some(left)
            }
            (Mul, &[left, _]) if constant(1) == Some(1) => Some(left),
            (Mul | And | UMulHi, &[_, right]) => (constant(1)? == 0).then_some(right),
            _ => None,
        }
    }

    /// An operation whose result has the type of its first argument.
    pub fn apply(&mut self, op: Op, args: &[Value]) -> Value {
        self.emit(Inst::new(op, self.ty(args[0]), args))
    }

    /// A constant of the type of `like`, from its bits.
    pub fn bits_like(&mut self, like: Value, bits: u128) -> Value {
        let ty = self.ty(like);
        self.function().wide_constant(ty, bits)
    }

    /// A float constant of the type of `like`.
    pub fn float_like(&mut self, like: Value, number: f64) -> Value {
        let ty = self.ty(like);
        self.function().float_constant(ty, number)
    }

    pub fn int32(&mut self, number: i32) -> Value {
        self.function().constant(Type::I32, number as u64)
    }

    /// A binary operation with the bits of a constant on the right.
    pub fn with_bits(&mut self, op: Op, left: Value, bits: impl Into<u128>) -> Value {
        let right = self.bits_like(left, bits.into());
        self.apply(op, &[left, right])
    }

    /// A binary operation with a float constant on the right.
    pub fn with_float(&mut self, op: Op, left: Value, number: f64) -> Value {
        let right = self.float_like(left, number);
        self.apply(op, &[left, right])
    }

    pub fn cast(&mut self, op: Op, ty: Type, value: Value) -> Value {
        if self.ty(value) == ty { value } else { self.emit(Inst::new(op, ty, &[value])) }
    }

    /// Truncates an integer, or extends it with `extend`.
    pub fn resize(&mut self, extend: Op, ty: Type, value: Value) -> Value {
        let narrows = ty.element_bits() < self.ty(value).element_bits();
        self.cast(if narrows { Op::Trunc } else { extend }, ty, value)
    }

    /// The bits of a value, as integers of the same shape.
    pub fn as_int(&mut self, value: Value) -> Value {
        self.cast(Op::Bitcast, self.ty(value).as_int(), value)
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.with_bits(Op::Xor, value, u128::MAX)
    }

    pub fn negate(&mut self, value: Value) -> Value {
        let zero = self.bits_like(value, 0);
        self.apply(Op::Sub, &[zero, value])
    }

    /// All ones for a negative integer, else zero.
    pub fn sign_mask(&mut self, value: Value) -> Value {
        self.with_bits(Op::AShr, value, self.ty(value).element_bits() - 1)
    }

    /// Negates `value` where `mask` is all ones.
    pub fn negate_under(&mut self, value: Value, mask: Value) -> Value {
        let flipped = self.apply(Op::Xor, &[value, mask]);
        self.apply(Op::Sub, &[flipped, mask])
    }

    pub fn icmp(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.emit(Inst::new(Op::ICmp(predicate), Type::I1, &[left, right]))
    }

    pub fn icmp_bits(
        &mut self,
        predicate: IntPredicate,
        left: Value,
        bits: impl Into<u128>,
    ) -> Value {
        let right = self.bits_like(left, bits.into());
        self.icmp(predicate, left, right)
    }

    pub fn fcmp(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        self.emit(Inst::new(Op::FCmp(predicate), Type::I1, &[left, right]))
    }

    pub fn fcmp_float(&mut self, predicate: FloatPredicate, left: Value, number: f64) -> Value {
        let right = self.float_like(left, number);
        self.fcmp(predicate, left, right)
    }

    /// Tests a float against the classes in a mask of `llvm.is.fpclass`.
    pub fn is_class(&mut self, value: Value, mask: u64) -> Value {
        self.emit(Inst { imm: mask, ..Inst::new(Op::IsClass, Type::I1, &[value]) })
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Inst::new(Op::Select, self.ty(if_true), &[condition, if_true, if_false]))
    }

    /// An `i32` that is `number` where the condition holds, else 0.
    pub fn int32_if(&mut self, condition: Value, number: i32) -> Value {
        let (number, zero) = (self.int32(number), self.int32(0));
        self.select(condition, number, zero)
    }

    pub fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.apply(Op::Fma, &[a, b, c])
    }

    /// `c - a * b`, rounded once.
    pub fn residual(&mut self, a: Value, b: Value, c: Value) -> Value {
        let negated = self.apply(Op::FNeg, &[a]);
        self.fma(negated, b, c)
    }

    /// The reciprocal of a normal number, within an ulp.
    pub fn reciprocal(&mut self, value: Value) -> Value {
        let args = [self.float_like(value, 1.0), value];
        let flags = Flags::APPROXIMATE | Flags::NO_INFINITIES | Flags::NO_NANS;
        self.emit(Inst { flags, ..Inst::new(Op::FDiv, self.ty(value), &args) })
    }

    /// An intrinsic whose result has the type of its first argument.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Value {
        self.apply(Op::Intrinsic(intrinsic), args)
    }

    pub fn load(&mut self, ty: Type, pointer: Value, access: Access) -> Value {
        self.emit(Inst { imm: access.pack(), ..Inst::new(Op::Load, ty, &[pointer]) })
    }

    pub fn store(&mut self, pointer: Value, value: Value, access: Access) -> Value {
        self.emit(Inst {
            imm: access.pack(),
            ..Inst::new(Op::Store, Type::VOID, &[pointer, value])
        })
    }

    /// A pointer a constant number of bytes further within the same object.
    pub fn offset(&mut self, pointer: Value, bytes: u64) -> Value {
        self.builder.offset(pointer, bytes as i64)
    }

    /// A pointer a signed number of bytes further.
    pub fn advance(&mut self, pointer: Value, bytes: Value) -> Value {
        self.emit(Inst { imm: 1, ..Inst::new(Op::PtrAdd, self.ty(pointer), &[pointer, bytes]) })
    }

    /// A new block, which takes over the successors of the current one.
    fn continuation(&mut self) -> Block {
        let (current, next) = (self.builder.block, self.function().add_block());
        self.function().move_successors(current, next);
        next
    }

    /// Runs `body` once or more. It maps the state to the next, and says whether to go on.
    pub(super) fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (exit, header) = (self.continuation(), self.function().add_block());
        self.builder.jump(header);
        self.builder.block = header;
        let phis = initial.map(|value| self.phi(self.ty(value)));
        let (next, again) = body(self, phis);
        self.builder.branch(again, header, exit);
        let latch = self.builder.block;
        self.function().blocks[latch].unroll = 1;
        for index in 0..N {
            self.set_incoming(phis[index], &[initial[index], next[index]]);
        }
        self.builder.block = exit;
        next
    }

    /// Builds a branch. `arm` is called for each outcome, and gives that side's result.
    pub(super) fn either(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Value,
    ) -> Value {
        let join = self.continuation();
        let sides = [true, false].map(|outcome| (outcome, self.function().add_block()));
        self.builder.branch(condition, sides[0].1, sides[1].1);
        let results = sides.map(|(outcome, block)| {
            self.builder.block = block;
            let result = arm(self, outcome);
            self.builder.jump(join);
            result
        });
        self.builder.block = join;
        if self.ty(results[0]) == Type::VOID {
            return results[0];
        }
        let phi = self.phi(self.ty(results[0]));
        self.set_incoming(phi, &results);
        phi
    }

    /// Runs `body` only where the condition holds.
    pub(super) fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let (join, inside) = (self.continuation(), self.function().add_block());
        self.builder.branch(condition, inside, join);
        self.builder.block = inside;
        body(self);
        self.builder.jump(join);
        self.builder.block = join;
    }

    pub(super) fn selects(&self, op: Op, ty: Type) -> bool {
        is_legal_type(ty) && self.target.selects(op, ty, ty)
    }
}
