//! List scheduling of one region: in each slot, the ready instruction with the longest way to go.

use wavesmith_isa::{Class as Kind, Inst, Op};

use super::graph::{Graph, MAX_NODES};
use crate::code::{Code, Id};
use crate::effects::Class;

/// How many ready instructions are tried as the other half of a VOPD.
const PAIR_ATTEMPTS: usize = 6;

/// Nodes by rank, the most urgent first.
#[derive(Clone, Copy, Default)]
struct Ranks([u64; MAX_NODES / 64]);

impl Ranks {
    #[inline]
    fn insert(&mut self, rank: u8) {
        self.0[usize::from(rank / 64)] |= 1 << (rank % 64);
    }

    #[inline]
    fn remove(&mut self, rank: u8) {
        self.0[usize::from(rank / 64)] &= !(1 << (rank % 64));
    }

    #[inline]
    fn and(self, other: Ranks) -> Ranks {
        Ranks(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    #[inline]
    fn first(self) -> Option<u8> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some((word * 64) as u8 + self.0[word].trailing_zeros() as u8)
    }
}

#[derive(Clone, Copy, Default)]
struct State {
    /// Predecessors that have not issued.
    blockers: u16,
    rank: u8,
    first_successor: u32,
    ready: u32,
    height: u32,
}

/// The clock, which runs on from one region to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub now: u32,
    matrix_free: u32,
}

impl Clock {
    /// Issues an instruction that is ready at `ready`, and returns its slot.
    #[inline]
    fn issue(&mut self, ready: u32, matrix_slots: u16) -> u32 {
        let mut slot = self.now.max(ready);
        if matrix_slots > 0 {
            slot = slot.max(self.matrix_free);
            self.matrix_free = slot + u32::from(matrix_slots);
        }
        self.now = slot + 1;
        slot
    }
}

/// An order for a region.
#[derive(Default)]
pub(super) struct Schedule {
    pub order: Vec<Id>,
    /// The slot of each node.
    pub slots: Vec<u32>,
    pub clock: Clock,
}

impl Schedule {
    fn start(&mut self, graph: &Graph) {
        self.order.clear();
        self.order.reserve(graph.nodes.len());
        self.slots.resize(graph.nodes.len(), 0);
    }

    /// When the region's last result is ready, and as a tie-break when its last instruction issues.
    pub(super) fn cost(&self, graph: &Graph) -> u32 {
        let ends =
            self.slots.iter().zip(&graph.nodes).map(|(slot, node)| slot + u32::from(node.latency));
        ends.max().unwrap_or(0) + self.clock.now
    }
}

#[derive(Default)]
pub(super) struct Scheduler {
    states: Vec<State>,
    /// Each node's successors and latencies, from its `first_successor` to the next node's.
    successors: Vec<(u8, u16)>,
    by_rank: Vec<u32>,
    available: Ranks,
    not_matrix: Ranks,
    /// Candidates for a VOPD, by whether their result is in an odd register.
    pairable: [Ranks; 2],
    /// Nodes whose predecessors have issued, but whose operands are not ready.
    waiting: Vec<u8>,
    soonest: u32,
    /// The first of the nodes that have to end the region.
    tail: usize,
}

impl Scheduler {
    /// Times the nodes in their present order. `graph`'s edges must still ascend by `to`.
    pub(super) fn keep_order(graph: &Graph, clock: Clock, schedule: &mut Schedule) {
        schedule.start(graph);
        schedule.clock = clock;
        let mut edges = graph.edges.iter().peekable();
        for (index, node) in graph.nodes.iter().enumerate() {
            let mut ready = node.earliest;
            while let Some(edge) = edges.next_if(|edge| usize::from(edge.to) == index) {
                ready = ready.max(schedule.slots[usize::from(edge.from)] + u32::from(edge.latency));
            }
            schedule.slots[index] = schedule.clock.issue(ready, node.matrix_slots);
            schedule.order.push(node.id);
        }
    }

    pub(super) fn run(&mut self, code: &mut Code, graph: &Graph, out: &mut Schedule) {
        let count = graph.nodes.len();
        self.link(graph);
        self.rank(graph);
        out.start(graph);
        self.tail = count;
        if graph.keeps_last {
            self.tail = (1..count).rev().find(|&node| !graph.nodes[node - 1].tied).unwrap_or(0);
        }
        (self.available, self.soonest) = (Ranks::default(), u32::MAX);
        let mut left = self.tail;
        let starts_pinned = graph.keeps_first && left > 0;
        for node in usize::from(starts_pinned)..self.tail {
            if self.states[node].blockers == 0 {
                self.release(node, out.clock.now);
            }
        }
        if starts_pinned {
            left -= self.emit_run(graph, 0, out);
        }
        while left > 0 {
            let node = self.pick(&mut out.clock);
            left -= self.emit_run(graph, node, out);
            if let Some(parity) = graph.nodes[node].parity {
                left -= usize::from(self.join_partner(code, graph, node, parity, out));
            }
        }
        if self.tail < count {
            self.emit_run(graph, self.tail, out);
        }
    }

    /// Sorts the edges by their source, and finds each node's height.
    fn link(&mut self, graph: &Graph) {
        self.states.clear();
        self.states.reserve(graph.nodes.len() + 1);
        self.states.extend(
            graph.nodes.iter().map(|node| State { ready: node.earliest, ..State::default() }),
        );
        self.states.push(State::default());
        for edge in &graph.edges {
            self.states[usize::from(edge.from)].first_successor += 1;
            self.states[usize::from(edge.to)].blockers += 1;
        }
        let mut end = 0;
        for state in &mut self.states {
            end += state.first_successor;
            state.first_successor = end;
        }
        self.successors.resize(graph.edges.len(), (0, 0));
        for edge in &graph.edges {
            let slot = &mut self.states[usize::from(edge.from)].first_successor;
            *slot -= 1;
            self.successors[*slot as usize] = (edge.to, edge.latency);
        }
        for (index, node) in graph.nodes.iter().enumerate().rev() {
            let through = |&(to, latency): &(u8, u16)| {
                self.states[usize::from(to)].height + u32::from(latency)
            };
            let successors = self.successors[self.successor_range(index)].iter();
            self.states[index].height = successors.map(through).fold(node.latency.into(), u32::max);
        }
    }

    #[inline]
    fn successor_range(&self, node: usize) -> std::ops::Range<usize> {
        self.states[node].first_successor as usize..self.states[node + 1].first_successor as usize
    }

    fn rank(&mut self, graph: &Graph) {
        const TALLEST: u32 = u32::MAX >> 8;
        self.by_rank.clear();
        let keys = (0..graph.nodes.len())
            .map(|node| (TALLEST - self.states[node].height) << 8 | node as u32);
        self.by_rank.extend(keys);
        self.by_rank.sort_unstable();
        (self.not_matrix, self.pairable) = Default::default();
        for (rank, key) in self.by_rank.iter().enumerate() {
            let (node, rank) = (usize::from(*key as u8), rank as u8);
            self.states[node].rank = rank;
            if graph.nodes[node].matrix_slots == 0 {
                self.not_matrix.insert(rank);
            }
            if let Some(parity) = graph.nodes[node].parity {
                self.pairable[usize::from(parity)].insert(rank);
            }
        }
    }

    #[inline]
    fn node_at(&self, rank: u8) -> usize {
        usize::from(self.by_rank[usize::from(rank)] as u8)
    }

    #[inline]
    fn release(&mut self, node: usize, now: u32) {
        let State { ready, rank, .. } = self.states[node];
        if ready <= now {
            self.available.insert(rank);
        } else {
            self.waiting.push(node as u8);
            self.soonest = self.soonest.min(ready);
        }
    }

    #[inline]
    fn wake(&mut self, now: u32) {
        if self.soonest > now {
            return;
        }
        let (states, available, mut soonest) = (&self.states, &mut self.available, u32::MAX);
        self.waiting.retain(|&node| {
            let State { ready, rank, .. } = states[usize::from(node)];
            if ready <= now {
                available.insert(rank);
            } else {
                soonest = soonest.min(ready);
            }
            ready > now
        });
        self.soonest = soonest;
    }

    /// Takes the next node, letting the clock run on if none can issue now.
    #[inline]
    fn pick(&mut self, clock: &mut Clock) -> usize {
        loop {
            self.wake(clock.now);
            let is_busy = clock.matrix_free > clock.now;
            let choices =
                if is_busy { self.available.and(self.not_matrix) } else { self.available };
            if let Some(rank) = choices.first() {
                self.available.remove(rank);
                return self.node_at(rank);
            }
            clock.now = if is_busy { self.soonest.min(clock.matrix_free) } else { self.soonest };
        }
    }

    /// Emits `first` and the nodes tied to it, and returns how many they are.
    #[inline]
    fn emit_run(&mut self, graph: &Graph, first: usize, out: &mut Schedule) -> usize {
        let mut index = first;
        loop {
            let node = &graph.nodes[index];
            let slot = out.clock.issue(self.states[index].ready, node.matrix_slots);
            out.order.push(node.id);
            self.retire(graph, index, slot, out);
            index += 1;
            if !node.tied {
                return index - first;
            }
        }
    }

    #[inline]
    fn retire(&mut self, graph: &Graph, node: usize, slot: u32, out: &mut Schedule) {
        out.slots[node] = slot;
        for edge in self.successor_range(node) {
            let (to, latency) = self.successors[edge];
            let (to, state) = (usize::from(to), &mut self.states[usize::from(to)]);
            state.ready = state.ready.max(slot + u32::from(latency));
            state.blockers -= 1;
            if state.blockers == 0 && to < self.tail && !graph.nodes[to - 1].tied {
                self.release(to, slot);
            }
        }
    }

    /// Joins the node just emitted with another that is ready in the same slot, if one fits.
    fn join_partner(
        &mut self,
        code: &mut Code,
        graph: &Graph,
        node: usize,
        parity: bool,
        out: &mut Schedule,
    ) -> bool {
        let mut candidates = self.available.and(self.pairable[usize::from(!parity)]);
        let first = graph.nodes[node].id;
        for _ in 0..PAIR_ATTEMPTS {
            let Some(rank) = candidates.first() else { break };
            candidates.remove(rank);
            let partner = self.node_at(rank);
            if let Some(pair) =
                Inst::pair(code.inst(first), code.inst(graph.nodes[partner].id), code.target)
            {
                self.available.remove(rank);
                out.order.pop();
                out.order.push(code.revise(first, pair));
                self.retire(graph, partner, out.slots[node], out);
                return true;
            }
        }
        false
    }
}

/// For an instruction that may be half of a VOPD, whether its result is in an odd register. The
/// two halves must differ in that.
#[inline]
pub(super) fn pair_parity(code: &Code, id: Id) -> Option<bool> {
    use Op::*;
    if code.class(id) & (Class::VALU | Class::DPP | Class::OPAQUE) != Class::VALU {
        return None;
    }
    let inst = code.inst(id);
    let has_dual_form = matches!(
        inst.op,
        V_FMAC_F32
            | V_FMAAK_F32
            | V_FMAMK_F32
            | V_MUL_F32
            | V_ADD_F32
            | V_SUB_F32
            | V_SUBREV_F32
            | V_MUL_DX9_ZERO_F32
            | V_MOV_B32
            | V_CNDMASK_B32
            | V_MAX_F32
            | V_MIN_F32
            | V_DOT2ACC_F32_F16
            | V_ADD_NC_U32
            | V_LSHLREV_B32
            | V_AND_B32
    );
    let is_single = !inst.form.is_vopd() && !inst.op.is(Kind::SIDE_EFFECT);
    let result = inst.dst[0].reg().filter(|_| has_dual_form && is_single)?;
    Some(result.index % 2 == 1)
}
