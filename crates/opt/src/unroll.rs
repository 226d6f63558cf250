//! Unrolls innermost loops that run a constant number of times.
//!
//! The aim is to have many loads in flight. The loop's own blocks always run last, after the
//! copies, so that what follows the loop goes on using their values.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavesmith_ir::analysis::{Counter, Loop, Loops};
use wavesmith_ir::{
    AddressSpace, Block, Builder, Edge, Effect, Flags, Function, Intrinsic, Op, Type, Value,
};

use crate::Tuning;
use crate::cost::cost;

/// The most that a loop may cost once it is wholly unrolled, and its body once partly.
const FULL_COST: u64 = 400;
const PARTIAL_COST: u64 = 320;
/// Instructions that cost nothing to run still take time to compile.
const FULL_INSTRUCTIONS: u64 = 1000;
/// The most for a loop that indexes a private array, which can then live in registers.
const FULL_COST_WITH_SLOT: u64 = 2400;
/// The most instructions that a pragma, or any other reason, can make of one loop.
const MAX_INSTRUCTIONS: u64 = 16_384;
/// Without loads, unrolling only saves the count and the branch.
const ARITHMETIC_COST: u64 = 64;

/// The one edge that leaves a loop, as a block and the index of its successor.
pub(crate) fn only_exit(function: &Function, loops: &Loops, id: Loop) -> Option<(Block, usize)> {
    let mut exits = loops.blocks(id).iter().flat_map(|&block| {
        let successors = function.successors(block).enumerate();
        successors.filter(|&(_, to)| !loops.contains(id, to)).map(move |(at, _)| (block, at))
    });
    exits.next().filter(|_| exits.next().is_none())
}

/// What one iteration does that differs from the others.
#[derive(Default)]
struct Body {
    instructions: u64,
    cost: u64,
    loaded_bytes: u64,
    carried_dwords: u64,
    indexes_slot: bool,
    has_call: bool,
}

/// The loops must be canonical. Says whether any changed.
pub(crate) fn unroll_loops(function: &mut Function, loops: &Loops, tuning: &Tuning) -> bool {
    let mut changed = false;
    let (mut varies, mut copies) = (Vec::new(), Vec::new());
    for id in loops.iter().filter(|&id| loops.is_innermost(id)) {
        let Some((latch, leaves)) = only_exit(function, loops, id) else { continue };
        let header = loops.header(id);
        let counters = function.phis(header).iter().filter_map(|&phi| Counter::of(function, phi));
        let mut tested =
            counters.filter(|counter| counter.test.is_some_and(|test| test.block == latch));
        let Some(trips) = tested.find_map(|counter| counter.trip_count(function)) else { continue };
        if function.blocks[latch].succs[1 - leaves].block != header
            || has_inner_cycle(function, loops, id)
        {
            continue;
        }
        varies.resize(function.value_count(), false);
        let body = measure(function, loops.blocks(id), &mut varies);
        let factor = choose_factor(&body, trips, function.blocks[latch].unroll, tuning);
        if factor > 1 || trips == 1 {
            copies.resize(function.value_count(), Value::default());
            let (entry, back) =
                loops.entry_and_back_edge(function, id).expect("loops are canonical");
            let mut unroller = Unroller { function, loops, id, latch, back, copies: &mut copies };
            unroller.unroll(trips, factor, entry, leaves);
            changed = true;
        }
    }
    changed
}

/// An irreducible cycle is no loop, so an innermost loop may hold one. Copying blocks in order
/// would miss the values that go round it.
fn has_inner_cycle(function: &Function, loops: &Loops, id: Loop) -> bool {
    let is_reentered = |&block: &Block| {
        function.predecessors(block).any(|pred| loops.position(pred) >= loops.position(block))
    };
    loops.is_irreducible() && loops.blocks(id)[1..].iter().any(is_reentered)
}

fn measure(function: &Function, blocks: &[Block], varies: &mut [bool]) -> Body {
    let mut body = Body::default();
    for &inst in blocks.iter().flat_map(|&block| &function.blocks[block].insts) {
        let (node, args) = (&function[inst], function.args(inst));
        body.instructions += 1;
        let is_variant = |arg: &Value| varies[arg.index()];
        if node.op != Op::Phi && !node.effect().is_observable() && !args.iter().any(is_variant) {
            continue;
        }
        varies[inst.index()] = true;
        // Address arithmetic mostly turns into immediate offsets.
        if !(node.op == Op::PtrAdd
            || node.op == Op::Add && node.flags.contains(Flags::NO_SIGNED_WRAP))
        {
            body.cost += u64::from(cost(function, inst));
        }
        match node.op {
            Op::Phi if node.block == blocks[0] => {
                body.carried_dwords += u64::from(node.ty.dwords())
            }
            Op::Load | Op::Intrinsic(Intrinsic::BufferLoad) => {
                body.loaded_bytes += u64::from(node.ty.bytes())
            }
            Op::PtrAdd => {
                body.indexes_slot |= node.ty.address_space() == Some(AddressSpace::PRIVATE)
            }
            _ => body.has_call |= node.effect() == Effect::Unknown && node.op != Op::Fence,
        }
    }
    for &inst in blocks.iter().flat_map(|&block| &function.blocks[block].insts) {
        varies[inst.index()] = false;
    }
    body
}

/// How many iterations run as one; `trips` for all of them.
fn choose_factor(body: &Body, trips: u64, asked: u32, tuning: &Tuning) -> u64 {
    let most = MAX_INSTRUCTIONS / body.instructions;
    match u64::from(asked).min(trips) {
        0 if body.has_call => return 1,
        0 => {}
        asked => return if asked <= most { asked } else { 1 },
    }
    let cost = body.cost.max(1);
    let most_trips = match body.indexes_slot {
        true => most.min(FULL_COST_WITH_SLOT / cost),
        false => (FULL_INSTRUCTIONS / body.instructions).min(FULL_COST / cost),
    };
    if trips <= most_trips {
        return trips;
    }
    let free_bytes = 4 * (u64::from(tuning.registers) * 3 / 4).saturating_sub(body.carried_dwords);
    let limit = match body.loaded_bytes {
        0 => ARITHMETIC_COST / cost,
        bytes => (PARTIAL_COST / cost).min(free_bytes / bytes),
    };
    let limit = limit.min(most).min(trips / 2).max(1);
    // Iterations that are left over are copied before the loop, so a divisor is worth a little.
    (limit.div_ceil(2)..=limit)
        .rev()
        .find(|&factor| trips.is_multiple_of(factor))
        .unwrap_or(limit.div_ceil(2))
}

struct Unroller<'a> {
    function: &'a mut Function,
    loops: &'a Loops,
    id: Loop,
    latch: Block,
    /// The index of the back edge among the header's predecessors.
    back: usize,
    /// For each value of the loop, what stands for it in the newest copy.
    copies: &'a mut [Value],
}

impl Unroller<'_> {
    fn unroll(&mut self, trips: u64, factor: u64, entry: usize, leaves: usize) {
        let header = self.loops.header(self.id);
        let phis = self.function.phis(header).to_vec();
        let mut carried: Vec<Value> =
            phis.iter().map(|&phi| self.function.arg(phi, entry)).collect();
        let preheader = self.function.blocks[header].preds[entry].block;
        let mut tail = self.function.split_edge(preheader, 0);
        self.function.blocks[tail].insts.clear();
        let into_header =
            self.function.blocks[tail].succs.pop().expect("a split edge has a target");
        for _ in 0..if factor == trips { trips - 1 } else { trips % factor } {
            tail = self.copy_iteration(tail, &phis, &mut carried);
        }
        let top = (factor < trips).then(|| {
            let top = self.function.add_block();
            Builder::new(self.function, tail).jump(top);
            let mut counters = Vec::new();
            for (value, &phi) in carried.iter_mut().zip(&phis) {
                let (node, next) = (self.function[phi], self.function.arg(phi, self.back));
                let mut builder = Builder { function: self.function, block: top, line: node.line };
                *value = builder.emit(Op::Phi, node.ty, &[*value, next]);
                counters.extend(Counter::of(self.function, phi).map(|counter| (counter, *value)));
            }
            tail = top;
            for _ in 1..factor {
                tail = self.copy_iteration(tail, &phis, &mut carried);
            }
            for (counter, phi) in counters {
                self.step_at_once(counter, phi, factor);
            }
            top
        });
        let function = &mut *self.function;
        Builder::new(function, tail).emit(Op::Jump, Type::VOID, &[]);
        function.blocks[tail].succs.push(into_header);
        function.blocks[header].preds[entry] = Edge { block: tail, index: 0 };
        for (&phi, value) in phis.iter().zip(carried) {
            function.args_mut(phi)[entry] = value;
        }
        if let Some(top) = top {
            function.redirect_edge(self.latch, 1 - leaves, top);
            function.blocks[self.latch].unroll = 1;
        } else {
            function.remove_edge(self.latch, 1 - leaves);
            let end = function.terminator(self.latch);
            (function[end].op, function.blocks[self.latch].unroll) = (Op::Jump, 0);
            function.set_args(end, &[]);
        }
    }

    /// Computes a counter's next value from the new phi, so that its range is known from the start.
    fn step_at_once(&mut self, counter: Counter, phi: Value, factor: u64) {
        let (ty, stride) = (self.function.ty(phi), counter.step.wrapping_mul(factor as i64));
        let stride = self.function.constant(ty, stride as u64);
        let is_exact =
            self.function.as_signed_constant(stride) == counter.step.checked_mul(factor as i64);
        self.function.set_args(counter.next, &[phi, stride]);
        let node = &mut self.function[counter.next];
        node.op = Op::Add;
        node.flags &= if is_exact { Flags::NO_SIGNED_WRAP } else { Flags::empty() };
    }

    fn copy_of(&self, value: Value) -> Value {
        let node = &self.function[value];
        if self.loops.contains(self.id, node.block) { self.copies[value.index()] } else { value }
    }

    /// Appends an iteration to the open block `tail`, and gives the open block that it ends in.
    /// `carried` holds the values of the header's phis, before and after.
    fn copy_iteration(&mut self, tail: Block, phis: &[Value], carried: &mut [Value]) -> Block {
        let (loops, blocks) = (self.loops, self.loops.blocks(self.id));
        let first_new = self.function.blocks.len();
        let twin = |block: Block| match loops.position(block) - loops.position(blocks[0]) {
            0 => tail,
            at => Block::new(first_new + at as usize - 1),
        };
        for _ in 1..blocks.len() {
            self.function.add_block();
        }
        for (phi, &value) in phis.iter().zip(carried.iter()) {
            self.copies[phi.index()] = value;
        }
        let mut args = SmallVec::<[Value; 8]>::new();
        for &block in blocks {
            let start = if block == blocks[0] { phis.len() } else { 0 };
            let end = self.function.blocks[block].insts.len() - usize::from(block == self.latch);
            for at in start..end {
                let inst = self.function.blocks[block].insts[at];
                let node = self.function[inst];
                args.clear();
                args.extend(self.function.args(inst).iter().map(|&arg| self.copy_of(arg)));
                let mut builder =
                    Builder { function: self.function, block: twin(block), line: node.line };
                self.copies[inst.index()] =
                    builder.emit_with(node.op, node.ty, &args, node.imm, node.flags);
            }
            let copied = |edges: &[Edge]| {
                edges.iter().map(|&edge| Edge { block: twin(edge.block), ..edge }).collect()
            };
            if block != blocks[0] {
                self.function.blocks[twin(block)].preds =
                    copied(&self.function.blocks[block].preds);
            }
            if block != self.latch {
                self.function.blocks[twin(block)].succs =
                    copied(&self.function.blocks[block].succs);
            }
        }
        for (value, &phi) in carried.iter_mut().zip(phis) {
            *value = self.copy_of(self.function.arg(phi, self.back));
        }
        twin(self.latch)
    }
}
