//! Which way of which branch an unfinished access can take.
//!
//! The wait pass follows every edge. For code in which that finds a fault, each access is followed
//! again with what is known of the scalar registers, kept apart by the access's age: paths on
//! which it has finished, or is older, then do not blur what holds on the others.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::stream::Stream;
use crate::code::{Code, Id, Layout};
use crate::effects::Class;
use crate::scalars::Facts;

/// Instructions that may be visited for each one of the routine, which keeps checking linear.
const EFFORT: usize = 256;
/// A short loop is still walked once for each age, so it is given the budget of this many.
const LEAST_LENGTH: usize = 1024;
/// What copying the facts to a label costs, in visits.
const EDGE_COST: usize = 16;
/// After so many changes, what is known at a label is taken to be growing round a loop.
const PATIENCE: u32 = 4;

/// A branch, and whether it is taken.
pub(super) type Edge = (Id, bool);

/// The facts by place in the layout and by age.
type States = BTreeMap<(u32, u8), Facts>;

pub(super) struct Reach {
    layout: Layout,
    /// By id, for the instructions that the layout had.
    places: FxHashMap<Id, u32>,
    /// What holds at each label, whatever is in flight.
    at_labels: States,
    /// For each access, its least age on each edge that it can take; `None` if that is not known.
    ages: FxHashMap<(Id, u8), Option<FxHashMap<Edge, u8>>>,
    budget: usize,
}

impl Reach {
    /// `None` for code with a jump that could land anywhere, or with too many labels.
    pub(super) fn new(code: &Code) -> Option<Reach> {
        if code.classes.intersects(Class::JUMP_OUT) {
            return None;
        }
        let layout = code.layout.clone();
        let accesses = layout.order.iter().zip(0..).filter(|&(&id, _)| code.is(id, Class::MEMORY));
        let places = accesses.map(|(&id, place)| (id, place)).collect();
        let budget = EFFORT * layout.order.len().max(LEAST_LENGTH);
        let mut entries = unseen_entries(code);
        entries.entry((0, 0)).or_insert_with(|| Facts::at_entry(code));
        let (at_labels, ages) = Default::default();
        let mut reach = Reach { layout, places, at_labels, ages, budget };
        reach.at_labels = reach.explore(code, entries, |_, age| Some(age), |_, _| {})?;
        Some(reach)
    }

    /// The fewest younger accesses that `access` has on `edge`; `None` if it cannot be in flight there.
    pub(super) fn least_age(
        &mut self,
        code: &Code,
        (access, stream): (Id, Stream),
        edge: Edge,
    ) -> Option<u8> {
        let key = (access, stream as u8);
        if !self.ages.contains_key(&key) {
            let ages = self.follow(code, access, stream);
            self.ages.insert(key, ages);
        }
        self.ages[&key].as_ref().map_or(Some(0), |ages| ages.get(&edge).copied())
    }

    fn follow(&mut self, code: &Code, access: Id, stream: Stream) -> Option<FxHashMap<Edge, u8>> {
        let place = *self.places.get(&access)?;
        let start = States::from([((place + 1, 0), self.facts_after(code, place)?)]);
        let mut ages = FxHashMap::default();
        let step =
            |id: Id, age: u8| stream.age_after(code.inst(id), code.class(id), code.target, age);
        self.explore(code, start, step, |edge, age| {
            let least = ages.entry(edge).or_insert(age);
            *least = age.min(*least);
        })?;
        Some(ages)
    }

    /// `None` for an instruction that no path reaches.
    fn facts_after(&mut self, code: &Code, place: u32) -> Option<Facts> {
        let starts = &self.layout.starts;
        let label = starts[starts.partition_point(|&start| start <= place) - 1];
        self.budget = self.budget.checked_sub((place - label) as usize)?;
        let mut facts = self.at_labels.get(&(label, 0))?.clone();
        for &id in &self.layout.order[label as usize..=place as usize] {
            facts.step(code, id);
            if code.is(id, Class::BRANCH) {
                facts = facts.after_branch(code.inst(id), false)?;
            }
            if code.is(id, Class::NO_FALL_THROUGH) {
                return None;
            }
        }
        Some(facts)
    }

    /// Spreads `states` to a fixed point, along the paths on which `step` gives an age.
    fn explore(
        &mut self,
        code: &Code,
        mut states: States,
        step: impl Fn(Id, u8) -> Option<u8>,
        mut take: impl FnMut(Edge, u8),
    ) -> Option<States> {
        let Layout { order, starts } = &self.layout;
        let mut stale: BTreeSet<(u32, u8)> = states.keys().copied().collect();
        let mut changes = FxHashMap::default();
        while let Some((from, age)) = stale.pop_first() {
            let next_label = starts.get(starts.partition_point(|&start| start <= from));
            let end = next_label.map_or(order.len() as u32, |&end| end);
            let (facts, mut cost) = (states[&(from, age)].clone(), 0);
            let mut arrive = |place: u32, age: u8, facts: Facts| {
                let count = changes.entry((place, age)).or_insert(0);
                let is_news = match states.get_mut(&(place, age)) {
                    Some(known) => known.join(&facts, *count > PATIENCE),
                    None => states.insert((place, age), facts).is_none(),
                };
                if is_news {
                    *count += 1;
                    stale.insert((place, age));
                }
            };
            let run = &order[from as usize..end as usize];
            let left = run.iter().try_fold((age, facts), |(age, mut facts), &id| {
                let (age, inst) = (step(id, age)?, code.inst(id));
                facts.step(code, id);
                cost += 1;
                if let Some(target) =
                    code.instruction(id).target().filter(|_| code.is(id, Class::BRANCH))
                {
                    cost += EDGE_COST;
                    if let Some(facts) = facts.after_branch(inst, true) {
                        take((id, true), age);
                        arrive(starts[target.index()], age, facts);
                    }
                    facts = facts.after_branch(inst, false)?;
                    take((id, false), age);
                }
                (!code.is(id, Class::NO_FALL_THROUGH)).then_some((age, facts))
            });
            if let (Some((age, facts)), true) = (left, next_label.is_some()) {
                arrive(end, age, facts);
            }
            self.budget = self.budget.checked_sub(cost + EDGE_COST)?;
        }
        Some(states)
    }
}

/// Code that nothing is seen to reach may still be entered, with any values.
fn unseen_entries(code: &Code) -> States {
    let Layout { order, starts } = &code.layout;
    let targets = order.iter().filter_map(|&id| code.instruction(id).target());
    let targets: BTreeSet<u32> = targets.map(|block| starts[block.index()]).collect();
    let ends = order.iter().zip(1..).filter(|&(&id, _)| code.is(id, Class::NO_FALL_THROUGH));
    let unseen = ends.filter(|(_, next)| !targets.contains(next));
    unseen.map(|(_, next)| ((next, 0), Facts::default())).collect()
}
