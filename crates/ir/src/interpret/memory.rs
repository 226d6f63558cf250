//! Global memory, LDS and private memory, and values as bytes.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::{Cell, Outcome};
use crate::{AddressSpace, FuncId, GlobalId, Module, Symbol, Type};

/// `None` if it is poison or was never written.
pub type Byte = Option<u8>;
pub type Bytes = SmallVec<[Byte; 64]>;
pub type Cells = SmallVec<[Cell; 8]>;

/// Where the other address spaces appear in the flat one.
const LOCAL_WINDOW: u64 = 1 << 48;
const PRIVATE_WINDOW: u64 = 2 << 48;
/// A function's address is this plus its index.
const CODE: u64 = 0xc000_0000;
/// Bytes that belong to nothing, before each object.
const GAP: u64 = 16;
const MAX_BYTES: u64 = 1 << 28;

/// Objects in one address space, in ascending order.
#[derive(Clone, Default)]
struct Arena {
    bytes: Vec<Byte>,
    objects: Vec<std::ops::Range<u64>>,
}

impl Arena {
    fn add(&mut self, size: u64, align: u32) -> u64 {
        let start = (self.bytes.len() as u64 + GAP).next_multiple_of(align.max(1).into());
        self.bytes.resize((start + size) as usize, None);
        self.objects.push(start..start + size);
        start
    }

    fn add_checked(&mut self, size: u64, align: u32) -> Outcome<u64> {
        if self.bytes.len() as u64 + size + u64::from(align) > MAX_BYTES {
            return Err("out of memory".into());
        }
        Ok(self.add(size, align))
    }

    fn bytes(&mut self, address: u64, length: u64) -> Outcome<&mut [Byte]> {
        let before = &self.objects[..self.objects.partition_point(|it| it.start <= address)];
        match before.last() {
            Some(object) if address.saturating_add(length) <= object.end => {
                Ok(&mut self.bytes[address as usize..][..length as usize])
            }
            _ => Err(format!("{length} bytes at {address:#x} are outside every object")),
        }
    }
}

#[derive(Default)]
pub struct Memory {
    global: Arena,
    local: Arena,
    /// One for each thread of the workgroup.
    private: Vec<Arena>,
    addresses: SecondaryMap<GlobalId, u64>,
}

impl Memory {
    pub fn new(module: &Module, dynamic_lds: u32) -> Outcome<Self> {
        let mut memory = Self::default();
        let dynamic = memory.add_local(dynamic_lds.into(), 256)?;
        for (id, global) in &module.globals {
            memory.addresses[id] = match (global.space, global.size) {
                (AddressSpace::LOCAL, 0) => dynamic,
                (AddressSpace::LOCAL, size) => memory.add_local(size, global.align)?,
                (_, size) => memory.global.add_checked(size, global.align)?,
            };
        }
        for (id, global) in module.globals.iter().filter(|it| it.1.space != AddressSpace::LOCAL) {
            let Some(initializer) = &global.initializer else { continue };
            let mut bytes = initializer.clone();
            bytes.resize(global.size as usize, 0);
            for pointer in &global.pointers {
                let address = memory.address(pointer.symbol).wrapping_add_signed(pointer.addend);
                let length = usize::from(pointer.bytes);
                bytes[pointer.offset as usize..][..length]
                    .copy_from_slice(&address.to_le_bytes()[..length]);
            }
            memory.fill_global(memory.addresses[id], &bytes);
        }
        Ok(memory)
    }

    pub fn address(&self, symbol: Symbol) -> u64 {
        match symbol {
            Symbol::Function(id) => CODE + id.index() as u64,
            Symbol::Global(id) => self.addresses[id],
        }
    }

    pub fn function_at(address: u128) -> Option<FuncId> {
        u16::try_from(address.checked_sub(CODE.into())?).ok().map(|index| FuncId::new(index.into()))
    }

    pub fn add_global(&mut self, bytes: &[u8], align: u32) -> u64 {
        let address = self.global.add(bytes.len() as u64, align);
        self.fill_global(address, bytes);
        address
    }

    fn fill_global(&mut self, address: u64, bytes: &[u8]) {
        for (place, &byte) in self.global.bytes[address as usize..].iter_mut().zip(bytes) {
            *place = Some(byte);
        }
    }

    pub fn copy_out(&self, address: u64, bytes: &mut [u8]) -> Outcome {
        for (at, (byte, &found)) in
            bytes.iter_mut().zip(&self.global.bytes[address as usize..]).enumerate()
        {
            *byte = found.ok_or_else(|| format!("byte {at} is left undefined"))?;
        }
        Ok(())
    }

    pub fn add_local(&mut self, size: u64, align: u32) -> Outcome<u64> {
        self.local.add_checked(size, align)
    }

    pub fn start_group(&mut self, threads: u32) {
        self.local.bytes.fill(None);
        self.private = vec![Arena::default(); threads as usize];
    }

    pub fn push_slot(&mut self, thread: u32, size: u32, align: u32) -> Outcome<u64> {
        self.private[thread as usize].add_checked(size.into(), align)
    }

    pub fn pop_slots(&mut self, thread: u32, count: usize) {
        let stack = &mut self.private[thread as usize];
        stack.objects.truncate(stack.objects.len() - count);
        stack.bytes.truncate(stack.objects.last().map_or(0, |last| last.end as usize));
    }

    /// The bytes that a thread reaches through a pointer of type `ty`.
    pub fn bytes(
        &mut self,
        thread: u32,
        ty: Type,
        pointer: Cell,
        length: u64,
        align: u32,
    ) -> Outcome<&mut [Byte]> {
        let mut address = pointer.ok_or("the address is undefined")? as u64;
        let mut space = ty.address_space().unwrap_or(AddressSpace::FLAT);
        if space == AddressSpace::FLAT {
            (space, address) = (space_of(address), address & (LOCAL_WINDOW - 1));
        }
        if !address.is_multiple_of(align.into()) {
            return Err(format!("the address {address:#x} is not aligned to {align}"));
        }
        match space {
            AddressSpace::LOCAL => self.local.bytes(address, length),
            AddressSpace::PRIVATE => self.private[thread as usize].bytes(address, length),
            _ => self.global.bytes(address, length),
        }
    }
}

/// What a flat address points into.
pub fn space_of(address: u64) -> AddressSpace {
    match address & !(LOCAL_WINDOW - 1) {
        LOCAL_WINDOW => AddressSpace::LOCAL,
        PRIVATE_WINDOW => AddressSpace::PRIVATE,
        _ => AddressSpace::GLOBAL,
    }
}

/// `addrspacecast`. The null of LDS and of private memory is all ones.
pub fn cast_address(address: u128, from: Type, to: Type) -> u128 {
    let window = |ty: Type| match ty.address_space() {
        Some(AddressSpace::LOCAL) => u128::from(LOCAL_WINDOW),
        Some(AddressSpace::PRIVATE) => u128::from(PRIVATE_WINDOW),
        _ => 0,
    };
    let null = |ty| if window(ty) == 0 { 0 } else { u128::from(u32::MAX) };
    if address == null(from) {
        null(to)
    } else {
        (address | window(from)) & u128::from(to.element_mask())
    }
}

pub fn encode(ty: Type, cells: &[Cell]) -> Bytes {
    let width = ty.element_bits() as usize;
    let mut bytes = Bytes::from_elem(Some(0), ty.bytes() as usize);
    // Elements that are not whole bytes go bit by bit.
    let step = if width.is_multiple_of(8) { 8 } else { 1 };
    for (element, cell) in cells.iter().enumerate() {
        for bit in (0..width.min(128)).step_by(step) {
            let at = element * width + bit;
            let part = cell.map(|bits| (bits >> bit) as u8 & (u8::MAX >> (8 - step)));
            bytes[at / 8] = bytes[at / 8].zip(part).map(|(byte, part)| byte | part << (at % 8));
        }
    }
    bytes
}

pub fn decode(ty: Type, bytes: &[Byte]) -> Cells {
    let width = ty.element_bits() as usize;
    let step = if width.is_multiple_of(8) { 8 } else { 1 };
    let element = |element: usize| {
        (0..width.min(128)).step_by(step).try_fold(0, |bits, bit| {
            let at = element * width + bit;
            Some(bits | u128::from(bytes[at / 8]? >> (at % 8) & (u8::MAX >> (8 - step))) << bit)
        })
    };
    (0..ty.lanes() as usize).map(element).collect()
}
