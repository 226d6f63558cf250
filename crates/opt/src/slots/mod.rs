//! Scalar replacement: keeps private slots whose address goes nowhere in SSA values.
//!
//! A slot is cut into scalar pieces wherever an access, or a lane of one, begins or ends. An
//! access reads or writes a run of whole pieces.

mod copies;
mod rename;

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavesmith_ir::analysis::{Dominators, constant_step};
use wavesmith_ir::{Block, Flags, Function, Op, Type, Value};

/// Larger slots stay in memory.
const MAX_SLOT_BYTES: u32 = 16 << 10;
/// The largest array that is indexed in registers, in elements and in bytes.
const MAX_INDEXED_ELEMENTS: u32 = 32;
const MAX_INDEXED_BYTES: u32 = 128;

/// Whether slots that are indexed by a variable are promoted, or left for unrolling to resolve.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Indexed {
    Keep,
    Promote,
}

/// Where a pointer points: `offset` bytes into a slot, and `stride` times an index further.
#[derive(Clone, Copy)]
struct Origin {
    slot: u32,
    offset: i64,
    /// The one `PtrAdd` with a variable index.
    indexed_by: Option<Value>,
}

struct Slot {
    size: u32,
    escapes: bool,
    /// Offset, element type and lanes of each access.
    accesses: Vec<(u32, Type)>,
    /// The element type, if some access is indexed by a variable.
    element: Option<Type>,
    pieces: Range<usize>,
}

#[derive(Clone, Copy)]
struct Piece {
    offset: u32,
    ty: Type,
}

struct Slots {
    slots: Vec<Slot>,
    pieces: Vec<Piece>,
    /// By value: one more than an index into `origins`, or 0.
    places: Vec<u32>,
    origins: Vec<Origin>,
    /// Copies and fills of a constant size that touch a slot.
    copies: Vec<Value>,
}

pub(crate) fn has_slots(function: &Function) -> bool {
    function.blocks[Block::ENTRY].insts.iter().any(|&inst| function.op(inst) == Op::Alloca)
}

/// Says whether any slot went. That may free others, whose address was stored in it.
pub(crate) fn promote_slots(function: &mut Function, indexed: Indexed) -> bool {
    let dominators = Dominators::compute(function);
    let mut slots = Slots::survey(function, dominators.reverse_postorder(), indexed);
    let is_wanted =
        |&copy: &Value| function.args(copy).iter().any(|&arg| slots.promoted(arg).is_some());
    let wanted: Vec<Value> = slots.copies.iter().copied().filter(is_wanted).collect();
    if !wanted.is_empty() {
        copies::expand(function, &wanted);
        slots = Slots::survey(function, dominators.reverse_postorder(), indexed);
    }
    for slot in slots.slots.iter_mut().filter(|slot| !slot.escapes) {
        slot.cut(&mut slots.pieces);
    }
    let any = slots.slots.iter().any(|slot| !slot.escapes);
    if any {
        rename::rename(function, &dominators, &slots);
    }
    any
}

impl Slots {
    fn survey(function: &Function, order: &[Block], indexed: Indexed) -> Self {
        let places = vec![0; function.value_count()];
        let mut this = Self {
            slots: Vec::new(),
            pieces: Vec::new(),
            places,
            origins: Vec::new(),
            copies: Vec::new(),
        };
        for &block in order {
            for &inst in &function.blocks[block].insts {
                if function.op(inst) == Op::Alloca {
                    this.add_slot(inst, function[inst].slot().0);
                }
                for (at, &arg) in function.args(inst).iter().enumerate() {
                    if let Some(origin) = this.origin(arg) {
                        let is_tame = this.note_use(function, inst, at, origin, indexed).is_some();
                        this.slots[origin.slot as usize].escapes |= !is_tame;
                    }
                }
            }
        }
        // An argument along a back edge is met after its phi.
        for &phi in order.iter().flat_map(|&block| function.phis(block)) {
            for &arg in function.args(phi) {
                if let Some(origin) = this.origin(arg) {
                    this.slots[origin.slot as usize].escapes = true;
                }
            }
        }
        this
    }

    fn add_slot(&mut self, alloca: Value, size: u32) {
        self.set_origin(
            alloca,
            Origin { slot: self.slots.len() as u32, offset: 0, indexed_by: None },
        );
        let escapes = size > MAX_SLOT_BYTES;
        self.slots.push(Slot { size, escapes, accesses: Vec::new(), element: None, pieces: 0..0 });
    }

    fn set_origin(&mut self, pointer: Value, origin: Origin) {
        self.origins.push(origin);
        self.places[pointer.index()] = self.origins.len() as u32;
    }

    #[inline]
    fn origin(&self, pointer: Value) -> Option<Origin> {
        let place = self.places.get(pointer.index())?.checked_sub(1)?;
        Some(self.origins[place as usize])
    }

    #[inline]
    fn promoted(&self, pointer: Value) -> Option<Origin> {
        self.origin(pointer).filter(|origin| !self.slots[origin.slot as usize].escapes)
    }

    /// `None` if this use as argument `at` keeps the slot in memory.
    fn note_use(
        &mut self,
        function: &Function,
        inst: Value,
        at: usize,
        origin: Origin,
        indexed: Indexed,
    ) -> Option<()> {
        let node = &function[inst];
        match (node.op, at) {
            (Op::AddrSpaceCast, 0) => self.set_origin(inst, origin),
            (Op::PtrAdd, 0) if !node.ty.is_vector() => match constant_step(function, inst) {
                Some(step) => self.set_origin(
                    inst,
                    Origin { offset: origin.offset.checked_add(step)?, ..origin },
                ),
                None if indexed == Indexed::Keep || origin.indexed_by.is_some() => return None,
                None => self.set_origin(inst, Origin { indexed_by: Some(inst), ..origin }),
            },
            (Op::Load | Op::Store, 0) if !node.access().volatile => {
                let ty =
                    function.ty(if node.op == Op::Load { inst } else { function.arg(inst, 1) });
                self.slots[origin.slot as usize].note_access(function, origin, ty)?;
            }
            (Op::MemCopy | Op::MemMove | Op::MemSet, _)
                if copies::is_expandable(function, inst) =>
            {
                self.copies.push(inst);
            }
            _ => return None,
        }
        Some(())
    }

    /// The pieces that `bytes` bytes at an offset cover.
    fn covered(&self, origin: Origin, bytes: u32) -> Range<usize> {
        let all = self.slots[origin.slot as usize].pieces.clone();
        if origin.indexed_by.is_some() {
            return all;
        }
        let (pieces, start) = (&self.pieces[all.clone()], origin.offset as u32);
        let first = pieces.partition_point(|piece| piece.offset < start);
        let count = pieces[first..].iter().take_while(|piece| piece.offset < start + bytes).count();
        all.start + first..all.start + first + count
    }
}

impl Slot {
    fn note_access(&mut self, function: &Function, origin: Origin, ty: Type) -> Option<()> {
        let size = ty.element().bytes();
        if ty.is_vector() && size * 8 != ty.element_bits() || ty.element_bits() > Type::MAX_INT_BITS
        {
            return None;
        }
        if let Some(ptr_add) = origin.indexed_by {
            let fits = self.size <= MAX_INDEXED_BYTES && self.size / size <= MAX_INDEXED_ELEMENTS;
            let is_array = function[ptr_add].imm.is_multiple_of(size.into())
                && origin.offset % i64::from(size) == 0
                && self.size.is_multiple_of(size)
                && self.size > size
                && size * 8 == ty.element_bits();
            let element = *self.element.get_or_insert(ty.element());
            return (fits && is_array && element.bytes() == size).then_some(());
        }
        let offset = u32::try_from(origin.offset).ok()?;
        self.accesses.push((offset, ty));
        (offset.checked_add(ty.bytes())? <= self.size).then_some(())
    }

    /// Chooses the pieces. Each takes the type of an access that matches it, if there is one.
    fn cut(&mut self, pieces: &mut Vec<Piece>) {
        let mut starts = vec![None; self.size as usize + 1];
        let mut is_touched = vec![false; self.size as usize];
        let array =
            self.element.map(|element| (0, element.with_lanes(self.size / element.bytes())));
        for &(offset, ty) in array.iter().chain(&self.accesses) {
            let size = ty.element().bytes() as usize;
            let (start, end) = (offset as usize, (offset + ty.bytes()) as usize);
            for lane in (start..end).step_by(size) {
                if starts[lane].is_none_or(|ty| ty == Type::VOID || ty == Type::I1) {
                    starts[lane] = Some(ty.element());
                }
            }
            starts[end].get_or_insert(Type::VOID);
            is_touched[start..end].fill(true);
        }
        let first = pieces.len();
        let mut cuts =
            starts.iter().enumerate().filter_map(|(at, ty)| Some((at as u32, (*ty)?))).peekable();
        while let (Some((offset, ty)), Some(&(end, _))) = (cuts.next(), cuts.peek()) {
            if is_touched[offset as usize] {
                let matches = ty.bytes() == end - offset && (ty == Type::I1 || ty.bits() % 8 == 0);
                pieces.push(Piece {
                    offset,
                    ty: if matches { ty } else { Type::int((end - offset) * 8) },
                });
            }
        }
        self.pieces = first..pieces.len();
        // An array's elements must each be one piece.
        self.escapes |= array.is_some_and(|(_, ty)| ty.lanes() as usize != self.pieces.len());
    }
}

fn extension(flags: Flags) -> Op {
    if flags.contains(Flags::UNSIGNED_INDEX) { Op::ZExt } else { Op::SExt }
}
