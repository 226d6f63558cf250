//! Loads through the scalar cache.

use wavesmith_ir::{self as ir, AddressSpace, Function, Intrinsic, Value};
use wavesmith_isa::{Feature, Inst, OffsetKind, Op, slot};

use super::Selector;
use super::word::{Field, Pair, Upper, Word, Words, constant_pair};
use crate::ssa::{File, Marks, Memory, Slot, Temp};

/// The instructions by the dwords that they load, widest first.
const WIDTHS: [(u32, Op, Op); 6] = [
    (16, Op::S_LOAD_B512, Op::S_BUFFER_LOAD_B512),
    (8, Op::S_LOAD_B256, Op::S_BUFFER_LOAD_B256),
    (4, Op::S_LOAD_B128, Op::S_BUFFER_LOAD_B128),
    (3, Op::S_LOAD_B96, Op::S_BUFFER_LOAD_B96),
    (2, Op::S_LOAD_B64, Op::S_BUFFER_LOAD_B64),
    (1, Op::S_LOAD_B32, Op::S_BUFFER_LOAD_B32),
];

/// Whether the scalar cache, which vector stores bypass, holds the right bytes for a load.
pub fn may_be_scalar(function: &Function, load: Value) -> bool {
    let access = function[load].access();
    access.is_plain()
        && match function.ty(function.arg(load, 0)).address_space() {
            Some(AddressSpace::CONSTANT) => true,
            Some(AddressSpace::GLOBAL) => access.unclobbered || access.invariant,
            _ => false,
        }
}

/// Forgets what would let a load of global memory go through the scalar cache.
pub fn forbid_scalar_loads(function: &mut Function) {
    for load in
        function.insts().filter(|&inst| function.op(inst) == ir::Op::Load).collect::<Vec<_>>()
    {
        function[load].imm =
            ir::Access { unclobbered: false, invariant: false, ..function[load].access() }.pack();
    }
}

/// The operands of a scalar load. The base is a pointer or, with four temps, a buffer resource.
#[derive(Clone, Copy)]
struct ScalarAddress<'a> {
    base: &'a [Temp],
    index: Option<Temp>,
    offset: u32,
}

impl Selector<'_> {
    /// Selects a load for the scalar unit, if it can go there.
    pub(super) fn load_scalar(&mut self, inst: Value) -> bool {
        if !self.uniformity.is_uniform(inst) || !may_be_scalar(self.function, inst) {
            return false;
        }
        let (pointer, bytes) = (self.function.arg(inst, 0), self.function.ty(inst).bytes());
        let largest =
            i64::from(*self.target.offset_range(OffsetKind::Smem).end()) - i64::from(bytes);
        let (rest, offset) = self.peel_offset(pointer, |_, offset| (0..=largest).contains(&offset));
        let align = self.function[inst].access().align();
        let skew = if align >= 4 { 0 } else { offset as u32 % 4 };
        let is_aligned = align >= 4 || self.is_dword_aligned(rest);
        let narrow = [Op::S_LOAD_U8, Op::S_LOAD_U16]
            .get(bytes as usize - 1)
            .filter(|&&op| self.target.supports(op) && align >= bytes);
        if !(is_aligned && (skew == 0 || skew + bytes <= 4)) && narrow.is_none() {
            return false;
        }
        // The hardware aligns each part of the address by itself.
        let can_split = |[_, index]: &[Value; 2]| {
            (offset == 0 || self.target.has(Feature::SmemBothOffsets))
                && self.known(*index).trailing_zeros() >= 2
        };
        let (base, index, offset) = match self.uniform_base(rest).filter(can_split) {
            _ if align >= 4 && offset % 4 != 0 => (pointer, None, 0),
            Some([base, index]) if bytes <= 4 || self.target.has(Feature::SmemBothOffsets) => {
                (base, Some(self.word(index)), offset as u32)
            }
            _ => (rest, None, offset as u32),
        };
        // A kernel's hidden arguments follow the others, and need no pointer of their own.
        let hidden_start =
            self.abi.kernel.as_ref().map(|layout| layout.hidden_start).filter(|&start| {
                self.function.op(base) == ir::Op::Intrinsic(Intrinsic::ImplicitArgPtr)
                    && i64::from(start + offset) <= largest
            });
        let base = if hidden_start.is_some() { self.inputs.kernarg } else { self.pair(base) };
        let offset = offset + hidden_start.unwrap_or(0);
        let base = self.pair_in_file(base, File::Scalar);
        let address = ScalarAddress {
            base: &base,
            index: index.map(|word| self.in_file(word, File::Scalar)),
            offset,
        };
        let memory = self.memory_of(inst, false);
        if let Some(&op) = narrow {
            let word = self.scalar_instruction(op, 1, address, memory)[0];
            self.define_field(inst, Field { word, byte: 0, upper: Upper::Zeros });
            return true;
        }
        let words = self.scalar_words(
            ScalarAddress { offset: offset - skew, ..address },
            bytes.div_ceil(4),
            memory,
        );
        match skew {
            0 => self.define(inst, &words),
            _ if self.function.ty(inst).is_vector() => {
                let word = self.lowered(Field::at(words[0], skew));
                self.define(inst, &[word]);
            }
            _ => self.define_field(inst, Field::at(words[0], skew)),
        }
        true
    }

    fn is_dword_aligned(&self, pointer: Value) -> bool {
        use wavesmith_ir::Intrinsic::*;
        use wavesmith_ir::Op::{Intrinsic, Param, PtrAdd};
        let node = &self.function[pointer];
        match node.op {
            Param => self.function.params[node.imm as usize].align >= 4,
            Intrinsic(KernargPtr | ImplicitArgPtr | DispatchPtr | QueuePtr) => true,
            PtrAdd => {
                let [base, index] = self.args(pointer);
                self.known(index).trailing_zeros() + node.imm.trailing_zeros() >= 2
                    && self.function.op(base) != PtrAdd
                    && self.is_dword_aligned(base)
            }
            _ => false,
        }
    }

    fn scalar_words(&mut self, mut address: ScalarAddress, dwords: u32, memory: Memory) -> Words {
        let mut words = Words::new();
        while let Some(&(count, plain, buffer)) = WIDTHS
            .iter()
            .find(|row| row.0 <= dwords - words.len() as u32 && self.target.supports(row.1))
        {
            let op = if address.base.len() == 4 { buffer } else { plain };
            words.extend(self.scalar_instruction(op, count, address, memory));
            address.offset += 4 * count;
        }
        words
    }

    fn scalar_instruction(
        &mut self,
        op: Op,
        dwords: u32,
        address: ScalarAddress,
        memory: Memory,
    ) -> Words {
        let sources = [
            (Slot::Src(slot::BASE as u8), address.base),
            (Slot::Src(slot::SOFFSET as u8), address.index.as_slice()),
        ];
        let template = Inst { offset: address.offset as i32, ..Inst::bare(op) };
        let (id, words) = self.assemble(template, (dwords as usize, File::Scalar), &sources, None);
        self.ssa.insts[id].memory = memory;
        self.append(id, Marks::empty());
        words
    }

    /// Dwords of memory that never changes, such as the kernel's arguments.
    pub(super) fn load_constants(&mut self, mut base: Pair, mut offset: u32, dwords: u32) -> Words {
        if i64::from(offset + 4 * dwords)
            > (*self.target.offset_range(OffsetKind::Smem).end()).into()
        {
            base = self.add64(base, constant_pair(std::mem::take(&mut offset).into()));
        }
        let base = self.pair_in_file(base, File::Scalar);
        self.scalar_words(
            ScalarAddress { base: &base, index: None, offset },
            dwords,
            Memory::default(),
        )
    }

    /// `llvm.amdgcn.s.buffer.load` of whole dwords, at a uniform offset.
    pub(super) fn load_scalar_buffer(&mut self, inst: Value, resource: Value, offset: Word) {
        let base = self.value_in_file(resource, File::Scalar);
        let mut words = Words::new();
        let mut left = self.function.ty(inst).dwords();
        while left > 0 {
            let count = (1 << left.ilog2()).min(16);
            let index = self.add(offset, Word::Const(4 * words.len() as u32));
            let index = Some(self.in_file(index, File::Scalar));
            words.extend(self.scalar_words(
                ScalarAddress { base: &base, index, offset: 0 },
                count,
                Memory::default(),
            ));
            left -= count;
        }
        self.define(inst, &words);
    }
}
