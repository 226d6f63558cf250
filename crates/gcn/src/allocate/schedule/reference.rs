//! An order of each region that needs few registers, which the list scheduler can always fall
//! back on.

use super::graph::{Graph, NONE, Pressure, Region, Tally, Value};
use super::timing::Unit;
use crate::allocate::budget::{ACCUMULATOR, SCALAR, VECTOR};

/// How many producers deep a node's cost in registers is followed.
const LOOKAHEAD: u32 = 3;

pub(super) struct Reference {
    /// The node at each position. A region's positions are the numbers of its nodes.
    pub order: Vec<u32>,
    /// The registers needed at each position.
    pub profile: Vec<Pressure>,
    pub peak: Pressure,
}

#[inline]
pub(super) fn higher(a: Pressure, b: Pressure) -> Pressure {
    [a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2]), 0]
}

impl Reference {
    /// Keeps the source order of the regions that need no more than `content`.
    pub fn new(graph: &Graph, content: Pressure) -> Reference {
        let mut order: Vec<u32> = (0..graph.nodes.len() as u32).collect();
        let mut profile = vec![[0; 4]; order.len()];
        let mut readers = vec![0; graph.values.len()];
        let mut sinker = None;
        let mut peak = [0; 4];
        for region in &graph.regions {
            let (order, profile) =
                (&mut order[region.nodes.clone()], &mut profile[region.nodes.clone()]);
            let mut own = measure(graph, region, order, profile, &mut readers);
            let excess = |peak: Pressure| {
                let [scalar, vector, accumulator, _] = higher(peak, content);
                4 * (vector + accumulator) + scalar
            };
            let is_matrix = |node: usize| graph.nodes[node].timing.unit == Unit::Matrix;
            let has_matrix = region.nodes.clone().any(is_matrix);
            let guides = match has_matrix {
                true => [Guide::MatrixSteps, Guide::Source],
                false => [Guide::Source, Guide::VectorSteps],
            };
            for (guide, is_second) in guides.into_iter().zip([false, true]) {
                let is_cheap = is_second && own[VECTOR] + 4 <= 2 * content[VECTOR];
                if order.len() <= 2 || higher(own, content) == content || is_cheap {
                    break;
                }
                let Some(guide) = guide.order(graph, region) else { continue };
                let sinker = sinker.get_or_insert_with(|| Sinker::new(graph));
                let is_lower = |peak| excess(peak) < excess(own);
                let Some(other) = sinker.order(region, &guide, is_lower) else { continue };
                let mut other_profile = vec![[0; 4]; other.len()];
                let lower = measure(graph, region, &other, &mut other_profile, &mut readers);
                if is_lower(lower) {
                    order.copy_from_slice(&other);
                    profile.copy_from_slice(&other_profile);
                    own = lower;
                    if has_matrix {
                        break;
                    }
                }
            }
            peak = higher(peak, own);
        }
        Reference { order, profile, peak }
    }
}

/// The order that nodes keep unless they can sink for free.
#[derive(Clone, Copy)]
enum Guide {
    Source,
    /// All accumulators take their first step before any takes its second. A tiled product then
    /// needs only one slice of each factor at a time.
    MatrixSteps,
    /// The same, for the multiply-adds of the vector ALU.
    VectorSteps,
}

impl Guide {
    fn order(self, graph: &Graph, region: &Region) -> Option<Vec<u32>> {
        let mut order: Vec<u32> = (region.nodes.start as u32..region.nodes.end as u32).collect();
        let is_step = |node: u32| {
            let timing = graph.nodes[node as usize].timing;
            if let Guide::MatrixSteps = self {
                timing.unit == Unit::Matrix
            } else {
                timing.accumulates
            }
        };
        if let Guide::Source = self {
            return Some(order);
        }
        order.iter().any(|&node| is_step(node)).then_some(())?;
        let mut levels = Vec::with_capacity(order.len());
        let index = |node: u32| node as usize - region.nodes.start;
        let mut deepest = 0;
        for &node in &order {
            let after = |&pred: &u32| levels[index(pred)] + u32::from(is_step(pred));
            let level = graph.preds(node).iter().map(after).max().unwrap_or(0);
            deepest = deepest.max(level + u32::from(is_step(node)));
            levels.push(if is_step(node) || !graph.succs(node).is_empty() {
                level
            } else {
                deepest
            });
        }
        // Other work waits for the level that needs it.
        for &node in order.iter().rev().filter(|&&node| !is_step(node)) {
            let needed = graph.succs(node).iter().map(|&succ| levels[index(succ)]).min();
            levels[index(node)] = needed.unwrap_or(levels[index(node)]);
        }
        order.sort_by_key(|&node| levels[index(node)]);
        Some(order)
    }
}

/// Fills in the profile of an order, and returns its peak. `readers` is scratch space.
pub(super) fn measure(
    graph: &Graph,
    region: &Region,
    order: &[u32],
    profile: &mut [Pressure],
    readers: &mut [u32],
) -> Pressure {
    region.values.clone().for_each(|value| readers[value] = graph.values[value].readers);
    let (mut live, mut peak) = (region.entry, region.entry);
    for (&node, needed) in order.iter().zip(profile) {
        let before = live[VECTOR];
        for &value in graph.uses(node) {
            readers[value as usize] -= 1;
            live[graph.file(value)] -= i32::from(readers[value as usize] == 0);
        }
        let node = &graph.nodes[node as usize];
        *needed = live;
        needed[VECTOR] += (before - live[VECTOR]).min(node.transient.into());
        for value in &graph.values[node.results.range()] {
            needed[value.temp.file() as usize] += 1;
            live[value.temp.file() as usize] += i32::from(value.readers != 0);
        }
        peak = higher(peak, *needed);
    }
    peak
}

/// Orders a region from its end. A node that frees as many registers as it needs goes right
/// before its first consumer; the others keep the order of a guide.
struct Sinker<'a> {
    graph: &'a Graph,
    /// By node: its successors that are not placed yet, or `NONE` once it is placed itself.
    waiting: Vec<u32>,
    /// By value: the register that it would take, or nothing if it is live.
    dormant: Vec<Tally>,
}

impl<'a> Sinker<'a> {
    fn new(graph: &'a Graph) -> Self {
        let dormant = vec![Tally::NONE; graph.values.len()];
        Self { graph, waiting: vec![0; graph.nodes.len()], dormant }
    }

    /// Gives up as soon as the registers that have been live at once are not `acceptable`.
    fn order(
        &mut self,
        region: &Region,
        guide: &[u32],
        acceptable: impl Fn(Pressure) -> bool,
    ) -> Option<Vec<u32>> {
        let (graph, mut live) = (self.graph, region.entry);
        guide.iter().for_each(|&node| self.waiting[node as usize] = graph.succs(node).len() as u32);
        for value in region.values.clone() {
            let Value { temp, escapes, producer, .. } = graph.values[value];
            live[temp.file() as usize] += i32::from(escapes) - i32::from(producer == NONE);
            self.dormant[value] = Tally::NONE.with(temp.file(), !escapes);
        }
        let mut order = Vec::with_capacity(guide.len());
        let mut offers = guide.to_vec();
        offers.retain(|&node| self.waiting[node as usize] == 0);
        let (mut guided, mut peak) = (guide.iter().copied().rev(), live);
        loop {
            let node = match offers.pop() {
                Some(node) if self.waiting[node as usize] == 0 && self.is_free(node) => node,
                Some(_) => continue,
                None => match guided.find(|&node| self.waiting[node as usize] != NONE) {
                    Some(node) => node,
                    None => break,
                },
            };
            let change = self.change(node);
            live = std::array::from_fn(|file| live[file] + change[file]);
            peak = higher(peak, live);
            if !acceptable(peak) {
                return None;
            }
            order.push(node);
            self.place(node, &mut offers);
        }
        order.reverse();
        Some(order)
    }

    fn place(&mut self, node: u32, offers: &mut Vec<u32>) {
        self.waiting[node as usize] = NONE;
        for &value in self.graph.uses(node) {
            let was_live =
                std::mem::replace(&mut self.dormant[value as usize], Tally::NONE) == Tally::NONE;
            // Its other readers have just become cheaper.
            let producer = self.graph.values[value as usize].producer;
            if !was_live && producer != NONE {
                let readers = self.graph.succs(producer).iter().rev().take(64).rev();
                offers.extend(readers.filter(|&&reader| self.waiting[reader as usize] == 0));
            }
        }
        let start = offers.len();
        for &pred in self.graph.preds(node) {
            self.waiting[pred as usize] -= 1;
            offers.extend((self.waiting[pred as usize] == 0).then_some(pred));
        }
        // The cheapest goes first, so that it is out of the way of the others.
        offers[start..].sort_unstable_by_key(|&pred| (-self.growth(pred, 0)[0], pred));
    }

    fn is_free(&self, node: u32) -> bool {
        self.growth(node, LOOKAHEAD) <= [0, 0]
    }

    /// How many more registers are live before the node than after it.
    #[inline]
    fn change(&self, node: u32) -> Pressure {
        let wakes = |woken: Tally, &value: &u32| woken.plus(self.dormant[value as usize]);
        let woken = self.graph.uses(node).iter().fold(Tally::NONE, wakes);
        woken.less(self.graph.nodes[node as usize].born)
    }

    /// How many more vector and scalar registers are live before the node than after it, once the
    /// producers that only it waits for are placed too.
    fn growth(&self, node: u32, depth: u32) -> [i32; 2] {
        let graph = self.graph;
        let change = self.change(node);
        let mut growth = [change[VECTOR] + change[ACCUMULATOR], change[SCALAR]];
        if depth != 0 && growth > [0, 0] {
            for &pred in graph.preds(node).iter().filter(|&&pred| self.waiting[pred as usize] == 1)
            {
                let [vector, scalar] = self.growth_of_all(pred, depth - 1).min([0, 0]);
                growth = [growth[0] + vector, growth[1] + scalar];
            }
        }
        growth
    }

    /// As `growth`, but looks ahead even if the node itself is free.
    fn growth_of_all(&self, node: u32, depth: u32) -> [i32; 2] {
        let mut growth = self.growth(node, 0);
        let preds = self.graph.preds(node).iter().filter(|_| depth != 0).take(4);
        for &pred in preds.filter(|&&pred| self.waiting[pred as usize] == 1) {
            let [vector, scalar] = self.growth_of_all(pred, depth - 1).min([0, 0]);
            growth = [growth[0] + vector, growth[1] + scalar];
        }
        growth
    }
}
