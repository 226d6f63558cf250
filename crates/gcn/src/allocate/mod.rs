//! From selected machine SSA to code on physical registers. `docs/allocation.md` has the reasons.

mod accumulators;
mod alignment;
mod assign;
mod budget;
mod check;
mod edit;
mod fit;
mod liveness;
mod lower;
mod plan;
mod pressure;
mod prune;
mod registers;
mod request;
mod schedule;
mod spill;
#[cfg(test)]
mod tests;
mod untangle;

use wavesmith_isa::{Feature, Target};

use self::accumulators::move_to_agprs;
pub use self::budget::waves_with;
use self::budget::{Budget, VECTOR};
use self::liveness::Liveness;
pub use self::registers::RegSet;
pub use self::request::{Allocation, Error, Frame, Placed, Request};
use self::schedule::Scheduler;
pub use self::schedule::Strategy;
use crate::ssa::Function;

/// Schedules a function and gives it registers. `finished` hears the name of each pass as it ends.
pub fn allocate(
    function: &mut Function,
    target: Target,
    request: &Request,
    finished: &mut dyn FnMut(&'static str),
) -> Result<Allocation, Error> {
    prune::prune(function, target);
    finished("prune");
    let original = request.verify.then(|| function.clone());
    if target.has(Feature::Agprs) && !target.has(Feature::UnifiedAgprs) {
        move_to_agprs(function, target, u32::MAX, u32::MAX);
    }
    let budget = Budget::new(target, request);
    let (mut liveness, mut scheduler) = prepare(function, &budget, finished)?;
    let (excess, room) = ((scheduler.least()[VECTOR] + 4).saturating_sub(256), budget.agprs(256));
    if budget.is_unified() && excess != 0 && move_to_agprs(function, target, excess + 32, room) {
        (liveness, scheduler) = prepare(function, &budget, finished)?;
    }
    let allocation = fit::fit(function, liveness, scheduler, budget, request, finished)?;
    if let Some(original) = original {
        check::check(&original, &function.repeats, &allocation, target, request)?;
        finished("check allocation");
    }
    Ok(allocation)
}

fn prepare(
    function: &mut Function,
    budget: &Budget,
    finished: &mut dyn FnMut(&'static str),
) -> Result<(Liveness, Scheduler), Error> {
    untangle::untangle(function, budget.target);
    finished("untangle");
    let liveness = Liveness::compute(function)?;
    finished("liveness");
    let scheduler = Scheduler::new(function, &liveness, budget);
    finished("dependences");
    Ok((liveness, scheduler))
}
