//! A hash set of instructions, compared by what they compute.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::ReservedValue;
use wavesmith_ir::{Function, Value};

pub(crate) struct ValueTable {
    /// By value: the first entry that had it as its newest argument. Most entries are here, where
    /// those of neighbouring instructions share a cache line.
    firsts: Vec<Value>,
    /// The rest, by open addressing, with each one's hash so that a miss reads no instruction.
    slots: Vec<(u32, Value)>,
    used: usize,
}

impl ValueTable {
    /// For about so many entries.
    pub(crate) fn with_capacity(entries: usize) -> Self {
        let size = (entries / 2).next_power_of_two().max(64);
        Self { firsts: Vec::new(), slots: vec![(0, Value::reserved_value()); size], used: 0 }
    }

    /// The entry for instructions that compute the same as `inst`. A new entry holds `inst`.
    #[inline]
    pub(crate) fn entry(&mut self, function: &Function, inst: Value) -> &mut Value {
        let (node, args) = (&function[inst], function.args(inst));
        let is_twin = |other: Value| {
            let twin = &function[other];
            (twin.op, twin.ty, twin.imm, twin.flags) == (node.op, node.ty, node.imm, node.flags)
                && function.args(other) == args
        };
        let newest = args.iter().max().map_or(0, |arg| arg.index());
        if newest >= self.firsts.len() {
            self.firsts.resize(function.value_count() * 3 / 2, Value::reserved_value());
        }
        if self.firsts[newest].is_reserved_value() {
            self.firsts[newest] = inst;
            return &mut self.firsts[newest];
        } else if is_twin(self.firsts[newest]) {
            return &mut self.firsts[newest];
        }
        if self.used * 4 > self.slots.len() * 3 {
            self.grow();
        }
        let mut state = rustc_hash::FxHasher::default();
        std::hash::Hash::hash(&(node.op, node.ty, node.imm), &mut state);
        for arg in args {
            std::hash::Hasher::write_usize(&mut state, arg.index());
        }
        let hash = std::hash::Hasher::finish(&state) as u32;
        let mut at = hash as usize;
        loop {
            at &= self.slots.len() - 1;
            let (seen, other) = self.slots[at];
            if other.is_reserved_value() {
                self.slots[at] = (hash, inst);
                self.used += 1;
                break;
            }
            if seen == hash && is_twin(other) {
                break;
            }
            at += 1;
        }
        &mut self.slots[at].1
    }

    fn grow(&mut self) {
        let larger = vec![(0, Value::reserved_value()); self.slots.len() * 2];
        let mask = larger.len() - 1;
        for entry in std::mem::replace(&mut self.slots, larger) {
            let mut at = entry.0 as usize & mask;
            while !entry.1.is_reserved_value() && !self.slots[at].1.is_reserved_value() {
                at = (at + 1) & mask;
            }
            if !entry.1.is_reserved_value() {
                self.slots[at] = entry;
            }
        }
    }
}
