//! Which values are the same in all active lanes of a wave, and where lanes part and meet.
//!
//! The analysis walks the [`Layout`] as a wave would. At a divergent branch some lanes are left
//! waiting at a later block, and the wave always goes on to the first block that has any. A block
//! that receives lanes while others may be waiting there is a divergent join. A loop that some
//! lanes can leave while others stay is a divergent loop, and what it computes differs between
//! lanes once they are outside.

use cranelift_entity::EntityRef;

use super::waiting::{Set, Sets};
use super::{Dominators, Layout, Loop, Loops};
use crate::{AddressSpace, Block, Function, Intrinsic, Lanes, Op, Value};

pub struct Uniformity {
    pub layout: Layout,
    divergent: Vec<bool>,
    blocks: Vec<BlockFacts>,
    divergent_loops: Vec<bool>,
    any_divergent_loop: bool,
}

#[derive(Clone, Copy)]
struct BlockFacts {
    parts: bool,
    joins: bool,
    awaited: bool,
    /// The end of the innermost divergent loop around the block.
    horizon: u32,
}

impl Uniformity {
    /// The graph must be reducible, with canonical loops and no switch.
    pub fn compute(
        function: &Function,
        dominators: &Dominators,
        loops: &Loops,
        wave_size: u32,
    ) -> Self {
        let facts = BlockFacts { parts: false, joins: false, awaited: false, horizon: u32::MAX };
        let starts_divergent = |index| {
            let node = &function[Value::new(index)];
            node.op == Op::Param && !function.params[node.imm as usize].in_register
        };
        let divergent = match function.is_kernel() {
            true => vec![false; function.value_count()],
            false => (0..function.value_count()).map(starts_divergent).collect(),
        };
        let result = Self {
            layout: Layout::compute(function, dominators, loops),
            divergent,
            blocks: vec![facts; function.blocks.len()],
            divergent_loops: vec![false; loops.len()],
            any_divergent_loop: false,
        };
        let arriving = vec![Set::default(); result.layout.order().len()];
        let mut walk = Walk {
            function,
            loops,
            wave_size,
            result,
            sets: Sets::default(),
            arriving,
            again: None,
        };
        walk.run();
        walk.result
    }

    /// Whether the lanes agree where the value is defined. Constants made since the analysis do;
    /// do not ask about newer instructions.
    #[inline]
    pub fn is_uniform(&self, value: Value) -> bool {
        !self.divergent.get(value.index()).copied().unwrap_or(false)
    }

    /// Whether the lanes agree on the value when they read it in `user`.
    #[inline]
    pub fn is_uniform_in(&self, function: &Function, value: Value, user: Block) -> bool {
        self.is_uniform(value) && !self.escapes(function[value].block, user)
    }

    /// Whether some divergent loop holds `definer` but not the later block `user`.
    #[inline]
    pub fn escapes(&self, definer: Block, user: Block) -> bool {
        self.any_divergent_loop
            && self.layout.position(user) >= self.blocks[definer.index()].horizon
    }

    /// Whether the block ends in a divergent branch.
    pub fn parts(&self, block: Block) -> bool {
        self.blocks[block.index()].parts
    }

    /// Whether lanes may reach the block along different edges, or in different iterations.
    pub fn joins(&self, block: Block) -> bool {
        self.blocks[block.index()].joins
    }

    /// Whether lanes may wait at the block while the wave runs others.
    pub fn is_awaited(&self, block: Block) -> bool {
        self.blocks[block.index()].awaited
    }

    pub fn is_divergent_loop(&self, id: Loop) -> bool {
        self.divergent_loops[id.index()]
    }

    pub fn has_divergent_loop(&self) -> bool {
        self.any_divergent_loop
    }
}

struct Walk<'a> {
    function: &'a Function,
    loops: &'a Loops,
    wave_size: u32,
    result: Uniformity,
    sets: Sets,
    /// By position: where other lanes may be waiting when the wave gets there.
    arriving: Vec<Set>,
    /// The outermost loop that has just turned out to be divergent.
    again: Option<Loop>,
}

impl Walk<'_> {
    fn run(&mut self) {
        let mut position = 0;
        while let Some(&block) = self.result.layout.order().get(position) {
            let waiting = self.enter(block, self.arriving[position]);
            for &inst in &self.function.blocks[block].insts {
                if self.result.is_uniform(inst) && self.differs(inst, block) {
                    self.result.divergent[inst.index()] = true;
                }
            }
            self.leave(block, waiting);
            position = match self.header_to_revisit(block) {
                Some(header) => self.result.layout.position(header) as usize,
                None => position + 1,
            };
        }
    }

    /// Lanes from earlier iterations may wait at every exit of a divergent loop.
    fn enter(&mut self, block: Block, mut waiting: Set) -> Set {
        let anchor = self.result.layout.anchor(block);
        self.result.blocks[block.index()].horizon = self.result.blocks[anchor.index()].horizon;
        let headed = self.loops.headed_by(block);
        if let Some(id) = headed.filter(|&id| self.result.is_divergent_loop(id)) {
            let end = self.result.layout.end(block);
            self.result.blocks[block.index()].horizon = end;
            for exit in self.loops.blocks(id).iter().flat_map(|&b| self.function.successors(b)) {
                let position = self.result.layout.position(exit);
                if position >= end {
                    waiting = self.sets.insert(waiting, position);
                    self.result.blocks[exit.index()].awaited = true;
                }
            }
        }
        waiting
    }

    fn leave(&mut self, block: Block, mut waiting: Set) {
        let parts = !self.result.is_uniform(self.function.terminator(block));
        self.result.blocks[block.index()].parts = parts;
        let first_waiting = self.sets.split(waiting).map_or(u32::MAX, |(first, _)| first);
        for successor in self.function.successors(block) {
            let position = self.result.layout.position(successor);
            if position <= self.result.layout.position(block) {
                continue;
            }
            self.mark_left_loops(block, position, if parts { 0 } else { first_waiting });
            let facts = &mut self.result.blocks[successor.index()];
            facts.joins |= self.sets.contains(waiting, position);
            facts.awaited |= parts || first_waiting < position;
            let with_successor = self.sets.insert(waiting, position);
            if parts {
                waiting = with_successor;
            } else {
                self.go_to_first(with_successor);
            }
        }
        // Also taken when there are no lanes for this block, or none left for its loop.
        self.go_to_first(waiting);
    }

    fn go_to_first(&mut self, waiting: Set) {
        if let Some((first, rest)) = self.sets.split(waiting) {
            self.arriving[first as usize] = self.sets.union(self.arriving[first as usize], rest);
        }
    }

    /// An edge to `target` makes divergent the loops that it leaves while lanes stay at `staying`.
    fn mark_left_loops(&mut self, from: Block, target: u32, staying: u32) {
        let mut around = self.loops.innermost(from);
        while let Some(id) = around {
            let end = self.result.layout.end(self.loops.header(id));
            if target < end {
                break;
            }
            if staying < end && !self.result.is_divergent_loop(id) {
                self.result.divergent_loops[id.index()] = true;
                self.result.any_divergent_loop = true;
                self.again = self.again.max(Some(id));
            }
            around = self.loops.parent(id);
        }
    }

    /// The header of a loop whose blocks were judged on assumptions that no longer hold.
    fn header_to_revisit(&mut self, block: Block) -> Option<Block> {
        if let Some(id) = self.again.take() {
            return Some(self.loops.header(id));
        }
        let layout = &self.result.layout;
        let is_back_edge = |&header: &Block| layout.position(header) <= layout.position(block);
        self.function.successors(block).filter(is_back_edge).find(|&header| {
            let is_stale = |&phi: &Value| self.result.is_uniform(phi) && self.differs(phi, header);
            self.function.phis(header).iter().any(is_stale)
        })
    }

    #[inline]
    fn differs(&self, inst: Value, block: Block) -> bool {
        let function = self.function;
        let args = function.args(inst);
        let any_argument =
            || args.iter().any(|&arg| !self.result.is_uniform_in(function, arg, block));
        match function.op(inst) {
            Op::Phi => {
                // A latch may lie outside a divergent loop that its header comes before.
                let mut edges = args.iter().zip(function.predecessors(block));
                self.result.joins(block) && args.iter().any(|&arg| arg != args[0])
                    || any_argument()
                    || edges.any(|(&arg, pred)| !self.result.is_uniform_in(function, arg, pred))
            }
            Op::Load => {
                let space = function.ty(args[0]).address_space();
                matches!(space, Some(AddressSpace::PRIVATE | AddressSpace::FLAT)) || any_argument()
            }
            Op::Atomic | Op::CompareSwap | Op::Call => true,
            Op::InlineAsm => {
                let constraints = &function.inline_asm[function[inst].imm as usize].constraints;
                let mut outputs = constraints.split(',').filter_map(|each| each.strip_prefix('='));
                outputs.any(|output| !output.trim_start_matches(['&', '{']).starts_with('s'))
            }
            Op::Intrinsic(intrinsic) => match intrinsic.lanes() {
                Lanes::Agree => false,
                Lanes::Follow => any_argument(),
                Lanes::Differ => true,
            },
            Op::LShr | Op::AShr | Op::And => any_argument() && !self.numbers_the_wave(inst),
            _ => any_argument(),
        }
    }

    /// Whether the operation drops the bits of the x id that tell the lanes of a wave apart.
    fn numbers_the_wave(&self, inst: Value) -> bool {
        let function = self.function;
        let &[mut id, amount] = function.args(inst) else { return false };
        let Some(amount) = function.as_constant(amount) else { return false };
        if function.op(id) == Op::ZExt {
            id = function.arg(id, 0);
        }
        let dropped = match function.op(inst) {
            Op::And => amount.trailing_zeros().into(),
            _ => amount,
        };
        function.op(id) == Op::Intrinsic(Intrinsic::WorkitemIdX)
            && dropped >= self.wave_size.trailing_zeros().into()
            && (function.attributes.required_group_size)
                .is_some_and(|[x, y, z]| x % self.wave_size == 0 || (y, z) == (1, 1))
    }
}
