//! The order that memory accesses must keep within a region.

use super::graph::Node;
use super::timing::Unit;
use crate::ssa::{Instruction, Marks, Memory};

/// An access that would be compared with more than this many, or that conflicts with more than
/// `MOST_CONFLICTS`, is ordered against all of its space instead. That keeps the work linear.
const MOST_COMPARED: usize = 512;
const MOST_CONFLICTS: usize = 32;

#[derive(Default)]
struct Space {
    /// Everything later comes after this node, and everything not in the lists came before it.
    fence: Option<u32>,
    loads: Vec<(u32, Memory)>,
    stores: Vec<(u32, Memory)>,
}

#[derive(Default)]
pub(super) struct MemoryOrder {
    spaces: [Space; 3],
    /// The unit, base, offset and node of each access with a known base.
    based: Vec<(u8, u32, i32, u32)>,
}

fn may_overlap(a: &Memory, b: &Memory) -> bool {
    let is_below =
        |a: &Memory, b: &Memory| i64::from(a.offset) + i64::from(a.bytes) <= b.offset.into();
    let distinct = a.object != b.object && a.object != 0 && b.object != 0;
    !(distinct || a.base == b.base && a.base != 0 && (is_below(a, b) || is_below(b, a)))
}

impl MemoryOrder {
    /// Tells `follow` the earlier nodes that this one must follow.
    #[inline]
    pub fn add(&mut self, node: u32, inst: &Instruction, unit: Unit, mut follow: impl FnMut(u32)) {
        let (memory, is_ordered) = (inst.memory, inst.marks.contains(Marks::ORDERED));
        if memory.base != 0 {
            self.based.push((unit as u8, memory.base, memory.offset, node));
        }
        if memory.spaces == 0 && !is_ordered {
            return;
        }
        for (index, space) in self.spaces.iter_mut().enumerate() {
            if is_ordered || memory.spaces >> index & 1 != 0 {
                space.add(node, memory, is_ordered, &mut follow);
            }
        }
    }

    /// Links each access to its neighbour, and forgets them all.
    pub fn end_region(&mut self, nodes: &mut [Node]) {
        self.based.sort_unstable();
        for pair in
            self.based.windows(2).filter(|pair| (pair[0].0, pair[0].1) == (pair[1].0, pair[1].1))
        {
            nodes[pair[0].3 as usize].neighbour = pair[1].3;
        }
        self.based.clear();
        self.spaces.iter_mut().for_each(|space| space.restart(None));
    }
}

impl Space {
    fn add(&mut self, node: u32, memory: Memory, is_fence: bool, follow: &mut impl FnMut(u32)) {
        self.fence.into_iter().for_each(&mut *follow);
        let loads = if memory.writes { &self.loads[..] } else { &[] };
        let is_crowded = loads.len() + self.stores.len() > MOST_COMPARED;
        let conflicts =
            loads.iter().chain(&self.stores).filter(|(_, other)| may_overlap(&memory, other));
        if is_fence
            || is_crowded
            || conflicts.map(|&(other, _)| follow(other)).count() > MOST_CONFLICTS
        {
            self.loads.iter().chain(&self.stores).for_each(|&(other, _)| follow(other));
            self.restart(Some(node));
        } else if memory.writes {
            self.stores.push((node, memory));
        } else {
            self.loads.push((node, memory));
        }
    }

    fn restart(&mut self, fence: Option<u32>) {
        self.fence = fence;
        self.loads.clear();
        self.stores.clear();
    }
}
