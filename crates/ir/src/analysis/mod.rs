//! Facts about a function. None is kept up to date: compute it again after a change.

mod alias;
mod counter;
mod dominators;
mod facts;
mod known;
mod layout;
mod loops;
mod order;
mod uniformity;
mod uses;
mod waiting;

pub use alias::{Location, constant_step, split_constant_offset, underlying_object};
pub use counter::{Counter, CounterTest};
pub use dominators::Dominators;
pub use facts::Facts;
pub use known::Known;
pub use layout::Layout;
pub use loops::{Loop, Loops};
pub use order::reverse_postorder;
pub use uniformity::Uniformity;
pub use uses::UseCounts;
