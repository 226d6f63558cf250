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
mod spill;
mod untangle;

use wavesmith_isa::{Feature, Target};

use self::budget::{Budget, VECTOR};
use self::liveness::Liveness;
pub use self::registers::RegSet;
pub use self::request::{Allocation, Error, Frame, Placed, Request};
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
        accumulators::move_to_agprs(function, target, u32::MAX, u32::MAX);
    }
    untangle::untangle(function, target);
    finished("untangle");
    let mut liveness = Liveness::compute(function)?;
    finished("liveness");
    let budget = Budget::new(target, request);
    let mut peak = pressure::peak(function, &liveness, target);
    let (excess, room) = (peak[VECTOR].saturating_sub(256), budget.agprs(256));
    if budget.is_unified()
        && excess != 0
        && accumulators::move_to_agprs(function, target, excess + 16, room)
    {
        untangle::untangle(function, target);
        liveness = Liveness::compute(function)?;
        peak = pressure::peak(function, &liveness, target);
    }
    let allocation = fit::fit(function, liveness, peak, budget, request, finished)?;
    if let Some(original) = original {
        check::check(&original, &function.repeats, &allocation, target, request)?;
        finished("check allocation");
    }
    Ok(allocation)
}
