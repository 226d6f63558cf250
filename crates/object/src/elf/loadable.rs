//! Links a code object and writes it as an `ET_DYN` file.
//!
//! The layout is the one that runtimes see from `ld.lld`: a read-only segment (headers, note,
//! dynamic tables, constants), an executable one and a writable one, each on pages of its own.

use std::borrow::Cow;
use std::collections::BTreeMap;

use object::write::StringId;
use object::write::elf::{ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};

use super::{
    Position, R_AMDGPU_RELATIVE64, file_header, has_name, locals_first, name_bytes, note_header,
    note_size, plain_header, section_header, section_of, symbol_entry, write_note,
};
use crate::{
    Binding, CodeObject, Error, Place, Relocation, RelocationKind, Result, Section, SectionKind,
    Symbol, SymbolId, SymbolKind,
};

const PAGE: u64 = 0x1000;
const SLOT_SIZE: usize = 8;
const DYNAMIC_ENTRY_SIZE: usize = 16;
const RELA_SIZE: u64 = 24;
const SYMBOL_SIZE: u64 = 24;

pub(crate) fn write_loadable(object: &CodeObject) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    let mut link = Link::new(object);
    let names = link.reserve_tables(&mut writer);
    link.lay_out(&mut writer);
    let (contents, for_loader) = link.relocate()?;
    link.write_contents(&mut writer, &names, &contents, &for_loader);
    link.write_section_headers(&mut writer, &names);
    Ok(file)
}

/// The string table entries of everything that has a name.
struct Names {
    sections: Vec<StringId>,
    note: Option<StringId>,
    rela: Option<StringId>,
    got: Option<StringId>,
    dynamic_symbols: Vec<Option<StringId>>,
    symbols: Vec<(usize, Option<StringId>)>,
    locals: u32,
}

#[derive(Default)]
struct Layout {
    note: usize,
    dynsym: usize,
    hash: usize,
    dynstr: usize,
    rela: usize,
    dynamic: Position,
    got: Position,
    sections: Vec<Position>,
    segments: Vec<ProgramHeader>,
}

struct Link<'a> {
    object: &'a CodeObject,
    /// The symbols that the loader sees, in ascending order.
    exported: Vec<usize>,
    /// The slot of each symbol in the global offset table.
    slots: BTreeMap<SymbolId, usize>,
    loader_relocations: usize,
    indices: Vec<SectionIndex>,
    layout: Layout,
}

type Contents<'a> = Vec<Cow<'a, [u8]>>;

impl<'a> Link<'a> {
    fn new(object: &'a CodeObject) -> Link<'a> {
        let symbols = &object.symbols;
        let mut link = Link {
            object,
            exported: (0..symbols.len()).filter(|&index| symbols[index].is_exported()).collect(),
            slots: BTreeMap::new(),
            loader_relocations: 0,
            indices: vec![SectionIndex(0); object.sections.len()],
            layout: Layout::default(),
        };
        for section in &object.sections {
            for relocation in &section.relocations {
                let next = link.slots.len();
                if relocation.kind.uses_got() {
                    link.slots.entry(relocation.symbol).or_insert(next);
                }
                link.loader_relocations += usize::from(link.is_for_loader(section, relocation));
            }
        }
        link.loader_relocations += link.slots.len();
        link
    }

    fn is_for_loader(&self, section: &Section, relocation: &Relocation) -> bool {
        relocation.kind.is_absolute()
            && section.kind != SectionKind::Unloaded
            && self.object.symbol(relocation.symbol).place != Place::Absolute
    }

    fn sections_of(
        &self,
        kind: SectionKind,
    ) -> impl Iterator<Item = (usize, &'a Section)> + use<'a> {
        self.object.sections.iter().enumerate().filter(move |(_, section)| section.kind == kind)
    }

    fn dynamic_entries(&self) -> usize {
        if self.loader_relocations > 0 { 9 } else { 6 }
    }

    /// Numbers the sections and symbols, in the order that they are written.
    fn reserve_tables<'w>(&mut self, writer: &mut Writer<'w>) -> Names
    where
        'a: 'w,
    {
        let CodeObject { sections, symbols, metadata, .. } = self.object;
        let synthetic = |writer: &mut Writer<'w>, wanted: bool, name: &'static [u8]| {
            wanted.then(|| (writer.reserve_section_index(), writer.add_section_name(name)).1)
        };
        let note = synthetic(writer, !metadata.is_empty(), b".note");
        writer.reserve_dynsym_section_index();
        writer.reserve_hash_section_index();
        writer.reserve_dynstr_section_index();
        let rela = synthetic(writer, self.loader_relocations > 0, b".rela.dyn");
        self.number(writer, &[SectionKind::ReadOnly, SectionKind::Text]);
        writer.reserve_dynamic_section_index();
        let got = synthetic(writer, !self.slots.is_empty(), b".got");
        self.number(writer, &[SectionKind::Data, SectionKind::Bss, SectionKind::Unloaded]);
        writer.reserve_symtab_section_index();
        writer.reserve_shstrtab_section_index();
        writer.reserve_strtab_section_index();

        writer.reserve_null_dynamic_symbol_index();
        let dynamic_symbols = self.exported.iter().map(|&index| {
            writer.reserve_dynamic_symbol_index();
            has_name(&symbols[index])
                .then(|| writer.add_dynamic_string(name_bytes(&symbols[index].name)))
        });
        let dynamic_symbols = dynamic_symbols.collect();
        writer.require_dynstr();
        writer.reserve_null_symbol_index();
        let (order, locals) = locals_first(symbols, |symbol| !symbol.is_exported());
        let named = order.into_iter().map(|index| {
            let symbol = &symbols[index];
            writer.reserve_symbol_index(section_of(symbol, &self.indices));
            (index, has_name(symbol).then(|| writer.add_string(name_bytes(&symbol.name))))
        });
        let symbols = named.collect();
        let sections =
            sections.iter().map(|s| writer.add_section_name(name_bytes(&s.name))).collect();
        Names { sections, note, rela, got, dynamic_symbols, symbols, locals }
    }

    fn number(&mut self, writer: &mut Writer, kinds: &[SectionKind]) {
        for &kind in kinds {
            for (index, _) in self.sections_of(kind) {
                self.indices[index] = writer.reserve_section_index();
            }
        }
    }

    fn lay_out(&mut self, writer: &mut Writer) {
        let has_note = !self.object.metadata.is_empty();
        let has_text = self.sections_of(SectionKind::Text).next().is_some();
        let segments = 4 + u32::from(has_note) + u32::from(has_text);
        writer.reserve_file_header();
        let headers =
            Position { offset: writer.reserved_len(), address: writer.reserved_len() as u64 };
        writer.reserve_program_headers(segments);
        self.add_segment(elf::PT_PHDR, 0, headers, writer.reserved_len(), 8);
        self.layout.sections = vec![Position::default(); self.object.sections.len()];

        let note_size = if has_note { note_size(&self.object.metadata) } else { 0 };
        self.layout.note = writer.reserve(note_size, 4);
        self.layout.dynsym = writer.reserve_dynsym();
        let entries = self.exported.len() as u32 + 1;
        self.layout.hash = writer.reserve_hash(entries, entries);
        self.layout.dynstr = writer.reserve_dynstr();
        self.layout.rela = writer.reserve_relocations(self.loader_relocations, true);
        self.place(writer, SectionKind::ReadOnly, 0);
        self.add_segment(elf::PT_LOAD, 0, Position::default(), writer.reserved_len(), PAGE);

        // Addresses run ahead of offsets by a whole number of pages, more with each segment.
        let step = self.object.sections.iter().fold(PAGE, |step, section| step.max(section.align));
        if let Some(start) = self.place(writer, SectionKind::Text, step) {
            self.add_segment(elf::PT_LOAD, elf::PF_X, start, writer.reserved_len(), PAGE);
        }
        let writable = |offset: usize| Position { offset, address: offset as u64 + 2 * step };
        let dynamic = writable(writer.reserve_dynamic(self.dynamic_entries()));
        self.layout.dynamic = dynamic;
        self.layout.got = writable(writer.reserve(self.slots.len() * SLOT_SIZE, SLOT_SIZE));
        self.place(writer, SectionKind::Data, 2 * step);
        let mut end = writable(writer.reserved_len());
        for (index, section) in self.sections_of(SectionKind::Bss) {
            end.address = end.address.next_multiple_of(section.align);
            self.layout.sections[index] = end;
            end.address += section.size();
        }
        self.add_segment(elf::PT_LOAD, elf::PF_W, dynamic, end.offset, PAGE).p_memsz =
            end.address - dynamic.address;
        self.add_segment(
            elf::PT_DYNAMIC,
            elf::PF_W,
            dynamic,
            dynamic.offset + self.dynamic_entries() * DYNAMIC_ENTRY_SIZE,
            8,
        );
        if has_note {
            let note = read_only(self.layout.note);
            self.add_segment(elf::PT_NOTE, 0, note, note.offset + note_size, 4);
        }

        for (index, section) in self.sections_of(SectionKind::Unloaded) {
            self.layout.sections[index].offset =
                writer.reserve(section.bytes.len(), section.align as usize);
        }
        writer.reserve_symtab();
        writer.reserve_shstrtab();
        writer.reserve_strtab();
        writer.reserve_section_headers();
    }

    /// Places the sections of one kind, and returns where the first of them starts.
    fn place(&mut self, writer: &mut Writer, kind: SectionKind, shift: u64) -> Option<Position> {
        let mut first = None;
        for (index, section) in self.sections_of(kind) {
            let offset = writer.reserve(section.bytes.len(), section.align as usize);
            self.layout.sections[index] = Position { offset, address: offset as u64 + shift };
            first = first.or(Some(self.layout.sections[index]));
        }
        first
    }

    fn add_segment(
        &mut self,
        p_type: u32,
        flags: u32,
        start: Position,
        end: usize,
        p_align: u64,
    ) -> &mut ProgramHeader {
        let size = (end - start.offset) as u64;
        self.layout.segments.push_mut(ProgramHeader {
            p_type,
            p_flags: elf::PF_R | flags,
            p_offset: start.offset as u64,
            p_vaddr: start.address,
            p_paddr: start.address,
            p_filesz: size,
            p_memsz: size,
            p_align,
        })
    }

    fn address(&self, symbol: &Symbol) -> u64 {
        match symbol.place {
            Place::Section(id) => {
                self.layout.sections[id.0 as usize].address.wrapping_add(symbol.value)
            }
            Place::Absolute | Place::Undefined => symbol.value,
        }
    }

    fn slot_address(&self, slot: usize) -> u64 {
        self.layout.got.address + (slot * SLOT_SIZE) as u64
    }

    /// Patches what is known now, and lists what the loader must patch.
    fn relocate(&self) -> Result<(Contents<'a>, Vec<Rel>)> {
        let mut for_loader = Vec::with_capacity(self.loader_relocations);
        for (&symbol, &slot) in &self.slots {
            let whole = Relocation { offset: 0, kind: RelocationKind::Abs64, symbol, addend: 0 };
            for_loader.push(self.loader_relocation(&whole, self.slot_address(slot))?);
        }
        let mut contents = Vec::with_capacity(self.object.sections.len());
        for (section, position) in self.object.sections.iter().zip(&self.layout.sections) {
            let mut bytes = Cow::Borrowed(&section.bytes[..]);
            for relocation in &section.relocations {
                let field = position.address.wrapping_add(relocation.offset);
                if self.is_for_loader(section, relocation) {
                    for_loader.push(self.loader_relocation(relocation, field)?);
                } else {
                    self.patch(bytes.to_mut(), relocation, field)?;
                }
            }
            contents.push(bytes);
        }
        Ok((contents, for_loader))
    }

    fn patch(&self, bytes: &mut [u8], relocation: &Relocation, field: u64) -> Result<()> {
        let symbol = self.object.symbol(relocation.symbol);
        let target = match symbol.place {
            _ if relocation.kind.uses_got() => self.slot_address(self.slots[&relocation.symbol]),
            Place::Undefined => return Err(Error::Undefined(symbol.name.clone())),
            _ => self.address(symbol),
        };
        let origin = if relocation.kind.is_absolute() { 0 } else { field };
        let value = target.wrapping_add_signed(relocation.addend).wrapping_sub(origin);
        let field = bytes.get_mut(relocation.offset as usize..).unwrap_or_default();
        let failed = |cause| Error::Relocation { symbol: symbol.name.clone(), cause };
        relocation.kind.patch(field, value as i64).map_err(failed)
    }

    /// ROCm's loader takes the address of a symbol with no type from other code objects, even if
    /// this one defines it. So a whole address is given relative to the load address instead.
    fn loader_relocation(&self, relocation: &Relocation, r_offset: u64) -> Result<Rel> {
        let symbol = self.object.symbol(relocation.symbol);
        let Relocation { kind, addend, .. } = *relocation;
        let exported = self.exported.binary_search(&(relocation.symbol.0 as usize));
        match (symbol.place, exported) {
            (Place::Section(_), _) if kind == RelocationKind::Abs64 => {
                let r_addend = self.address(symbol).wrapping_add_signed(addend) as i64;
                Ok(Rel { r_offset, r_sym: 0, r_type: R_AMDGPU_RELATIVE64, r_addend })
            }
            (Place::Undefined, Err(_)) => Err(Error::Undefined(symbol.name.clone())),
            (place, Ok(number))
                if place == Place::Undefined || symbol.kind != SymbolKind::NoType =>
            {
                Ok(Rel {
                    r_offset,
                    r_sym: number as u32 + 1,
                    r_type: kind as u32,
                    r_addend: addend,
                })
            }
            _ => Err(Error::Relocation {
                symbol: symbol.name.clone(),
                cause: "the loader can fill in this field only for a global function or object",
            }),
        }
    }

    fn symbol_entry(&self, index: usize, name: Option<StringId>) -> Sym {
        let symbol = &self.object.symbols[index];
        let binding = if symbol.is_exported() { symbol.binding } else { Binding::Local };
        Sym { st_value: self.address(symbol), ..symbol_entry(symbol, name, binding, &self.indices) }
    }

    fn write_contents(
        &self,
        writer: &mut Writer,
        names: &Names,
        contents: &Contents,
        for_loader: &[Rel],
    ) {
        let write_sections = |writer: &mut Writer, kind| {
            for (index, _) in self.sections_of(kind) {
                writer.pad_until(self.layout.sections[index].offset);
                writer.write(&contents[index]);
            }
        };
        writer.write_file_header(&file_header(self.object, elf::ET_DYN)).expect("a vector grows");
        writer.write_align_program_headers();
        self.layout.segments.iter().for_each(|segment| writer.write_program_header(segment));
        if names.note.is_some() {
            write_note(writer, &self.object.metadata);
        }
        writer.write_null_dynamic_symbol();
        for (&index, &name) in self.exported.iter().zip(&names.dynamic_symbols) {
            writer.write_dynamic_symbol(&self.symbol_entry(index, name));
        }
        let entries = self.exported.len() as u32 + 1;
        writer.write_hash(entries, entries, |number| {
            let index = self.exported[number.checked_sub(1)? as usize];
            Some(elf::hash(name_bytes(&self.object.symbols[index].name)))
        });
        writer.write_dynstr();
        writer.pad_until(self.layout.rela);
        for_loader.iter().for_each(|relocation| writer.write_relocation(true, relocation));
        write_sections(writer, SectionKind::ReadOnly);
        write_sections(writer, SectionKind::Text);
        self.write_dynamic(writer);
        writer.pad_until(self.layout.got.offset + self.slots.len() * SLOT_SIZE);
        write_sections(writer, SectionKind::Data);
        write_sections(writer, SectionKind::Unloaded);
        writer.write_null_symbol();
        for &(index, name) in &names.symbols {
            writer.write_symbol(&self.symbol_entry(index, name));
        }
        writer.write_shstrtab();
        writer.write_strtab();
    }

    fn write_dynamic(&self, writer: &mut Writer) {
        writer.write_align_dynamic();
        if self.loader_relocations > 0 {
            writer.write_dynamic(elf::DT_RELA, self.layout.rela as u64);
            writer.write_dynamic(elf::DT_RELASZ, self.loader_relocations as u64 * RELA_SIZE);
            writer.write_dynamic(elf::DT_RELAENT, RELA_SIZE);
        }
        writer.write_dynamic(elf::DT_SYMTAB, self.layout.dynsym as u64);
        writer.write_dynamic(elf::DT_SYMENT, SYMBOL_SIZE);
        writer.write_dynamic(elf::DT_STRTAB, self.layout.dynstr as u64);
        let strings = writer.dynstr_len() as u64;
        writer.write_dynamic(elf::DT_STRSZ, strings);
        writer.write_dynamic(elf::DT_HASH, self.layout.hash as u64);
        writer.write_dynamic(elf::DT_NULL, 0);
    }

    fn write_section_headers(&self, writer: &mut Writer, names: &Names) {
        let layout = &self.layout;
        let write_sections = |writer: &mut Writer, kinds: &[SectionKind]| {
            for (index, section) in kinds.iter().flat_map(|&kind| self.sections_of(kind)) {
                writer.write_section_header(&section_header(
                    names.sections[index],
                    section,
                    layout.sections[index],
                ));
            }
        };
        writer.write_null_section_header();
        if let Some(name) = names.note {
            writer.write_section_header(&note_header(
                name,
                read_only(layout.note),
                &self.object.metadata,
            ));
        }
        writer.write_dynsym_section_header(layout.dynsym as u64, 1);
        writer.write_hash_section_header(layout.hash as u64);
        writer.write_dynstr_section_header(layout.dynstr as u64);
        if let Some(name) = names.rela {
            let size = self.loader_relocations as u64 * RELA_SIZE;
            let plain =
                plain_header(name, elf::SHT_RELA, elf::SHF_ALLOC, read_only(layout.rela), size);
            let sh_link = 1 + u32::from(names.note.is_some());
            writer.write_section_header(&SectionHeader {
                sh_link,
                sh_addralign: 8,
                sh_entsize: RELA_SIZE,
                ..plain
            });
        }
        write_sections(writer, &[SectionKind::ReadOnly, SectionKind::Text]);
        writer.write_dynamic_section_header(layout.dynamic.address);
        if let Some(name) = names.got {
            let (flags, size) =
                (elf::SHF_ALLOC | elf::SHF_WRITE, (self.slots.len() * SLOT_SIZE) as u64);
            let plain = plain_header(name, elf::SHT_PROGBITS, flags, layout.got, size);
            writer.write_section_header(&SectionHeader { sh_addralign: 8, ..plain });
        }
        write_sections(writer, &[SectionKind::Data, SectionKind::Bss, SectionKind::Unloaded]);
        writer.write_symtab_section_header(names.locals + 1);
        writer.write_shstrtab_section_header();
        writer.write_strtab_section_header();
    }
}

/// In the read-only segment, addresses equal offsets.
fn read_only(offset: usize) -> Position {
    Position { offset, address: offset as u64 }
}
