//! List scheduling within a register limit.
//!
//! The reference order is known to fit. A node may run ahead of its place in that order only if
//! every place that it passes still fits, so the scheduler never paints itself into a corner.
//! Among the nodes that may, the one whose result is needed soonest goes first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Graph, NONE, Pressure, Region, Tally};
use super::pipeline::Pipeline;
use super::reference::{Reference, higher};
use super::timing::Unit;
use crate::allocate::budget::VECTOR;
use crate::ssa::{File, Function};

/// The furthest that a node runs ahead, in places. It keeps the work linear.
const REACH: u32 = 2048;
/// How many places are searched for something to do when nothing urgent fits.
const WINDOW: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tuning {
    pub limit: Pressure,
    /// VGPRs that loads leave to arithmetic.
    pub reserve: i32,
    /// The most accesses of one kind that are drawn together.
    pub cluster: u32,
    /// Scales latencies where they decide what is urgent, in quarters.
    pub urgency: i32,
    /// Of each region only so many nodes are scheduled, and its cost is scaled up from theirs.
    pub sample: usize,
}

pub(super) struct Schedule {
    pub order: Vec<u32>,
    pub peak: Pressure,
    /// Issue slots, each weighted by its depth in loops.
    pub cost: u64,
    /// The part of `cost` that is spent idle while a load waits for registers.
    pub starved: u64,
}

#[derive(Clone, Copy)]
struct NodeState {
    position: u32,
    /// Its predecessors that have yet to run, or `NONE` once it has run.
    waiting: u32,
    /// When it should start, if the reference order is not to stall.
    deadline: i32,
    earliest: u32,
    /// The position at which it last failed to fit.
    obstacle: u32,
    /// The values that only it has yet to read.
    frees: Tally,
}

/// A node far beyond a sample. It is never released.
const OUT_OF_REACH: NodeState = NodeState {
    position: 0,
    waiting: NONE - 1,
    deadline: 0,
    earliest: 0,
    obstacle: 0,
    frees: Tally::NONE,
};

#[derive(Clone, Copy)]
struct ValueState {
    file: File,
    readers: u32,
    /// The position of its last reader.
    last: u32,
    /// The exclusive or of the nodes that have yet to read it, with [`LATER`] for other regions.
    unread: u32,
}

const LATER: u32 = 1 << 31;

/// When a temp can be read, and by what it was written.
#[derive(Clone, Copy)]
struct Arrival {
    time: u32,
    unit: Unit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    Matrix,
    GlobalLoad,
    LocalLoad,
    ScalarLoad,
    /// Needs more registers than it frees.
    Growing,
    Neutral,
}

/// Comes after the key of every node.
const NO_KEY: u64 = u64::MAX;

pub(super) struct Lister<'a> {
    function: &'a Function,
    graph: &'a Graph,
    reference: &'a [u32],
    tuning: Tuning,
    /// For each file, the registers needed at each position if the rest runs in reference order.
    profiles: [Vec<i32>; 3],
    nodes: Vec<NodeState>,
    values: Vec<ValueState>,
    arrivals: Vec<Arrival>,
    /// Nodes whose operands are on their way, by when they arrive.
    pending: BinaryHeap<Reverse<u64>>,
    /// Nodes that can run, by deadline. Those that have run are dropped when they surface.
    queues: [BinaryHeap<Reverse<u64>>; 6],
    /// The first position whose node has not run, and the end of the region.
    head: usize,
    end: usize,
    live: Pressure,
    limit: Pressure,
    now: u32,
    matrix_free: u32,
    /// How many nodes in a row have gone to the last one's unit.
    streak: u32,
    /// How often the region is taken to run.
    weight: u64,
    out: Schedule,
}

pub(super) fn schedule(
    function: &Function,
    graph: &Graph,
    reference: &Reference,
    tuning: Tuning,
) -> Schedule {
    let mut lister = Lister {
        function,
        graph,
        reference: &reference.order,
        tuning,
        profiles: [0, 1, 2].map(|file| reference.profile.iter().map(|each| each[file]).collect()),
        nodes: vec![OUT_OF_REACH; graph.nodes.len()],
        values: graph
            .values
            .iter()
            .map(|value| ValueState {
                file: value.temp.file(),
                readers: value.readers,
                last: 0,
                unread: if value.escapes { LATER } else { 0 },
            })
            .collect(),
        arrivals: vec![Arrival { time: 0, unit: Unit::None }; function.temp_count as usize + 1],
        pending: BinaryHeap::new(),
        queues: Default::default(),
        head: 0,
        end: 0,
        live: [0; 4],
        limit: tuning.limit,
        now: 0,
        matrix_free: 0,
        streak: 0,
        weight: 1,
        out: Schedule {
            order: Vec::with_capacity(graph.nodes.len()),
            peak: [0; 4],
            cost: 0,
            starved: 0,
        },
    };
    graph.regions.iter().for_each(|region| lister.region(region));
    lister.out
}

fn key(rank: u32, node: u32) -> Reverse<u64> {
    Reverse(u64::from(rank) << 32 | u64::from(node))
}

impl Lister<'_> {
    fn region(&mut self, region: &Region) {
        let sample = region.nodes.len().min(self.tuning.sample);
        let in_reach = region.nodes.len().min(sample + REACH as usize);
        (self.head, self.end) = (region.nodes.start, region.nodes.start + in_reach);
        self.live = region.entry;
        self.out.peak = higher(self.out.peak, self.live);
        self.weight = 1 << (3 * self.function.blocks[region.block].loop_depth.min(6));
        self.set_deadlines();
        if region.nodes.len() == 1 {
            return self.issue(self.head as u32);
        }
        for &node in &self.reference[self.head..self.end] {
            if self.is_ready(node) {
                self.release(node);
            }
        }
        let mut pipeline = Pipeline::new(self.function, self.graph, region);
        let before = (self.out.cost, self.out.starved);
        while self.head < region.nodes.start + sample {
            let piped = pipeline.as_mut().and_then(|pipeline| pipeline.pick(self));
            match piped.or_else(|| self.pick()) {
                Some(node) => self.issue(node),
                None => self.wait(),
            }
        }
        if sample < region.nodes.len() {
            let scaled = |sum: u64, before: u64| {
                before + (sum - before) * region.nodes.len() as u64 / sample as u64
            };
            self.out.cost = scaled(self.out.cost, before.0);
            self.out.starved = scaled(self.out.starved, before.1);
        }
        self.pending.clear();
        self.queues.iter_mut().for_each(BinaryHeap::clear);
    }

    fn set_deadlines(&mut self) {
        let graph = self.graph;
        // Times count back from the region's end, for a machine that never stalls.
        let (mut time, mut matrix_time) = (0, 0);
        for position in (self.head..self.end).rev() {
            let node = self.reference[position];
            let timing = graph.nodes[node as usize].timing;
            time -= 1;
            if timing.unit == Unit::Matrix {
                time = time.min(matrix_time - i32::from(timing.interval));
                matrix_time = time;
            }
            let succs = graph.succs(node).iter().map(|&succ| self.nodes[succ as usize].deadline);
            let needed =
                succs.min().unwrap_or(0) - i32::from(timing.latency) * self.tuning.urgency / 4;
            let mut frees = Tally::NONE;
            for &value in graph.uses(node) {
                let state = &mut self.values[value as usize];
                state.last = state.last.max(position as u32);
                state.unread ^= node;
                frees = frees.with(state.file, state.readers == 1);
            }
            self.nodes[node as usize] = NodeState {
                position: position as u32,
                waiting: graph.preds(node).len() as u32,
                deadline: needed.min(time),
                earliest: 0,
                obstacle: 0,
                frees,
            };
        }
    }

    /// The node's predecessors have all run.
    #[inline]
    fn release(&mut self, node: u32) {
        let timing = self.graph.nodes[node as usize].timing;
        let mut earliest = 0;
        for &value in self.graph.uses(node) {
            let Arrival { time, unit } =
                self.arrivals[self.graph.values[value as usize].temp.index()];
            earliest = earliest.max(match unit {
                Unit::Matrix if timing.unit == Unit::Matrix => time.saturating_sub(4),
                Unit::Vector => time + u32::from(timing.reads_late),
                _ => time,
            });
        }
        self.nodes[node as usize].earliest = earliest;
        if earliest <= self.now { self.offer(node) } else { self.pending.push(key(earliest, node)) }
    }

    #[inline]
    fn offer(&mut self, node: u32) {
        let queue = match self.graph.nodes[node as usize].timing.unit {
            Unit::Matrix => Queue::Matrix,
            Unit::GlobalLoad => Queue::GlobalLoad,
            Unit::LocalLoad => Queue::LocalLoad,
            Unit::ScalarLoad => Queue::ScalarLoad,
            _ if self.growth(node)[VECTOR] > 0 => Queue::Growing,
            _ => Queue::Neutral,
        };
        self.enqueue(queue, node);
    }

    #[inline]
    fn enqueue(&mut self, queue: Queue, node: u32) {
        let rank = self.nodes[node as usize].deadline as u32 ^ 1 << 31;
        self.queues[queue as usize].push(key(rank, node));
    }

    #[inline]
    fn first(&mut self, queue: Queue) -> Option<Reverse<u64>> {
        let queue = &mut self.queues[queue as usize];
        while self.nodes[queue.peek()?.0 as u32 as usize].waiting == NONE {
            queue.pop();
        }
        queue.peek().copied()
    }

    #[inline(always)]
    fn first_key(&mut self, queue: Queue) -> u64 {
        self.first(queue).map_or(NO_KEY, |Reverse(key)| key)
    }

    /// Nothing can run now.
    fn wait(&mut self) {
        let arrival = self.pending.peek().map(|&Reverse(key)| (key >> 32) as u32);
        let matrix = Some(self.matrix_free).filter(|&time| time > self.now);
        let time = arrival.into_iter().chain(matrix).min().unwrap_or(self.now + 1);
        if matrix.is_none()
            && self.first(Queue::GlobalLoad).or(self.first(Queue::LocalLoad)).is_some()
        {
            self.out.starved += u64::from(time - self.now) * self.weight;
        }
        self.advance(time);
    }

    #[inline]
    fn advance(&mut self, time: u32) {
        self.out.cost += u64::from(time - self.now) * self.weight;
        self.now = time;
        while let Some(&Reverse(key)) =
            self.pending.peek().filter(|key| (key.0 >> 32) as u32 <= time)
        {
            self.pending.pop();
            if self.nodes[key as u32 as usize].waiting != NONE {
                self.offer(key as u32);
            }
        }
    }

    fn pick(&mut self) -> Option<u32> {
        if let Some(node) = self.continue_cluster() {
            return Some(node);
        }
        if self.matrix_free <= self.now
            && let Some(Reverse(key)) = self.first(Queue::Matrix)
            && self.fits(key as u32)
        {
            return Some(key as u32);
        }
        let mut firsts = [
            self.first_key(Queue::GlobalLoad),
            self.first_key(Queue::LocalLoad),
            self.first_key(Queue::ScalarLoad),
            self.first_key(Queue::Growing),
        ];
        let mut neutral = self.first_key(Queue::Neutral);
        loop {
            let key = firsts.into_iter().fold(neutral, u64::min);
            if key == NO_KEY {
                break;
            } else if self.fits(key as u32) {
                return Some(key as u32);
            } else if key == neutral {
                self.queues[Queue::Neutral as usize].pop();
                self.enqueue(Queue::Growing, key as u32);
                neutral = self.first_key(Queue::Neutral);
            } else {
                firsts = firsts.map(|first| if first == key { NO_KEY } else { first });
            }
        }
        let reference = &self.reference[self.head..self.end.min(self.head + WINDOW)];
        reference.iter().copied().find(|&node| self.is_available(node) && self.fits(node))
    }

    /// After an access comes its neighbour in memory, or else the next load of its kind.
    #[inline]
    fn continue_cluster(&mut self) -> Option<u32> {
        let last = &self.graph.nodes[*self.out.order.last()? as usize];
        let queue = match last.timing.unit {
            _ if self.streak >= self.tuning.cluster => return None,
            Unit::GlobalLoad => Queue::GlobalLoad,
            Unit::LocalLoad => Queue::LocalLoad,
            Unit::ScalarLoad => Queue::ScalarLoad,
            Unit::GlobalStore | Unit::LocalStore => Queue::Neutral,
            _ => return None,
        };
        let next = self.first(queue).map(|Reverse(key)| key as u32);
        let is_timely = |node: u32| {
            let deadline = |node: u32| self.nodes[node as usize].deadline;
            next.is_none_or(|next| queue == Queue::Neutral || deadline(node) <= deadline(next) + 8)
        };
        let neighbour = Some(last.neighbour)
            .filter(|&node| node != NONE && self.is_available(node) && is_timely(node));
        neighbour
            .into_iter()
            .chain(next.filter(|_| queue != Queue::Neutral))
            .find(|&node| self.fits(node))
    }

    /// Whether its predecessors have run, and it has not.
    #[inline]
    pub fn is_ready(&self, node: u32) -> bool {
        self.nodes[node as usize].waiting == 0
    }

    pub fn has_run(&self, node: u32) -> bool {
        self.nodes[node as usize].waiting == NONE
    }

    #[inline]
    fn is_available(&self, node: u32) -> bool {
        let is_matrix = self.graph.nodes[node as usize].timing.unit == Unit::Matrix;
        self.is_ready(node)
            && self.nodes[node as usize].earliest <= self.now
            && (!is_matrix || self.matrix_free <= self.now)
    }

    /// The nodes that have not run, and some that have, in reference order.
    pub fn upcoming(&self) -> &[u32] {
        &self.reference[self.head..self.end]
    }

    #[inline]
    fn growth(&self, node: u32) -> Pressure {
        self.graph.nodes[node as usize].born.less(self.nodes[node as usize].frees)
    }

    /// Whether the node can run now and leave room for all that it passes.
    pub fn fits(&mut self, node: u32) -> bool {
        let NodeState { position, obstacle, .. } = self.nodes[node as usize];
        if position as usize == self.head {
            return true;
        } else if position - self.head as u32 > REACH {
            return false;
        }
        let (growth, facts) = (self.growth(node), &self.graph.nodes[node as usize]);
        for file in (0..3).filter(|&file| growth[file] > 0) {
            let is_load = matches!(facts.timing.unit, Unit::GlobalLoad | Unit::LocalLoad);
            let is_far = position as usize > self.head + WINDOW;
            let reserve = if file == VECTOR && is_load && is_far { self.tuning.reserve } else { 0 };
            let room = self.limit[file] - growth[file] - reserve;
            let profile = &self.profiles[file];
            if self.live[file] > room
                || obstacle as usize >= self.head && profile[obstacle as usize] > room
            {
                return false;
            }
            let passed = &profile[self.head..position as usize];
            if passed.iter().fold(false, |any, &needed| any | (needed > room)) {
                let last = passed.iter().rposition(|&needed| needed > room).unwrap_or(0);
                self.nodes[node as usize].obstacle = (self.head + last) as u32;
                return false;
            }
        }
        facts.transient == 0
            || self.live[VECTOR] + growth[VECTOR] + self.held(node) <= self.limit[VECTOR]
    }

    /// The vector registers that a node frees, but only once it is over.
    fn held(&self, node: u32) -> i32 {
        let dies = |&&value: &&u32| {
            self.values[value as usize].readers == 1 && self.graph.file(value) == VECTOR
        };
        let transient = self.graph.nodes[node as usize].transient.into();
        self.graph.uses(node).iter().filter(dies).take(transient).count() as i32
    }

    fn issue(&mut self, node: u32) {
        let (graph, state) = (self.graph, self.nodes[node as usize]);
        let facts = &graph.nodes[node as usize];
        let timing = facts.timing;
        let mut start = self.now.max(state.earliest);
        if timing.unit == Unit::Matrix {
            start = start.max(self.matrix_free);
            self.matrix_free = start + u32::from(timing.interval);
        }
        let follows_kin = self
            .out
            .order
            .last()
            .is_some_and(|&last| graph.nodes[last as usize].timing.unit == timing.unit);
        self.streak = if follows_kin { self.streak + 1 } else { 1 };
        self.out.order.push(node);
        self.nodes[node as usize].waiting = NONE;
        self.account(node, state.position as usize);
        let arrival = Arrival { time: start + u32::from(timing.latency), unit: timing.unit };
        graph.values[facts.results.range()]
            .iter()
            .for_each(|value| self.arrivals[value.temp.index()] = arrival);
        while self.head < self.end && self.has_run(self.reference[self.head]) {
            self.head += 1;
        }
        self.advance(start + if timing.unit == Unit::None { 0 } else { facts.insts.len });
        for &succ in graph.succs(node) {
            self.nodes[succ as usize].waiting -= 1;
            if self.nodes[succ as usize].waiting == 0 {
                self.release(succ);
            }
        }
    }

    /// Updates the live counts and the profile for a node that runs now, not at `position`.
    #[inline]
    fn account(&mut self, node: u32, position: usize) {
        let (graph, head) = (self.graph, self.head);
        let facts = &graph.nodes[node as usize];
        let held = if facts.transient != 0 { self.held(node) } else { 0 };
        let mut growth = [0; 4];
        let mut shift = |file: usize, end: usize, change: i32| {
            self.profiles[file][head..end].iter_mut().for_each(|needed| *needed += change);
        };
        for &value in graph.uses(node) {
            let state = &mut self.values[value as usize];
            (state.readers, state.unread) = (state.readers - 1, state.unread ^ node);
            if state.readers == 1 && state.unread != LATER {
                let last = &mut self.nodes[state.unread as usize];
                last.frees = last.frees.with(state.file, true);
            }
            if state.readers != 0 {
                continue;
            }
            let file = state.file as usize;
            if state.last as usize == position {
                growth[file] -= 1;
            } else {
                self.live[file] -= 1;
                shift(file, (state.last as usize).min(head + REACH as usize), -1);
            }
        }
        let mut needed: Pressure = std::array::from_fn(|file| self.live[file] + growth[file]);
        needed[VECTOR] += held;
        for value in &graph.values[facts.results.range()] {
            needed[value.temp.file() as usize] += 1;
            growth[value.temp.file() as usize] += i32::from(value.readers != 0);
        }
        self.out.peak = higher(self.out.peak, needed);
        self.live = std::array::from_fn(|file| self.live[file] + growth[file]);
        if position != head {
            (0..3).filter(|&file| growth[file] != 0).for_each(|it| shift(it, position, growth[it]));
        }
    }
}
