//! What the waves of a workgroup share: memory, LDS, and the map of the address space.

use wavesmith_isa::Target;

use crate::fault::{Cause, Outcome};
use crate::memory::{AccessError, Memory};

/// Flat addresses with these high halves are in LDS and in scratch.
pub const SHARED_APERTURE: u64 = 0x0001_0000_0000_0000;
pub const PRIVATE_APERTURE: u64 = 0x0002_0000_0000_0000;
pub const CODE_BASE: u64 = 0x1000_0000_0000;
pub const SCRATCH_BASE: u64 = 0x2000_0000_0000;
/// Buffers, kernel arguments and packets lie from here on, one to each stride.
pub const DATA_BASE: u64 = 0x3000_0000_0000;
pub const DATA_STRIDE: u64 = 1 << 34;

pub struct Device {
    pub target: Target,
    pub memory: Memory,
    /// The running workgroup's allocation.
    pub lds: Vec<u8>,
    pub stores: StoreLog,
    /// Instructions executed so far, which is also what the clock counters read.
    pub clock: u64,
}

/// Which wave's vector store last wrote each byte, since its scalar loads would not see that.
#[derive(Default)]
pub struct StoreLog {
    /// For each region and dword: the writer's stamp, with one bit below it for each byte.
    regions: Vec<Vec<u32>>,
    stamps: u32,
}

const BYTE_BITS: u32 = 15;

/// The dwords that an access touches, each with a mask of its bytes.
fn dwords(offset: usize, size: usize) -> impl Iterator<Item = (usize, u32)> {
    let bytes = ((1_u128 << size) - 1) << (offset % 4);
    (offset / 4..(offset + size).div_ceil(4))
        .enumerate()
        .map(move |(n, dword)| (dword, (bytes >> (4 * n)) as u32 & BYTE_BITS))
}

impl StoreLog {
    pub fn new_stamp(&mut self) -> u32 {
        self.stamps = self.stamps.wrapping_add(BYTE_BITS + 1);
        if self.stamps == 0 {
            self.regions.clear();
        }
        self.stamps
    }

    fn of(&mut self, region: usize, region_size: usize) -> &mut [u32] {
        if self.regions.len() <= region {
            self.regions.resize(region + 1, Vec::new());
        }
        let log = &mut self.regions[region];
        if log.is_empty() {
            *log = vec![0; region_size.div_ceil(4)];
        }
        log
    }

    fn wrote(&self, region: usize, offset: usize, size: usize, stamp: u32) -> bool {
        let Some(log) = self.regions.get(region).filter(|log| !log.is_empty()) else {
            return false;
        };
        dwords(offset, size)
            .any(|(dword, bytes)| log[dword] & !BYTE_BITS == stamp && log[dword] & bytes != 0)
    }
}

/// Logs one wave's stores to a window of a region.
pub struct WindowLog<'a> {
    log: &'a mut [u32],
    start: usize,
    stamp: u32,
}

impl WindowLog<'_> {
    #[inline]
    pub fn record(&mut self, offset: usize, size: usize) {
        for (dword, bytes) in dwords(self.start + offset, size) {
            let entry = &mut self.log[dword];
            *entry = bytes | if *entry & !BYTE_BITS == self.stamp { *entry } else { self.stamp };
        }
    }
}

impl Device {
    /// The bytes that a vector store or atomic of the wave with `stamp` writes.
    #[inline]
    pub fn vector_write(&mut self, address: u64, size: usize, stamp: u32) -> Outcome<&mut [u8]> {
        let (bytes, mut log) = self.vector_window(address, size, stamp)?;
        log.record(0, size);
        Ok(bytes)
    }

    /// Bytes of which a store will write some, and must log which.
    #[inline]
    pub fn vector_window(
        &mut self,
        address: u64,
        size: usize,
        stamp: u32,
    ) -> Outcome<(&mut [u8], WindowLog<'_>)> {
        let (region, start) = self.memory.locate(address, size, true)?;
        let bytes = self.memory.bytes_mut(region);
        let log = self.stores.of(region, bytes.len());
        Ok((&mut bytes[start..start + size], WindowLog { log, start, stamp }))
    }

    /// Compilers widen scalar loads within their alignment, which cannot fault on the hardware. So
    /// a load's last aligned block need only start in the buffer; the rest of `into` is left as it is.
    pub fn scalar_read(&self, address: u64, into: &mut [u8], stamp: u32) -> Outcome {
        let block = 1 << (address | into.len().next_power_of_two() as u64).trailing_zeros();
        let (region, offset) =
            match self.memory.locate(address, (into.len() - 1) / block * block + 1, false) {
                Ok(place) => place,
                Err(error) => return Err(AccessError { size: into.len(), ..error }.into()),
            };
        let bytes = &self.memory.regions()[region].bytes[offset..];
        let size = into.len().min(bytes.len());
        if self.stores.wrote(region, offset, size, stamp) {
            return Err(Cause::StaleScalarLoad(address).into());
        }
        into[..size].copy_from_slice(&bytes[..size]);
        Ok(())
    }
}
