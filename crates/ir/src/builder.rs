//! Appends instructions to a block. To rewrite a block, a pass takes its list and builds it anew.

use crate::{
    Access, Block, Flags, FloatPredicate, Function, IntPredicate, Intrinsic, Op, Type, Value,
};

pub struct Builder<'f> {
    pub function: &'f mut Function,
    pub block: Block,
    /// The line that new instructions get.
    pub line: u32,
}

impl<'f> Builder<'f> {
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        Self { function, block, line: 0 }
    }

    /// Appends an instruction that exists already, and is in no list.
    #[inline]
    pub fn keep(&mut self, inst: Value) {
        self.function[inst].block = self.block;
        self.function.blocks[self.block].insts.push(inst);
    }

    #[inline]
    pub fn emit_with(&mut self, op: Op, ty: Type, args: &[Value], imm: u64, flags: Flags) -> Value {
        let inst = self.function.create(self.block, op, ty, args, imm);
        let node = &mut self.function[inst];
        (node.flags, node.line) = (flags, self.line);
        self.function.blocks[self.block].insts.push(inst);
        inst
    }

    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit_with(op, ty, args, 0, Flags::empty())
    }

    /// An operation whose result has the type of its first argument.
    pub fn apply(&mut self, op: Op, args: &[Value]) -> Value {
        self.emit(op, self.function.ty(args[0]), args)
    }

    /// A binary operation with a constant on the right.
    pub fn apply_constant(&mut self, op: Op, left: Value, bits: u64) -> Value {
        let right = self.function.constant(self.function.ty(left), bits);
        self.apply(op, &[left, right])
    }

    /// A conversion, or `value` itself if it has the type already.
    pub fn cast(&mut self, op: Op, ty: Type, value: Value) -> Value {
        if self.function.ty(value) == ty { value } else { self.emit(op, ty, &[value]) }
    }

    /// Truncates an integer, or extends it with `extend`.
    pub fn resize(&mut self, extend: Op, ty: Type, value: Value) -> Value {
        let narrows = ty.element_bits() < self.function.ty(value).element_bits();
        self.cast(if narrows { Op::Trunc } else { extend }, ty, value)
    }

    pub fn icmp(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        let ty = self.function.ty(left).with_element(Type::I1);
        self.emit(Op::ICmp(predicate), ty, &[left, right])
    }

    pub fn fcmp(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        let ty = self.function.ty(left).with_element(Type::I1);
        self.emit(Op::FCmp(predicate), ty, &[left, right])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Op::Select, self.function.ty(if_true), &[condition, if_true, if_false])
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Value {
        self.emit(Op::Intrinsic(intrinsic), ty, args)
    }

    pub fn result(&mut self, tuple: Value, index: usize, ty: Type) -> Value {
        self.emit_with(Op::Result, ty, &[tuple], index as u64, Flags::empty())
    }

    /// A vector of scalars; a constant if they all are, and the scalar itself if there is one.
    pub fn vector(&mut self, lanes: &[Value]) -> Value {
        let ty = self.function.ty(lanes[0]).with_lanes(lanes.len() as u32);
        match lanes {
            [only] => *only,
            _ if lanes.iter().all(|&lane| self.function.op(lane).is_constant()) => {
                self.function.constant_vector(ty, lanes)
            }
            _ => self.emit(Op::Vector, ty, lanes),
        }
    }

    /// One lane, with no instruction if the vector was built from its lanes or is a scalar.
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let ty = self.function.ty(vector);
        match self.function.op(vector) {
            _ if !ty.is_vector() => vector,
            Op::Vector | Op::ConstVector => self.function.arg(vector, lane as usize),
            Op::Undef => self.function.undef(ty.element()),
            _ => {
                let index = self.function.constant(Type::I32, lane.into());
                self.emit(Op::Extract, ty.element(), &[vector, index])
            }
        }
    }

    /// A pointer a constant number of bytes further within the same object.
    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let ty = self.function.ty(pointer);
        let index = self.function.constant(Type::int(ty.element_bits().min(64)), bytes as u64);
        self.emit_with(Op::PtrAdd, ty, &[pointer, index], 1, Flags::IN_BOUNDS)
    }

    pub fn load(&mut self, ty: Type, pointer: Value, access: Access) -> Value {
        self.emit_with(Op::Load, ty, &[pointer], access.pack(), Flags::empty())
    }

    pub fn store(&mut self, pointer: Value, value: Value, access: Access) -> Value {
        self.emit_with(Op::Store, Type::VOID, &[pointer, value], access.pack(), Flags::empty())
    }

    /// Ends the block. The caller appends an argument to each phi of `to`.
    pub fn jump(&mut self, to: Block) {
        self.emit(Op::Jump, Type::VOID, &[]);
        self.function.add_edge(self.block, to);
    }

    /// Ends the block. The caller appends an argument to each phi of the two targets.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.emit(Op::Branch, Type::VOID, &[condition]);
        self.function.add_edge(self.block, if_true);
        self.function.add_edge(self.block, if_false);
    }
}
