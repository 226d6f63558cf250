//! Recovers a program from machine code, by following its control flow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use wavesmith_isa::{Class, Inst, Op, Operand, Reg, Target};

use crate::program::{BlockId, Entry, Instruction, Marks, Program, Reference};

/// Room is made for so many instructions at most before they are seen, as much may be data.
const MOST_RESERVED: usize = 1 << 16;

/// Machine code to decode. Every offset counts bytes from the start of `section`.
pub struct Routine<'a> {
    pub section: &'a [u8],
    pub range: Range<u32>,
    /// If this is not given, code that returns is a function and the rest is a kernel.
    pub entry: Option<Entry>,
    /// Further offsets to decode from, though nothing is seen to jump there.
    pub roots: &'a [u32],
    /// Further offsets at which to start a block.
    pub labels: &'a [u32],
    /// The ascending offsets of the fields that a linker has still to fill in.
    pub relocated: &'a [u32],
    /// The ascending offsets at which routines start.
    pub neighbours: &'a [u32],
}

/// An address that code makes from the result of `s_getpc_b64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PcRelative {
    /// The offset of the `s_getpc_b64`.
    pub get_pc: u32,
    /// The offsets of the instructions that add the low and the high half of a distance, if the
    /// code follows that idiom with constants or symbols.
    pub adds: Option<[u32; 2]>,
    /// The offset that results, which may lie outside the section. A symbol's is not known.
    pub target: Option<i64>,
}

/// A program whose origins are offsets.
pub struct Decoded {
    pub program: Program,
    pub pc_relative: Vec<PcRelative>,
}

/// Bytes that are no instruction become one with [`Marks::UNDECODED`]. A jump whose target is not
/// an instruction of the routine gets no [`Reference`].
pub fn decode(target: Target, routine: &Routine) -> Decoded {
    let words = routine.range.len().div_ceil(4);
    let mut decoder = Decoder {
        target,
        routine,
        words: vec![Word::Unseen; words],
        pending: BinaryHeap::from([Reverse(routine.range.start)]),
        instructions: Vec::with_capacity(words.min(MOST_RESERVED)),
        is_in_order: true,
        jump_origins: Vec::new(),
        pc_relative: Vec::new(),
        values: Vec::new(),
    };
    let mut roots = routine.roots.iter().copied();
    while let Some(start) = decoder.pending.pop().map(|next| next.0).or_else(|| roots.next()) {
        decoder.trace(start);
    }
    decoder.into_program()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Word {
    Unseen,
    Start,
    Inside,
}

/// What an SGPR is known to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    Constant(u32),
    /// Half of the address with this index in `pc_relative`.
    Address {
        index: usize,
        high: bool,
    },
}

struct Decoder<'a> {
    target: Target,
    routine: &'a Routine<'a>,
    words: Vec<Word>,
    pending: BinaryHeap<Reverse<u32>>,
    /// Until the blocks are known, a branch's `BlockId` is the offset of its target.
    instructions: Vec<Instruction>,
    is_in_order: bool,
    jump_origins: Vec<u32>,
    pc_relative: Vec<PcRelative>,
    /// Tracked from an `s_getpc_b64` until the next jump.
    values: Vec<(u16, Value)>,
}

impl Decoder<'_> {
    fn word(&self, offset: u32) -> Option<usize> {
        let inside =
            offset.checked_sub(self.routine.range.start).filter(|inside| inside % 4 == 0)?;
        Some(inside as usize / 4).filter(|&word| word < self.words.len())
    }

    /// A fragment may end in a label, with nothing after it.
    fn is_end(&self, offset: u32) -> bool {
        offset == self.routine.range.end && offset as usize == self.routine.section.len()
    }

    /// Decodes from `offset` until control stops falling through.
    fn trace(&mut self, mut offset: u32) {
        self.values.clear();
        while let Some(word) = self.word(offset).filter(|&word| self.words[word] != Word::Start) {
            self.is_in_order &= self.instructions.last().is_none_or(|last| last.origin < offset);
            let bytes = &self.routine.section[offset as usize..self.routine.range.end as usize];
            let (last, unknown) = (self.instructions.len(), Inst::bare(Op::S_NOP));
            self.instructions.push(Instruction::new(unknown, offset));
            let inst = &mut self.instructions[last].inst;
            let decoded = inst.decode_in_place(bytes, self.target);
            let op = inst.op;
            let Some(size) = decoded.ok().filter(|size| self.claim(word..word + size / 4)) else {
                self.instructions.pop();
                if self.claim(word..word + 1) {
                    self.instructions
                        .push(Instruction::new(unknown, offset).marked(Marks::UNDECODED));
                }
                return;
            };
            let bytes = offset..offset + size as u32;
            offset = bytes.end;
            if op.is(Class::BRANCH | Class::INDIRECT | Class::END) {
                if !self.jump(self.instructions[last].inst, bytes) {
                    return;
                }
            } else if !self.values.is_empty() || op == Op::S_GETPC_B64 {
                self.evaluate(self.instructions[last].inst, bytes);
            }
        }
    }

    /// Gives these words to one instruction, unless another has any of them.
    #[inline]
    fn claim(&mut self, words: Range<usize>) -> bool {
        // Most instructions have one or two, and the ends cover those with no loop.
        let (first, last) = (words.start, words.end - 1);
        if self.words[first] != Word::Unseen || self.words[last] != Word::Unseen {
            return false;
        }
        if last > first + 1 {
            let middle = &mut self.words[first + 1..last];
            if middle.iter().any(|&word| word != Word::Unseen) {
                return false;
            }
            middle.fill(Word::Inside);
        }
        self.words[last] = Word::Inside;
        self.words[first] = Word::Start;
        true
    }

    fn is_relocated(&self, bytes: &Range<u32>) -> bool {
        let next = self.routine.relocated.partition_point(|&field| field < bytes.start);
        self.routine.relocated.get(next).is_some_and(|field| bytes.contains(field))
    }

    /// Follows the jump just decoded, and returns whether control can also go on after it.
    fn jump(&mut self, inst: Inst, bytes: Range<u32>) -> bool {
        self.jump_origins.push(bytes.start);
        let address = match inst.src[0].reg().and_then(|reg| self.value(reg.index)) {
            Some(Value::Address { index, .. }) => Some(self.pc_relative[index]),
            _ => None,
        };
        let (destination, is_symbolic) = match (inst.op, address) {
            (op, _) if op.is(Class::BRANCH) && self.is_relocated(&bytes) => (None, true),
            (op, _) if op.is(Class::BRANCH) => {
                (Some(i64::from(bytes.start) + inst.branch_distance()), false)
            }
            (Op::S_ADD_PC_I64, _) => {
                let distance = inst.src_constant(0).map(|bits| match inst.src[0] {
                    Operand::Literal(low) => i64::from(low as i32),
                    _ => bits as i64,
                });
                (
                    distance.and_then(|distance| distance.checked_add(bytes.end.into())),
                    self.is_relocated(&bytes),
                )
            }
            (_, Some(PcRelative { adds: Some(_), target: None, .. })) => (None, true),
            (_, address) => (address.and_then(|address| address.target), false),
        };
        let destination =
            destination.filter(|_| !is_symbolic).and_then(|it| u32::try_from(it).ok());
        let is_routine = |offset: &u32| self.routine.neighbours.binary_search(offset).is_ok();
        let is_call = inst.op.is(Class::CALL);
        let inside =
            destination.filter(|&offset| self.word(offset).is_some() || self.is_end(offset));
        let last = self.instructions.len() - 1;
        match inside
            .filter(|offset| !(inst.op.is(Class::INDIRECT | Class::CALL) && is_routine(offset)))
        {
            Some(offset) => {
                self.pending.push(Reverse(offset));
                self.instructions[last].reference = Reference::Block(BlockId(offset));
            }
            None if !is_call && (is_symbolic || destination.as_ref().is_some_and(is_routine)) => {
                self.instructions[last].marks |= Marks::TAIL_CALL;
            }
            None => {}
        }
        self.values.clear();
        is_call || inst.op.is(Class::CONDITIONAL)
    }

    fn value(&self, register: u16) -> Option<Value> {
        self.values.iter().find(|(known, _)| *known == register).map(|&(_, value)| value)
    }

    fn operand(&self, operand: Operand) -> Option<Value> {
        match operand {
            Operand::Reg(reg) => self.value(reg.index),
            _ => operand
                .constant_bits(wavesmith_isa::Type::I32)
                .map(|bits| Value::Constant(bits as u32)),
        }
    }

    /// Follows the scalar arithmetic that compilers and kernel generators do on the program counter.
    fn evaluate(&mut self, inst: Inst, bytes: Range<u32>) {
        let result = inst.dst[0].reg().filter(|_| inst.op.is(Class::SALU));
        let known = result.and_then(|result| Some((result, self.result(&inst, &bytes)?)));
        for written in inst.writes(self.target) {
            self.values.retain(|(register, _)| !written.overlaps(Reg::new(*register, 1)));
        }
        if let Some((result, value)) = known {
            self.values.push((result.index, value));
            if let (2, Value::Address { index, .. }) = (result.count, value) {
                self.values.push((result.index + 1, Value::Address { index, high: true }));
            }
        }
    }

    fn result(&mut self, inst: &Inst, bytes: &Range<u32>) -> Option<Value> {
        use Value::{Address, Constant};
        let is_symbolic = self.is_relocated(bytes);
        let sources = [self.operand(inst.src[0]), self.operand(inst.src[1])];
        match (inst.op, sources) {
            (Op::S_GETPC_B64, _) => {
                let target = Some(bytes.end.into());
                self.pc_relative.push(PcRelative { get_pc: bytes.start, adds: None, target });
                Some(Address { index: self.pc_relative.len() - 1, high: false })
            }
            (Op::S_SEXT_I32_I16, [Some(high @ Address { high: true, .. }), _]) => Some(high),
            (Op::S_ADD_NC_U64, [Some(Address { index, high: false }), _]) => {
                let distance = inst.src_constant(1)?;
                let address = &mut self.pc_relative[index];
                address.target = address
                    .target
                    .filter(|_| !is_symbolic)
                    .map(|it| it.wrapping_add(distance as i64));
                address.adds = is_symbolic.then_some([bytes.start; 2]);
                sources[0]
            }
            (op, [Some(Address { index, high }), Some(Constant(amount))]) => {
                let amount = i64::from(amount) << if high { 32 } else { 0 };
                let distance = match (op, high) {
                    (Op::S_ADD_U32, false) | (Op::S_ADDC_U32, true) => amount,
                    (Op::S_SUB_U32, false) | (Op::S_SUBB_U32, true) => amount.wrapping_neg(),
                    _ => return None,
                };
                let address = &mut self.pc_relative[index];
                address.target =
                    address.target.filter(|_| !is_symbolic).map(|it| it.wrapping_add(distance));
                let is_plain =
                    matches!(op, Op::S_ADD_U32 | Op::S_ADDC_U32) && inst.src[1].reg().is_none();
                address.adds = match (high, address.adds) {
                    (false, None) if is_plain => Some([bytes.start; 2]),
                    (true, Some([low, same])) if is_plain && low == same => {
                        Some([low, bytes.start])
                    }
                    _ => None,
                };
                sources[0]
            }
            _ if is_symbolic => None,
            (Op::S_MOV_B32, [Some(Constant(value)), _]) => Some(Constant(value)),
            (Op::S_ABS_I32, [Some(Constant(value)), _]) => {
                Some(Constant((value as i32).unsigned_abs()))
            }
            (Op::S_ADD_I32 | Op::S_ADD_U32, [Some(Constant(a)), Some(Constant(b))]) => {
                Some(Constant(a.wrapping_add(b)))
            }
            _ => None,
        }
    }

    fn into_program(mut self) -> Decoded {
        if !self.is_in_order {
            self.instructions.sort_by_cached_key(|instruction| instruction.origin);
        }
        let mut instructions = std::mem::take(&mut self.instructions);
        let mut jumps = Jumps::default();
        for &origin in &self.jump_origins {
            let index = instructions.partition_point(|it| it.origin < origin);
            jumps.note(index, &mut instructions[index], |offset| {
                self.is_end(offset)
                    || self.word(offset).is_some_and(|word| self.words[word] == Word::Start)
            });
        }
        let mut labels = jumps.targets;
        labels.extend(self.routine.labels.iter().chain([&self.routine.range.start]));
        labels.sort_unstable();
        labels.dedup();
        let index_of = |offset: &u32| instructions.partition_point(|it| it.origin < *offset) as u32;
        let block_starts = labels.iter().map(index_of).collect();
        for index in jumps.branches {
            if let Reference::Block(block) = &mut instructions[index].reference {
                block.0 = labels.partition_point(|&label| label < block.0) as u32;
            }
        }
        let inferred = if jumps.returns { Entry::Function } else { Entry::Kernel };
        let entry = self.routine.entry.unwrap_or(inferred);
        let program = Program { entry, max_group_size: None, instructions, block_starts };
        Decoded { program, pc_relative: self.pc_relative }
    }
}

#[derive(Default)]
struct Jumps {
    branches: Vec<usize>,
    targets: Vec<u32>,
    returns: bool,
}

impl Jumps {
    fn note(&mut self, index: usize, jump: &mut Instruction, is_label: impl Fn(u32) -> bool) {
        match jump.target() {
            Some(BlockId(offset)) if is_label(offset) => {
                self.branches.push(index);
                self.targets.push(offset);
            }
            Some(_) => jump.reference = Reference::None,
            None => self.returns |= jump.inst.op == Op::S_SETPC_B64,
        }
    }
}
