//! Image instructions, whose operands' widths follow from their modifiers.

use super::layout::{Field, Layout, SAMPLE_OPCODES};
use super::source::{scalar_code, vector_reg};
use super::{Error, Reader, Result, Writer, ensure};
use crate::table::Row;
use crate::{Class, Family, Flags, Generation, Inst, Op, Operand, Reg, Target, VgprList, slot};

/// The first of the two slots that hold further addresses.
const MORE: usize = 4;
/// gfx12's address fields. A sampling operation has only the first four.
const ADDRESS_FIELDS: [Field; 5] =
    [Field(64, 8), Field(72, 8), Field(80, 8), Field(88, 8), Field(56, 8)];

/// A short list of register numbers, or of widths.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bytes {
    len: usize,
    items: [u8; 16],
}

impl Bytes {
    pub fn items(&self) -> &[u8] {
        &self.items[..self.len]
    }
}

impl FromIterator<u8> for Bytes {
    /// Keeps the first 16.
    fn from_iter<I: IntoIterator<Item = u8>>(items: I) -> Bytes {
        let mut bytes = Bytes::default();
        for item in items.into_iter().take(16) {
            bytes.items[bytes.len] = item;
            bytes.len += 1;
        }
        bytes
    }
}

/// The dwords of addresses that follow an image instruction of gfx10 or gfx11.
#[derive(Default)]
pub(super) struct MoreAddresses {
    len: usize,
    words: [u32; 3],
}

impl MoreAddresses {
    pub fn words(&self) -> &[u32] {
        &self.words[..self.len]
    }
}

/// Tensor moves share the image encoding, but all their operands are descriptors.
pub(crate) fn is_tensor(op: Op) -> bool {
    matches!(op, Op::TENSOR_LOAD_TO_LDS | Op::TENSOR_STORE_FROM_LDS)
}

/// Registers in the result and in the data.
pub(super) fn value_dwords(inst: &Inst, row: &Row, target: Target) -> (u8, u8) {
    let name = row.op.name();
    if row.op.is(Class::BVH) {
        return (row.dst[0].dwords, 0);
    }
    let channels = if name.contains("gather4")
        || name.contains("msaa") && target.generation() > Generation::Gfx10
    {
        4
    } else {
        inst.dmask.count_ones().max(1) as u8
    };
    let is_packed = inst.flags.contains(Flags::D16)
        && (target.family() > Family::Gfx8 || target.name() == "gfx810");
    let dwords = if is_packed { channels.div_ceil(2) } else { channels }
        + u8::from(inst.flags.contains(Flags::TFE));
    let result = if name.contains("cmpswap") { dwords.div_ceil(2) } else { dwords };
    (result * u8::from(row.dst[0].is_used()), dwords * u8::from(row.src[slot::DATA].is_used()))
}

/// The widths of a ray's node, extent, origin, direction and so on.
fn ray_parts(inst: &Inst) -> &'static [u8] {
    match (inst.op, inst.flags.contains(Flags::A16)) {
        (Op::IMAGE_BVH_INTERSECT_RAY, false) => &[1, 1, 3, 3, 3],
        (Op::IMAGE_BVH_INTERSECT_RAY, true) => &[1, 1, 3, 3],
        (Op::IMAGE_BVH64_INTERSECT_RAY, false) => &[2, 1, 3, 3, 3],
        (Op::IMAGE_BVH64_INTERSECT_RAY, true) => &[2, 1, 3, 3],
        (Op::IMAGE_BVH8_INTERSECT_RAY, _) => &[2, 2, 3, 3, 1],
        _ => &[2, 2, 3, 3, 2],
    }
}

/// Dwords of address, from gfx10. The pieces of an operation's name say what it takes.
pub(crate) fn address_dwords(inst: &Inst) -> u8 {
    if inst.op.is(Class::BVH) {
        return ray_parts(inst).iter().sum();
    }
    let has = |piece| u8::from(inst.op.name().split('_').skip(2).any(|own| own == piece));
    let dim = usize::from(inst.dim & 7);
    let (coordinates, axes): (u8, u8) =
        ([1, 2, 3, 3, 2, 3, 3, 4][dim], [1, 2, 3, 2, 1, 2, 2, 2][dim]);
    let position =
        if has("resinfo") == 1 { 1 } else { coordinates + (has("l") | has("cl") | has("mip")) };
    let position = if inst.flags.contains(Flags::A16) { position.div_ceil(2) } else { position };
    let gradients = 2 * if has("g16") == 1 { axes.div_ceil(2) } else { axes };
    has("o") + has("b") + has("c") + (has("d") | has("cd")) * gradients + position
}

/// The width of each separately encoded piece of an address of `dwords`.
pub(crate) fn address_parts(inst: &Inst, row: &Row, dwords: u8, target: Target) -> Bytes {
    let fields = match target.generation() {
        Generation::Gfx10 => 13,
        _ if inst.op.is(Class::BVH) => return ray_parts(inst).iter().copied().collect(),
        _ if u32::from(row.opcode) >= SAMPLE_OPCODES => 4,
        _ => 5,
    };
    (1..=dwords.min(fields))
        .map(|part| if part == fields { dwords - fields + 1 } else { 1 })
        .collect()
}

/// Whether the address is written as a list of registers.
pub(crate) fn is_scattered(inst: &Inst, target: Target) -> bool {
    inst.src[MORE].is_some() || target.generation() == Generation::Gfx12
}

/// The number of every address register.
pub(crate) fn addresses(inst: &Inst) -> Bytes {
    let first =
        inst.src[slot::ADDR].reg().into_iter().flat_map(Reg::indices).map(|index| index as u8);
    let more = inst.src[MORE..].iter().flat_map(|operand| match operand {
        Operand::Vgprs(list) => list.numbers(),
        _ => &[],
    });
    first.chain(more.copied()).collect()
}

/// Stores an address that is given as several tuples.
pub(crate) fn set_addresses(inst: &mut Inst, parts: &[Reg]) -> Result<()> {
    let Some((first, rest)) = parts.split_first() else {
        return Err(Error("an operand is missing"));
    };
    let numbers: Bytes =
        rest.iter().flat_map(|part| part.indices()).map(|index| index as u8).collect();
    ensure(
        numbers.len <= 12 && parts.iter().all(|part| part.is_vgpr()),
        "an image address is at most 13 VGPRs",
    )?;
    inst.src[slot::ADDR] = (*first).into();
    for (slot, chunk) in inst.src[MORE..].iter_mut().zip(numbers.items().chunks(6)) {
        *slot = Operand::Vgprs(VgprList::new(chunk));
    }
    Ok(())
}

/// The tuples of a scattered address.
pub(crate) fn address_tuples(
    inst: &Inst,
    row: &Row,
    target: Target,
) -> impl Iterator<Item = Result<Reg>> {
    let numbers = addresses(inst);
    let parts = address_parts(inst, row, numbers.len as u8, target);
    let mut next = 0;
    (0..parts.len).map(move |part| {
        let (start, count) = (next, parts.items[part]);
        next += usize::from(count);
        let run =
            numbers.items().get(start..next).ok_or(Error("the address has too few registers"))?;
        let is_run = run.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]));
        ensure(is_run, "these address registers must be consecutive")
            .map(|()| Reg::vgpr(run[0].into(), count))
    })
}

impl Writer<'_> {
    pub(super) fn image_fields(
        &self,
        row: &Row,
        layout: &Layout,
        more: &mut MoreAddresses,
    ) -> Result<u128> {
        let (inst, target) = (self.inst, self.target);
        if is_tensor(row.op) {
            return self.tensor_fields(layout);
        }
        ensure(inst.dmask < 16 && inst.dim < 8, "`dmask` or `dim` is out of range")?;
        let mut bits = layout.dmask.place(inst.dmask.into()) | layout.dim.place(inst.dim.into());
        bits |= self.descriptor(layout.base, inst.src[slot::BASE])?;
        if row.src[slot::SAMPLER].is_used() {
            bits |= self.descriptor(layout.sampler, inst.src[slot::SAMPLER])?;
        }
        if !is_scattered(inst, target) {
            return Ok(bits);
        }
        ensure(
            target.generation() >= Generation::Gfx10,
            "on this processor the address registers must be consecutive",
        )?;
        for (index, tuple) in address_tuples(inst, row, target).enumerate().skip(1) {
            let number = u32::from(tuple?.number());
            if target.generation() == Generation::Gfx12 {
                bits |= ADDRESS_FIELDS[index].place(number);
            } else {
                more.len = index.div_ceil(4);
                more.words[more.len - 1] |= number << (8 * ((index - 1) % 4));
            }
        }
        Ok(bits | layout.more_addresses.place(more.len as u32))
    }

    fn tensor_fields(&self, layout: &Layout) -> Result<u128> {
        let mut bits = layout.dim.place(1) | layout.dmask.place(1);
        for (field, &operand) in ADDRESS_FIELDS.iter().zip(&self.inst.src) {
            let code = if operand.is_none() {
                scalar_code(Reg::NULL, self.target)
            } else {
                self.scalar_register(operand)
            };
            bits |= field.place(code?);
        }
        Ok(bits)
    }
}

impl Reader<'_> {
    pub(super) fn image_fields(
        &mut self,
        row: &Row,
        layout: &Layout,
        bits: u128,
        inst: &mut Inst,
    ) -> Result<()> {
        let target = self.target;
        if is_tensor(row.op) {
            for (slot, field) in ADDRESS_FIELDS[..4].iter().enumerate() {
                let operand = self.scalar_register(field.get(bits), row.src[slot].dwords)?;
                inst.src[slot] = if operand == Reg::NULL.into() { Operand::None } else { operand };
            }
            return Ok(());
        }
        (inst.dmask, inst.dim) = (layout.dmask.get(bits) as u8, layout.dim.get(bits) as u8);
        inst.src[slot::BASE] = self.descriptor(layout.base, bits, row.src[slot::BASE].dwords)?;
        if row.src[slot::SAMPLER].is_used() {
            inst.src[slot::SAMPLER] = self.descriptor(layout.sampler, bits, 4)?;
        }
        // Before gfx10 the encoding does not tell how wide the address is: this is its least width.
        let dwords =
            if layout.dim.exists() { address_dwords(inst) } else { row.src[slot::ADDR].dwords };
        let mut firsts =
            ADDRESS_FIELDS.iter().map(|field| field.get(bits) as u8).collect::<Bytes>();
        if target.generation() < Generation::Gfx12 {
            (firsts.len, firsts.items[0]) = (1, layout.address.get(bits) as u8);
            for _ in 0..layout.more_addresses.get(bits) {
                firsts.items[firsts.len..][..4].copy_from_slice(&self.next()?.to_le_bytes());
                firsts.len += 4;
            }
        }
        if firsts.len == 1 {
            inst.src[slot::ADDR] =
                vector_reg(firsts.items[0].into(), if dwords > 12 { 16 } else { dwords }, false)?;
            return Ok(());
        }
        let parts = address_parts(inst, row, dwords, target);
        ensure(parts.len <= firsts.len, "the address has too few registers")?;
        let mut tuples = [Reg::NULL; 13];
        for (tuple, (&first, &count)) in
            tuples.iter_mut().zip(firsts.items().iter().zip(parts.items()))
        {
            vector_reg(first.into(), count, false)?;
            *tuple = Reg::vgpr(first.into(), count);
        }
        set_addresses(inst, &tuples[..parts.len])
    }
}
