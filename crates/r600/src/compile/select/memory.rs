//! Loads and stores.
//!
//! Global memory is read by vertex fetches and written in whole dwords. LDS is reached by ALU
//! instructions. A private array is a run of registers in one channel.

use wavesmith_ir::analysis::{Location, constant_step, underlying_object};
use wavesmith_ir::{AddressSpace, Block, Flags, Op, Value};

use super::{Result, Selector, UNDEFINED, Words};
use crate::Generation;
use crate::abi::buffer;
use crate::compile::allocate::REGISTERS;
use crate::compile::code::{Element, Kind, Operand, Order};
use crate::compile::describe::ARGUMENTS;
use crate::isa::Opcode::*;
use crate::isa::{Rat, Vertex, flow, format, rat};

/// The address spaces of the sixteen constant buffers.
const CONSTANT_BUFFERS: std::ops::Range<u8> = 8..24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Memory {
    /// Fetched from that buffer.
    Buffer(u32),
    Constants {
        bank: u32,
    },
    Local,
    Private {
        channel: u8,
    },
}

/// One access of the hardware: a part of an IR access.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pointer: Value,
    offset: u32,
    bytes: u32,
    /// Whether `pointer` is a multiple of four.
    is_aligned: bool,
}

impl Piece {
    pub fn dword(pointer: Value) -> Self {
        Self { pointer, offset: 0, bytes: 4, is_aligned: true }
    }
}

/// Splits an access into parts of at most `most` bytes, each a power of two.
fn pieces(pointer: Value, total: u32, align: u32, most: u32) -> impl Iterator<Item = Piece> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let bytes =
            1 << (total - offset).min(if align < 4 { align } else { most }).checked_ilog2()?;
        offset += bytes;
        Some(Piece { pointer, offset: offset - bytes, bytes, is_aligned: align >= 4 })
    })
}

impl Selector<'_> {
    /// Spreads the slots over the four channels, if it is known which slot each access is to.
    pub(super) fn place_slots(&mut self) -> Result {
        let function = self.function;
        let slots: Vec<Value> = function.blocks[Block::ENTRY]
            .insts
            .iter()
            .copied()
            .filter(|&inst| function.op(inst) == Op::Alloca)
            .collect();
        if slots.is_empty() {
            return Ok(());
        }
        let accesses =
            function.insts().filter(|&inst| matches!(function.op(inst), Op::Load | Op::Store));
        let mut pointers = accesses
            .map(|inst| function.arg(inst, 0))
            .filter(|&pointer| function.ty(pointer).address_space() == Some(AddressSpace::PRIVATE));
        let are_apart = pointers.all(|pointer| {
            underlying_object(function, pointer).is_some_and(|slot| function.op(slot) == Op::Alloca)
        });
        let first = self.inputs.len() as u8;
        self.build.code.arrays = [(); 4].map(|()| first..first);
        for slot in slots {
            let arrays = &mut self.build.code.arrays;
            let channel = (0..if are_apart { 4 } else { 1 })
                .rev()
                .min_by_key(|&channel| arrays[channel].end)
                .unwrap_or(0);
            let ((size, align), start) = (function[slot].slot(), u32::from(arrays[channel].end));
            let start = start.next_multiple_of(align.div_ceil(4).clamp(1, 4));
            if start + size.div_ceil(4) > REGISTERS as u32 {
                self.line = function[slot].line;
                return Err(format!(
                    "private arrays live in the {REGISTERS} registers, and this one of {size} bytes does not fit"
                ));
            }
            arrays[channel].end = (start + size.div_ceil(4)) as u8;
            self.slot_channels.insert(slot, channel as u8);
            self.define(slot, &[(4 * start).into()]);
        }
        Ok(())
    }

    pub(super) fn memory_of(&self, pointer: Value) -> Result<Memory> {
        let function = self.function;
        let space = function.ty(pointer).address_space().unwrap_or(AddressSpace::FLAT);
        let object = || underlying_object(function, pointer);
        Ok(match space {
            AddressSpace::PRIVATE => Memory::Private {
                channel: object()
                    .and_then(|slot| self.slot_channels.get(&slot).copied())
                    .unwrap_or(0),
            },
            AddressSpace(number) if CONSTANT_BUFFERS.contains(&number) => {
                Memory::Constants { bank: (number - CONSTANT_BUFFERS.start).into() }
            }
            _ if !function.is_kernel() => {
                return Err(format!("a shader cannot reach address space {}", space.0));
            }
            ARGUMENTS => Memory::Constants { bank: 0 },
            AddressSpace::LOCAL => Memory::Local,
            AddressSpace::GLOBAL | AddressSpace::CONSTANT => self.origin_of(pointer)?,
            _ => return Err(format!("the R600 family has no address space {}", space.0)),
        })
    }

    /// Of a pointer that comes from memory or an integer, and so cannot be traced further.
    fn may_hide_constant_variable(&self, pointer: Value) -> bool {
        let function = self.function;
        let is_constant =
            |value| function.ty(value).address_space() == Some(AddressSpace::CONSTANT);
        let mut values = (0..function.value_count()).map(cranelift_entity::EntityRef::new);
        let search = || values.any(|value| function.op(value) == Op::Address && is_constant(value));
        is_constant(pointer) && *self.names_constant_variable.get_or_init(search)
    }

    /// Constant variables, arguments and buffers are fetched apart, so a pointer must be to one kind.
    fn origin_of(&self, pointer: Value) -> Result<Memory> {
        const MAX_SOURCES: usize = 64;
        const EITHER_KIND: &str = "this pointer may be to a buffer or to a constant variable, which the R600 family reads apart";
        let function = self.function;
        let (mut seen, mut next, mut found) =
            (smallvec::SmallVec::<[Value; 8]>::from_elem(pointer, 1), 0, None);
        while let Some(&value) = seen.get(next).filter(|_| next < MAX_SOURCES) {
            next += 1;
            let (args, node) = (function.args(value), function[value]);
            let (sources, memory) = match node.op {
                Op::PtrAdd | Op::AddrSpaceCast | Op::Freeze => (&args[..1], None),
                Op::Select => (&args[1..], None),
                Op::Phi | Op::Undef | Op::Const => (args, None),
                Op::Address => (args, Some(Memory::Buffer(buffer::TEXT))),
                Op::Param if function.params[node.imm as usize].by_ref.is_some() => {
                    (args, Some(Memory::Constants { bank: 0 }))
                }
                op if op != Op::Param && self.may_hide_constant_variable(value) => {
                    return Err(EITHER_KIND.into());
                }
                _ => (&args[..0], Some(Memory::Buffer(buffer::GLOBAL))),
            };
            if memory.is_some() && found.is_some() && memory != found {
                return Err(EITHER_KIND.into());
            }
            found = found.or(memory);
            sources.iter().for_each(|&source| {
                if !seen.contains(&source) {
                    seen.push(source)
                }
            });
        }
        Ok(found.unwrap_or(Memory::Buffer(buffer::GLOBAL)))
    }

    pub(super) fn byte_address(&mut self, piece: Piece) -> Result<Operand> {
        let base = self.word(piece.pointer)?;
        Ok(self.build.alu(AddInt, &[base, piece.offset.into()]))
    }

    /// The number of the dword that holds a piece, and the piece's first bit in it.
    pub(super) fn dword_address(&mut self, piece: Piece) -> Result<(Operand, Operand)> {
        if !piece.is_aligned {
            let address = self.byte_address(piece)?;
            // Shifts and fields read only five bits of their place.
            return Ok((
                self.build.alu(LShr, &[address, 2.into()]),
                self.build.alu(LShl, &[address, 3.into()]),
            ));
        }
        // The parts of an address are shifted apart, so none may have wrapped below zero. A private
        // one may: it is small, and so keeps its sign.
        let is_private =
            self.function.ty(piece.pointer).address_space() == Some(AddressSpace::PRIVATE);
        let shift = if is_private { AShr } else { LShr };
        let splits = |pointer: Value| {
            let node = &self.function[pointer];
            node.op == Op::PtrAdd && (is_private || node.flags.contains(Flags::IN_BOUNDS))
        };
        let (mut base, mut offset) = (piece.pointer, 0i64);
        while splits(base)
            && let Some(step) = constant_step(self.function, base).filter(|step| step % 4 == 0)
        {
            (base, offset) = (self.function.arg(base, 0), offset.wrapping_add(step));
        }
        let node = self.function[base];
        let index = if splits(base)
            && node.imm.is_multiple_of(4)
            && node.flags.contains(Flags::IN_BOUNDS)
        {
            let start = self.arg(base, 0)?;
            let start = self.build.alu(shift, &[start, 2.into()]);
            self.add_scaled(start, base, (node.imm as i64 / 4) as u32)?
        } else {
            let start = self.word(base)?;
            self.build.alu(shift, &[start, 2.into()])
        };
        let dwords = (offset / 4) as u32;
        Ok((
            self.build.alu(AddInt, &[index, dwords.wrapping_add(piece.offset / 4).into()]),
            (8 * (piece.offset % 4)).into(),
        ))
    }

    pub(super) fn location(&mut self, inst: Value) -> u32 {
        self.build.code.locations.push(Location::of(self.function, inst));
        self.build.code.locations.len() as u32 - 1
    }

    pub(super) fn load(&mut self, inst: Value) -> Result<Words> {
        let (node, pointer) = (self.function[inst], self.function.arg(inst, 0));
        let (memory, access) = (self.memory_of(pointer)?, node.access());
        let is_fixed = access.invariant
            || self.function.ty(pointer).address_space() != Some(AddressSpace::GLOBAL);
        let order = match () {
            _ if is_fixed => Order::None,
            _ if access.unclobbered => Order::ReadsUnwritten,
            _ => Order::ReadsGlobal(self.location(inst)),
        };
        let (mut words, mut parts) = (Words::new(), Words::new());
        let part_bytes = access.align().min(2);
        for piece in pieces(
            pointer,
            node.ty.bytes(),
            access.align(),
            if matches!(memory, Memory::Buffer(_)) { 16 } else { 4 },
        ) {
            let read = match memory {
                Memory::Buffer(number) => {
                    let address = self.byte_address(piece)?;
                    self.fetch(number, address, piece.bytes, order)
                }
                _ => Words::from_elem(self.read_word(memory, piece)?, 1),
            };
            if piece.bytes >= 4 { words.extend(read) } else { parts.extend(read) }
        }
        words.extend(
            parts
                .chunks(4 / part_bytes as usize)
                .map(|parts| self.build.pack(parts, 8 * part_bytes)),
        );
        Ok(words)
    }

    fn read_word(&mut self, memory: Memory, piece: Piece) -> Result<Operand> {
        if memory == Memory::Local {
            let (address, result) = (self.byte_address(piece)?, self.build.code.new_reg());
            let op = [LdsReadUbyte, LdsReadUshort, LdsRead][piece.bytes.ilog2() as usize];
            self.build.effect(Kind::Alu(op), Order::Local, &[result], &[address]);
            self.build.set_width(result, 8 * piece.bytes);
            return Ok(result.into());
        }
        let (index, shift) = self.dword_address(piece)?;
        let word = match (memory, index.bits()) {
            (Memory::Private { channel }, _) => self.read_array(channel, index),
            (Memory::Constants { bank }, Some(dword)) => self.build.constant(bank, dword)?,
            (Memory::Constants { bank }, None) if !self.function.is_kernel() => {
                self.fetch_constant(bank, piece)?
            }
            (Memory::Constants { bank: 0 }, None) => {
                let address = self.byte_address(piece)?;
                return Ok(self.fetch(buffer::ARGUMENTS, address, piece.bytes, Order::None)[0]);
            }
            _ => return Err("a kernel can index only constant buffer 0 by a variable".into()),
        };
        Ok(self.build.alu(LShr, &[word, shift]))
    }

    fn vertex(&self, buffer: u32, format: u32) -> Vertex {
        let prefetches = u32::from(self.generation != Generation::Cayman);
        let prefetch = prefetches * format::bytes(format).unwrap_or_default();
        Vertex {
            indexing: 2,
            buffer,
            format,
            prefetch,
            prefetches,
            number_format: 1,
            ..Vertex::default()
        }
    }

    pub(super) fn fetch(
        &mut self,
        buffer: u32,
        address: Operand,
        bytes: u32,
        order: Order,
    ) -> Words {
        use format::{BYTE, DWORD, FOUR_DWORDS, SHORT, TWO_DWORDS};
        let (base, offset) = Some(self.build.split_sum(address))
            .filter(|(_, offset)| *offset < 1 << 16)
            .unwrap_or((address, 0));
        let base = self.build.in_register(base);
        let format = [BYTE, SHORT, DWORD, TWO_DWORDS, FOUR_DWORDS][bytes.ilog2() as usize];
        let code = &mut self.build.code;
        let results = if bytes > 4 {
            code.new_tuple(bytes as usize / 4, None)
        } else {
            smallvec::smallvec![code.new_reg()]
        };
        self.build.set_width(results[0], 8 * bytes);
        self.build.effect(
            Kind::Fetch(Vertex { offset, ..self.vertex(buffer, format) }),
            order,
            &results,
            &[base],
        );
        results.into_iter().map(Operand::from).collect()
    }

    /// A shader's constant buffers are fetched by the register, and the channel is picked afterwards.
    fn fetch_constant(&mut self, bank: u32, piece: Piece) -> Result<Operand> {
        let (dword, _) = self.dword_address(piece)?;
        let (base, offset) = self.build.split_sum(dword);
        let is_whole = matches!(self.build.expression(base), Some((LShl, [_, amount, _])) if amount.bits() >= Some(2));
        let index =
            if is_whole { self.build.alu(AddInt, &[base, (offset & !3).into()]) } else { dword };
        let index = self.build.alu(LShr, &[index, 2.into()]);
        let vertex = Vertex {
            number_format: 2,
            signed: 1,
            no_zero_clamp: 1,
            ..self.vertex(bank, format::FOUR_FLOATS)
        };
        let channels = self.build.shared_fetch(vertex, index);
        if is_whole {
            return Ok(channels[offset as usize % 4]);
        }
        let [odd, high] = [1, 2].map(|bit| self.build.alu(And, &[dword, bit.into()]));
        let halves =
            [0, 2].map(|at| self.build.alu(CndEInt, &[odd, channels[at], channels[at + 1]]));
        Ok(self.build.alu(CndEInt, &[high, halves[0], halves[1]]))
    }

    /// The element that a constant part of the index names, and the rest of the index.
    fn element(&self, channel: u8, index: Operand) -> (Element, Words) {
        let array = &self.build.code.arrays[usize::from(channel)];
        let (rest, register) = self.build.split_sum(index);
        let (register, rest) = match index.bits() {
            // An access out of bounds is undefined, but may be in code that never runs.
            Some(register) => (register.min(array.end.saturating_sub(1).into()), None),
            None if register < array.end.into() => (register, Some(rest)),
            None => (0, Some(index)),
        };
        (Element { register: register as u8, channel }, rest.into_iter().collect())
    }

    fn read_array(&mut self, channel: u8, index: Operand) -> Operand {
        let ((element, args), result) = (self.element(channel, index), self.build.code.new_reg());
        self.build.effect(Kind::ReadArray(element), Order::ReadsPrivate, &[result], &args);
        result.into()
    }

    pub(super) fn store(&mut self, inst: Value) -> Result {
        let (pointer, value) = (self.function.arg(inst, 0), self.function.arg(inst, 1));
        let (memory, words) = (self.memory_of(pointer)?, self.words(value)?);
        let most = if matches!(memory, Memory::Buffer(_)) { 16 } else { 4 };
        for piece in pieces(
            pointer,
            self.function.ty(value).bytes(),
            self.function[inst].access().align(),
            most,
        ) {
            let mut data = Words::from_slice(
                &words[piece.offset as usize / 4..][..piece.bytes.div_ceil(4) as usize],
            );
            if piece.bytes < 4 {
                data[0] = self.build.alu(LShr, &[data[0], (8 * (piece.offset % 4)).into()]);
            }
            match memory {
                Memory::Buffer(buffer::GLOBAL) => self.write_global(inst, piece, &data)?,
                Memory::Private { channel } => self.write_array(channel, piece, data[0])?,
                Memory::Local => {
                    let (op, address) = (
                        [LdsWriteByte, LdsWriteShort, LdsWrite][piece.bytes.ilog2() as usize],
                        self.byte_address(piece)?,
                    );
                    self.build.effect(Kind::Alu(op), Order::Local, &[], &[address, data[0]]);
                }
                _ => return Err("this store is to constant memory".into()),
            }
        }
        Ok(())
    }

    fn write_array(&mut self, channel: u8, piece: Piece, mut word: Operand) -> Result {
        let (index, shift) = self.dword_address(piece)?;
        if piece.bytes < 4 {
            let [mask, moved] =
                [low_bytes(piece), word].map(|bits| self.build.alu(LShl, &[bits, shift]));
            let old = self.read_array(channel, index);
            word = self.build.alu(Blend, &[mask, moved, old]);
        }
        let (element, mut args) = self.element(channel, index);
        args.insert(0, word);
        self.build.effect(Kind::WriteArray(element), Order::WritesPrivate, &[], &args);
        Ok(())
    }

    fn write_global(&mut self, inst: Value, piece: Piece, data: &[Operand]) -> Result {
        let (index, shift) = self.dword_address(piece)?;
        if piece.bytes < 4 {
            let bits = self.build.alu(And, &[data[0], low_bytes(piece)]);
            let [mask, bits] =
                [low_bytes(piece), bits].map(|bits| self.build.alu(LShl, &[bits, shift]));
            self.write_rat(
                inst,
                Rat { op: flow::RAT, operation: rat::MASK_OR, mask: 15, ..Rat::default() },
                &[bits, UNDEFINED, UNDEFINED, mask],
                index,
            );
        } else {
            let operation = if self.generation == Generation::Cayman {
                rat::STORE_DWORD
            } else {
                rat::STORE_RAW
            };
            self.write_rat(
                inst,
                Rat {
                    op: flow::RAT_CACHELESS,
                    operation,
                    mask: (1 << data.len()) - 1,
                    ..Rat::default()
                },
                data,
                index,
            );
        }
        Ok(())
    }

    pub(super) fn write_rat(&mut self, inst: Value, rat: Rat, data: &[Operand], index: Operand) {
        let mut args = [UNDEFINED, UNDEFINED, UNDEFINED, UNDEFINED, index];
        args[..data.len()].copy_from_slice(data);
        let order = Order::WritesGlobal(self.location(inst));
        let indexing = if rat.marked != 0 { rat::INDEXED_AND_ACKNOWLEDGED } else { rat::INDEXED };
        self.build.effect(Kind::Rat(Rat { indexing, barrier: 1, ..rat }), order, &[], &args);
    }
}

fn low_bytes(piece: Piece) -> Operand {
    ((1 << (8 * piece.bytes)) - 1).into()
}
