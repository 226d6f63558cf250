//! Facts about a function. None is kept up to date: compute it again after a change.

mod dominators;
mod layout;
mod loops;
mod order;
mod uniformity;
mod uses;
mod waiting;

pub use dominators::Dominators;
pub use layout::Layout;
pub use loops::{Loop, Loops};
pub use order::reverse_postorder;
pub use uniformity::Uniformity;
pub use uses::UseCounts;
