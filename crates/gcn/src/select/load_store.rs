//! Vector loads and stores of any size and alignment.

use wavesmith_ir::{self as ir, Type, Value};
use wavesmith_isa::Op::*;
use wavesmith_isa::{Feature, Generation, Op};

use super::Selector;
use super::address::{Addressed, Pointer, Route};
use super::halves::Partner;
use super::ordering::{CachePolicy, Direction};
use super::pack::Byte;
use super::word::{Field, Upper, Word, Words};
use crate::ssa::{File, InstId, Marks, Memory};

/// By route: 1, 2, 4, 8, 12 and 16 bytes; 1 and 2 sign-extended; 2 into the lower and the upper half.
const LOADS: [[Op; 10]; 5] = [
    [
        GLOBAL_LOAD_U8,
        GLOBAL_LOAD_U16,
        GLOBAL_LOAD_B32,
        GLOBAL_LOAD_B64,
        GLOBAL_LOAD_B96,
        GLOBAL_LOAD_B128,
        GLOBAL_LOAD_I8,
        GLOBAL_LOAD_I16,
        GLOBAL_LOAD_D16_B16,
        GLOBAL_LOAD_D16_HI_B16,
    ],
    [
        FLAT_LOAD_U8,
        FLAT_LOAD_U16,
        FLAT_LOAD_B32,
        FLAT_LOAD_B64,
        FLAT_LOAD_B96,
        FLAT_LOAD_B128,
        FLAT_LOAD_I8,
        FLAT_LOAD_I16,
        FLAT_LOAD_D16_B16,
        FLAT_LOAD_D16_HI_B16,
    ],
    [
        SCRATCH_LOAD_U8,
        SCRATCH_LOAD_U16,
        SCRATCH_LOAD_B32,
        SCRATCH_LOAD_B64,
        SCRATCH_LOAD_B96,
        SCRATCH_LOAD_B128,
        SCRATCH_LOAD_I8,
        SCRATCH_LOAD_I16,
        SCRATCH_LOAD_D16_B16,
        SCRATCH_LOAD_D16_HI_B16,
    ],
    [
        BUFFER_LOAD_U8,
        BUFFER_LOAD_U16,
        BUFFER_LOAD_B32,
        BUFFER_LOAD_B64,
        BUFFER_LOAD_B96,
        BUFFER_LOAD_B128,
        BUFFER_LOAD_I8,
        BUFFER_LOAD_I16,
        BUFFER_LOAD_D16_B16,
        BUFFER_LOAD_D16_HI_B16,
    ],
    [
        DS_LOAD_U8,
        DS_LOAD_U16,
        DS_LOAD_B32,
        DS_LOAD_B64,
        DS_LOAD_B96,
        DS_LOAD_B128,
        DS_LOAD_I8,
        DS_LOAD_I16,
        DS_LOAD_U16_D16,
        DS_LOAD_U16_D16_HI,
    ],
];
const SIGNED: usize = 6;
const LOAD_HALF: usize = 8;

/// By route: 1, 2, 4, 8, 12 and 16 bytes; 1 and 2 from the upper half.
const STORES: [[Op; 8]; 5] = [
    [
        GLOBAL_STORE_B8,
        GLOBAL_STORE_B16,
        GLOBAL_STORE_B32,
        GLOBAL_STORE_B64,
        GLOBAL_STORE_B96,
        GLOBAL_STORE_B128,
        GLOBAL_STORE_D16_HI_B8,
        GLOBAL_STORE_D16_HI_B16,
    ],
    [
        FLAT_STORE_B8,
        FLAT_STORE_B16,
        FLAT_STORE_B32,
        FLAT_STORE_B64,
        FLAT_STORE_B96,
        FLAT_STORE_B128,
        FLAT_STORE_D16_HI_B8,
        FLAT_STORE_D16_HI_B16,
    ],
    [
        SCRATCH_STORE_B8,
        SCRATCH_STORE_B16,
        SCRATCH_STORE_B32,
        SCRATCH_STORE_B64,
        SCRATCH_STORE_B96,
        SCRATCH_STORE_B128,
        SCRATCH_STORE_D16_HI_B8,
        SCRATCH_STORE_D16_HI_B16,
    ],
    [
        BUFFER_STORE_B8,
        BUFFER_STORE_B16,
        BUFFER_STORE_B32,
        BUFFER_STORE_B64,
        BUFFER_STORE_B96,
        BUFFER_STORE_B128,
        BUFFER_STORE_D16_HI_B8,
        BUFFER_STORE_D16_HI_B16,
    ],
    [
        DS_STORE_B8,
        DS_STORE_B16,
        DS_STORE_B32,
        DS_STORE_B64,
        DS_STORE_B96,
        DS_STORE_B128,
        DS_STORE_B8_D16_HI,
        DS_STORE_B16_D16_HI,
    ],
];
const STORE_HIGH: usize = 6;

fn size_column(bytes: u32) -> usize {
    (if bytes < 4 { bytes - 1 } else { bytes / 4 + 1 }) as usize
}

/// One load or store of the IR, which may take several instructions.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub pointer: Pointer,
    pub bytes: u32,
    pub align: u32,
    pub policy: CachePolicy,
    pub memory: Memory,
    pub marks: Marks,
}

/// What one instruction moves.
#[derive(Clone, Copy)]
struct Piece {
    start: u32,
    bytes: u32,
    /// It is an LDS access of two halves, each aligned to its own size.
    in_halves: bool,
}

impl Selector<'_> {
    fn transfer(&mut self, inst: Value, ty: Type, direction: Direction) -> Transfer {
        let access = self.function[inst].access();
        let pointer = self.pointer(self.function.arg(inst, 0));
        let writes = direction == Direction::Store;
        let kept = if writes { Marks::KEPT } else { Marks::empty() };
        Transfer {
            pointer,
            bytes: ty.bytes(),
            align: access.align(),
            policy: self.cache_policy(access, direction, pointer.route),
            memory: self.memory_of(inst, writes),
            marks: if access.is_plain() { kept } else { Marks::KEPT | Marks::ORDERED },
        }
    }

    pub(super) fn load(&mut self, inst: Value) {
        if self.load_scalar(inst) {
            return;
        }
        let access = self.function[inst].access();
        let transfer = self.transfer(inst, self.function.ty(inst), Direction::Load);
        self.ordered(access, Direction::Load, transfer.pointer.route, |this| {
            this.load_value(inst, &transfer)
        });
    }

    pub(super) fn store(&mut self, inst: Value) {
        let (access, value) = (self.function[inst].access(), self.function.arg(inst, 1));
        let transfer = self.transfer(inst, self.function.ty(value), Direction::Store);
        self.ordered(access, Direction::Store, transfer.pointer.route, |this| {
            this.store_value(value, &transfer)
        });
    }

    /// The most that one instruction can move from `start` on.
    fn piece(&self, transfer: &Transfer, start: u32) -> Piece {
        let Transfer { pointer, bytes, .. } = *transfer;
        let align = transfer.align.min(1 << start.trailing_zeros().min(4));
        let most = match pointer.route {
            Route::Lds if align < 4 && self.target.generation() >= Generation::Gfx9 => 4,
            Route::Lds if align >= 4 => 2 * align,
            Route::Lds => align,
            // gfx8 cannot reach unaligned LDS by a flat address either.
            Route::Flat
                if align < 16
                    && self.target.generation() < Generation::Gfx9
                    && transfer.memory.spaces & Memory::LOCAL != 0 =>
            {
                align
            }
            // Scratch memory interleaves the lanes dword by dword.
            _ if pointer.is_private && (align < 4 || pointer.route == Route::Buffer) => {
                align.min(4)
            }
            _ => 16,
        };
        let bytes = match (bytes - start).min(most).min(16) {
            3 => 2,
            12..16 if pointer.route == Route::Lds && align < 16 => 8,
            small @ ..4 => small,
            large => large & !3,
        };
        Piece { start, bytes, in_halves: pointer.route == Route::Lds && bytes > align.max(4) }
    }

    fn address_piece(&mut self, op: Op, transfer: &Transfer, piece: Piece) -> Addressed {
        let mut address = self.addressed(op, transfer.pointer, piece.start);
        if piece.in_halves {
            let (offset, unit) = (address.template.offset as u32, piece.bytes / 2);
            let mut first = offset / unit;
            if offset % unit != 0 || first >= u8::MAX.into() {
                let sum = self.add(Word::Temp(address.vector[0]), Word::Const(offset));
                (address.vector[0], first) = (self.in_file(sum, File::Vector), 0);
            }
            (address.template.offset, address.template.offset1) = (first as i32, first as u8 + 1);
        }
        transfer.policy.apply(&mut address.template);
        address
    }

    fn append_piece(&mut self, id: InstId, transfer: &Transfer, piece: Piece) {
        let Memory { offset, bytes, .. } = transfer.memory;
        let (offset, bytes) = (offset.wrapping_add(piece.start as i32), bytes.min(piece.bytes));
        self.ssa.insts[id].memory = Memory { offset, bytes, ..transfer.memory };
        self.append(id, transfer.marks);
    }

    fn load_piece(&mut self, op: Op, transfer: &Transfer, piece: Piece) -> (InstId, Words) {
        let address = self.address_piece(op, transfer, piece);
        let (id, words) = self.access(&address, [&[]; 2], piece.bytes.div_ceil(4) as usize);
        self.append_piece(id, transfer, piece);
        (id, words)
    }

    pub(super) fn load_value(&mut self, inst: Value, transfer: &Transfer) {
        let (piece, row) = (self.piece(transfer, 0), &LOADS[transfer.pointer.route as usize]);
        if piece.bytes > 2 || piece.bytes < transfer.bytes {
            let words = self.load_words(transfer);
            return self.define(inst, &words);
        }
        // Error correction makes a load overwrite the half that it should keep.
        let keeps_half = self.target.has(Feature::Packed16) && !self.target.has(Feature::Sramecc);
        if let Some(&Partner { other, is_high }) = self.partners.get(&inst).filter(|_| keeps_half) {
            // Two loads that each keep the other half can be in flight together.
            let register = self.partner_register(inst);
            if register.is_some()
                || !self.is_selected(other) && self.function.op(other) == ir::Op::Load
            {
                let (id, words) =
                    self.load_piece(row[LOAD_HALF + usize::from(is_high)], transfer, piece);
                return self.define_half(id, words[0], inst, register);
            }
        }
        let signed = self.sign_extended.contains(&inst);
        let op = row[size_column(piece.bytes) + if signed { SIGNED } else { 0 }];
        let word = self.load_piece(op, transfer, piece).1[0];
        self.define_field(inst, Field { word, byte: 0, upper: Upper::of_extension(signed) });
    }

    pub(super) fn load_words(&mut self, transfer: &Transfer) -> Words {
        let (mut words, mut start) = (Words::new(), 0);
        let mut partial: [Byte; 4] = [(Word::Undef, 0); 4];
        while start < transfer.bytes {
            let piece = self.piece(transfer, start);
            let op = match piece.bytes {
                8 if piece.in_halves => DS_LOAD_2ADDR_B32,
                16 if piece.in_halves => DS_LOAD_2ADDR_B64,
                bytes => LOADS[transfer.pointer.route as usize][size_column(bytes)],
            };
            let loaded = self.load_piece(op, transfer, piece).1;
            start += piece.bytes;
            if piece.bytes >= 4 {
                words.extend(loaded);
                continue;
            }
            for byte in 0..piece.bytes {
                partial[((piece.start + byte) % 4) as usize] = (loaded[0], byte as u8);
            }
            if start % 4 == 0 || start == transfer.bytes {
                words.push(self.gather(std::mem::replace(&mut partial, [(Word::Undef, 0); 4])));
            }
        }
        words
    }

    pub(super) fn store_value(&mut self, value: Value, transfer: &Transfer) {
        let piece = self.piece(transfer, 0);
        if piece.bytes < transfer.bytes || piece.in_halves {
            let words = self.words(value);
            self.store_words(&words, transfer);
        } else if piece.bytes < 4 {
            let field = self.field(value);
            self.store_field(field, transfer, piece);
        } else {
            let data = self.value_in_file(value, File::Vector);
            self.store_piece(
                STORES[transfer.pointer.route as usize][size_column(piece.bytes)],
                [&data, &[]],
                transfer,
                piece,
            );
        }
    }

    pub(super) fn store_words(&mut self, words: &[Word], transfer: &Transfer) {
        let mut start = 0;
        while start < transfer.bytes {
            let piece = self.piece(transfer, start);
            let words = &words[start as usize / 4..];
            start += piece.bytes;
            if piece.bytes < 4 {
                self.store_field(Field::at(words[0], piece.start % 4), transfer, piece);
                continue;
            }
            let data = self.all_fresh(&words[..piece.bytes as usize / 4], File::Vector);
            let (op, (first, second)) = match piece.bytes {
                8 if piece.in_halves => (DS_STORE_2ADDR_B32, data.split_at(1)),
                16 if piece.in_halves => (DS_STORE_2ADDR_B64, data.split_at(2)),
                bytes => (
                    STORES[transfer.pointer.route as usize][size_column(bytes)],
                    (&data[..], &[][..]),
                ),
            };
            self.store_piece(op, [first, second], transfer, piece);
        }
    }

    fn store_field(&mut self, field: Field, transfer: &Transfer, piece: Piece) {
        let (row, column) = (&STORES[transfer.pointer.route as usize], size_column(piece.bytes));
        let (op, word) = match field.byte {
            2 if self.target.supports(row[STORE_HIGH + column]) => {
                (row[STORE_HIGH + column], field.word)
            }
            _ => (row[column], self.lowered(field)),
        };
        let data = self.in_file(word, File::Vector);
        self.store_piece(op, [&[data], &[]], transfer, piece);
    }

    fn store_piece(
        &mut self,
        op: Op,
        data: [&[crate::ssa::Temp]; 2],
        transfer: &Transfer,
        piece: Piece,
    ) {
        let address = self.address_piece(op, transfer, piece);
        let (id, _) = self.access(&address, data, 0);
        self.append_piece(id, transfer, piece);
    }
}
