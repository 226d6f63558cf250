//! Writes an `ET_REL` file.

use object::write::elf::{Rel, Writer};
use object::{Endianness, elf};

use super::{
    Position, file_header, has_name, locals_first, name_bytes, note_header, note_size,
    section_header, section_of, symbol_entry, write_note,
};
use crate::{Binding, CodeObject, Place, Symbol};

fn binding(symbol: &Symbol) -> Binding {
    match (symbol.place, symbol.binding) {
        (Place::Undefined, Binding::Local) => Binding::Global,
        (_, binding) => binding,
    }
}

pub(crate) fn write_relocatable(object: &CodeObject) -> Vec<u8> {
    let CodeObject { sections, symbols, metadata, .. } = object;
    let relocated: Vec<_> = (sections.iter().enumerate())
        .filter(|(_, section)| !section.relocations.is_empty())
        .map(|(index, section)| (index, [".rela", &section.name].concat()))
        .collect();
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);

    writer.reserve_file_header();
    let indices: Vec<_> = sections.iter().map(|_| writer.reserve_section_index()).collect();
    let names: Vec<_> =
        sections.iter().map(|s| writer.add_section_name(name_bytes(&s.name))).collect();
    let offsets: Vec<_> =
        sections.iter().map(|s| writer.reserve(s.bytes.len(), s.align as usize)).collect();
    let note = (!metadata.is_empty()).then(|| {
        writer.reserve_section_index();
        (writer.add_section_name(b".note"), writer.reserve(note_size(metadata), 4))
    });
    let mut tables = Vec::new();
    for (index, name) in &relocated {
        writer.reserve_section_index();
        let offset = writer.reserve_relocations(sections[*index].relocations.len(), true);
        tables.push((*index, writer.add_section_name(name_bytes(name)), offset));
    }
    let (order, locals) = locals_first(symbols, |symbol| binding(symbol) == Binding::Local);
    let mut numbers = vec![0; symbols.len()];
    let mut entries = Vec::with_capacity(symbols.len());
    writer.reserve_null_symbol_index();
    for index in order {
        let symbol = &symbols[index];
        numbers[index] = writer.reserve_symbol_index(section_of(symbol, &indices)).0;
        let name = has_name(symbol).then(|| writer.add_string(name_bytes(&symbol.name)));
        entries.push(symbol_entry(symbol, name, binding(symbol), &indices));
    }
    let symtab = writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab();
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    writer.write_file_header(&file_header(object, elf::ET_REL)).expect("a vector grows");
    for (section, &offset) in sections.iter().zip(&offsets) {
        writer.pad_until(offset);
        writer.write(&section.bytes);
    }
    if note.is_some() {
        write_note(&mut writer, metadata);
    }
    for &(index, ..) in &tables {
        writer.write_align_relocation();
        for relocation in &sections[index].relocations {
            let (r_sym, r_type) = (numbers[relocation.symbol.0 as usize], relocation.kind as u32);
            let entry =
                Rel { r_offset: relocation.offset, r_sym, r_type, r_addend: relocation.addend };
            writer.write_relocation(true, &entry);
        }
    }
    writer.write_null_symbol();
    entries.iter().for_each(|entry| writer.write_symbol(entry));
    writer.write_strtab();
    writer.write_shstrtab();

    writer.write_null_section_header();
    for ((section, name), offset) in sections.iter().zip(names).zip(offsets) {
        writer.write_section_header(&section_header(
            name,
            section,
            Position { offset, address: 0 },
        ));
    }
    if let Some((name, offset)) = note {
        writer.write_section_header(&note_header(name, Position { offset, address: 0 }, metadata));
    }
    for (index, name, offset) in tables {
        let count = sections[index].relocations.len();
        writer.write_relocation_section_header(name, indices[index], symtab, offset, count, true);
    }
    writer.write_symtab_section_header(locals + 1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    file
}
