//! Scalar memory.

use wavesmith_isa::{Inst, Reg, Target, slot};

use super::address::Resource;
use super::{Kind, Shape};
use crate::counters::{Event, Queue};
use crate::device::Device;
use crate::fault::{Cause, Outcome, implemented};
use crate::wave::{Uniform, Wave, scalar_destination};

/// What an aligned load reads past the end of a buffer.
const BEYOND_THE_END: u8 = 0xa5;

pub struct ScalarAccess {
    shape: Shape,
    dst: Reg,
    data: Reg,
    /// An address, or with four registers a buffer resource.
    base: Reg,
    register_offset: Uniform,
    offset: i64,
}

impl ScalarAccess {
    pub fn prepare(inst: &Inst, target: Target) -> Outcome<ScalarAccess> {
        let shape = Shape::of(inst, target).filter(|_| !inst.op.name().starts_with("s_scratch"));
        Ok(ScalarAccess {
            shape: implemented(shape)?,
            dst: scalar_destination(inst.dst[0])?,
            data: scalar_destination(inst.src[slot::DATA])?,
            base: scalar_destination(inst.src[slot::BASE])?,
            register_offset: Uniform::source(inst, slot::SOFFSET, target)?,
            offset: inst.offset.into(),
        })
    }

    pub fn run(&self, wave: &mut Wave, device: &mut Device) -> Outcome {
        let offset = self.register_offset.read(wave).wrapping_add_signed(self.offset);
        let (base, size) = match self.base.count {
            4 => {
                let resource = Resource::read(wave, self.base, device.target);
                (resource.base, resource.scalar_bytes_in_range(offset, self.shape.size))
            }
            _ => (wave.pair(self.base), self.shape.size),
        };
        let (address, alignment) = (base.wrapping_add(offset), self.shape.size.min(4));
        if !address.is_multiple_of(alignment as u64) {
            return Err(Cause::Misaligned { address, alignment }.into());
        }
        let mut words = [[0; 4]; 16];
        if size > 0 {
            self.transfer(address, &mut words.as_flattened_mut()[..size], wave, device)?;
        }
        if self.dst != Reg::NULL {
            for (register, word) in wave.scalars[self.dst.indices()].iter_mut().zip(words) {
                *register = self.shape.extend(u32::from_le_bytes(word));
            }
        }
        wave.counters.issue(Queue::Unordered, Event::new(wave.pc, self.dst));
        Ok(())
    }

    fn transfer(
        &self,
        address: u64,
        loaded: &mut [u8],
        wave: &Wave,
        device: &mut Device,
    ) -> Outcome {
        let size = loaded.len();
        let data = || wave.scalars[self.data.indices()].iter().flat_map(|word| word.to_le_bytes());
        let number = |bytes: &mut dyn Iterator<Item = u8>| {
            bytes.take(size).zip(0..).fold(0, |n, (byte, at)| n | u64::from(byte) << (8 * at))
        };
        match self.shape.kind {
            Kind::Store => device
                .memory
                .write(address, size)?
                .iter_mut()
                .zip(data())
                .for_each(|(byte, new)| *byte = new),
            Kind::Atomic(atomic) => {
                let bytes = device.memory.write(address, size)?;
                loaded.copy_from_slice(bytes);
                let new = atomic.apply(
                    number(&mut bytes.iter().copied()),
                    number(&mut data()),
                    number(&mut data().skip(size)),
                );
                bytes.copy_from_slice(&new.to_le_bytes()[..size]);
            }
            _ => {
                loaded.fill(BEYOND_THE_END);
                device.scalar_read(address, loaded, wave.stamp)?;
            }
        }
        Ok(())
    }
}
