//! Folding, value numbering and the reuse of loaded and stored values, in one dominator walk.
//!
//! Arguments are simplified before their users, so one walk reaches a fixed point except round
//! loops. A branch on a constant loses its other edge at once, which simplifies the phis below.

mod casts;
mod compare;
mod floats;
mod integers;
mod memory;
mod table;
mod vectors;

use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::SmallVec;
use wavesmith_ir::analysis::{Dominators, Facts, Known};
use wavesmith_ir::{
    Block, Effect, Flags, Function, Global, GlobalId, Intrinsic, Op, Type, Value, evaluate,
};

use crate::{Context, remove_dead_code, remove_unreachable_blocks};
use memory::Memory;
pub(crate) use table::ValueTable;
pub(crate) use vectors::reassembled;

/// How deeply rules may call on other rules.
const MAX_DEPTH: u32 = 8;

/// Which operations the rules may introduce.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Early,
    /// As `Early`, with the rules that let copies of an iteration share their arithmetic.
    Unrolled,
    /// Only those that every target selects for the types at hand.
    Legal,
}

struct Simplifier<'a> {
    function: &'a mut Function,
    globals: &'a PrimaryMap<GlobalId, Global>,
    wave_size: u32,
    stage: Stage,
    dominators: &'a Dominators,
    visited: Vec<bool>,
    facts: Facts,
    table: ValueTable,
    memory: Memory,
    /// The block being rebuilt, its instructions so far, and the line of the one at hand.
    block: Block,
    kept: Vec<Value>,
    line: u32,
    depth: u32,
}

/// Leaves no dead code and no unreachable block.
pub(crate) fn simplify(function: &mut Function, context: &Context, stage: Stage) {
    let dominators = Dominators::compute(function);
    let size = function.blocks.values().map(|block| block.insts.len()).sum();
    let mut simplifier = Simplifier {
        globals: context.globals,
        wave_size: context.tuning.wave_size,
        stage,
        dominators: &dominators,
        visited: vec![false; function.blocks.len()],
        facts: Facts::new(function),
        table: ValueTable::with_capacity(size),
        memory: Memory::default(),
        block: Block::ENTRY,
        kept: Vec::new(),
        line: 0,
        depth: 0,
        function,
    };
    let mut lost_edges = false;
    for &block in dominators.preorder() {
        lost_edges |= simplifier.visit_block(block);
    }
    if lost_edges {
        remove_unreachable_blocks(function);
    }
    remove_dead_code(function);
}

impl Simplifier<'_> {
    /// Says whether the block lost a successor.
    fn visit_block(&mut self, block: Block) -> bool {
        let is_visited = |block: Block| self.visited[block.index()];
        let dominators = self.dominators;
        if let Some(parent) = dominators.parent(block)
            && (!is_visited(parent)
                || self.function.predecessors(block).all(|pred| dominators.dominates(block, pred)))
        {
            for successor in (0..self.function.blocks[block].succs.len()).rev() {
                self.function.remove_edge(block, successor);
            }
            return true;
        }
        if !self.function.predecessors(block).all(is_visited) {
            self.memory.forget();
        }
        self.block = block;
        let mut insts = std::mem::take(&mut self.function.blocks[block].insts);
        self.kept.reserve(insts.len());
        for &inst in &insts {
            if self.function.op(inst) == Op::Replaced {
                continue;
            }
            self.function.resolve_args(inst);
            self.line = self.function[inst].line;
            let value = self.place(inst);
            if value != inst {
                self.function.replace(inst, value);
            }
        }
        insts.clear();
        self.function.blocks[block].insts = std::mem::replace(&mut self.kept, insts);
        self.visited[block.index()] = true;
        self.fold_terminator()
    }

    /// Appends an instruction, or gives a value that makes it needless.
    fn place(&mut self, inst: Value) -> Value {
        let node = self.function[inst];
        let earlier = match node.op {
            Op::Phi => self.fold_phi(inst),
            Op::Alloca | Op::Result => None,
            _ => match node.effect() {
                Effect::None => return self.place_pure(inst),
                Effect::Convergent => {
                    let twin = self.table.entry(self.function, inst);
                    if self.function[*twin].block != self.block || node.ty == Type::TUPLE {
                        *twin = inst;
                    }
                    Some(*twin).filter(|&twin| twin != inst)
                }
                _ => self.visit_memory(inst),
            },
        };
        earlier.unwrap_or_else(|| {
            if Facts::tracks(node.ty) {
                self.facts.learn(inst, self.facts.derive(self.function, inst));
            }
            self.kept.push(inst);
            inst
        })
    }

    fn place_pure(&mut self, inst: Value) -> Value {
        if let Some(value) = self.fold(inst) {
            return value;
        }
        let ty = self.function.ty(inst);
        if Facts::tracks(ty) {
            let known = self.facts.derive(self.function, inst);
            if let Some(number) = known.as_constant() {
                return self.function.constant(ty, number as u64);
            }
            self.facts.learn(inst, known);
        }
        if ty != Type::TUPLE {
            let twin = self.table.entry(self.function, inst);
            if *twin != inst && self.dominators.dominates(self.function[*twin].block, self.block) {
                return *twin;
            }
            *twin = inst;
        }
        self.kept.push(inst);
        inst
    }

    /// A simpler value for an instruction with no effect. It may also be improved in place.
    fn fold(&mut self, inst: Value) -> Option<Value> {
        use Op::*;
        let op = self.function.op(inst);
        let is_constant = |arg: &Value| self.function.op(*arg).is_constant();
        match *self.function.args(inst) {
            [] => return self.fold_query(inst),
            [first, ..] if !is_constant(&first) => {}
            ref args if args.iter().all(is_constant) => {
                if let Some(constant) = self.fold_constants(inst) {
                    return Some(constant);
                }
            }
            [_, second, ..] if op.is_commutative() && !is_constant(&second) => {
                self.function.args_mut(inst).swap(0, 1);
            }
            _ => {}
        }
        if self.depth >= MAX_DEPTH {
            return None;
        }
        match op {
            Add | Sub | Mul | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr
            | UMin | UMax | SMin | SMax => self.fold_integer(inst),
            ICmp(predicate) => self.fold_compare(inst, predicate),
            Select => self.fold_select(inst),
            FAdd | FSub | FMul | FDiv | FNeg | FAbs => self.fold_float(inst),
            Trunc | ZExt | SExt | FpTrunc | Bitcast | SiToFp | FpToUi | FpToSi | Freeze => {
                self.fold_cast(inst)
            }
            PtrAdd => self.fold_ptr_add(inst),
            Vector => self.fold_vector(inst),
            Extract => self.fold_extract(inst),
            Insert => self.fold_insert(inst),
            _ => None,
        }
    }

    fn fold_query(&mut self, inst: Value) -> Option<Value> {
        (self.function.op(inst) == Op::Intrinsic(Intrinsic::WaveSize))
            .then(|| self.function.constant(self.function.ty(inst), self.wave_size.into()))
    }

    fn fold_constants(&mut self, inst: Value) -> Option<Value> {
        let (node, function) = (self.function[inst], &mut *self.function);
        let from = function.ty(function.arg(inst, 0));
        if from.lanes() != node.ty.lanes() || node.ty.element_bits() > Type::MAX_INT_BITS {
            return None;
        }
        let mut lanes = SmallVec::<[Value; 8]>::new();
        for lane in 0..node.ty.lanes() as usize {
            let bits = |&arg: &Value| match function.op(arg) {
                Op::ConstVector => function.as_wide_constant(*function.args(arg).get(lane)?),
                _ => function.as_wide_constant(arg),
            };
            let args: Option<SmallVec<[u128; 3]>> = function.args(inst).iter().map(bits).collect();
            let result = evaluate(node.op, node.ty, from, node.imm, &args?)?;
            lanes.push(function.wide_constant(node.ty.element(), result));
        }
        Some(if lanes.len() == 1 { lanes[0] } else { function.constant_vector(node.ty, &lanes) })
    }

    fn fold_phi(&mut self, phi: Value) -> Option<Value> {
        let function = &*self.function;
        let (mut only, mut skipped_undef) = (None, false);
        for &arg in function.args(phi).iter().filter(|&&arg| arg != phi) {
            if function.op(arg) == Op::Undef {
                skipped_undef = true;
            } else if *only.get_or_insert(arg) != arg {
                return None;
            }
        }
        let Some(only) = only else { return Some(self.function.undef(self.function.ty(phi))) };
        let home = function[only].block;
        (function.op(only).is_floating()
            || self.visited[home.index()]
                && (!skipped_undef || self.dominators.dominates(home, self.block)))
        .then_some(only)
    }

    /// Says whether the block lost a successor.
    fn fold_terminator(&mut self) -> bool {
        let (function, block) = (&mut *self.function, self.block);
        let end = function.terminator(block);
        let taken = match (function.op(end), function.args(end)) {
            (Op::Branch, &[condition]) => {
                match (function.op(condition), function.args(condition)) {
                    (Op::Const | Op::Undef, _) => usize::from(function[condition].imm == 0),
                    (Op::Xor, &[inner, one]) if function.as_constant(one) == Some(1) => {
                        function.set_args(end, &[inner]);
                        function.swap_successors(block);
                        return false;
                    }
                    _ => return false,
                }
            }
            (Op::Switch, [value, cases @ ..]) if function.op(*value).is_constant() => {
                cases.iter().position(|case| case == value).map_or(0, |at| at + 1)
            }
            _ => return false,
        };
        for successor in (0..function.blocks[block].succs.len()).rev().filter(|&at| at != taken) {
            function.remove_edge(block, successor);
        }
        function[end].op = Op::Jump;
        function.set_args(end, &[]);
        true
    }

    /// The simplest value of an operation, appended to the block if it is new.
    fn make_with(&mut self, op: Op, ty: Type, args: &[Value], imm: u64, flags: Flags) -> Value {
        let inst = self.function.create(self.block, op, ty, args, imm);
        (self.function[inst].flags, self.function[inst].line) = (flags, self.line);
        self.depth += 1;
        let value = self.place(inst);
        self.depth -= 1;
        value
    }

    fn make(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.make_with(op, ty, args, 0, Flags::empty())
    }

    /// A binary operation with a constant on the right.
    fn apply(&mut self, op: Op, left: Value, bits: u64, flags: Flags) -> Value {
        let ty = self.function.ty(left);
        let right = self.function.constant(ty, bits);
        self.make_with(op, ty, &[left, right], 0, flags)
    }

    fn known(&self, value: Value) -> Known {
        self.facts.get(self.function, value)
    }

    /// The argument of `value`, if it is the unary operation `op`.
    fn unary(&self, value: Value, op: Op) -> Option<Value> {
        (self.function.op(value) == op).then(|| self.function.arg(value, 0))
    }

    /// The arguments of `value`, if it is the operation `op` with a constant on the right.
    fn with_constant(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let left = self.unary(value, op)?;
        Some((left, self.function.as_constant(self.function.arg(value, 1))?))
    }

    fn pair(&self, inst: Value) -> (Value, Value) {
        let args = self.function.args(inst);
        (args[0], args[1])
    }
}
