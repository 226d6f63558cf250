//! The ELF form of a code object, and what its reader and two writers share.

mod loadable;
mod read;
mod relocatable;

use object::elf;
use object::write::StringId;
use object::write::elf::{FileHeader, SectionHeader, SectionIndex, Sym, Writer};

pub(crate) use loadable::write_loadable;
pub(crate) use read::{Header, Names, parse_header, read};
pub(crate) use relocatable::write_relocatable;

use crate::{Binding, CodeObject, Place, Section, SectionKind, Symbol, SymbolKind};

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NOTE_OWNER: &[u8] = b"AMDGPU";
const NT_AMDGPU_METADATA: u32 = 32;
const NOTE_HEADER_SIZE: usize = 20;
/// The loader adds the load address to the addend.
pub(crate) const R_AMDGPU_RELATIVE64: u32 = 13;

fn file_header(object: &CodeObject, e_type: u16) -> FileHeader {
    FileHeader {
        os_abi: ELFOSABI_AMDGPU_HSA,
        abi_version: object.version as u8 - 2,
        e_type,
        e_machine: elf::EM_AMDGPU,
        e_entry: 0,
        e_flags: object.target.elf_flags(),
    }
}

fn note_size(metadata: &[u8]) -> usize {
    NOTE_HEADER_SIZE + metadata.len().next_multiple_of(4)
}

fn write_note(writer: &mut Writer, metadata: &[u8]) {
    writer.write_align(4);
    for word in [NOTE_OWNER.len() as u32 + 1, metadata.len() as u32, NT_AMDGPU_METADATA] {
        writer.write(&word.to_le_bytes());
    }
    writer.write(NOTE_OWNER);
    writer.write_align(4);
    writer.write(metadata);
    writer.write_align(4);
}

/// Where a section lies in the file and in memory.
#[derive(Debug, Clone, Copy, Default)]
struct Position {
    offset: usize,
    address: u64,
}

fn plain_header(
    name: StringId,
    sh_type: u32,
    flags: u32,
    at: Position,
    size: u64,
) -> SectionHeader {
    SectionHeader {
        name: Some(name),
        sh_type,
        sh_flags: flags.into(),
        sh_addr: at.address,
        sh_offset: at.offset as u64,
        sh_size: size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 4,
        sh_entsize: 0,
    }
}

fn note_header(name: StringId, at: Position, metadata: &[u8]) -> SectionHeader {
    plain_header(name, elf::SHT_NOTE, elf::SHF_ALLOC, at, note_size(metadata) as u64)
}

fn section_header(name: StringId, section: &Section, at: Position) -> SectionHeader {
    let (sh_type, flags) = match section.kind {
        SectionKind::ReadOnly => (elf::SHT_PROGBITS, elf::SHF_ALLOC),
        SectionKind::Text => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
        SectionKind::Data => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
        SectionKind::Bss => (elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
        SectionKind::Unloaded => (elf::SHT_PROGBITS, 0),
    };
    let plain = plain_header(name, sh_type, flags, at, section.size());
    SectionHeader { sh_addralign: section.align, ..plain }
}

/// Symbol numbers with the local ones first, as ELF demands, and how many of them are local.
fn locals_first(symbols: &[Symbol], is_local: fn(&Symbol) -> bool) -> (Vec<usize>, u32) {
    let mut order: Vec<usize> = (0..symbols.len()).collect();
    order.sort_by_key(|&index| !is_local(&symbols[index]));
    (order, symbols.iter().filter(|symbol| is_local(symbol)).count() as u32)
}

fn has_name(symbol: &Symbol) -> bool {
    symbol.kind != SymbolKind::Section && !symbol.name.is_empty()
}

/// ELF ends a name at its first NUL.
fn name_bytes(name: &str) -> &[u8] {
    name.split('\0').next().unwrap_or(name).as_bytes()
}

fn section_of(symbol: &Symbol, indices: &[SectionIndex]) -> Option<SectionIndex> {
    match symbol.place {
        Place::Section(id) => Some(indices[id.0 as usize]),
        Place::Undefined | Place::Absolute => None,
    }
}

fn symbol_entry(
    symbol: &Symbol,
    name: Option<StringId>,
    binding: Binding,
    sections: &[SectionIndex],
) -> Sym {
    Sym {
        name,
        section: section_of(symbol, sections),
        st_info: (binding as u8) << 4 | symbol.kind as u8,
        st_other: symbol.visibility as u8,
        st_shndx: if symbol.place == Place::Absolute { elf::SHN_ABS } else { elf::SHN_UNDEF },
        st_value: symbol.value,
        st_size: symbol.size,
    }
}
