//! One code object, cut into the routines that are checked one by one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use wavesmith_isa::{Inst, Target};
use wavesmith_machine::{self as machine, Decoded};
use wavesmith_object::lines::LineTable;
use wavesmith_object::metadata::Metadata;
use wavesmith_object::{CodeObject, Place, SectionId, SectionKind, Symbol, SymbolKind};

use super::source::{self, Source};
use super::{CheckOptions, Entry};
use crate::{Error, Result};

/// The `amd_kernel_code_t` that precedes a kernel of code object version 2.
const LEGACY_HEADER_SIZE: u64 = 256;
/// Of one routine. Each takes some hundreds of bytes while it is checked.
const MAX_INSTRUCTIONS: usize = 1_000_000;

pub(super) struct Unit {
    pub name: String,
    pub object: CodeObject,
    /// For a unit that was assembled from text.
    pub source: Option<Source>,
    /// For each section, the ascending offsets of its relocations and of its routines.
    relocated: Vec<Vec<u32>>,
    starts: Vec<Vec<u32>>,
    /// The largest workgroup of each kernel, by the name of its descriptor.
    group_sizes: BTreeMap<String, u32>,
    lines: OnceLock<LineTable>,
}

/// A kernel, a function, or a bare run of instructions.
pub(super) struct Routine {
    /// Empty for code with no symbol.
    pub name: String,
    pub section: SectionId,
    pub range: Range<u32>,
    pub target: Target,
    pub is_kernel: bool,
    entry: Option<machine::Entry>,
}

impl Unit {
    pub(super) fn assemble(name: &str, text: &str, options: &CheckOptions) -> Result<Unit> {
        let (object, source) = source::assemble(name, text, options)?;
        Unit::new(name, object, Some(source))
    }

    pub(super) fn read(name: &str, file: &[u8], options: &CheckOptions) -> Result<Unit> {
        let in_file = |cause: &dyn std::fmt::Display| Error::new(cause).in_file(name);
        let mut object = CodeObject::read(file).map_err(|cause| in_file(&cause))?;
        if let Some(mcpu) = &options.mcpu
            && Target::parse(mcpu, "").map_err(Error::new)?.processor != object.target.processor
        {
            return Err(in_file(&format!("it is code for {}, not {mcpu}", object.target.name())));
        }
        object.target = object.target.with_features(&options.mattr).map_err(Error::new)?;
        Unit::new(name, object, None)
    }

    fn new(name: &str, object: CodeObject, source: Option<Source>) -> Result<Unit> {
        if object.sections.iter().any(|section| section.bytes.len() > i32::MAX as usize) {
            return Err(Error::new("a section is over 2 GiB").in_file(name));
        }
        let offsets = |section: &wavesmith_object::Section| {
            let mut offsets: Vec<u32> =
                section.relocations.iter().map(|it| it.offset as u32).collect();
            offsets.sort_unstable();
            offsets
        };
        let relocated = object.sections.iter().map(offsets).collect();
        let mut starts = vec![Vec::new(); object.sections.len()];
        // Code can be checked without its metadata.
        let kernels = Metadata::from_msgpack(&object.metadata).unwrap_or_default().kernels;
        let mut unit = Unit {
            group_sizes: kernels
                .into_iter()
                .map(|it| (it.symbol, it.max_flat_workgroup_size))
                .collect(),
            name: name.to_owned(),
            object,
            source,
            relocated,
            starts: Vec::new(),
            lines: OnceLock::new(),
        };
        for routine in unit.routines(&CheckOptions::default())? {
            if unit.is_too_long(&routine) {
                let address = unit.object.section(routine.section).address;
                let address = address.wrapping_add(routine.range.start.into());
                return Err(unit.error(format!(
                    "the routine at {address:#x} has more than {MAX_INSTRUCTIONS} instructions"
                )));
            }
            starts[routine.section.0 as usize].push(routine.range.start);
        }
        unit.starts = starts;
        Ok(unit)
    }

    pub(super) fn lines(&self) -> &LineTable {
        self.lines.get_or_init(|| LineTable::read(&self.object))
    }

    fn is_too_long(&self, routine: &Routine) -> bool {
        let code = &self.object.section(routine.section).bytes[..routine.range.end as usize];
        let mut starts = std::iter::successors(Some(routine.range.start as usize), |&at| {
            let size = Inst::decode(&code[at..], routine.target).map_or(4, |(_, size)| size);
            Some(at + size).filter(|&next| next < code.len())
        });
        routine.range.len() > 4 * MAX_INSTRUCTIONS && starts.nth(MAX_INSTRUCTIONS).is_some()
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(cause).in_file(&self.name)
    }

    /// Every routine, by section and offset. Each runs to the start of the next.
    pub(super) fn routines(&self, options: &CheckOptions) -> Result<Vec<Routine>> {
        let object = &self.object;
        let entry = options.entry.map(|entry| match entry {
            Entry::Kernel => machine::Entry::Kernel,
            Entry::Function => machine::Entry::Function,
            Entry::Shader => machine::Entry::Shader,
        });
        let mut found = BTreeMap::new();
        let mut add =
            |name: &str, section: SectionId, start: u64, kernel: Option<Target>, entry| {
                let size = object.section(section).bytes.len() as u32;
                if object.section(section).kind == SectionKind::Text && start < size.into() {
                    let (name, range, is_kernel) =
                        (name.to_owned(), start as u32..size, kernel.is_some());
                    let first =
                        self.source.as_ref().and_then(|it| it.statement(section, range.start));
                    let wave_size = first.map_or(object.target.wave_size, |it| it.wave_size);
                    let target = kernel.unwrap_or(Target { wave_size, ..object.target });
                    found.insert(
                        (section, start),
                        Routine { name, section, range, target, is_kernel, entry },
                    );
                }
            };
        let kernel = Some(machine::Entry::Kernel);
        let named = self.named_sections();
        for section in (0..object.sections.len() as u32).map(SectionId) {
            if let Some(start) = self.unnamed_start(section, &named) {
                add("", section, start.into(), None, entry.or(kernel));
            }
        }
        for symbol in &object.symbols {
            match (symbol.place, symbol.kind) {
                (Place::Section(section), SymbolKind::Function) => {
                    add(&symbol.name, section, symbol.value, None, entry)
                }
                (Place::Section(section), SymbolKind::LegacyKernel) => {
                    let start = symbol.value.saturating_add(LEGACY_HEADER_SIZE);
                    add(&symbol.name, section, start, Some(object.target), kernel);
                }
                _ => {}
            }
        }
        for it in object.kernels().map_err(|cause| self.error(cause))? {
            add(it.name, it.entry.0, it.entry.1, Some(it.descriptor.refine(object.target)), kernel);
        }
        let mut routines: Vec<Routine> = found.into_values().collect();
        for at in 1..routines.len() {
            if routines[at - 1].section == routines[at].section {
                routines[at - 1].range.end = routines[at].range.start;
            }
        }
        Ok(routines)
    }

    /// The sections in which symbols say where code starts.
    fn named_sections(&self) -> BTreeSet<SectionId> {
        let symbols = &self.object.symbols;
        if symbols.iter().any(|it| it.name.ends_with(".kd")) {
            return (0..self.object.sections.len() as u32).map(SectionId).collect();
        }
        let home = |it: &Symbol| match (it.place, it.kind) {
            (Place::Section(home), SymbolKind::Function | SymbolKind::LegacyKernel) => Some(home),
            _ => None,
        };
        symbols.iter().filter_map(home).collect()
    }

    /// Where a section's code starts, should no symbol say so.
    fn unnamed_start(&self, section: SectionId, named: &BTreeSet<SectionId>) -> Option<u32> {
        let Some(source) = &self.source else {
            return (!named.contains(&section)).then_some(0);
        };
        source.statements(section, 0..u32::MAX).first().map(|statement| statement.offset)
    }

    /// In text, every instruction is decoded. In a binary, only those that can be reached.
    pub(super) fn decode(&self, routine: &Routine, labels: &[u32]) -> Decoded {
        let section = routine.section.0 as usize;
        let statements =
            self.source.iter().flat_map(|it| it.statements(routine.section, routine.range.clone()));
        let roots: Vec<u32> =
            statements.filter(|it| it.is_instruction).map(|it| it.offset).collect();
        let code = machine::Routine {
            section: &self.object.sections[section].bytes,
            range: routine.range.clone(),
            entry: routine.entry,
            roots: &roots,
            labels,
            relocated: &self.relocated[section],
            neighbours: &self.starts[section],
        };
        let mut decoded = machine::decode(routine.target, &code);
        decoded.program.max_group_size =
            self.group_sizes.get(&format!("{}.kd", routine.name)).copied();
        decoded
    }

    pub(super) fn is_relocated(&self, section: SectionId, bytes: Range<u32>) -> bool {
        let fields = &self.relocated[section.0 as usize];
        fields
            .get(fields.partition_point(|&field| field < bytes.start))
            .is_some_and(|it| bytes.contains(it))
    }
}
