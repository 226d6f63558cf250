//! Emits the parts of addresses once each, as early as their arguments allow.

use std::cmp::Ordering;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use wavesmith_ir::analysis::{Dominators, Loops};
use wavesmith_ir::{Block, Builder, Flags, Function, Op, Type, Value};

use super::sum::{Step, Term, Widening};
use crate::simplify::ValueTable;

pub(super) struct Placer<'a> {
    pub(super) builder: Builder<'a>,
    dominators: &'a Dominators,
    loops: &'a Loops,
    /// The block that the next values must reach.
    pub(super) user: Block,
    table: ValueTable,
    advancing: FxHashMap<(Value, Step), Value>,
    /// Instructions for blocks other than the one being rebuilt.
    pending: Vec<Value>,
}

impl<'a> Placer<'a> {
    pub(super) fn new(
        function: &'a mut Function,
        dominators: &'a Dominators,
        loops: &'a Loops,
    ) -> Self {
        Self {
            builder: Builder::new(function, Block::ENTRY),
            dominators,
            loops,
            user: Block::ENTRY,
            table: ValueTable::with_capacity(0),
            advancing: FxHashMap::default(),
            pending: Vec::new(),
        }
    }

    /// Enters the pending instructions in their blocks: phis first, the others last.
    pub(super) fn finish(mut self) {
        let function = self.builder.function;
        self.pending.sort_by_key(|&inst| function[inst].block.index());
        let mut rest = &self.pending[..];
        while let Some(&first) = rest.first() {
            let block = function[first].block;
            let own;
            (own, rest) =
                rest.split_at(rest.partition_point(|&inst| function[inst].block == block));
            let mut insts = std::mem::take(&mut function.blocks[block].insts);
            let end = insts.pop();
            insts.splice(0..0, own.iter().copied().filter(|&inst| function.op(inst) == Op::Phi));
            insts.extend(
                own.iter().copied().filter(|&inst| function.op(inst) != Op::Phi).chain(end),
            );
            function.blocks[block].insts = insts;
        }
    }

    fn create(
        &mut self,
        block: Block,
        op: Op,
        ty: Type,
        args: &[Value],
        imm: u64,
        flags: Flags,
    ) -> Value {
        let function = &mut *self.builder.function;
        let inst = function.create(block, op, ty, args, imm);
        (function[inst].flags, function[inst].line) = (flags, self.builder.line);
        inst
    }

    pub(super) fn emit(
        &mut self,
        op: Op,
        ty: Type,
        args: &[Value],
        imm: u64,
        flags: Flags,
    ) -> Value {
        let homes = args.iter().map(|&arg| self.builder.function[arg].block);
        let latest = homes.max_by_key(|&block| self.loops.position(block)).unwrap_or(Block::ENTRY);
        let is_in_other_loop =
            self.loops.innermost(latest).is_some_and(|id| !self.loops.contains(id, self.user));
        let block = if is_in_other_loop { self.user } else { latest };
        let inst = self.create(block, op, ty, args, imm, flags);
        let twin = self.table.entry(self.builder.function, inst);
        if *twin != inst && self.dominators.dominates(self.builder.function[*twin].block, self.user)
        {
            return *twin;
        }
        *twin = inst;
        if block == self.builder.block {
            self.builder.keep(inst)
        } else {
            self.pending.push(inst)
        }
        inst
    }

    pub(super) fn constant(&mut self, ty: Type, number: i64) -> Value {
        self.builder.function.constant(ty, number as u64)
    }

    /// 32-bit arithmetic with a constant on the right.
    pub(super) fn apply(&mut self, op: Op, left: Value, number: i64) -> Value {
        let right = self.constant(Type::I32, number);
        self.emit(op, Type::I32, &[left, right], 0, Flags::empty())
    }

    pub(super) fn ptr_add(
        &mut self,
        base: Value,
        index: Value,
        scale: i64,
        widening: Widening,
    ) -> Value {
        let flags =
            if widening == Widening::Unsigned { Flags::UNSIGNED_INDEX } else { Flags::empty() };
        self.emit(Op::PtrAdd, self.builder.function.ty(base), &[base, index], scale as u64, flags)
    }

    pub(super) fn offset(&mut self, base: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return base;
        }
        let index = self.constant(self.builder.function.ty(base).as_int(), bytes);
        self.ptr_add(base, index, 1, Widening::None)
    }

    fn resize(&mut self, value: Value, widening: Widening, ty: Type) -> Value {
        let op = match (self.builder.function.ty(value).bits().cmp(&ty.bits()), widening) {
            (Ordering::Equal, _) => return value,
            (Ordering::Greater, _) => Op::Trunc,
            (Ordering::Less, Widening::Unsigned) => Op::ZExt,
            (Ordering::Less, _) => Op::SExt,
        };
        self.emit(op, ty, &[value], 0, Flags::empty())
    }

    /// The low 32 bits of the sum of some terms.
    pub(super) fn narrow_sum(&mut self, terms: impl Iterator<Item = Term>) -> Option<Value> {
        terms.fold(None, |sum, term| {
            let mut value = self.resize(term.value, term.widening, Type::I32);
            if term.flip != 0 {
                value = self.apply(Op::Xor, value, term.flip.into());
            }
            let subtracts = term.scale < 0 && sum.is_some();
            value = match (if subtracts { term.scale.wrapping_neg() } else { term.scale }) as u32 {
                1 => value,
                scale if scale.is_power_of_two() => {
                    self.apply(Op::Shl, value, scale.ilog2().into())
                }
                scale => self.apply(Op::Mul, value, scale.into()),
            };
            let op = if subtracts { Op::Sub } else { Op::Add };
            Some(
                sum.map_or(value, |sum| self.emit(op, Type::I32, &[sum, value], 0, Flags::empty())),
            )
        })
    }

    pub(super) fn preheader(&self, step: Step) -> Block {
        self.loops.preheader(self.builder.function, step.id).expect("loops are canonical")
    }

    /// A pointer that is `start` in a loop's first iteration, and a step further in each other.
    pub(super) fn advance(&mut self, start: Value, step: Step) -> Value {
        if let Some(&phi) = self.advancing.get(&(start, step)) {
            return phi;
        }
        let (ty, header) = (self.builder.function.ty(start), self.loops.header(step.id));
        let edges = self.loops.entry_and_back_edge(self.builder.function, step.id);
        let (_, back) = edges.expect("loops are canonical");
        self.user = self.preheader(step);
        let stride = self.stride(step);
        let phi = self.create(header, Op::Phi, ty, &[start, start], 0, Flags::empty());
        let latch = self.builder.function.blocks[header].preds[back].block;
        let next = self.create(latch, Op::PtrAdd, ty, &[phi, stride], 1, Flags::empty());
        self.builder.function.args_mut(phi)[back] = next;
        self.pending.extend([phi, next]);
        self.advancing.insert((start, step), phi);
        phi
    }

    fn stride(&mut self, step: Step) -> Value {
        match step.factor {
            Some((factor, widening)) => self.wide_product(factor, widening, step.scale),
            None => self.constant(Type::I64, step.scale),
        }
    }

    /// Terms of one loop are summed before they join the pointer, as other pointers share the sum.
    pub(super) fn add_uniform_terms(&mut self, mut pointer: Value, terms: &[Term]) -> Value {
        let (loops, order) = (self.loops, self.loops.order());
        let home = |term: &Term| loops.innermost(order[term.position as usize]);
        for together in terms.chunk_by(|a, b| home(a) == home(b)) {
            let mut sum = None;
            for term in together {
                let bytes = self.wide_product(term.value, term.widening, term.scale);
                let add = |sum| self.emit(Op::Add, Type::I64, &[sum, bytes], 0, Flags::empty());
                sum = Some(sum.map_or(bytes, add));
            }
            pointer = sum.map_or(pointer, |sum| self.ptr_add(pointer, sum, 1, Widening::None));
        }
        pointer
    }

    fn wide_product(&mut self, value: Value, widening: Widening, scale: i64) -> Value {
        let value = self.resize(value, widening, Type::I64);
        let (op, amount) = match scale as u64 {
            1 => return value,
            power if power.is_power_of_two() => (Op::Shl, power.ilog2().into()),
            _ => (Op::Mul, scale),
        };
        let amount = self.constant(Type::I64, amount);
        self.emit(op, Type::I64, &[value, amount], 0, Flags::empty())
    }
}
