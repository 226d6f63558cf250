//! Reuses what was loaded from or stored to a pointer, and reads constant globals.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_ir::analysis::{Location, split_constant_offset};
use wavesmith_ir::{Block, Effect, Linkage, Op, Symbol, Type, Value};

use super::Simplifier;

/// How many writes may lie between an access and a load that reuses it.
const MAX_WRITES_BETWEEN: usize = 32;

/// The walk's order puts every path between two blocks between them, unless it has a back edge,
/// and there everything is forgotten. So the writes since an access are a suffix of one list.
#[derive(Default)]
pub(super) struct Memory {
    contents: FxHashMap<Value, Content>,
    writes: Vec<Option<Value>>,
}

#[derive(Clone, Copy)]
struct Content {
    value: Value,
    block: Block,
    writes_before: u32,
}

impl Memory {
    pub(super) fn forget(&mut self) {
        self.writes.push(None);
    }
}

impl Simplifier<'_> {
    /// Notes an instruction that has an effect. For a load, gives its value if that is known.
    pub(super) fn visit_memory(&mut self, inst: Value) -> Option<Value> {
        let node = self.function[inst];
        match (node.op, node.effect()) {
            (Op::Load, Effect::Reads) => {
                let pointer = self.function.arg(inst, 0);
                let known =
                    self.read_constant(pointer, node.ty).or_else(|| self.recall(inst, pointer));
                self.remember(pointer, known.unwrap_or(inst));
                return known;
            }
            (Op::Store, _) if node.access().is_plain() => {
                let (pointer, value) = self.pair(inst);
                self.memory.writes.push(Some(inst));
                self.remember(pointer, value);
            }
            (Op::Intrinsic(_), Effect::Writes) => self.memory.writes.push(Some(inst)),
            (op, effect) if effect.is_observable() && !op.is_terminator() => self.memory.forget(),
            _ => {}
        }
        None
    }

    fn remember(&mut self, pointer: Value, value: Value) {
        let writes_before = self.memory.writes.len() as u32;
        self.memory.contents.insert(pointer, Content { value, block: self.block, writes_before });
    }

    fn recall(&mut self, load: Value, pointer: Value) -> Option<Value> {
        let (content, function) = (*self.memory.contents.get(&pointer)?, &*self.function);
        let (ty, held) = (function.ty(load), function.ty(content.value));
        if ty.bits() != held.bits() || !self.dominators.dominates(content.block, self.block) {
            return None;
        }
        let location = Location::new(function, pointer, Some(ty.bytes()));
        let writes = &self.memory.writes[content.writes_before as usize..];
        let misses = |write: &Option<Value>| {
            write
                .and_then(|write| Location::of(function, write))
                .is_some_and(|written| !written.may_overlap(&location, function))
        };
        let is_intact = function[load].access().invariant
            || location.is_constant(function)
            || writes.len() <= MAX_WRITES_BETWEEN && writes.iter().all(misses);
        is_intact.then(|| {
            if ty == held { content.value } else { self.make(Op::Bitcast, ty, &[content.value]) }
        })
    }

    fn read_constant(&mut self, pointer: Value, ty: Type) -> Option<Value> {
        if self.globals.is_empty() {
            return None;
        }
        let (base, offset) = split_constant_offset(self.function, pointer);
        let Symbol::Global(id) = self.function.as_symbol(base)? else { return None };
        let global = &self.globals[id];
        let bytes = global.initializer.as_ref().filter(|_| global.constant)?;
        let start = u64::try_from(offset).ok()?;
        let end = start + u64::from(ty.bytes());
        if end > global.size || global.linkage == Linkage::Weak || ty.element_bits() > 128 {
            return None;
        }
        let mut addresses = global.pointers.iter();
        if let Some(stored) =
            addresses.find(|p| p.offset < end && start < p.offset + u64::from(p.bytes))
        {
            let space = match stored.symbol {
                Symbol::Global(id) => Some(self.globals[id].space),
                Symbol::Function(_) => Some(wavesmith_ir::AddressSpace::FLAT),
            };
            let is_whole = stored.offset == start && u32::from(stored.bytes) == ty.bytes();
            return (is_whole
                && stored.addend == 0
                && ty.address_space() == space
                && !ty.is_vector())
            .then(|| self.function.address(ty, stored.symbol));
        }
        let size = ty.element().bytes() as usize;
        if size * 8 != ty.element_bits() as usize {
            return None;
        }
        let lanes: SmallVec<[Value; 4]> = (start as usize..end as usize)
            .step_by(size)
            .map(|first| {
                let byte = |at| u128::from(bytes.get(at).copied().unwrap_or(0));
                let bits = (first..first + size).rev().fold(0, |bits, at| bits << 8 | byte(at));
                self.function.wide_constant(ty.element(), bits)
            })
            .collect();
        Some(if ty.is_vector() { self.function.constant_vector(ty, &lanes) } else { lanes[0] })
    }
}
