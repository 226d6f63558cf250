//! Loads and stores of illegal types, and copies and fills of memory.

use wavesmith_ir::{Access, AddressSpace, IntPredicate, Op, Type, Value};

use super::{Inst, Legalizer, Values};

/// The bytes that one load or store of a copy moves.
const CHUNK: u64 = 16;
/// Copies up to this size get no loop.
const STRAIGHT_BYTES: u64 = 256;

/// The legal type with the widest elements that has exactly so many bytes.
fn memory_type(bytes: u32) -> Type {
    let element = 1 << bytes.trailing_zeros().min(2);
    Type::int(8 * element).with_lanes(bytes / element)
}

/// A copy or a fill.
#[derive(Clone, Copy)]
struct Transfer {
    destination: Value,
    /// A pointer, or for a fill the byte repeated through an `i32`.
    source: Value,
    access: Access,
}

impl Legalizer<'_> {
    pub(super) fn expand_load(&mut self, inst: Inst) -> Value {
        let stored = self.emit(Inst { ty: memory_type(inst.ty.bytes()), ..inst });
        let words = self.words_of(stored);
        self.read_words(&words, 0, inst.ty)
    }

    pub(super) fn expand_store(&mut self, inst: Inst) -> Value {
        let words = self.words_of(inst.args[1]);
        let stored = self.read_words(&words, 0, memory_type(self.ty(inst.args[1]).bytes()));
        self.emit(Inst { args: &[inst.args[0], stored], ..inst })
    }

    pub(super) fn expand_block_operation(&mut self, inst: Inst) -> Value {
        let (destination, mut source) = (inst.args[0], inst.args[1]);
        if inst.op == Op::MemSet {
            let byte = self.cast(Op::ZExt, Type::I32, source);
            source = match self.function().as_constant(byte) {
                Some(bits) => self.bits_like(byte, u128::from(bits) * 0x0101_0101),
                None => self.with_bits(Op::Mul, byte, 0x0101_0101u32),
            };
        }
        let transfer = Transfer { destination, source, access: Access::unpack(inst.imm) };
        let bits = if self.ty(source).is_ptr() { self.ty(source).bits() } else { 64 };
        let index = Type::int(bits.min(self.ty(destination).bits()).min(64));
        let size = self.resize(Op::ZExt, index, inst.args[2]);
        match self.function().as_constant(size) {
            Some(bytes @ ..=STRAIGHT_BYTES) => self.transfer_range(transfer, 0, bytes),
            _ if inst.op == Op::MemMove
                && let Some(backward) = self.lies_above(destination, source) =>
            {
                self.either(backward, |this, backward| {
                    this.transfer_in_loops(transfer, size, backward)
                });
            }
            _ => _ = self.transfer_in_loops(transfer, size, false),
        }
        self.function().undef(Type::VOID)
    }

    /// Whether one address is above another, if they can be in the same memory.
    fn lies_above(&mut self, first: Value, second: Value) -> Option<Value> {
        let spaces = [first, second].map(|pointer| self.ty(pointer).address_space());
        let is_apart = |space| matches!(space, Some(AddressSpace::LOCAL | AddressSpace::PRIVATE));
        let common = match spaces {
            [a, b] if a == b => self.ty(first),
            [Some(AddressSpace::FLAT), _] => self.ty(first),
            [_, Some(AddressSpace::FLAT)] => self.ty(second),
            [a, b] if is_apart(a) || is_apart(b) => return None,
            _ => self.ty(first),
        };
        let [first, second] = [first, second].map(|pointer| {
            let pointer = self.cast(Op::AddrSpaceCast, common, pointer);
            self.as_int(pointer)
        });
        Some(self.icmp(IntPredicate::Ugt, first, second))
    }

    fn fetch(
        &mut self,
        transfer: Transfer,
        bytes: u32,
        at: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        if self.ty(transfer.source).is_ptr() {
            let address = at(self, transfer.source);
            return self.load(memory_type(bytes), address, transfer.access);
        }
        self.read_words(&[transfer.source; CHUNK as usize / 4], 0, memory_type(bytes))
    }

    /// Reads everything before it writes, so the two ranges may overlap.
    fn transfer_range(&mut self, transfer: Transfer, mut start: u64, end: u64) {
        let (mut starts, mut pieces) = (Vec::new(), Values::new());
        while start < end {
            let left = (end - start).min(CHUNK);
            let bytes = if left >= 4 { left & !3 } else { 1 << left.ilog2() };
            let piece = Transfer { access: transfer.access.at_offset(start), ..transfer };
            pieces.push(self.fetch(piece, bytes as u32, |this, source| this.offset(source, start)));
            starts.push(start);
            start += bytes;
        }
        for (start, piece) in starts.into_iter().zip(pieces) {
            let address = self.offset(transfer.destination, start);
            self.store(address, piece, transfer.access.at_offset(start));
        }
    }

    /// Moves whole chunks in a loop, and the bytes after them. The result is void.
    fn transfer_in_loops(&mut self, transfer: Transfer, size: Value, backward: bool) -> Value {
        let (zero, known) = (self.bits_like(size, 0), self.function().as_constant(size));
        let whole = match known {
            Some(bytes) => self.bits_like(size, (bytes & !(CHUNK - 1)).into()),
            None => self.with_bits(Op::And, size, !(CHUNK - 1)),
        };
        for is_tail in [backward, !backward] {
            match (is_tail, known) {
                (false, _) => self.transfer_loop(transfer, [zero, whole], CHUNK, backward),
                (true, Some(bytes)) => self.transfer_range(transfer, bytes & !(CHUNK - 1), bytes),
                (true, None) => self.transfer_loop(transfer, [whole, size], 1, backward),
            }
        }
        self.function().undef(Type::VOID)
    }

    fn transfer_loop(
        &mut self,
        transfer: Transfer,
        [start, end]: [Value; 2],
        stride: u64,
        backward: bool,
    ) {
        let transfer = Transfer { access: transfer.access.at_offset(stride), ..transfer };
        let (first, last) = if backward { (end, start) } else { (start, end) };
        let run = |this: &mut Self| {
            this.repeat([first], |this, [position]| {
                let next =
                    this.with_bits(if backward { Op::Sub } else { Op::Add }, position, stride);
                let offset = if backward { next } else { position };
                let piece = this
                    .fetch(transfer, stride as u32, |this, source| this.advance(source, offset));
                let address = this.advance(transfer.destination, offset);
                this.store(address, piece, transfer.access);
                ([next], this.icmp(IntPredicate::Ne, next, last))
            });
        };
        if self.function().as_constant(end).is_some() {
            return run(self);
        }
        let any = self.icmp(IntPredicate::Ne, start, end);
        self.when(any, run);
    }
}
