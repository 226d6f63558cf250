//! Reads an `ET_DYN` or `ET_REL` file into the model.

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use wavesmith_isa::Target;

use super::{NOTE_OWNER, NT_AMDGPU_METADATA, R_AMDGPU_RELATIVE64};
use crate::{
    Binding, CodeObject, Error, KernelDescriptor, Place, Relocation, RelocationKind, Result,
    Section, SectionId, SectionKind, Symbol, SymbolId, SymbolKind, Version, Visibility,
};

pub(crate) type Header = FileHeader64<Le>;

/// Of all sections together: more would pad a rewritten file out of all proportion.
const MAX_ALIGN: u64 = 1 << 26;
const MAX_ZEROS: u64 = 1 << 40;
/// Code object version 2 marks kernels with a symbol type of its own.
const STT_AMDGPU_HSA_KERNEL: u8 = 10;

pub(crate) fn parse_header(file: &[u8]) -> Result<&Header> {
    let not_ours = |cause: &str| Error::NotACodeObject(cause.into());
    let header = Header::parse(file).ok().filter(|header| header.is_little_endian());
    let header = header.ok_or_else(|| not_ours("no 64-bit little-endian ELF header"))?;
    match header.e_machine(Le) {
        elf::EM_AMDGPU => Ok(header),
        _ => Err(not_ours("the ELF file is for another machine")),
    }
}

pub(crate) fn read(file: &[u8]) -> Result<CodeObject> {
    let header = parse_header(file)?;
    let abi_version = u64::from(header.e_ident().abi_version);
    let version = Version::from_number((abi_version + 2).max(4))
        .ok_or_else(|| malformed(format!("unknown code object version {}", abi_version + 2)))?;
    let mut reader = Reader {
        file,
        table: header.sections(Le, file)?,
        placed: header.e_type(Le) != elf::ET_REL,
        ids: Vec::new(),
        names: Names::of(file),
        object: CodeObject::new(target(header)?, version),
    };
    reader.read_sections()?;
    reader.read_symbols_and_relocations()?;
    let mut object = reader.object;
    let first_kernel = object.symbols.iter().find(|symbol| symbol.name.ends_with(".kd"));
    if let Some(bytes) = first_kernel.and_then(|symbol| object.descriptor_bytes(symbol)) {
        object.target = KernelDescriptor::from_bytes(bytes, object.target).refine(object.target);
    }
    Ok(object)
}

fn target(header: &Header) -> Result<Target> {
    let mut flags = header.e_flags(Le);
    if header.e_ident().abi_version < 2 {
        // Before version 4, one bit each said that XNACK and SRAM ECC were on.
        let on = |bit: u32, setting: u32| if flags & bit != 0 { setting } else { 0 };
        flags = flags & 0xff | on(0x100, 0x300) | on(0x200, 0xc00);
    }
    Target::from_elf_flags(flags).map_err(|error| Error::NotACodeObject(error.to_string()))
}

fn malformed(cause: impl Into<String>) -> Error {
    Error::Malformed(cause.into())
}

/// Copies names out of a file. Many entries may point at one long name, so the total is limited.
pub(crate) struct Names {
    limit: u64,
    used: std::cell::Cell<u64>,
}

impl Names {
    pub fn of(file: &[u8]) -> Names {
        Names { limit: 4 * file.len() as u64, used: Default::default() }
    }

    pub fn text(&self, name: &[u8]) -> Result<String> {
        self.used.update(|used| used + name.len() as u64);
        if self.used.get() > self.limit {
            return Err(Error::TooLarge { what: "the text of all names", limit: self.limit });
        }
        Ok(String::from_utf8_lossy(name).into_owned())
    }
}

struct Reader<'a> {
    file: &'a [u8],
    table: SectionTable<'a, Header>,
    /// Whether symbols and relocations hold addresses, not offsets into sections.
    placed: bool,
    /// The model's section for each ELF section that is kept.
    ids: Vec<Option<SectionId>>,
    object: CodeObject,
    names: Names,
}

impl Reader<'_> {
    fn read_sections(&mut self) -> Result<()> {
        // Sections that overlap could otherwise claim the file's bytes many times over.
        let (mut unclaimed, mut padding) = (self.file.len(), 0);
        for header in self.table.iter() {
            let bytes = header.data(Le, self.file)?;
            unclaimed =
                unclaimed.checked_sub(bytes.len()).ok_or_else(|| malformed("sections overlap"))?;
            if let Some(mut notes) = header.notes(Le, self.file)? {
                while let Some(note) = notes.next()? {
                    if note.name() == NOTE_OWNER && note.n_type(Le) == NT_AMDGPU_METADATA {
                        self.object.metadata.extend_from_slice(note.desc());
                    }
                }
            }
            let section = self.section(header, bytes)?;
            padding += section.as_ref().map_or(0, |section| section.align);
            if padding > MAX_ALIGN {
                return Err(Error::TooLarge {
                    what: "the alignment of the sections",
                    limit: MAX_ALIGN,
                });
            }
            self.ids.push(section.map(|section| self.object.add_section(section)));
        }
        Ok(())
    }

    fn section(&self, header: &SectionHeader64<Le>, bytes: &[u8]) -> Result<Option<Section>> {
        let has = |flag: u32| header.sh_flags(Le) & u64::from(flag) != 0;
        let name = self.names.text(self.table.section_name(Le, header)?)?;
        let kind = match header.sh_type(Le) {
            _ if name.is_empty() || name == ".relro_padding" => return Ok(None),
            elf::SHT_NOBITS => SectionKind::Bss,
            elf::SHT_PROGBITS if !has(elf::SHF_ALLOC) => SectionKind::Unloaded,
            elf::SHT_PROGBITS if has(elf::SHF_EXECINSTR) => SectionKind::Text,
            elf::SHT_PROGBITS if !has(elf::SHF_WRITE) => SectionKind::ReadOnly,
            elf::SHT_PROGBITS | elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY => SectionKind::Data,
            _ => return Ok(None),
        };
        let align = header.sh_addralign(Le).max(1);
        let zeros = if kind == SectionKind::Bss { header.sh_size(Le) } else { 0 };
        if !align.is_power_of_two() || align > MAX_ALIGN || zeros > MAX_ZEROS {
            return Err(malformed(format!("section `{name}` has an impossible size or alignment")));
        }
        let (address, bytes) = (header.sh_addr(Le), bytes.to_vec());
        Ok(Some(Section { address, bytes, zeros, ..Section::new(name, kind, align) }))
    }

    fn id(&self, section: usize) -> Option<SectionId> {
        self.ids.get(section).copied().flatten()
    }

    fn read_symbols_and_relocations(&mut self) -> Result<()> {
        let dynamic = self.table.symbols(Le, self.file, elf::SHT_DYNSYM)?;
        let full = self.table.symbols(Le, self.file, elf::SHT_SYMTAB)?;
        let main = if full.is_empty() { dynamic } else { full };
        let mut numbers = vec![None];
        for entry in main.iter().skip(1) {
            let symbol = self.symbol(&main, entry)?;
            numbers.push(symbol.map(|symbol| self.object.add_symbol(symbol)));
        }
        let dynamic_numbers = self.numbers_by_name(&dynamic)?;
        for header in self.table.iter() {
            let Some((entries, link)) = header.rela(Le, self.file)? else { continue };
            let is_dynamic = !dynamic.is_empty() && link == dynamic.section();
            for entry in entries {
                match (is_dynamic, self.id(header.sh_info(Le) as usize)) {
                    (true, _) => self.add_dynamic_relocation(entry, &dynamic_numbers)?,
                    (false, Some(section)) if !self.placed => {
                        self.add_relocation(section, entry.r_offset(Le), entry, &numbers)?;
                    }
                    // A linker has applied it already, or its section was dropped.
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn numbers_by_name(&self, table: &SymbolTable<Header>) -> Result<Vec<Option<SymbolId>>> {
        let exported =
            self.object.symbols.iter().zip(0..).filter(|(symbol, _)| symbol.is_exported());
        let by_name: std::collections::HashMap<_, _> =
            exported.map(|(symbol, index)| (symbol.name.as_bytes(), SymbolId(index))).collect();
        table.iter().map(|entry| Ok(by_name.get(table.symbol_name(Le, entry)?).copied())).collect()
    }

    fn symbol(&self, table: &SymbolTable<Header>, entry: &Sym64<Le>) -> Result<Option<Symbol>> {
        let (place, start) = match entry.st_shndx(Le) {
            elf::SHN_UNDEF => (Place::Undefined, 0),
            elf::SHN_ABS => (Place::Absolute, 0),
            section => match self.id(section.into()) {
                Some(id) if self.placed => (Place::Section(id), self.object.section(id).address),
                Some(id) => (Place::Section(id), 0),
                None => return Ok(None),
            },
        };
        let kind = match entry.st_type() {
            elf::STT_OBJECT => SymbolKind::Object,
            elf::STT_FUNC => SymbolKind::Function,
            STT_AMDGPU_HSA_KERNEL => SymbolKind::LegacyKernel,
            elf::STT_SECTION => SymbolKind::Section,
            elf::STT_FILE => return Ok(None),
            _ => SymbolKind::NoType,
        };
        let binding = match entry.st_bind() {
            elf::STB_LOCAL => Binding::Local,
            elf::STB_WEAK => Binding::Weak,
            _ => Binding::Global,
        };
        let visibility = match entry.st_visibility() {
            elf::STV_INTERNAL => Visibility::Internal,
            elf::STV_HIDDEN => Visibility::Hidden,
            elf::STV_PROTECTED => Visibility::Protected,
            _ => Visibility::Default,
        };
        let name = self.names.text(table.symbol_name(Le, entry)?)?;
        let (value, size) = (entry.st_value(Le).wrapping_sub(start), entry.st_size(Le));
        Ok(Some(Symbol { name, place, value, size, kind, binding, visibility }))
    }

    fn add_dynamic_relocation(
        &mut self,
        entry: &Rela64<Le>,
        numbers: &[Option<SymbolId>],
    ) -> Result<()> {
        let outside = || malformed("a relocation lies outside every section");
        let (section, offset) = self.object.locate(entry.r_offset(Le)).ok_or_else(outside)?;
        if entry.r_type(Le, false) != R_AMDGPU_RELATIVE64 {
            return self.add_relocation(section, offset, entry, numbers);
        }
        // The address may be one past the end of its section.
        let address = entry.r_addend(Le) as u64;
        let located =
            self.object.locate(address).or_else(|| self.object.locate(address.wrapping_sub(1)));
        let (home, _) = located.ok_or_else(outside)?;
        let addend = (address - self.object.section(home).address) as i64;
        let start =
            Symbol { kind: SymbolKind::Section, ..Symbol::new("", Place::Section(home), 0) };
        let symbol = self.object.add_symbol(start);
        let relocation = Relocation { offset, kind: RelocationKind::Abs64, symbol, addend };
        self.object.section_mut(section).relocations.push(relocation);
        Ok(())
    }

    fn add_relocation(
        &mut self,
        section: SectionId,
        offset: u64,
        entry: &Rela64<Le>,
        numbers: &[Option<SymbolId>],
    ) -> Result<()> {
        let number = entry.r_type(Le, false);
        if number == 0 {
            return Ok(());
        }
        let kind = RelocationKind::from_elf(number)
            .ok_or_else(|| malformed(format!("unknown relocation type {number}")))?;
        let symbol = numbers.get(entry.r_sym(Le, false) as usize).copied().flatten();
        let symbol = symbol.ok_or_else(|| malformed("a relocation names no usable symbol"))?;
        let section = self.object.section_mut(section);
        if offset.saturating_add(kind.width() as u64) > section.size() {
            return Err(malformed(format!("a relocation lies outside `{}`", section.name)));
        }
        section.relocations.push(Relocation { offset, kind, symbol, addend: entry.r_addend(Le) });
        Ok(())
    }
}
