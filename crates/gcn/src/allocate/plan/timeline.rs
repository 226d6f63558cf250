//! Which registers of one file are taken when.

use crate::allocate::registers::Mask;

const FAN_OUT_BITS: u32 = 3;
const FAN_OUT: usize = 1 << FAN_OUT_BITS;

#[derive(Clone, Copy, Default)]
struct Node {
    /// Taken at all of the node's points, by a range that covers no ancestor.
    throughout: Mask,
    /// Taken at some of its points.
    somewhere: Mask,
}

/// A tree over the points, in which a range costs the logarithm of its length.
pub(super) struct Timeline {
    first_point: u32,
    /// The registers that are taken at one point, by a range that covers no node above it.
    leaves: Vec<Mask>,
    nodes: Vec<Node>,
    /// Where each level of `nodes` starts, from the lowest.
    levels: Vec<usize>,
}

impl Timeline {
    pub fn new(first_point: u32, end: u32) -> Self {
        let mut width = (end - first_point) as usize + 1;
        let leaves = vec![Mask::EMPTY; width];
        let (mut levels, mut total) = (Vec::new(), 0);
        while levels.is_empty() || width > 1 {
            width = width.div_ceil(FAN_OUT);
            levels.push(total);
            total += width;
        }
        Self { first_point, leaves, nodes: vec![Node::default(); total], levels }
    }

    /// The registers that are taken at any point from `start` to before `end`.
    #[inline]
    pub fn taken(&self, start: u32, end: u32) -> Mask {
        let (mut low, mut high) = self.bounds(start, end);
        let (mut first, mut last) = (low, high - 1);
        let mut taken = Mask::EMPTY;
        trim(&mut low, &mut high, |index| taken |= self.leaves[index]);
        for &level in &self.levels {
            (first, last) = (first >> FAN_OUT_BITS, last >> FAN_OUT_BITS);
            taken |= self.nodes[level + first].throughout | self.nodes[level + last].throughout;
            trim(&mut low, &mut high, |index| taken |= self.nodes[level + index].somewhere);
        }
        taken
    }

    #[inline]
    pub fn take(&mut self, start: u32, end: u32, number: u16) {
        let (mut low, mut high) = self.bounds(start, end);
        let (mut first, mut last) = (low, high - 1);
        trim(&mut low, &mut high, |index| self.leaves[index].insert(number));
        for &level in &self.levels {
            (first, last) = (first >> FAN_OUT_BITS, last >> FAN_OUT_BITS);
            let node = &mut self.nodes[level + first];
            // Then all the nodes above know it too.
            if first == last && low >= high && node.somewhere.contains(number) {
                break;
            }
            node.somewhere.insert(number);
            self.nodes[level + last].somewhere.insert(number);
            trim(&mut low, &mut high, |index| {
                self.nodes[level + index].throughout.insert(number);
                self.nodes[level + index].somewhere.insert(number);
            });
        }
    }

    pub fn take_all(&mut self, point: u32, registers: Mask) {
        let mut index = (point - self.first_point) as usize;
        self.leaves[index] |= registers;
        for &level in &self.levels {
            index >>= FAN_OUT_BITS;
            self.nodes[level + index].somewhere |= registers;
        }
    }

    #[inline]
    fn bounds(&self, start: u32, end: u32) -> (usize, usize) {
        (start.saturating_sub(self.first_point) as usize, (end - self.first_point) as usize)
    }
}

/// Visits the ends of a range that fill no whole parent, and turns the rest into their parents.
#[inline]
fn trim(low: &mut usize, high: &mut usize, mut visit: impl FnMut(usize)) {
    if *low >= *high {
        return;
    }
    let inner_low = low.next_multiple_of(FAN_OUT).min(*high);
    let inner_high = (*high & !(FAN_OUT - 1)).max(inner_low);
    (*low..inner_low).for_each(&mut visit);
    (inner_high..*high).for_each(&mut visit);
    (*low, *high) = (inner_low >> FAN_OUT_BITS, inner_high >> FAN_OUT_BITS);
}
