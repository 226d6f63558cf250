//! Pairs like float operations into two-lane ones, which are one packed instruction.
//!
//! A tree of pairs grows from a seed, two accumulators or two lanes of a vector, through the
//! arguments. It is kept if it saves more instructions than gathering its leaves costs.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_ir::analysis::{Loops, UseCounts};
use wavesmith_ir::{Block, Builder, Flags, Function, Op, Type, Value};

use crate::simplify::reassembled;
use crate::{Tuning, remove_dead_code};

/// One instruction, in the fractions that shared leaves cost.
const UNIT: i32 = 12;
/// The most users that are expected to share the moves for one leaf.
const MAX_SHARERS: i32 = 3;
/// How many later accumulators are tried as the partner of one.
const PARTNERS: usize = 4;
/// All trees together may try this many pairs for each instruction.
const EFFORT: usize = 6;

/// Two instructions with equal places cannot depend on each other, even through other pairs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Place {
    /// Counts the blocks and the instructions that nothing may move across.
    segment: u32,
    /// The most pairable instructions on a path to it within its block.
    level: u32,
}

#[derive(Clone, Copy)]
struct Pair {
    lanes: [Value; 2],
    /// Whether the second lane's first two arguments change places.
    is_crossed: bool,
}

#[derive(Default)]
struct Tree {
    pairs: Vec<Pair>,
    /// What it saves if other trees share its leaves, and what it saves before their moves.
    gain: i32,
    saving: i32,
    /// The leaves that need moves, and how many.
    moves: Vec<([Value; 2], i32)>,
}

struct Pairer<'a> {
    function: &'a mut Function,
    tuning: &'a Tuning,
    uses: UseCounts,
    places: Vec<Place>,
    /// The tree that last took each value, and the value's partner there.
    claims: Vec<(u32, [Value; 2])>,
    trees: u32,
    effort: usize,
    gathers: FxHashMap<(Block, [Value; 2]), Value>,
    /// The new phis, and the vectors that they read, with the blocks that they go in.
    for_phis: Vec<Value>,
    changed: Vec<Block>,
}

/// There must be no dead code, and none is left.
pub(crate) fn pair_operations(function: &mut Function, tuning: &Tuning, loops: &Loops) {
    let is_arithmetic =
        |inst: Value| function.op(inst) != Op::Phi && is_pairable(function, tuning, inst);
    if function.insts().filter(|&inst| is_arithmetic(inst)).nth(1).is_none() {
        return;
    }
    let mut pairer = Pairer {
        tuning,
        uses: UseCounts::compute(function),
        places: places(function, tuning),
        claims: vec![Default::default(); function.value_count()],
        trees: 0,
        effort: EFFORT * function.value_count(),
        gathers: FxHashMap::default(),
        for_phis: Vec::new(),
        changed: Vec::new(),
        function,
    };
    for id in loops.iter() {
        pairer.seed_with_accumulators(loops.header(id));
    }
    for &block in loops.order() {
        pairer.seed_with_vectors(block);
    }
    pairer.finish();
}

#[inline]
fn is_pairable(function: &Function, tuning: &Tuning, inst: Value) -> bool {
    let node = &function[inst];
    (node.ty == Type::F32 && tuning.packed_f32 || node.ty == Type::F16 && tuning.packed_16)
        && matches!(
            node.op,
            Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMulAdd | Op::FNeg | Op::Phi
        )
}

fn places(function: &Function, tuning: &Tuning) -> Vec<Place> {
    let mut places = vec![Place::default(); function.value_count()];
    let mut segment = 1;
    for &inst in function.blocks.values().flat_map(|block| &block.insts) {
        let before = function
            .args(inst)
            .iter()
            .map(|arg| places[arg.index()])
            .filter(|place| place.segment == segment);
        let level = match function.op(inst) {
            Op::Phi => 0,
            _ => {
                before.map(|place| place.level).max().unwrap_or(0)
                    + u32::from(is_pairable(function, tuning, inst))
            }
        };
        places[inst.index()] = Place { segment, level };
        segment += u32::from(function[inst].effect().is_observable());
    }
    places
}

impl Pairer<'_> {
    fn seed_with_accumulators(&mut self, header: Block) {
        let phis = self.function.phis(header).iter().copied();
        let phis: Vec<Value> =
            phis.filter(|&phi| is_pairable(self.function, self.tuning, phi)).collect();
        let (mut seeds, mut saving, mut moves) = (Vec::new(), 0, FxHashMap::default());
        let mut is_taken = vec![false; phis.len()];
        for at in 0..phis.len() {
            let partners = (at + 1..phis.len())
                .take(PARTNERS)
                .filter(|&other| !is_taken[at] && !is_taken[other]);
            let trees = partners.map(|other| (other, self.grow([phis[at], phis[other]], 0)));
            if let Some((other, tree)) =
                trees.filter(|(_, tree)| tree.gain > 0).min_by_key(|(_, tree)| -tree.gain)
            {
                is_taken[other] = true;
                seeds.push([phis[at], phis[other]]);
                saving += tree.saving;
                moves.extend(tree.moves);
            }
        }
        // Each tree hoped to share its leaves. Now it is known how far they do.
        if saving > UNIT * moves.values().sum::<i32>() {
            for seed in seeds {
                let tree = self.grow(seed, 0);
                self.commit(&tree);
            }
        }
    }

    fn seed_with_vectors(&mut self, block: Block) {
        for at in 0..self.function.blocks[block].insts.len() {
            let inst = self.function.blocks[block].insts[at];
            let ty = self.function.ty(inst);
            for low in (0..ty.lanes() as usize - 1).step_by(2).filter(|_| ty.is_float()) {
                if self.function.op(inst) != Op::Vector {
                    break;
                }
                let lanes = [low, low + 1].map(|lane| self.function.arg(inst, lane));
                let saves_packing = if ty.element_bits() == 16 { UNIT } else { 0 };
                let tree = self.grow(lanes, saves_packing);
                if tree.gain > 0 {
                    self.commit(&tree);
                }
            }
        }
    }

    fn can_pair(&self, [a, b]: [Value; 2]) -> bool {
        let (first, second) = (&self.function[a], &self.function[b]);
        (first.op, first.ty) == (second.op, second.ty)
            && a != b
            && is_pairable(self.function, self.tuning, a)
            && self.places[a.index()] == self.places[b.index()]
    }

    fn grow(&mut self, seed: [Value; 2], bonus: i32) -> Tree {
        if !self.can_pair(seed) {
            return Tree::default();
        }
        self.trees += 1;
        let mut tree = Tree { saving: bonus, ..Tree::default() };
        let mut pending = SmallVec::<[([Value; 2], bool); 16]>::from_slice(&[(seed, false)]);
        while let Some((lanes, feeds_sum)) = pending.pop() {
            let Some(effort) = self.effort.checked_sub(1) else { return Tree::default() };
            self.effort = effort;
            let claim =
                |value: Value| self.claims.get(value.index()).filter(|claim| claim.0 == self.trees);
            if claim(lanes[0]).is_some_and(|claim| claim.1 == lanes) {
                continue;
            }
            let fuses = |lane: &Value| feeds_sum && self.contracts(*lane, Op::FMul);
            if !self.can_pair(lanes) || lanes.iter().any(|&lane| claim(lane).is_some()) {
                let (other, moves) = self.gathering(lanes);
                tree.saving -=
                    other + UNIT * lanes.iter().filter(|lane| fuses(lane)).count() as i32;
                tree.gain -= self.share(lanes, moves);
                tree.moves.extend((moves > 0).then_some((lanes, moves)));
                continue;
            }
            let op = self.function.op(lanes[0]);
            tree.saving +=
                if matches!(op, Op::Phi | Op::FNeg) || fuses(&lanes[0]) { 0 } else { UNIT };
            let pair = self.align(lanes);
            let is_sum = self.contracts(lanes[0], Op::FAdd) || self.contracts(lanes[0], Op::FSub);
            pending.extend(
                (0..self.function.args(lanes[0]).len()).map(|at| (self.operands(pair, at), is_sum)),
            );
            lanes.iter().for_each(|lane| self.claims[lane.index()] = (self.trees, lanes));
            tree.pairs.push(pair);
        }
        tree.gain += tree.saving;
        tree
    }

    fn contracts(&self, value: Value, op: Op) -> bool {
        self.function.op(value) == op && self.function[value].flags.contains(Flags::CONTRACT)
    }

    fn operands(&self, Pair { lanes: [a, b], is_crossed }: Pair, at: usize) -> [Value; 2] {
        [
            self.function.arg(a, at),
            self.function.arg(b, if is_crossed && at < 2 { 1 - at } else { at }),
        ]
    }

    fn align(&self, lanes: [Value; 2]) -> Pair {
        let [straight, crossed] = [false, true].map(|is_crossed| Pair { lanes, is_crossed });
        let price =
            |operands| if self.can_pair(operands) { -UNIT } else { self.gathering_cost(operands) };
        let total = |pair| price(self.operands(pair, 0)) + price(self.operands(pair, 1));
        if self.function.op(lanes[0]).is_commutative() && total(crossed) < total(straight) {
            crossed
        } else {
            straight
        }
    }

    fn gathering_cost(&self, lanes: [Value; 2]) -> i32 {
        let (other, moves) = self.gathering(lanes);
        other + self.share(lanes, moves)
    }

    fn use_count(&self, value: Value) -> i32 {
        if value.index() < self.places.len() { self.uses[value].max(1) as i32 } else { 1 }
    }

    /// What one of the users of two values may hope to pay for moving them together.
    fn share(&self, lanes: [Value; 2], moves: i32) -> i32 {
        moves * UNIT / self.use_count(lanes[0]).min(self.use_count(lanes[1])).min(MAX_SHARERS)
    }

    /// What it takes to have two values side by side: one user's part of the constants and
    /// conversions, and a number of moves.
    fn gathering(&self, lanes: [Value; 2]) -> (i32, i32) {
        let function = &*self.function;
        let home = |lane: Value| match (function.op(lane), function.args(lane)) {
            (Op::Extract, &[vector, index]) => (vector, function[index].imm / 2),
            _ => (lane, 0),
        };
        // A conversion from 16 bits is free in scalar arithmetic, but not in packed.
        let converted = lanes.iter().filter(|&&lane| function.op(lane) == Op::FpExt);
        let conversions = converted.map(|&lane| UNIT / self.use_count(lane)).sum();
        let is_pinned = |lane: Value| {
            matches!(function.op(lane), Op::Extract | Op::Param) || self.use_count(lane) > 1
        };
        let moves = match lanes.map(|lane| function.op(lane).is_constant()) {
            [true, true] => return (UNIT / 2 / self.use_count(lanes[0]), 0),
            _ if home(lanes[0]) == home(lanes[1]) => 0,
            _ if self.gathers.contains_key(&(function[lanes[0]].block, lanes)) => 0,
            _ if function.ty(lanes[0]) == Type::F16 => 1,
            _ => lanes.iter().filter(|&&lane| is_pinned(lane)).count() as i32,
        };
        (conversions, moves)
    }

    /// Turns the lanes into extracts of new instructions, which [`Self::finish`] puts in order.
    fn commit(&mut self, tree: &Tree) {
        for &pair in &tree.pairs {
            let [first, second] = pair.lanes.map(|lane| self.function[lane]);
            let mut args = SmallVec::<[Value; 3]>::new();
            for at in 0..self.function.args(pair.lanes[0]).len() {
                let is_phi = first.op == Op::Phi;
                let block = if is_phi {
                    self.function.blocks[first.block].preds[at].block
                } else {
                    first.block
                };
                args.push(self.gather(block, self.operands(pair, at), first.line));
                self.for_phis.extend(is_phi.then_some(args[at]));
            }
            let packed =
                self.function.create(first.block, first.op, first.ty.with_lanes(2), &args, 0);
            (self.function[packed].flags, self.function[packed].line) =
                (first.flags & second.flags, first.line);
            self.for_phis.extend((first.op == Op::Phi).then_some(packed));
            for (lane, value) in (0..).zip(pair.lanes) {
                let index = self.function.constant(Type::I32, lane);
                (self.function[value].op, self.function[value].flags) =
                    (Op::Extract, Flags::empty());
                self.function.set_args(value, &[packed, index]);
            }
        }
    }

    fn gather(&mut self, block: Block, lanes: [Value; 2], line: u32) -> Value {
        let function = &mut *self.function;
        let ty = function.ty(lanes[0]).with_lanes(2);
        if self.changed.last() != Some(&block) {
            self.changed.push(block);
        }
        if lanes.iter().all(|&lane| function.op(lane).is_constant()) {
            return function.constant_vector(ty, &lanes);
        }
        *self.gathers.entry((block, lanes)).or_insert_with(|| {
            let vector = function.create(block, Op::Vector, ty, &lanes, 0);
            function[vector].line = line;
            vector
        })
    }

    fn finish(mut self) {
        let function = self.function;
        for inst in self.for_phis {
            let Some(block) = (!function.op(inst).is_floating()).then(|| function[inst].block)
            else {
                continue;
            };
            let is_phi = function.op(inst) == Op::Phi;
            let insts = &mut function.blocks[block].insts;
            insts.insert(insts.len() - 1, inst);
            self.changed.extend(is_phi.then_some(block));
        }
        self.changed.sort_unstable();
        self.changed.dedup();
        let mut is_placed = vec![false; function.value_count()];
        for &block in &self.changed {
            reorder(&mut Builder::new(function, block), &mut is_placed);
        }
        if !self.changed.is_empty() {
            remove_dead_code(function);
        }
    }
}

/// Lists a block's phis, then each other instruction after the arguments that it lacks.
fn reorder(builder: &mut Builder, is_placed: &mut [bool]) {
    let insts = std::mem::take(&mut builder.function.blocks[builder.block].insts);
    let phis: Vec<Value> =
        insts.iter().copied().filter(|&inst| builder.function.op(inst) == Op::Phi).collect();
    let mut stack = Vec::new();
    for root in phis.into_iter().chain(insts) {
        stack.push(root);
        while let Some(&inst) = stack.last() {
            let function = &mut *builder.function;
            let is_missing = |&arg: &Value| {
                !is_placed[arg.index()]
                    && function[arg].block == builder.block
                    && !function.op(arg).is_floating()
            };
            if let Some(arg) = function
                .args(inst)
                .iter()
                .copied()
                .find(is_missing)
                .filter(|_| function.op(inst) != Op::Phi)
            {
                stack.push(arg);
                continue;
            }
            stack.pop();
            if !std::mem::replace(&mut is_placed[inst.index()], true) {
                let lanes =
                    (function.op(inst) == Op::Vector).then(|| function.args(inst).iter().copied());
                match lanes.and_then(|lanes| reassembled(function, lanes)) {
                    Some(whole) => function.replace(inst, whole),
                    None => builder.keep(inst),
                }
            }
        }
    }
}
