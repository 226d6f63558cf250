//! Loads a code object as the runtime does: by its program headers and dynamic relocations.

use object::LittleEndian as Le;
use object::elf;
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, Sym};

use crate::elf::{Header, Names, R_AMDGPU_RELATIVE64, parse_header};
use crate::{Error, RelocationKind, Result};

/// A loaded segment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Segment {
    /// As the file numbers it: the load address is not added.
    pub address: u64,
    pub bytes: Vec<u8>,
    pub writable: bool,
    pub executable: bool,
}

/// A loadable file in memory, relocated.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    pub segments: Vec<Segment>,
    /// The name and address of each symbol that the loader can look up.
    pub symbols: Vec<(String, u64)>,
}

impl Image {
    /// Whether `file` is a code object that can be loaded without linking.
    pub fn is_loadable(file: &[u8]) -> bool {
        parse_header(file).is_ok_and(|header| header.e_type(Le) == elf::ET_DYN)
    }

    /// Loads `file` at `base`, in at most `limit` bytes.
    pub fn load(file: &[u8], base: u64, limit: u64) -> Result<Image> {
        let header = parse_header(file)?;
        if header.e_type(Le) != elf::ET_DYN {
            return Err(Error::Malformed("the file is not a loadable one".into()));
        }
        let mut image = Image { segments: segments(header, file, limit)?, symbols: Vec::new() };
        let sections = header.sections(Le, file)?;
        let symbols = sections.symbols(Le, file, elf::SHT_DYNSYM)?;
        let names = Names::of(file);
        let name = |symbol| names.text(symbols.symbol_name(Le, symbol)?);
        for symbol in symbols.iter().filter(|symbol| !symbol.is_undefined(Le)) {
            image.symbols.push((name(symbol)?, symbol.st_value(Le)));
        }
        for section in sections.iter() {
            let Some((entries, link)) = section.rela(Le, file)? else { continue };
            for entry in entries.iter().filter(|_| link == symbols.section()) {
                let (number, addend) = (entry.r_type(Le, false), entry.r_addend(Le));
                if number == R_AMDGPU_RELATIVE64 {
                    image.patch(
                        entry.r_offset(Le),
                        RelocationKind::Abs64,
                        base.wrapping_add_signed(addend),
                    )?;
                    continue;
                }
                let kind = RelocationKind::from_elf(number).filter(|kind| kind.is_absolute());
                let refused =
                    || Error::Malformed(format!("a loader cannot apply relocation type {number}"));
                let symbol =
                    symbols.symbol(object::SymbolIndex(entry.r_sym(Le, false) as usize))?;
                // The loader would look for a symbol with no type in other code objects.
                if symbol.is_undefined(Le) || symbol.st_type() == elf::STT_NOTYPE {
                    return Err(Error::Undefined(name(symbol)?));
                }
                let address = base.wrapping_add(symbol.st_value(Le));
                image.patch(
                    entry.r_offset(Le),
                    kind.ok_or_else(refused)?,
                    address.wrapping_add_signed(addend),
                )?;
            }
        }
        Ok(image)
    }

    pub fn symbol(&self, name: &str) -> Option<u64> {
        self.symbols.iter().find(|(known, _)| known == name).map(|&(_, address)| address)
    }

    /// The bytes from `address` to the end of its segment.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let (segment, offset) = self.locate(address)?;
        Some(&self.segments[segment].bytes[offset..])
    }

    fn locate(&self, address: u64) -> Option<(usize, usize)> {
        self.segments.iter().enumerate().find_map(|(index, segment)| {
            let offset = address.checked_sub(segment.address)?;
            (offset < segment.bytes.len() as u64).then_some((index, offset as usize))
        })
    }

    fn patch(&mut self, address: u64, kind: RelocationKind, value: u64) -> Result<()> {
        let failed = |cause| Error::Malformed(format!("relocation at {address:#x}: {cause}"));
        let (segment, offset) =
            self.locate(address).ok_or_else(|| failed("outside every segment"))?;
        kind.patch(&mut self.segments[segment].bytes[offset..], value as i64).map_err(failed)
    }
}

fn segments(header: &Header, file: &[u8], limit: u64) -> Result<Vec<Segment>> {
    let mut segments = Vec::new();
    let mut end = 0;
    for segment in header.program_headers(Le, file)?.iter().filter(|s| s.p_type(Le) == elf::PT_LOAD)
    {
        let (address, size) = (segment.p_vaddr(Le), segment.p_memsz(Le));
        let contents = segment.data(Le, file).ok().filter(|bytes| bytes.len() as u64 <= size);
        let contents = contents.filter(|_| address >= end);
        let broken = || {
            Error::Malformed(format!("the segment at {address:#x} is cut short or out of order"))
        };
        let mut bytes = contents.ok_or_else(broken)?.to_vec();
        end = address.saturating_add(size);
        if end > limit {
            return Err(Error::TooLarge { what: "the loaded code object", limit });
        }
        bytes.resize(size as usize, 0);
        let has = |flag| segment.p_flags(Le) & flag != 0;
        segments.push(Segment {
            address,
            bytes,
            writable: has(elf::PF_W),
            executable: has(elf::PF_X),
        });
    }
    Ok(segments)
}
