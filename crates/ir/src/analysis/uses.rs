//! How often each value is an argument.

use std::ops::{Index, IndexMut};

use cranelift_entity::EntityRef;

use crate::{Function, Value};

/// Indexed by value. It covers the values that existed when it was computed.
pub struct UseCounts(Vec<u32>);

impl UseCounts {
    pub fn compute(function: &Function) -> Self {
        let mut counts = vec![0; function.value_count()];
        for block in function.blocks.values() {
            for &inst in &block.insts {
                for arg in function.args(inst) {
                    counts[arg.index()] += 1;
                }
            }
        }
        Self(counts)
    }

    /// Whether exactly one argument names the value. False for a value made since.
    #[inline]
    pub fn is_single(&self, value: Value) -> bool {
        self.0.get(value.index()) == Some(&1)
    }
}

impl Index<Value> for UseCounts {
    type Output = u32;

    #[inline]
    fn index(&self, value: Value) -> &u32 {
        &self.0[value.index()]
    }
}

impl IndexMut<Value> for UseCounts {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut u32 {
        &mut self.0[value.index()]
    }
}
