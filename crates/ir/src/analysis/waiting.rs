//! Sets of layout positions at which lanes may be waiting, as sorted lists that share their tails.

/// A handle to a set in a [`Sets`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Set(u32);

#[derive(Default)]
pub struct Sets {
    cells: Vec<(u32, Set)>,
    prefix: Vec<u32>,
}

impl Sets {
    /// The least position, and the set of the others.
    pub fn split(&self, set: Set) -> Option<(u32, Set)> {
        Some(self.cells[set.0.checked_sub(1)? as usize])
    }

    pub fn contains(&self, mut set: Set, position: u32) -> bool {
        while let Some((first, rest)) = self.split(set) {
            if first >= position {
                return first == position;
            }
            set = rest;
        }
        false
    }

    pub fn insert(&mut self, set: Set, position: u32) -> Set {
        if self.contains(set, position) {
            return set;
        }
        let single = self.prepend(position, Set::default());
        self.union(set, single)
    }

    pub fn union(&mut self, mut left: Set, mut right: Set) -> Set {
        let mut result = loop {
            match (self.split(left), self.split(right)) {
                (None, _) => break right,
                (_, None) => break left,
                _ if left == right => break left,
                (Some((a, after_a)), Some((b, after_b))) => {
                    self.prefix.push(a.min(b));
                    left = if a <= b { after_a } else { left };
                    right = if b <= a { after_b } else { right };
                }
            }
        };
        while let Some(position) = self.prefix.pop() {
            result = self.prepend(position, result);
        }
        result
    }

    fn prepend(&mut self, position: u32, rest: Set) -> Set {
        self.cells.push((position, rest));
        Set(self.cells.len() as u32)
    }
}
