//! Buffer resources and the accesses through them, loads into LDS, and transposing loads.

use wavesmith_ir::{self as ir, AtomicOp, Intrinsic, Value};
use wavesmith_isa::{self as isa, Feature, Flags, Inst, Op, Reg};

use super::Selector;
use super::address::{Addressed, Base, Pointer, Route};
use super::load_store::Transfer;
use super::ordering::{CachePolicy, ORDERED};
use super::word::{Word, sources};
use crate::ssa::{File, Marks, Memory};

/// The bit of an intrinsic's `aux` argument that makes it volatile.
const VOLATILE: u32 = 1 << 31;

impl Selector<'_> {
    pub(super) fn make_resource(&mut self, inst: Value) {
        let [base, stride, records, flags] = self.args(inst);
        let ([low, high], stride) = (self.pair(base), self.word(stride));
        let high = self.bitwise(ir::Op::And, high, Word::Const(0xffff));
        let stride = self.shift(ir::Op::Shl, stride, Word::Const(16));
        let words =
            [low, self.bitwise(ir::Op::Or, high, stride), self.word(records), self.word(flags)];
        let in_register = |word: Word| match word {
            Word::Const(_) => {
                Word::Temp(self.hoisted(&[], File::Scalar, |this| this.fresh(word, File::Scalar)).0)
            }
            _ => word,
        };
        let words = words.map(in_register);
        self.define(inst, &words);
    }

    fn auxiliary_policy(&self, aux: u32) -> CachePolicy {
        if self.target.has(Feature::TemporalHints) {
            let scopes = [isa::Scope::Cu, isa::Scope::Se, isa::Scope::Device, isa::Scope::System];
            return CachePolicy {
                flags: Flags::empty(),
                hint: aux as u8 & 7,
                scope: scopes[aux as usize >> 3 & 3],
            };
        }
        let mut flags = Flags::from_bits_truncate(aux & 3);
        flags.set(Flags::DLC, aux & 4 != 0 && self.target.has(Feature::StoreCounter));
        flags.set(Flags::SCC, aux & 16 != 0 && self.target.has(Feature::UnifiedAgprs));
        CachePolicy { flags, ..CachePolicy::default() }
    }

    /// `operands` are a resource, an index if the buffer is structured, an offset and a scalar offset.
    fn buffer_pointer(&mut self, operands: &[Value]) -> Pointer {
        let (index, &[offset, scalar_offset]) =
            operands[1..].split_last_chunk().expect("the verifier counts arguments");
        let (offset, immediate) = self.split_buffer_offset(offset);
        let base = Base::Resource {
            resource: operands[0],
            index: index.first().map(|&index| self.word(index)),
            offset: self.word(offset),
            scalar_offset: self.word(scalar_offset),
        };
        Pointer { route: Route::Buffer, base, offset: immediate, is_private: false }
    }

    /// The range check does not see an offset wrap round, so only a sum that cannot is split.
    fn split_buffer_offset(&self, offset: Value) -> (Value, i32) {
        let flags = self.function[offset].flags;
        let is_exact_sum = match self.visible(offset) {
            ir::Op::Or => flags.contains(ir::Flags::DISJOINT),
            ir::Op::Add => self.known.has_no_unsigned_wrap(self.function, offset),
            _ => false,
        };
        let constant = is_exact_sum
            .then(|| self.function.as_signed_constant(self.function.arg(offset, 1)))
            .flatten();
        match constant.filter(|&constant| self.fits_offset(Route::Buffer, constant)) {
            Some(constant) => (self.function.arg(offset, 0), constant as i32),
            None => (offset, 0),
        }
    }

    /// A load, store or atomic. Its arguments are its data, its address, and `aux`.
    pub(super) fn buffer_access(&mut self, inst: Value, intrinsic: Intrinsic) {
        use Intrinsic::*;
        let (node, args) = (&self.function[inst], self.function.args(inst));
        let data_count = match intrinsic {
            BufferLoad | StructBufferLoad => 0,
            BufferCompareSwap | StructBufferCompareSwap => 2,
            _ => 1,
        };
        let (data, address) = args[..args.len() - 1].split_at(data_count);
        let (aux, pointer) = (self.immediate(args[args.len() - 1]), self.buffer_pointer(address));
        let policy = self.auxiliary_policy(aux);
        let stores = matches!(intrinsic, BufferStore | StructBufferStore);
        if data_count > 0 && !stores {
            let operation = (data_count == 1).then(|| AtomicOp::ALL[node.imm as usize]);
            return self.read_modify_write(inst, operation, data, pointer, policy);
        }
        let ty = if stores { self.function.ty(data[0]) } else { node.ty };
        let mut marks = if aux & VOLATILE != 0 { ORDERED } else { Marks::empty() };
        marks.set(Marks::KEPT, stores || aux & VOLATILE != 0);
        let memory = self.memory_of(inst, stores);
        let transfer = Transfer { pointer, bytes: ty.bytes(), align: 16, policy, memory, marks };
        if stores { self.store_value(data[0], &transfer) } else { self.load_value(inst, &transfer) }
    }

    pub(super) fn scalar_buffer_load(&mut self, inst: Value) {
        let ([resource, offset], ty) = (self.args(inst), self.function.ty(inst));
        let word = self.word(offset);
        if self.is_uniform(offset) && ty.bytes() % 4 == 0 {
            return self.load_scalar_buffer(inst, resource, word);
        }
        let base =
            Base::Resource { resource, index: None, offset: word, scalar_offset: Word::ZERO };
        let pointer = Pointer { route: Route::Buffer, base, offset: 0, is_private: false };
        let (policy, memory, marks) = Default::default();
        self.load_value(
            inst,
            &Transfer { pointer, bytes: ty.bytes(), align: 16, policy, memory, marks },
        );
    }

    pub(super) fn load_to_lds(&mut self, inst: Value, intrinsic: Intrinsic) {
        let args = self.function.args(inst);
        let (size, &[offset, aux]) =
            (self.immediate(args[2]), args.last_chunk().expect("the verifier counts arguments"));
        let (pointer, ops) = match intrinsic {
            Intrinsic::BufferLoadToLds => (
                self.buffer_pointer(&[args[0], args[3], args[4]]),
                [
                    Op::BUFFER_LOAD_U8,
                    Op::BUFFER_LOAD_U16,
                    Op::BUFFER_LOAD_B32,
                    Op::BUFFER_LOAD_B96,
                    Op::BUFFER_LOAD_B128,
                ],
            ),
            _ => (
                self.pointer(args[0]),
                [
                    Op::GLOBAL_LOAD_LDS_U8,
                    Op::GLOBAL_LOAD_LDS_U16,
                    Op::GLOBAL_LOAD_LDS_B32,
                    Op::GLOBAL_LOAD_LDS_B96,
                    Op::GLOBAL_LOAD_LDS_B128,
                ],
            ),
        };
        let Some(column) = [1, 2, 4, 12, 16].iter().position(|&bytes| bytes == size) else {
            return self.fail(format_args!("{size} bytes cannot be loaded into LDS"));
        };
        let (offset, aux) = (self.immediate(offset), self.immediate(aux));
        let mut address = self.addressed(ops[column], pointer, offset);
        address.template.flags.set(Flags::LDS, pointer.route == Route::Buffer);
        self.auxiliary_policy(aux).apply(&mut address.template);
        // The instruction's offset applies to the LDS address too.
        let destination = self.word(args[1]);
        let destination = Word::Temp(self.promised_uniform(destination));
        let destination =
            self.add(destination, Word::Const(offset.wrapping_sub(address.template.offset as u32)));
        let set_m0 =
            self.build(Inst::new(Op::S_MOV_B32, &[Reg::M0.into()], &[]), sources![destination]);
        self.append(set_m0.id, Marks::GLUED | Marks::KEPT);
        self.plain_access(
            &address,
            0,
            Memory { spaces: Memory::GLOBAL | Memory::LOCAL, writes: true, ..Memory::default() },
        );
    }

    pub(super) fn transposing_load(&mut self, inst: Value, op: Op) {
        if self.function.ty(inst).dwords() != self.target.dst_dwords(op, 0).into() {
            return self.unsupported(inst);
        }
        let pointer = self.pointer(self.function.arg(inst, 0));
        let (address, memory) = (self.addressed(op, pointer, 0), self.memory_of(inst, false));
        // Other lanes' addresses are read too, so the offsets say nothing.
        let words = self.plain_access(
            &address,
            self.function.ty(inst).dwords() as usize,
            Memory { base: 0, ..memory },
        );
        self.define(inst, &words);
    }

    fn plain_access(
        &mut self,
        address: &Addressed,
        results: usize,
        memory: Memory,
    ) -> super::word::Words {
        let (id, words) = self.access(address, [&[]; 2], results);
        self.ssa.insts[id].memory = memory;
        self.append(id, if memory.writes { Marks::KEPT } else { Marks::empty() });
        words
    }
}
