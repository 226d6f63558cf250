//! The order in which an instruction's operands are written.

use crate::codec::{image, memory};
use crate::table::{Kinds, Row, Traits};
use crate::{Class, Encoding, Family, Generation, Inline, Op, Target, Type, slot};

/// One written operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Item {
    Dst(usize),
    /// An absent source is written `off`.
    Src(usize),
    Imm,
    Attribute,
    /// A scalar access's register offset, or else its immediate one.
    ScalarOffset,
    /// The immediate offset, as an operand of its own.
    Offset,
    ImageAddress,
}

#[derive(Clone, Copy)]
pub(super) struct Items {
    len: usize,
    items: [Item; 8],
}

impl Items {
    fn add(&mut self, item: Item) {
        self.items[self.len] = item;
        self.len += 1;
    }

    fn add_if(&mut self, present: bool, item: Item) {
        if present {
            self.add(item);
        }
    }

    fn sources(&mut self, row: &Row, slots: &[usize]) {
        slots.iter().for_each(|&slot| self.add_if(row.src[slot].is_used(), Item::Src(slot)));
    }

    pub fn as_slice(&self) -> &[Item] {
        &self.items[..self.len]
    }
}

/// The operands of `row`. A memory access may leave out its result or its scalar address.
#[inline]
pub(super) fn items(row: &Row, has_result: bool, has_base: bool, target: Target) -> Items {
    use Encoding::*;
    let mut items = Items { len: 0, items: [Item::Imm; 8] };
    let (op, has_data) = (row.op, row.src[slot::DATA].is_used());
    let shares_result = has_data && matches!(row.encoding, Smem | Mubuf | Mtbuf | Image);
    items.add_if(row.dst[0].is_used() && has_result && !shares_result, Item::Dst(0));
    match row.encoding {
        Sopp => items.add_if(row.has(Traits::IMM), Item::Imm),
        Sopk if matches!(op, Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32) => {
            [Item::Imm, Item::Src(0)].into_iter().for_each(|item| items.add(item))
        }
        Smem => scalar_memory(&mut items, row),
        Ds if memory::swaps_data(op, target) => {
            items.sources(row, &[slot::ADDR, slot::DATA1, slot::DATA])
        }
        Mubuf | Mtbuf => items.sources(row, &[slot::DATA, slot::ADDR, slot::BASE, slot::SOFFSET]),
        Global if memory::data_comes_first(op) => {
            items.sources(row, &[slot::DATA, slot::ADDR, slot::BASE])
        }
        Flat => {
            items.sources(row, &[slot::ADDR, slot::DATA]);
            items.add_if(has_base && target.family() == Family::Gfx125, Item::Src(slot::BASE));
        }
        Image if image::is_tensor(op) => {
            items.sources(row, &[0, 1, 2, 3][..if has_base { 4 } else { 2 }])
        }
        Image => {
            items.sources(row, &[slot::DATA]);
            items.add(Item::ImageAddress);
            items.sources(row, &[slot::BASE, slot::SAMPLER]);
        }
        Export => [Item::Imm, Item::Src(0), Item::Src(1), Item::Src(2), Item::Src(3)]
            .into_iter()
            .for_each(|item| items.add(item)),
        Ldsdir => items.add_if(op == Op::LDS_PARAM_LOAD, Item::Attribute),
        Vintrp | Vop3 if op.is(Class::INTERP) => {
            items.add(Item::Src(0));
            items.add(Item::Attribute);
            items.sources(row, &[1]);
        }
        _ => {
            items.add_if(row.dst[1].is_used(), Item::Dst(1));
            items.sources(row, &[0, 1, 2, 3, 4]);
            let has_immediate =
                matches!(op, Op::S_SET_GPR_IDX_ON | Op::S_SENDMSG_RTN_B32 | Op::S_SENDMSG_RTN_B64);
            items.add_if(has_immediate || row.encoding == Sopk, Item::Imm);
        }
    }
    items
}

fn scalar_memory(items: &mut Items, row: &Row) {
    use Op::*;
    if matches!(
        row.op,
        S_PREFETCH_DATA
            | S_PREFETCH_DATA_PC_REL
            | S_PREFETCH_INST
            | S_PREFETCH_INST_PC_REL
            | S_BUFFER_PREFETCH_DATA
    ) {
        items.sources(row, &[slot::BASE]);
        [Item::Offset, Item::Src(slot::SOFFSET), Item::Imm]
            .into_iter()
            .for_each(|item| items.add(item));
        return;
    }
    items.add_if(matches!(row.op, S_ATC_PROBE | S_ATC_PROBE_BUFFER), Item::Imm);
    items.sources(row, &[slot::DATA, slot::BASE]);
    items.add_if(row.src[slot::BASE].is_used(), Item::ScalarOffset);
}

/// The type by which a constant is written for source `index`, as an integer or else as a float.
/// It follows LLVM where that differs from the type by which the operation reads it.
pub(super) fn written_type(row: &Row, index: usize, is_integer: bool) -> Type {
    let is_scalar_half = row.encoding == Encoding::Sopc || row.op == Op::S_CVT_F32_F16;
    let unpacks_bytes = matches!(row.op, Op::V_CVT_PK_F32_FP8 | Op::V_CVT_PK_F32_BF8);
    let tests_class = matches!(row.op, Op::V_CMP_CLASS_F16 | Op::V_CMPX_CLASS_F16);
    match row.op.info().src[index] {
        _ if !row.op.is(Class::SALU | Class::VALU) => Type::I32,
        Type::I16 if row.op == Op::V_LDEXP_F16 => Type::F16,
        Type::I32 if row.src[index].has(Kinds::HALF) && unpacks_bytes => Type::F16,
        Type::F16 if index == 1 && tests_class && !row.src[index].has(Kinds::HALF) => Type::I32,
        Type::I32 if row.src[index].has(Kinds::HALF) => Type::I16,
        // LLVM never takes an integer here for the bits of an inline float.
        Type::F16 if is_scalar_half && is_integer => Type::I16,
        ty => ty,
    }
}

/// Whether LLVM makes a literal of a constant that could be inline, as the operation reads it differently.
pub(super) fn avoids_inline(op: Op, inline: Inline, target: Target) -> bool {
    match op {
        Op::V_PK_FMAC_F16 => inline.as_int().is_none() && target.generation() >= Generation::Gfx11,
        _ => matches!(op, Op::V_CVT_PK_FP8_F16 | Op::V_CVT_PK_BF8_F16),
    }
}
