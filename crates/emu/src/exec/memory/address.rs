//! Where each lane of a vector memory instruction goes.

use wavesmith_isa::{Class, Encoding, Feature, Flags, Generation, Inst, Op, Reg, Target, slot};

use crate::device::{PRIVATE_APERTURE, SCRATCH_BASE, SHARED_APERTURE};
use crate::fault::{Outcome, implemented};
use crate::wave::{MAX_LANES, PerLane, Uniform, Wave, vector_slot};

/// A buffer resource descriptor.
#[derive(Debug, Clone, Copy)]
pub struct Resource {
    pub base: u64,
    stride: u64,
    records: u64,
    /// The bytes of an element, if the records of several indices are interleaved by element.
    swizzle: Option<u64>,
    index_stride: u64,
    adds_lane: bool,
    /// The rule for range checks, from gfx10.
    bounds: Option<u32>,
    /// Without a data format, the resource is unbound: every access is out of range.
    is_bound: bool,
}

impl Resource {
    pub fn read(wave: &Wave, reg: Reg, target: Target) -> Resource {
        let [low, high] = [wave.pair(reg), wave.pair(reg.part(2, 2))];
        let (flags, generation) = ((high >> 32) as u32, target.generation());
        let (swizzle, format) = match generation {
            Generation::Gfx11 | Generation::Gfx12 => {
                ([None, Some(4), Some(8), Some(16)][(low >> 62) as usize], flags >> 12 & 63)
            }
            Generation::Gfx10 => ((low >> 63 != 0).then_some(4), flags >> 12 & 127),
            Generation::Gfx9 => ((low >> 63 != 0).then_some(4), flags >> 15 & 15),
            _ => ((low >> 63 != 0).then_some(2 << (flags >> 19 & 3)), flags >> 15 & 15),
        };
        let adds_lane = flags >> 23 & 1 != 0;
        Resource {
            base: low & ((1 << 48) - 1),
            stride: low >> 48 & 0x3fff,
            records: high & u64::from(u32::MAX),
            swizzle,
            index_stride: 8 << (flags >> 21 & 3),
            adds_lane,
            bounds: (generation >= Generation::Gfx10).then_some(flags >> 28 & 3),
            is_bound: format != 0 || adds_lane,
        }
    }

    /// How much of a scalar load is in range: whole dwords.
    pub fn scalar_bytes_in_range(&self, offset: u64, size: usize) -> usize {
        let room = (self.records * self.stride.max(1)).saturating_sub(offset);
        room.next_multiple_of(4).min(size as u64) as usize
    }

    /// How many bytes of an access are in range. Each dword is checked by itself.
    fn bytes_in_range(
        &self,
        index: Option<u64>,
        offset: u64,
        scalar_offset: u64,
        size: usize,
    ) -> usize {
        let has_record = index.unwrap_or(0) < self.records;
        let all_if = |valid: bool| if valid { u64::MAX } else { 0 };
        let unit = size.min(4) as u64;
        let limit = match self.bounds {
            _ if !self.is_bound => 0,
            Some(0) => self.stride & all_if(has_record),
            Some(1) => all_if(has_record),
            Some(2) => all_if(self.records != 0),
            Some(_) if self.swizzle.is_some() && self.stride != 0 => {
                self.stride & all_if(has_record)
            }
            Some(_) => self.records.saturating_sub(scalar_offset),
            None if self.adds_lane => u64::MAX,
            None if index.is_some() && self.stride != 0 => all_if(has_record),
            // Here only the start of each dword is checked.
            None => self.records + unit - 1,
        };
        (limit.saturating_sub(offset).min(size as u64) / unit * unit) as usize
    }
}

/// The bytes of one lane's access.
#[derive(Debug, Clone, Copy)]
pub enum Place {
    /// Consecutive bytes, of which only the first `valid` are in range.
    Linear {
        address: u64,
        valid: usize,
    },
    Lds(u32),
    /// Elements of `element` bytes that lie `pitch` apart, from byte `offset` of the first.
    Swizzled {
        start: u64,
        offset: u64,
        element: u64,
        pitch: u64,
        valid: usize,
    },
}

#[derive(Debug, Clone, Copy)]
pub enum Space {
    Global,
    Flat,
    /// Before gfx12, the parts of an address are added without sign or wrapping.
    Scratch {
        wraps: bool,
    },
    Lds,
    Buffer {
        resource: Reg,
        index: Option<usize>,
        scalar_offset: Uniform,
    },
}

/// An address is the sum of a scalar, a vector and an immediate part, each of which may be missing.
#[derive(Debug, Clone, Copy)]
pub struct Addressing {
    pub space: Space,
    scalar: Uniform,
    scalar_mask: u64,
    vector: Option<Reg>,
    /// Each lane adds four times its number.
    adds_lane: bool,
}

/// What all lanes of one execution share.
pub enum Mapping {
    Global,
    Lds,
    Flat { scratch: u64 },
    Scratch { scratch: u64 },
    Buffer { resource: Resource, index: Option<usize>, scalar_offset: u64 },
}

impl Addressing {
    pub fn prepare(inst: &Inst, target: Target) -> Outcome<Addressing> {
        let adds_lane = inst.op.name().contains("addtid");
        let mut vector = inst.src[slot::ADDR].reg().filter(|reg| reg.is_vector());
        let (mut scalar, mut scalar_mask) = (Uniform::ZERO, u64::MAX);
        let space = match inst.op.encoding() {
            _ if inst.flags.intersects(Flags::GDS | Flags::TFE | Flags::ADDR64) => {
                implemented(None)?
            }
            _ if inst.is(Class::CACHE) => Space::Global,
            Encoding::Ds => Space::Lds,
            Encoding::Flat => Space::Flat,
            Encoding::Global => Space::Global,
            Encoding::Scratch => Space::Scratch { wraps: target.generation() >= Generation::Gfx12 },
            Encoding::Mubuf => {
                let has_index = inst.flags.contains(Flags::IDXEN);
                let index = if has_index { Some(vector_slot(inst.src[slot::ADDR])?) } else { None };
                vector = vector
                    .filter(|_| inst.flags.contains(Flags::OFFEN))
                    .map(|reg| reg.part(has_index.into(), 1));
                let scalar_offset = Uniform::source(inst, slot::SOFFSET, target)?;
                Space::Buffer {
                    resource: implemented(inst.src[slot::BASE].reg())?,
                    index,
                    scalar_offset,
                }
            }
            _ => implemented(None)?,
        };
        match space {
            Space::Global | Space::Scratch { .. } => {
                scalar = Uniform::source(inst, slot::BASE, target)?
            }
            Space::Lds if adds_lane || matches!(inst.op, Op::DS_APPEND | Op::DS_CONSUME) => {
                (scalar, scalar_mask) = (Uniform::One(Reg::M0), 0xffff)
            }
            _ => {}
        }
        Ok(Addressing { space, scalar, scalar_mask, vector, adds_lane })
    }

    /// The address of every lane; for a buffer or scratch, the offset.
    #[inline(always)]
    pub fn addresses(&self, wave: &Wave, offset: i64) -> PerLane<u64> {
        let base = (self.scalar.read(wave) & self.scalar_mask).wrapping_add_signed(offset);
        let mut all = [base; MAX_LANES];
        let addresses = &mut all[..wave.size()];
        if let Some(reg) = self.vector {
            for dword in 0..usize::from(reg.count.min(2)) {
                let parts = wave
                    .vector(crate::wave::slot(reg) + dword)
                    .iter()
                    .map(|&part| u64::from(part) << (32 * dword));
                addresses
                    .iter_mut()
                    .zip(parts)
                    .for_each(|(address, part)| *address = address.wrapping_add(part));
            }
        }
        if self.adds_lane {
            addresses
                .iter_mut()
                .zip(0..)
                .for_each(|(address, lane)| *address = address.wrapping_add(4 * lane));
        }
        if matches!(self.space, Space::Lds | Space::Buffer { .. } | Space::Scratch { wraps: true })
        {
            addresses.iter_mut().for_each(|address| *address &= u64::from(u32::MAX));
        }
        all
    }

    #[inline]
    pub fn mapping(&self, wave: &Wave, target: Target) -> Mapping {
        // On gfx8, the high half holds the wave's distance from a hidden base, in units of 256 bytes.
        let scratch = || match target.has(Feature::GlobalScratch) {
            true => wave.pair(Reg::FLAT_SCRATCH),
            false => SCRATCH_BASE + (u64::from(wave.scalar(Reg::FLAT_SCRATCH_HI)) << 8),
        };
        match self.space {
            Space::Global => Mapping::Global,
            Space::Lds => Mapping::Lds,
            Space::Flat => Mapping::Flat { scratch: scratch() },
            Space::Scratch { .. } => Mapping::Scratch { scratch: scratch() },
            Space::Buffer { resource, index, scalar_offset } => Mapping::Buffer {
                resource: Resource::read(wave, resource, target),
                index,
                scalar_offset: scalar_offset.read(wave),
            },
        }
    }
}

impl Mapping {
    /// A flat address belongs to the aperture that it lies in before `offset` is added.
    #[inline]
    pub fn place(&self, wave: &Wave, lane: usize, address: u64, offset: i64, size: usize) -> Place {
        let private = |scratch: u64, offset: u64| {
            let (start, pitch) = (scratch.wrapping_add(4 * lane as u64), 4 * wave.size() as u64);
            Place::Swizzled { start, offset, element: 4, pitch, valid: size }
        };
        match *self {
            Mapping::Global => Place::Linear { address, valid: size },
            Mapping::Lds => Place::Lds(address as u32),
            Mapping::Scratch { scratch } => private(scratch, address),
            Mapping::Flat { scratch } => match address.wrapping_sub(offset as u64) >> 32 << 32 {
                SHARED_APERTURE => Place::Lds(address as u32),
                PRIVATE_APERTURE => private(scratch, u64::from(address as u32)),
                _ => Place::Linear { address, valid: size },
            },
            Mapping::Buffer { ref resource, index, scalar_offset } => {
                let named = index.map(|index| u64::from(wave.vector(index)[lane]));
                let index = named.unwrap_or(0) + if resource.adds_lane { lane as u64 } else { 0 };
                let valid =
                    resource.bytes_in_range(named.map(|_| index), address, scalar_offset, size);
                let base = resource.base + scalar_offset;
                let Some(element) = resource.swizzle else {
                    return Place::Linear {
                        address: base + index * resource.stride + address,
                        valid,
                    };
                };
                let (group, member) =
                    (index / resource.index_stride, index % resource.index_stride);
                let start =
                    base + group * resource.stride * resource.index_stride + member * element;
                Place::Swizzled {
                    start,
                    offset: address,
                    element,
                    pitch: element * resource.index_stride,
                    valid,
                }
            }
        }
    }

    /// What to add to offsets up to `highest` to get addresses, if they are linear and in range.
    #[inline]
    pub fn linear_base(&self, highest: u64, size: usize) -> Option<u64> {
        match *self {
            Mapping::Global | Mapping::Flat { .. } => Some(0),
            Mapping::Buffer { ref resource, index: None, scalar_offset }
                if resource.swizzle.is_none() && !resource.adds_lane =>
            {
                (resource.bytes_in_range(None, highest, scalar_offset, size) == size)
                    .then_some(resource.base + scalar_offset)
            }
            _ => None,
        }
    }
}
