//! The dependences between instructions.
//!
//! A node is an instruction or a glued run. A region is a stretch of a block that nothing enters
//! or leaves when it is scheduled.

use std::ops::Range;

use wavesmith_isa::{Op, Target};

use super::memory::MemoryOrder;
use super::timing::{Timing, Unit};
use crate::allocate::alignment::Overlap;
use crate::allocate::liveness::Liveness;
use crate::ssa::{Block, File, Function, InstId, Kind, Marks, Span, Temp};

pub(super) const NONE: u32 = u32::MAX;

/// How many nodes back the readers of a phi are looked for.
const FURTHEST_READER: usize = 1024;

/// Registers of each file, or a change in them. The fourth is padding.
pub(super) type Pressure = [i32; 4];

/// A small count for each file, in one word so that adding to it needs no memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tally(u64);

impl Tally {
    pub const NONE: Tally = Tally(0);

    #[inline]
    pub fn with(self, file: File, counts: bool) -> Tally {
        Tally(self.0 + (u64::from(counts) << (16 * file as u32)))
    }

    #[inline]
    pub fn plus(self, other: Tally) -> Tally {
        Tally(self.0 + other.0)
    }

    #[inline]
    pub fn less(self, other: Tally) -> Pressure {
        let count = |tally: Tally, file: usize| i32::from((tally.0 >> (16 * file)) as u16);
        std::array::from_fn(|file| count(self, file) - count(other, file))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub insts: Span,
    /// In `operands`: the values that it reads, each once.
    pub uses: Span,
    /// The values that it writes are consecutive.
    pub results: Span,
    /// Those of them that something reads.
    pub born: Tally,
    /// In `edges`.
    pub preds: Span,
    pub timing: Timing,
    /// Vector registers that it needs only while it runs.
    pub transient: u8,
    /// The access to the next higher address from the same base.
    pub neighbour: u32,
}

/// A temp, as one region sees it.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub temp: Temp,
    /// The nodes that read it, and one more if it is needed after the region.
    pub readers: u32,
    pub escapes: bool,
    pub producer: u32,
}

#[derive(Clone)]
pub(super) struct Region {
    pub block: Block,
    pub nodes: Range<usize>,
    pub values: Range<usize>,
    /// What is live at its start.
    pub entry: Pressure,
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub regions: Vec<Region>,
    pub values: Vec<Value>,
    pub insts: Vec<InstId>,
    operands: Vec<u32>,
    edges: Vec<u32>,
    succ_starts: Vec<u32>,
    succs: Vec<u32>,
}

impl Graph {
    pub fn new(function: &Function, liveness: &Liveness, target: Target) -> Graph {
        let size = function.blocks.values().map(|data| data.insts.len()).sum();
        let graph = Graph {
            nodes: Vec::with_capacity(size),
            values: Vec::with_capacity(2 * size),
            insts: Vec::with_capacity(size),
            operands: Vec::with_capacity(3 * size),
            edges: Vec::with_capacity(2 * size),
            regions: Vec::with_capacity(function.blocks.len() + 4),
            ..Graph::default()
        };
        let mut builder = Builder {
            function,
            target,
            graph,
            latest: vec![NONE; function.temp_count as usize + 1],
            last_reader: Vec::with_capacity(2 * size),
            last_successor: Vec::with_capacity(size),
            block_values: 0,
            region_values: 0,
            region_nodes: 0,
            memory: MemoryOrder::default(),
            barriers: Vec::new(),
            replaced: replaced_phis(function),
        };
        function.blocks.keys().for_each(|block| builder.block(block, liveness));
        builder.graph.list_successors();
        builder.graph.count_births();
        builder.graph
    }

    #[inline]
    pub fn uses(&self, node: u32) -> &[u32] {
        &self.operands[self.nodes[node as usize].uses.range()]
    }

    #[inline]
    pub fn preds(&self, node: u32) -> &[u32] {
        &self.edges[self.nodes[node as usize].preds.range()]
    }

    #[inline]
    pub fn succs(&self, node: u32) -> &[u32] {
        let starts = &self.succ_starts[node as usize..];
        &self.succs[starts[0] as usize..starts[1] as usize]
    }

    #[inline]
    pub fn file(&self, value: u32) -> usize {
        self.values[value as usize].temp.file() as usize
    }

    fn count_births(&mut self) {
        for node in &mut self.nodes {
            let results = self.values[node.results.range()].iter();
            node.born =
                results.fold(node.born, |born, it| born.with(it.temp.file(), it.readers != 0));
        }
    }

    fn list_successors(&mut self) {
        let mut starts = vec![0; self.nodes.len() + 2];
        self.edges.iter().for_each(|&pred| starts[pred as usize + 2] += 1);
        (2..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut succs = vec![0; self.edges.len()];
        for node in 0..self.nodes.len() as u32 {
            for &pred in self.preds(node) {
                succs[starts[pred as usize + 1] as usize] = node;
                starts[pred as usize + 1] += 1;
            }
        }
        (self.succ_starts, self.succs) = (starts, succs);
    }
}

struct Builder<'a> {
    function: &'a Function,
    target: Target,
    graph: Graph,
    /// Each temp's most recent value.
    latest: Vec<u32>,
    /// By value, and by node: these keep operands and edges from being listed twice.
    last_reader: Vec<u32>,
    last_successor: Vec<u32>,
    /// The first value of the present block and region, and the region's first node.
    block_values: usize,
    region_values: usize,
    region_nodes: usize,
    memory: MemoryOrder,
    /// The latest `sched.barrier` of each mask.
    barriers: Vec<(u16, u32)>,
    /// For each temp that goes round a loop, the index of its phi; otherwise 0.
    replaced: Vec<u32>,
}

fn replaced_phis(function: &Function) -> Vec<u32> {
    let mut replaced = vec![0; function.temp_count as usize + 1];
    for (block, data) in function.blocks.iter() {
        for phi in &data.phis {
            if function.graph(phi.result.file()).preds(block)[1] >= block {
                replaced[function.temps(phi.sources)[1].index()] = phi.result.index() as u32;
            }
        }
    }
    replaced
}

impl Builder<'_> {
    fn block(&mut self, block: Block, liveness: &Liveness) {
        let (function, first_region) = (self.function, self.graph.regions.len());
        self.block_values = self.graph.values.len();
        let is_loose = |a: &InstId, _: &InstId| function.insts[*a].marks.contains(Marks::GLUED);
        for run in function.blocks[block].insts.chunk_by(is_loose) {
            let is_boundary = run.iter().any(|&id| self.is_boundary(id));
            if is_boundary {
                self.end_region(block);
            }
            self.node(run);
            if is_boundary {
                self.end_region(block);
            }
        }
        self.end_region(block);
        liveness.live_out(block).iter().for_each(|&temp| self.let_escape(temp));

        let mut live = [0; 4];
        let phis = function.blocks[block].phis.iter().map(|phi| &phi.result);
        liveness.live_in(block).iter().chain(phis).for_each(|temp| live[temp.file() as usize] += 1);
        for region in &mut self.graph.regions[first_region..] {
            region.entry = live;
            for value in &self.graph.values[region.values.clone()] {
                live[value.temp.file() as usize] +=
                    i32::from(value.escapes) - i32::from(value.producer == NONE);
            }
        }
    }

    fn is_boundary(&self, id: InstId) -> bool {
        let inst = &self.function.insts[id];
        inst.marks.contains(Marks::BOUNDARY)
            || inst.op == Op::S_SETPRIO
            || matches!(
                inst.kind,
                Kind::Entry | Kind::SelectLanes { .. } | Kind::ScheduleBarrier { mask: 0 }
            )
    }

    fn end_region(&mut self, block: Block) {
        let nodes = self.region_nodes..self.graph.nodes.len();
        let values = self.region_values..self.graph.values.len();
        (self.region_nodes, self.region_values) = (nodes.end, values.end);
        if !nodes.is_empty() {
            self.memory.end_region(&mut self.graph.nodes);
            self.barriers.clear();
            self.graph.regions.push(Region { block, nodes, values, entry: [0; 4] });
        }
    }

    fn let_escape(&mut self, temp: Temp) {
        let latest = self.latest[temp.index()];
        if latest != NONE && latest as usize >= self.block_values {
            let value = &mut self.graph.values[latest as usize];
            (value.readers, value.escapes) = (value.readers + 1, true);
        }
    }

    #[inline]
    fn new_value(&mut self, temp: Temp, producer: u32) -> u32 {
        self.latest[temp.index()] = self.graph.values.len() as u32;
        self.graph.values.push(Value { temp, readers: 0, escapes: false, producer });
        self.last_reader.push(NONE);
        self.latest[temp.index()]
    }

    fn node(&mut self, run: &[InstId]) {
        let (function, node) = (self.function, self.graph.nodes.len() as u32);
        let span =
            |start: usize, end: usize| Span { start: start as u32, len: (end - start) as u32 };
        let (operands, edges) = (self.graph.operands.len(), self.graph.edges.len());
        self.last_successor.push(NONE);
        let mut timing = Timing::of(function, run[0], self.target);
        let mut transient = 0;
        for (index, &id) in run.iter().enumerate() {
            let (inst, bindings) = (&function.insts[id], function.bindings(id));
            let overlap = Overlap::of(inst, bindings, self.target);
            let is_inner =
                |temp| run[..index].iter().any(|&id| function.results(id).any(|t| t == temp));
            for (index, binding) in bindings.iter().enumerate().filter(|(_, each)| !each.written) {
                for &temp in function.temps(binding.temps) {
                    if !temp.is_undefined() && !is_inner(temp) {
                        transient += u32::from(overlap.is_apart(index) && !temp.is_scalar());
                        self.read(temp, node);
                    }
                }
            }
            if index != 0 {
                timing = Timing::of(function, id, self.target);
            }
            let (seen, list) = (&mut self.last_successor, &mut self.graph.edges);
            self.memory.add(node, inst, timing.unit, |pred| depend(seen, list, pred, node));
        }
        self.order_at_barriers(node, function.insts[run[0]].kind, timing.unit);
        let results = self.graph.values.len();
        run.iter().flat_map(|&id| function.results(id)).for_each(|result| {
            self.new_value(result, node);
            if let phi @ 1.. = self.replaced[result.index()] {
                self.follow_readers(self.latest[phi as usize], node);
            }
        });
        let graph = &mut self.graph;
        graph.nodes.push(Node {
            insts: span(graph.insts.len(), graph.insts.len() + run.len()),
            uses: span(operands, graph.operands.len()),
            results: span(results, graph.values.len()),
            born: Tally::NONE,
            preds: span(edges, graph.edges.len()),
            timing,
            transient: transient.min(255) as u8,
            neighbour: NONE,
        });
        run.iter().for_each(|&id| graph.insts.push(id));
    }

    #[inline]
    fn read(&mut self, temp: Temp, node: u32) {
        let mut value = self.latest[temp.index()];
        if value == NONE || (value as usize) < self.region_values {
            self.let_escape(temp);
            value = self.new_value(temp, NONE);
        }
        if std::mem::replace(&mut self.last_reader[value as usize], node) != node {
            self.graph.operands.push(value);
            let value = &mut self.graph.values[value as usize];
            value.readers += 1;
            if value.producer != NONE {
                depend(&mut self.last_successor, &mut self.graph.edges, value.producer, node);
            }
        }
    }

    /// A phi's next value comes after the readers of its present one, so they can share a register.
    fn follow_readers(&mut self, value: u32, node: u32) {
        if value == NONE || (value as usize) < self.region_values {
            return;
        }
        let is_own = self.last_reader[value as usize] == node;
        let mut others = self.graph.values[value as usize].readers - u32::from(is_own);
        for earlier in (self.region_nodes as u32..node).rev().take(FURTHEST_READER) {
            if others == 0 {
                break;
            } else if self.graph.uses(earlier).contains(&value) {
                depend(&mut self.last_successor, &mut self.graph.edges, earlier, node);
                others -= 1;
            }
        }
    }

    /// A `sched.barrier` keeps its place among the nodes that its mask does not let through.
    #[inline]
    fn order_at_barriers(&mut self, node: u32, kind: Kind, unit: Unit) {
        let (seen, edges) = (&mut self.last_successor, &mut self.graph.edges);
        for &(_, barrier) in self.barriers.iter().filter(|(mask, _)| unit.mask() & mask == 0) {
            depend(seen, edges, barrier, node);
        }
        let Kind::ScheduleBarrier { mask } = kind else { return };
        let previous = self.barriers.iter().position(|&(other, _)| other == mask);
        let since = previous.map_or(self.region_nodes as u32, |at| self.barriers.swap_remove(at).1);
        for earlier in since..node {
            if self.graph.nodes[earlier as usize].timing.unit.mask() & mask == 0 {
                depend(seen, edges, earlier, node);
            }
        }
        self.barriers.push((mask, node));
    }
}

#[inline]
fn depend(last_successor: &mut [u32], edges: &mut Vec<u32>, pred: u32, node: u32) {
    if pred != node && std::mem::replace(&mut last_successor[pred as usize], node) != node {
        edges.push(pred);
    }
}
