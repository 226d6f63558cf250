//! Addressing modes: a pointer as the operands of a memory instruction.

use rustc_hash::FxHashMap;
use wavesmith_ir::analysis::{Location, constant_step};
use wavesmith_ir::{self as ir, AddressSpace, Flags, Type, Value};
use wavesmith_isa::{self as isa, Feature, Inst, OffsetKind, Op, Operand, Reg, slot};

use super::Selector;
use super::materialize::Temps;
use super::wide::is_scalar;
use super::word::{Pair, Word, Words, constant_pair};
use crate::ssa::{File, InstId, Memory, Slot, Temp};

/// The family of instructions that reaches some memory. Their tables are indexed by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Global,
    Flat,
    Scratch,
    Buffer,
    Lds,
}

#[derive(Clone, Copy)]
pub enum Base {
    /// A pointer of either width.
    Whole(Pair),
    /// A scalar pointer and an unsigned offset.
    Split(Pair, Word),
    Resource {
        resource: Value,
        index: Option<Word>,
        offset: Word,
        scalar_offset: Word,
    },
}

/// An address, before it is put in registers.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub route: Route,
    pub base: Base,
    pub offset: i32,
    /// Private memory, which the buffer route reaches through the scratch resource.
    pub is_private: bool,
}

/// An instruction with its address filled in, but for the temps.
pub struct Addressed {
    pub template: Inst,
    pub vector: Temps,
    pub base: Temps,
    pub scalar_offset: Temps,
}

/// Small numbers for the objects that accesses are known to stay in.
#[derive(Default)]
pub struct Objects(FxHashMap<Value, u16>);

impl Selector<'_> {
    pub(super) fn route(&mut self, space: AddressSpace) -> Route {
        match space {
            AddressSpace::FLAT => Route::Flat,
            AddressSpace::GLOBAL | AddressSpace::CONSTANT | AddressSpace::CONSTANT_32 => {
                if self.target.has(Feature::GlobalScratch) { Route::Global } else { Route::Flat }
            }
            AddressSpace::LOCAL => Route::Lds,
            AddressSpace::PRIVATE if self.target.has(Feature::ArchitectedFlatScratch) => {
                Route::Scratch
            }
            AddressSpace::PRIVATE => Route::Buffer,
            AddressSpace(number) => {
                self.lacks(format_args!("an access to address space {number}"));
                Route::Flat
            }
        }
    }

    pub(super) fn fits_offset(&self, route: Route, offset: i64) -> bool {
        let kind = [
            OffsetKind::Global,
            OffsetKind::Flat,
            OffsetKind::Scratch,
            OffsetKind::Buffer,
            OffsetKind::Ds,
        ];
        let range = self.target.offset_range(kind[route as usize]);
        // The hardware picks a flat address's memory, and checks a scratch one, before the offset.
        let least = if route == Route::Global { *range.start() } else { 0 };
        (least.into()..=(*range.end()).into()).contains(&offset)
    }

    /// A pointer as another plus a constant that `accepts` allows.
    pub(super) fn peel_offset(
        &self,
        mut pointer: Value,
        accepts: impl Fn(Value, i64) -> bool,
    ) -> (Value, i32) {
        let mut offset = 0i64;
        while self.visible(pointer) == ir::Op::PtrAdd
            && let Some(total) =
                constant_step(self.function, pointer).and_then(|step| step.checked_add(offset))
            && accepts(pointer, total)
        {
            (pointer, offset) = (self.function.arg(pointer, 0), total);
        }
        (pointer, offset as i32)
    }

    /// The pointer and unsigned offset that a `PtrAdd` joins, if the pointer is uniform.
    pub(super) fn uniform_base(&self, pointer: Value) -> Option<[Value; 2]> {
        let node = &self.function[pointer];
        let [base, index] =
            (self.visible(pointer) == ir::Op::PtrAdd).then(|| self.args(pointer))?;
        let is_unsigned =
            node.flags.contains(Flags::UNSIGNED_INDEX) || self.known(index).is_non_negative();
        (node.imm == 1
            && self.function.ty(index) == Type::I32
            && is_unsigned
            && self.is_uniform(base))
        .then_some([base, index])
    }

    /// Whether what a constant is added to lies in the same memory as the sum.
    fn base_is_valid(&self, sum: Value) -> bool {
        let (flags, base) = (self.function[sum].flags, &self.function[self.function.arg(sum, 0)]);
        flags.intersects(Flags::NO_UNSIGNED_WRAP | Flags::IN_BOUNDS) || base.op == ir::Op::Alloca
    }

    pub(super) fn pointer(&mut self, value: Value) -> Pointer {
        let space = self.function.ty(value).address_space().unwrap_or(AddressSpace::FLAT);
        let route = self.route(space);
        let wraps_freely = !matches!(space, AddressSpace::FLAT | AddressSpace::PRIVATE);
        let (rest, offset) = self.peel_offset(value, |sum, offset| {
            self.fits_offset(route, offset) && (wraps_freely || self.base_is_valid(sum))
        });
        let base = match self
            .uniform_base(rest)
            .filter(|_| route == Route::Global && space != AddressSpace::CONSTANT_32)
        {
            Some([base, index]) => Base::Split(self.pair(base), self.word(index)),
            None if space == AddressSpace::CONSTANT_32 => {
                Base::Whole([self.word(rest), Word::ZERO])
            }
            None => Base::Whole(self.pair(rest)),
        };
        Pointer { route, base, offset, is_private: space == AddressSpace::PRIVATE }
    }

    pub(super) fn private_pointer(&mut self, address: Word) -> Pointer {
        let route = self.route(AddressSpace::PRIVATE);
        Pointer { route, base: Base::Whole([address, Word::Undef]), offset: 0, is_private: true }
    }

    /// Puts the address `extra` bytes on from a pointer into registers, for `op`.
    pub(super) fn addressed(&mut self, op: Op, pointer: Pointer, extra: u32) -> Addressed {
        let Pointer { route, mut base, .. } = pointer;
        let mut offset = i64::from(pointer.offset) + i64::from(extra);
        if let Base::Whole([Word::Const(address), Word::Undef])
        | Base::Resource { offset: Word::Const(address), .. } = base
            && self.fits_offset(route, offset + i64::from(address))
        {
            offset += i64::from(address);
            base = self.moved(base, -i64::from(address));
        }
        if !self.fits_offset(route, offset) {
            base = self.moved(base, std::mem::take(&mut offset));
        }
        let template = Inst { offset: offset as i32, ..Inst::bare(op) };
        let mut out = Addressed {
            template,
            vector: Temps::new(),
            base: Temps::new(),
            scalar_offset: Temps::new(),
        };
        match (route, base) {
            (_, Base::Resource { resource, index, offset, scalar_offset }) => {
                out.base = self.value_in_file(resource, File::Scalar);
                self.buffer_offsets(&mut out, index, offset, scalar_offset);
            }
            (_, Base::Split(base, index)) => self.scalar_base(&mut out, base, index),
            (Route::Global, Base::Whole(base)) if is_scalar(base) => {
                self.scalar_base(&mut out, base, Word::ZERO)
            }
            (Route::Global | Route::Flat, Base::Whole(base)) => {
                out.vector = self.pair_in_file(base, File::Vector)
            }
            (Route::Buffer, Base::Whole([address, _])) => {
                out.template.src[slot::BASE] = Reg::sgpr(0, 4).into();
                self.buffer_offsets(&mut out, None, address, Word::ZERO);
            }
            (Route::Scratch, Base::Whole([Word::ZERO, _])) => {}
            (Route::Scratch, Base::Whole([address, _])) if address.is_scalar() => {
                out.base.push(self.in_file(address, File::Scalar))
            }
            (_, Base::Whole([address, _])) => out.vector.push(self.in_file(address, File::Vector)),
        }
        out
    }

    fn moved(&mut self, base: Base, bytes: i64) -> Base {
        let step = Word::Const(bytes as u32);
        match base {
            Base::Whole([address, Word::Undef]) => {
                Base::Whole([self.add(address, step), Word::Undef])
            }
            Base::Whole(pointer) => Base::Whole(self.add64(pointer, constant_pair(bytes as u64))),
            Base::Split(pointer, index) => {
                Base::Split(self.add64(pointer, constant_pair(bytes as u64)), index)
            }
            Base::Resource { resource, index, offset, scalar_offset } => {
                Base::Resource { resource, index, offset: self.add(offset, step), scalar_offset }
            }
        }
    }

    fn scalar_base(&mut self, out: &mut Addressed, base: Pair, index: Word) {
        out.base = self.pair_in_file(base, File::Scalar);
        out.vector.push(self.in_file(index, File::Vector));
    }

    fn buffer_offsets(
        &mut self,
        out: &mut Addressed,
        index: Option<Word>,
        offset: Word,
        scalar_offset: Word,
    ) {
        let has_offset = offset != Word::ZERO;
        out.template.flags.set(isa::Flags::IDXEN, index.is_some());
        out.template.flags.set(isa::Flags::OFFEN, has_offset);
        match (index, has_offset) {
            (Some(index), true) => out.vector = self.pair_in_file([index, offset], File::Vector),
            (Some(only), false) => out.vector.push(self.in_file(only, File::Vector)),
            (None, true) => out.vector.push(self.in_file(offset, File::Vector)),
            (None, false) => {}
        }
        match scalar_offset.constant() {
            Some(0) => out.template.src[slot::SOFFSET] = Operand::ZERO,
            _ => out.scalar_offset.push(self.in_file(scalar_offset, File::Scalar)),
        }
    }

    /// Makes the instruction, with up to two lists of data and `results` vector registers.
    pub(super) fn access(
        &mut self,
        address: &Addressed,
        data: [&[Temp]; 2],
        results: usize,
    ) -> (InstId, Words) {
        let at = |index: usize| Slot::Src(index as u8);
        let sources = [
            (at(slot::ADDR), &address.vector[..]),
            (at(slot::DATA), data[0]),
            (at(slot::DATA1), data[1]),
            (at(slot::BASE), &address.base),
            (at(slot::SOFFSET), &address.scalar_offset),
        ];
        self.assemble(address.template, (results, File::Vector), &sources, None)
    }

    /// What an IR instruction may touch, for the schedulers.
    pub(super) fn memory_of(&mut self, inst: Value, writes: bool) -> Memory {
        let everything = Memory::GLOBAL | Memory::LOCAL | Memory::PRIVATE;
        let Some(location) = Location::of(self.function, inst) else {
            return Memory { spaces: everything, writes, ..Memory::default() };
        };
        let node = &self.function[inst];
        let is_invariant = node.op == ir::Op::Load && node.access().invariant;
        let spaces = match location.space {
            _ if !writes && (is_invariant || location.is_constant(self.function)) => 0,
            AddressSpace::FLAT => everything,
            AddressSpace::LOCAL => Memory::LOCAL,
            AddressSpace::PRIVATE => Memory::PRIVATE,
            _ => Memory::GLOBAL,
        };
        let object = location.object.map_or(0, |object| self.object_number(object, &location));
        let known = location.bytes.zip(i32::try_from(location.offset).ok());
        let (bytes, offset) = known.unwrap_or_default();
        let base = if known.is_some() { location.base.as_u32() + 1 } else { 0 };
        Memory { spaces, writes, object, base, offset, bytes }
    }

    /// All objects that may overlap one another share the number 1.
    fn object_number(&mut self, object: Value, location: &Location) -> u16 {
        if self.function.op(object) != ir::Op::Alloca && !location.is_no_alias(self.function) {
            return 1;
        }
        let next = u16::try_from(self.objects.0.len() + 2).unwrap_or(0);
        *self.objects.0.entry(object).or_insert(next)
    }
}
