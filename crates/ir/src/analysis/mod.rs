//! Facts about a function. None is kept up to date: compute it again after a change.

mod dominators;
mod loops;
mod order;
mod uses;

pub use dominators::Dominators;
pub use loops::{Loop, Loops};
pub use order::reverse_postorder;
pub use uses::UseCounts;
