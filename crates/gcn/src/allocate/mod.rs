//! From selected machine SSA to code on physical registers.

mod registers;
mod request;

use wavesmith_isa::Target;

pub use registers::RegSet;
pub use request::{Allocation, Error, Frame, Placed, Request};

use crate::ssa::Function;

/// Schedules a function and gives it registers. `finished` hears the name of each pass as it ends.
pub fn allocate(
    _function: &mut Function,
    _target: Target,
    _request: &Request,
    _finished: &mut dyn FnMut(&'static str),
) -> Result<Allocation, Error> {
    Err(Error { line: 0, message: "there is no register allocator in this build".into() })
}
