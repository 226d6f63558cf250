//! Device memory: separate regions with nothing between them.
//!
//! Nothing here depends on an instruction set. The caller chooses the addresses.

use std::fmt;

/// A range of memory that a kernel may touch.
#[derive(Debug, Clone)]
pub struct Region {
    /// What a fault message calls it, such as `argument 2`.
    pub name: String,
    pub address: u64,
    pub bytes: Vec<u8>,
    pub writable: bool,
}

impl Region {
    /// The offset of an access that lies wholly inside.
    #[inline]
    pub fn offset(&self, address: u64, size: usize) -> Option<usize> {
        let offset = address.wrapping_sub(self.address);
        (offset < self.bytes.len() as u64 && size <= self.bytes.len() - offset as usize)
            .then_some(offset as usize)
    }
}

/// An access that memory refuses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AccessError {
    pub address: u64,
    pub size: usize,
    pub is_write: bool,
    /// The closest region: its name, its size, and the distance from its start to the access.
    pub nearest: Option<(String, usize, i64)>,
}

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.is_write { "write" } else { "read" };
        write!(f, "a {verb} of {} bytes at {:#x} ", self.size, self.address)?;
        match &self.nearest {
            Some((name, size, offset)) if *offset >= 0 && *offset as usize + self.size <= *size => {
                write!(f, "is in {name}, which is read-only")
            }
            Some((name, size, offset)) => {
                write!(
                    f,
                    "is outside every buffer: offset {offset} of {name}, which has {size} bytes"
                )
            }
            None => write!(f, "is outside every buffer"),
        }
    }
}

impl std::error::Error for AccessError {}

/// Further than this from a region, an address is unlikely to have been meant for it.
const NEARBY: u64 = 1 << 33;

#[derive(Debug, Clone, Default)]
pub struct Memory {
    regions: Vec<Region>,
    /// Most accesses fall in the same region as the one before.
    recent: std::cell::Cell<usize>,
}

impl Memory {
    /// Adds a region, which must overlap no other, and returns its index.
    pub fn map(&mut self, region: Region) -> usize {
        self.regions.push(region);
        self.regions.len() - 1
    }

    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    pub fn bytes_mut(&mut self, region: usize) -> &mut Vec<u8> {
        &mut self.regions[region].bytes
    }

    #[inline]
    fn search(&self, address: u64, size: usize) -> Option<(usize, usize)> {
        let inside = |index: usize| Some((index, self.regions.get(index)?.offset(address, size)?));
        let found =
            inside(self.recent.get()).or_else(|| (0..self.regions.len()).find_map(inside))?;
        self.recent.set(found.0);
        Some(found)
    }

    /// The region and offset of an access.
    #[inline]
    pub fn locate(
        &self,
        address: u64,
        size: usize,
        is_write: bool,
    ) -> Result<(usize, usize), AccessError> {
        let allowed = self
            .search(address, size)
            .filter(|&(region, _)| !is_write || self.regions[region].writable);
        allowed.ok_or_else(|| self.refuse(address, size, is_write))
    }

    /// [`Memory::read`], for a caller that has no use for the reason.
    #[inline]
    pub fn find(&self, address: u64, size: usize) -> Option<&[u8]> {
        self.search(address, size)
            .map(|(region, offset)| &self.regions[region].bytes[offset..offset + size])
    }

    #[inline]
    pub fn read(&self, address: u64, size: usize) -> Result<&[u8], AccessError> {
        let (region, offset) = self.locate(address, size, false)?;
        Ok(&self.regions[region].bytes[offset..offset + size])
    }

    /// The bytes of an access that writes.
    #[inline]
    pub fn write(&mut self, address: u64, size: usize) -> Result<&mut [u8], AccessError> {
        let (region, offset) = self.locate(address, size, true)?;
        Ok(&mut self.regions[region].bytes[offset..offset + size])
    }

    #[cold]
    fn refuse(&self, address: u64, size: usize, is_write: bool) -> AccessError {
        let distance = |region: &&Region| {
            let end = region.address + region.bytes.len() as u64;
            region.address.saturating_sub(address).max(address.saturating_sub(end))
        };
        let nearest =
            self.regions.iter().min_by_key(distance).filter(|region| distance(region) < NEARBY);
        let nearest = nearest
            .map(|r| (r.name.clone(), r.bytes.len(), address.wrapping_sub(r.address) as i64));
        AccessError { address, size, is_write, nearest }
    }
}
