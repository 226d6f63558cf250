//! Control flow: the wave's path through the layout, and EXEC along it.
//!
//! Taking an edge *parks* its lanes at the target, together with the values of the target's scalar
//! phis. The wave then goes to the first block at which any are parked. For a uniform branch with
//! nothing parked on the way that is the target itself, so it stays a plain scalar branch.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavesmith_ir::{self as ir, Function, Value};
use wavesmith_isa::{Inst, Op, Reg, Target};

use super::flow_plan::{self, BlockPlan, Gate};
use super::phi::{Parked, ParkedList, PhiFiles};
use super::word::{Pair, Source, Word, sources};
use super::{Facts, Selector};
use crate::ssa::{Block, BlockData, Edge, File, Graph, Kind, Marks, Slot, Span};

pub const CONTROL: Marks = Marks::BOUNDARY.union(Marks::KEPT);

pub struct State {
    pub plans: Vec<BlockPlan>,
    pub phi_files: PhiFiles,
    /// Where lanes are parked now.
    pub parked: ParkedList,
    /// By position: the wave edges, and the lane edges with their vector phi arguments, that lead there.
    arrivals: Vec<SmallVec<[Arrival; 2]>>,
    pub lane_arrivals: Vec<SmallVec<[(Block, Span); 2]>>,
    /// By IR block: its lanes if they are saved, and the condition of its divergent branch.
    saved: Vec<Option<Pair>>,
    conditions: Vec<Condition>,
    /// Blocks are made when their code is, and put in order here.
    order: Vec<Block>,
    pub wave_edges: Vec<Edge>,
    pub lane_edges: Vec<Edge>,
}

pub struct Arrival {
    pub from: Block,
    /// An edge block is placed just before the block that it leads to.
    unplaced: bool,
    pub parked: ParkedList,
}

/// The lanes whose bit in `mask` equals `set`. Bits of inactive lanes mean nothing.
#[derive(Clone, Copy)]
pub struct Condition {
    pub mask: Pair,
    pub set: bool,
}

impl Condition {
    fn side(self, taken: bool) -> Self {
        Self { set: self.set == taken, ..self }
    }
}

pub struct OpenLoop {
    pub preheader: Block,
    pub last_temp_before: u32,
    /// The position after the loop.
    pub end: u32,
    pub header: Block,
    /// The positions whose parked values have phis in the header, in the order of those.
    pub carried: SmallVec<[u32; 4]>,
}

impl State {
    pub fn new(function: &Function, facts: &Facts, target: Target) -> Self {
        let blocks = function.blocks.len();
        Self {
            plans: flow_plan::plan(function, facts),
            phi_files: PhiFiles::compute(function, &facts.uniformity, target),
            parked: ParkedList::new(),
            arrivals: (0..blocks).map(|_| SmallVec::new()).collect(),
            lane_arrivals: vec![SmallVec::new(); blocks],
            saved: vec![None; blocks],
            conditions: vec![Condition { mask: [Word::Undef; 2], set: true }; blocks],
            order: Vec::with_capacity(4 * blocks),
            wave_edges: Vec::with_capacity(5 * blocks),
            lane_edges: Vec::with_capacity(3 * blocks),
        }
    }
}

impl Selector<'_> {
    fn new_block(&mut self, has_lanes: bool) -> Block {
        self.ssa.blocks.push(BlockData { has_lanes, ..BlockData::default() })
    }

    fn place(&mut self, block: Block) {
        self.ssa.blocks[block].loop_depth = self.loops.block_depth(self.ir_block) as u16;
        self.flow.order.push(block);
    }

    /// Goes on in a new block, to which the current one falls through.
    fn continue_in_new_block(&mut self, has_lanes: bool) {
        let next = self.new_block(has_lanes);
        self.flow.wave_edges.push((self.block, next));
        self.place(next);
        self.block = next;
    }

    pub(super) fn enter_block(&mut self) {
        let (block, position) = (self.ir_block, self.position);
        let arrivals = std::mem::take(&mut self.flow.arrivals[position as usize]);
        let gate = self.flow.plans[block.index()].gate;
        let is_header = self.loops.headed_by(block).is_some();
        for arrival in arrivals.iter().filter(|arrival| arrival.unplaced) {
            self.place(arrival.from);
        }
        let last_temp_before = self.ssa.temp_count;
        self.block = self.new_block(gate == Gate::Open);
        self.place(self.block);
        for arrival in &arrivals {
            self.flow.wave_edges.push((arrival.from, self.block));
        }
        self.merge_parked(&arrivals);
        if is_header {
            let (preheader, header) = (arrivals[0].from, self.block);
            let (end, carried) =
                (self.uniformity.layout.end(block), self.carry_round_loop(preheader));
            self.open_loops.push(OpenLoop { preheader, last_temp_before, end, header, carried });
        }
        let is_parked = self.flow.parked.last().is_some_and(|parked| parked.position == position);
        let own = if is_parked { self.flow.parked.pop() } else { None };
        let gathered = self.define_scalar_phis(own);
        if gate != Gate::Open {
            self.open_gate(gate, gathered);
        }
        self.define_vector_phis(is_header);
    }

    /// Sets EXEC, and jumps on if that leaves no lanes.
    fn open_gate(&mut self, gate: Gate, gathered: Pair) {
        let block = self.ir_block;
        let owner = |this: &Self, of: ir::Block| this.flow.plans[of.index()].owner.index();
        match gate {
            Gate::Restore => {
                self.restore_exec(self.flow.saved[owner(self, block)].unwrap_or(gathered))
            }
            Gate::Split { from, taken } => {
                let condition = self.flow.conditions[from.index()].side(taken);
                let owner = owner(self, from);
                match self.flow.saved[owner] {
                    Some(lanes) => self.narrow_exec(lanes.into(), condition),
                    None if self.flow.plans[owner].saves => {
                        self.flow.saved[owner] = Some(self.save_and_narrow_exec(condition));
                    }
                    None => self.narrow_exec(self.target.exec().into(), condition),
                }
            }
            _ => {
                self.restore_exec(gathered);
                self.flow.saved[block.index()] = Some(gathered);
            }
        }
        let may_be_empty = gate != Gate::Restore && !self.flow.parked.is_empty();
        if may_be_empty && !flow_plan::may_run_empty(self.function, self.uniformity, block) {
            self.append_plain(Inst::bare(Op::S_CBRANCH_EXECZ), CONTROL);
            let skip = self.new_block(false);
            self.flow.wave_edges.push((self.block, skip));
            self.go_to_first_parked(skip, true);
        }
        self.continue_in_new_block(true);
    }

    fn write_exec(&mut self, op: Op, sources: &[Source]) {
        let built = self.build(Inst::new(op, &[self.target.exec().into()], &[]), sources);
        self.append(built.id, CONTROL);
    }

    fn restore_exec(&mut self, lanes: Pair) {
        let unshared = std::mem::replace(&mut self.unshared, true);
        self.write_exec(self.for_masks(Op::S_MOV_B32, Op::S_MOV_B64), sources![lanes]);
        self.unshared = unshared;
    }

    fn masking_op(&self, set: bool) -> Op {
        match set {
            true => self.for_masks(Op::S_AND_B32, Op::S_AND_B64),
            false => self.for_masks(Op::S_AND_NOT1_B32, Op::S_AND_NOT1_B64),
        }
    }

    fn narrow_exec(&mut self, lanes: Source, Condition { mask, set }: Condition) {
        self.write_exec(self.masking_op(set), sources![lanes, mask]);
    }

    fn save_and_narrow_exec(&mut self, condition: Condition) -> Pair {
        let op = match condition.set {
            true => self.for_masks(Op::S_AND_SAVEEXEC_B32, Op::S_AND_SAVEEXEC_B64),
            false => self.for_masks(Op::S_AND_NOT0_SAVEEXEC_B32, Op::S_AND_NOT0_SAVEEXEC_B64),
        };
        if !self.target.supports(op) {
            let saved = self.active_lanes(None);
            self.narrow_exec(saved.into(), condition);
            return saved;
        }
        let built = self.build(Inst::bare(op), sources![condition.mask]);
        self.append(built.id, CONTROL);
        built.result
    }

    /// The active lanes that meet the condition.
    pub(super) fn active_lanes(&mut self, condition: Option<Condition>) -> Pair {
        let exec = self.target.exec();
        match condition {
            Some(Condition { mask, set }) => self.wide(self.masking_op(set), sources![exec, mask]),
            None => self.wide(self.for_masks(Op::S_MOV_B32, Op::S_MOV_B64), sources![exec]),
        }
    }

    fn go_to_first_parked(&mut self, from: Block, unplaced: bool) {
        let parked = self.flow.parked.clone();
        match parked.last() {
            Some(&Parked { position, .. }) => {
                self.flow.arrivals[position as usize].push(Arrival { from, unplaced, parked });
            }
            // Only an endless loop that takes all lanes leaves the wave nowhere to go.
            None => {
                if unplaced {
                    self.place(from);
                }
                self.block = from;
                self.append_plain(Inst::bare(Op::S_ENDPGM), CONTROL);
            }
        }
    }

    pub(super) fn leave_block(&mut self, terminator: Value) {
        let block = self.ir_block;
        let parts = self.uniformity.parts(block) && self.function.op(terminator) == ir::Op::Branch;
        let next = self.uniformity.layout.order().get(self.position as usize + 1);
        let next_gate = next.map(|next| self.flow.plans[next.index()].gate);
        let next_gate_saves = matches!(next_gate, Some(Gate::Split { from, .. }) if from == block);
        if self.flow.plans[block.index()].saves
            && self.flow.saved[block.index()].is_none()
            && !next_gate_saves
        {
            self.flow.saved[block.index()] = Some(self.active_lanes(None));
        }
        match self.function.op(terminator) {
            ir::Op::Jump => self.take_edge(0, false),
            ir::Op::Branch if parts => self.divergent_branch(self.function.arg(terminator, 0)),
            ir::Op::Branch => self.uniform_branch(self.function.arg(terminator, 0)),
            _ if self.flow.parked.is_empty() => self.return_from_function(terminator),
            _ => self.go_to_first_parked(self.block, false),
        }
        if self.open_loops.last().is_some_and(|innermost| innermost.end == self.position + 1) {
            self.open_loops.pop();
        }
    }

    fn is_back_edge(&self, successor: usize) -> bool {
        let to = self.function.blocks[self.ir_block].succs[successor].block;
        self.uniformity.layout.position(to) <= self.position
    }

    /// Sends all active lanes along an edge, from the current block.
    fn take_edge(&mut self, successor: usize, unplaced: bool) {
        self.park(successor, None);
        let arguments = self.vector_phi_arguments(successor);
        self.add_lane_edge(successor, self.block, arguments);
        if self.is_back_edge(successor) {
            if unplaced {
                self.place(self.block);
            }
            self.close_loop(self.block);
        } else {
            self.go_to_first_parked(self.block, unplaced);
        }
    }

    fn uniform_branch(&mut self, condition: Value) {
        if let Some(mask) = self.exact_mask(condition) {
            let temps = self.all_fresh(&mask[..self.target.mask_dwords().into()], File::Scalar);
            let first = self.first_binding();
            self.bind_source(Slot::Unnamed, &temps).fixed = Some(Reg::VCC.index);
            let id = self.close(Kind::Real, Inst::bare(Op::S_CBRANCH_VCCNZ), first);
            self.append(id, CONTROL);
        } else {
            let (test, set) = self.scalar_condition(condition);
            self.append(test.id, Marks::GLUED);
            let op = if set { Op::S_CBRANCH_SCC1 } else { Op::S_CBRANCH_SCC0 };
            self.append_plain(Inst::bare(op), CONTROL);
        }
        let (branching, parked) = (self.block, self.flow.parked.clone());
        self.unshared = true;
        for successor in 0..2 {
            self.block = self.new_block(true);
            self.flow.wave_edges.push((branching, self.block));
            self.flow.lane_edges.push((branching, self.block));
            self.flow.parked.clone_from(&parked);
            self.take_edge(successor, true);
        }
        self.unshared = false;
    }

    fn divergent_branch(&mut self, condition: Value) {
        let (branching, condition) = (self.block, self.condition(condition));
        self.flow.conditions[self.ir_block.index()] = condition;
        let back_edge = (0..2).find(|&successor| self.is_back_edge(successor));
        // The back edge comes last, so that its block is the last of the loop that has lanes.
        let successors = if back_edge == Some(0) { [1, 0] } else { [0, 1] };
        let arguments = successors.map(|successor| {
            self.park(successor, Some(condition.side(successor == 0)));
            self.vector_phi_arguments(successor)
        });
        for (successor, arguments) in successors.into_iter().zip(arguments) {
            let to = self.function.blocks[self.ir_block].succs[successor].block;
            if self.function.blocks[to].preds.len() == 1 {
                self.add_lane_edge(successor, branching, arguments);
                continue;
            }
            self.continue_in_new_block(true);
            self.flow.lane_edges.push((branching, self.block));
            self.select_lanes(condition.side(successor == 0));
            self.add_lane_edge(successor, self.block, arguments);
        }
        if let Some(successor) = back_edge {
            self.repeat_while(condition.side(successor == 0));
        } else {
            self.go_to_first_parked(self.block, false);
        }
    }

    fn select_lanes(&mut self, Condition { mask, set }: Condition) {
        let temps = self.all_fresh(&mask[..self.target.mask_dwords().into()], File::Scalar);
        let first = self.first_binding();
        self.bind_source(Slot::Unnamed, &temps);
        let id = self.close(Kind::SelectLanes { taken: set }, Inst::bare(Op::S_NOP), first);
        self.append(id, CONTROL);
    }

    /// Goes round the loop again with the lanes that meet the condition, if there are any.
    fn repeat_while(&mut self, condition: Condition) {
        self.continue_in_new_block(false);
        self.narrow_exec(self.target.exec().into(), condition);
        self.append_plain(Inst::bare(Op::S_CBRANCH_EXECNZ), CONTROL);
        let test = self.block;
        self.continue_in_new_block(false);
        self.close_loop(self.block);
        let exit = self.new_block(false);
        self.flow.wave_edges.push((test, exit));
        self.go_to_first_parked(exit, true);
    }

    /// Numbers the blocks by their place in the order.
    pub(super) fn put_blocks_in_order(&mut self) {
        assert_eq!(self.flow.order.len(), self.ssa.blocks.len(), "each block has one place");
        let mut numbers = vec![Block::default(); self.ssa.blocks.len()];
        for (number, block) in self.flow.order.iter().enumerate() {
            numbers[block.index()] = Block::new(number);
        }
        let graph = |edges: &mut [Edge]| {
            for (from, to) in edges.iter_mut() {
                (*from, *to) = (numbers[from.index()], numbers[to.index()]);
            }
            Graph::new(numbers.len(), edges)
        };
        self.ssa.wave = graph(&mut self.flow.wave_edges);
        self.ssa.lane = graph(&mut self.flow.lane_edges);
        let blocks = self.ssa.blocks.values_mut().into_slice();
        for at in 0..blocks.len() {
            while numbers[at].index() != at {
                let home = numbers[at].index();
                blocks.swap(at, home);
                numbers.swap(at, home);
            }
        }
    }
}
