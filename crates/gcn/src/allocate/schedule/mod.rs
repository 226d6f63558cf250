//! The scheduler before allocation: it picks the occupancy, then hides latency within it.

mod graph;
mod list;
mod memory;
mod pipeline;
mod reference;
mod strategy;
mod timing;

use self::graph::{Graph, Pressure};
use self::list::{Schedule, Tuning};
use self::reference::Reference;
pub use self::strategy::Strategy;
use super::Request;
use super::budget::{ACCUMULATOR, Budget, Counts, VECTOR};
use super::liveness::Liveness;
use crate::ssa::{File, Function};

/// How many lower occupancies are tried for a schedule that starves.
const STEPS_DOWN: u32 = 4;
/// Occupancies are compared on at most so many nodes of each region.
const SAMPLE: usize = 8192;

pub(super) struct Scheduler {
    graph: Graph,
    reference: Reference,
}

/// What a schedule is to stay within.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Aim {
    pub waves: u32,
    /// VGPRs left unused, since tuples never pack perfectly.
    pub margin: u32,
}

fn counts(pressure: Pressure) -> Counts {
    [0, 1, 2].map(|file| pressure[file] as u32)
}

impl Scheduler {
    pub fn new(function: &Function, liveness: &Liveness, budget: &Budget) -> Self {
        let graph = Graph::new(function, liveness, budget.target);
        let vgprs = budget.vgprs_for_waves(budget.most_waves, 0);
        let sgprs = budget.allowed(0).of(File::Scalar).len();
        let content = [sgprs as i32 * 3 / 4, vgprs as i32 / 2, 256, 0];
        let reference = Reference::new(&graph, content);
        Self { graph, reference }
    }

    /// The fewest registers that any schedule of ours needs.
    pub fn least(&self) -> Counts {
        counts(self.reference.peak)
    }

    /// The most waves that are within reach.
    pub fn first_aim(&self, budget: &Budget, strategy: Strategy) -> Aim {
        let least = self.least();
        let margin = if strategy.is_bold { 0 } else { 1 + least[VECTOR] / 64 };
        let mut waves = budget.waves(least[VECTOR] + margin, least[ACCUMULATOR]);
        for _ in 0..strategy.fewer_waves {
            waves = self.step_down(budget, waves);
        }
        Aim { waves, margin }
    }

    fn step_down(&self, budget: &Budget, waves: u32) -> u32 {
        budget.waves(self.ceiling(budget, waves) + 1, self.least()[ACCUMULATOR])
    }

    /// Like [`Scheduler::apply`], at the first aim. But while loads starve for registers, it gives
    /// up waves if a wave gets faster by at least two thirds as much.
    pub fn start(
        &self,
        function: &mut Function,
        budget: &Budget,
        request: &Request,
    ) -> (Aim, Counts) {
        let merit = |aim: Aim, schedule: &Schedule| {
            let (waves, cost) = (f64::from(aim.waves), schedule.cost as f64);
            waves * waves / (cost * cost * cost)
        };
        let first = self.first_aim(budget, request.strategy);
        let mut best = (first, self.run(function, budget, request, first, SAMPLE));
        let (mut aim, mut is_starved) = (first, best.1.starved > best.1.cost / 8);
        for _ in 0..STEPS_DOWN {
            let waves = self.step_down(budget, aim.waves);
            let has_more = self.ceiling(budget, waves) > self.ceiling(budget, aim.waves);
            if !is_starved || !has_more || 2 * waves < first.waves {
                break;
            }
            aim = Aim { waves, margin: first.margin + 2 };
            let schedule = self.run(function, budget, request, aim, SAMPLE);
            is_starved = schedule.starved > schedule.cost / 8;
            if merit(aim, &schedule) > merit(best.0, &best.1) {
                best = (aim, schedule);
            }
        }
        if best.1.order.len() < self.graph.nodes.len() {
            return (best.0, self.apply(function, budget, request, best.0));
        }
        self.write(function, &best.1.order);
        (best.0, counts(best.1.peak))
    }

    /// A more modest aim, if a schedule with `peak` VGPRs live has `needed` more than its own.
    pub fn retreat(&self, budget: &Budget, aim: Aim, peak: u32, needed: u32) -> Option<Aim> {
        let (least, margin) = (self.least(), needed.saturating_sub(peak).max(aim.margin + 1) + 1);
        let ceiling = self.ceiling(budget, aim.waves);
        if needed <= ceiling {
            return None;
        }
        let can_shrink = peak > least[VECTOR] + (needed - ceiling) / 2;
        let waves = if can_shrink { aim.waves } else { budget.waves(needed, least[ACCUMULATOR]) };
        (can_shrink || waves < aim.waves).then_some(Aim { waves, margin })
    }

    /// The most VGPRs that leave room for so many waves.
    pub fn ceiling(&self, budget: &Budget, waves: u32) -> u32 {
        let accumulators = self.least()[ACCUMULATOR];
        let allowed = budget.allowed(accumulators).of(File::Vector);
        budget.vgprs_for_waves(waves, accumulators).min(allowed.len())
    }

    /// Reorders the function's blocks, and returns the registers that they then need.
    pub fn apply(
        &self,
        function: &mut Function,
        budget: &Budget,
        request: &Request,
        aim: Aim,
    ) -> Counts {
        let schedule = self.run(function, budget, request, aim, usize::MAX);
        self.write(function, &schedule.order);
        counts(schedule.peak)
    }

    fn run(
        &self,
        function: &Function,
        budget: &Budget,
        request: &Request,
        aim: Aim,
        sample: usize,
    ) -> Schedule {
        let least = self.least();
        let vgprs = self.ceiling(budget, aim.waves);
        let sgprs = budget.allowed(0).of(File::Scalar).len();
        let limit = [sgprs - sgprs / 8, vgprs.saturating_sub(aim.margin), least[ACCUMULATOR], 0];
        let tuning = Tuning {
            limit: limit.map(|count| count as i32),
            reserve: request.strategy.reserve,
            cluster: if request.cluster { request.strategy.cluster } else { 0 },
            urgency: request.strategy.urgency,
            sample,
        };
        list::schedule(function, &self.graph, &self.reference, tuning)
    }

    fn write(&self, function: &mut Function, order: &[u32]) {
        function.blocks.values_mut().for_each(|data| data.insts.clear());
        for region in &self.graph.regions {
            let insts = &mut function.blocks[region.block].insts;
            for &node in &order[region.nodes.clone()] {
                let run = &self.graph.insts[self.graph.nodes[node as usize].insts.range()];
                run.iter().for_each(|&id| insts.push(id));
            }
        }
    }
}
