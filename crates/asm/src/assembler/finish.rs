//! The last step: fills in forward references, and builds the symbol table and the relocations.

use wavesmith_isa::Family;
use wavesmith_object::{
    Binding, CodeObject, Place as Home, Relocation, RelocationKind, SectionId, Symbol, SymbolId,
    SymbolKind,
};

use super::evaluate::Sum;
use super::symbols::{Definition, Expr};
use super::{Assembler, Result};
use crate::{Assembly, Place};

/// The branch distance that gfx10.1 mishandles.
const FAULTY_DISTANCE: i64 = 0x3f;

#[derive(Clone, Copy, Debug)]
pub enum Field {
    /// The low half of the Nth branch to a label.
    Branch(u32),
    /// A literal of so many bytes. A lone symbol in it means its distance from the literal.
    Literal(u8),
    Data(u8),
}

/// A field whose value is worked out at the end.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub section: SectionId,
    pub offset: u64,
    pub field: Field,
    pub value: Expr,
    pub place: Place,
}

/// Whether `value` fits in `size` bytes, signed or not.
pub fn fits(value: i64, size: u8) -> bool {
    size >= 8 || (-1 << (8 * size - 1)..1 << (8 * size)).contains(&value)
}

/// The symbols of the object, with the one that stands for each entry or section.
struct Table {
    symbols: Vec<Symbol>,
    by_entry: Vec<Option<SymbolId>>,
    by_section: Vec<Option<SymbolId>>,
}

impl Table {
    fn add(&mut self, symbol: Symbol) -> SymbolId {
        self.symbols.push(symbol);
        SymbolId(self.symbols.len() as u32 - 1)
    }
}

impl Assembler<'_> {
    /// From a field to the label in `sum`, if that is in the same section.
    fn distance(&self, fixup: &Fixup, sum: Sum) -> Option<i64> {
        let (section, offset) = self
            .symbols
            .label(sum.plus?)
            .filter(|_| sum.minus.is_none() && sum.relocation.is_none())?;
        (section == fixup.section)
            .then(|| sum.constant.wrapping_add(offset as i64 - fixup.offset as i64))
    }

    pub(super) fn faulty_branches(&mut self) -> Result<Vec<u32>> {
        let mut faulty = Vec::new();
        if self.target()?.family() != Family::Gfx101 {
            return Ok(faulty);
        }
        for fixup in self.fixups.clone() {
            if let (Field::Branch(number), Ok(sum)) = (fixup.field, self.evaluate(fixup.value))
                && self.distance(&fixup, sum) == Some(4 + 4 * FAULTY_DISTANCE)
                && !self.padded_branches.contains(&number)
            {
                faulty.push(number);
            }
        }
        Ok(faulty)
    }

    pub(super) fn finish(&mut self) -> Result<Assembly> {
        self.write_descriptors()?;
        let mut table = Table {
            symbols: Vec::new(),
            by_entry: vec![None; self.symbols.entries.len()],
            by_section: vec![None; self.sections.len()],
        };
        for id in 0..self.symbols.entries.len() {
            table.by_entry[id] = self.symbol(id)?.map(|symbol| table.add(symbol));
        }
        for fixup in std::mem::take(&mut self.fixups) {
            self.input.place = fixup.place;
            self.resolve(&fixup, &mut table)?;
        }
        let mut object = CodeObject::new(self.target()?, self.version);
        (object.sections, object.symbols, object.metadata) =
            (std::mem::take(&mut self.sections), table.symbols, std::mem::take(&mut self.metadata));
        Ok(Assembly {
            object,
            statements: std::mem::take(&mut self.statements),
            labels: std::mem::take(&mut self.labels),
            files: std::mem::take(&mut self.input.files),
            expansions: std::mem::take(&mut self.input.expansions),
            warnings: std::mem::take(&mut self.warnings),
        })
    }

    /// Labels go in the symbol table, and so does whatever else is declared global.
    fn symbol(&mut self, id: usize) -> Result<Option<Symbol>> {
        let entry = &self.symbols.entries[id];
        let (is_exported, stated_size) =
            (entry.binding.is_some_and(|binding| binding != Binding::Local), entry.size);
        let (home, value) = match entry.definition {
            _ if entry.is_temporary() && !is_exported => return Ok(None),
            Definition::Label(section, offset) => (Home::Section(section), offset),
            _ if !is_exported => return Ok(None),
            Definition::None => (Home::Undefined, 0),
            Definition::Variable { last, .. } => match self.evaluate(last)? {
                Sum { plus: None, minus: None, constant, .. } => (Home::Absolute, constant as u64),
                Sum { plus: Some(label), minus: None, constant, .. } => {
                    let (section, offset) = self
                        .symbols
                        .label(label)
                        .ok_or_else(|| self.symbols.not_a_number(label))?;
                    (Home::Section(section), offset.wrapping_add_signed(constant))
                }
                Sum { minus: Some(label), .. } => return Err(self.symbols.not_a_number(label)),
            },
        };
        let mut size = 0;
        if let Some((value, place)) = stated_size {
            self.input.place = place;
            size = self.number(value)? as u64;
        }
        let entry = &self.symbols.entries[id];
        let (kind, binding, visibility) =
            (entry.kind, entry.binding.unwrap_or(Binding::Local), entry.visibility);
        Ok(Some(Symbol {
            size,
            kind,
            binding,
            visibility,
            ..Symbol::new(&entry.name, home, value)
        }))
    }

    fn resolve(&mut self, fixup: &Fixup, table: &mut Table) -> Result<()> {
        let sum = self.evaluate(fixup.value)?;
        let is_number = sum.plus.is_none() && sum.minus.is_none();
        let is_local = sum.plus.is_some_and(|id| {
            self.symbols.entries[id as usize]
                .binding
                .is_none_or(|binding| binding == Binding::Local)
        });
        let (value, size) = match (fixup.field, self.distance(fixup, sum)) {
            (Field::Branch(_), Some(distance))
                if distance % 4 == 0 && i16::try_from(distance / 4 - 1).is_ok() =>
            {
                (distance / 4 - 1, 2)
            }
            (Field::Branch(_), Some(_)) => {
                return Err("a branch reaches only whole dwords, within 128 KiB".into());
            }
            (Field::Branch(_), None) if is_number => (sum.constant, 2),
            (Field::Literal(size), Some(distance)) if is_local => (distance, size),
            (Field::Literal(size) | Field::Data(size), _) if is_number => match sum.relocation {
                Some(RelocationKind::Abs32Hi) => (sum.constant >> 32, size),
                Some(RelocationKind::Abs32Lo) => (sum.constant & 0xffff_ffff, size),
                _ => (sum.constant, size),
            },
            _ => return self.relocate(fixup, sum, table),
        };
        if !fits(value, size) {
            return Err(format!("{value} does not fit in {} bits", 8 * size));
        }
        let bytes = self.sections[fixup.section.0 as usize]
            .bytes
            .get_mut(fixup.offset as usize..)
            .filter(|bytes| !bytes.is_empty());
        bytes.ok_or("this section holds only zeros")?[..size.into()]
            .copy_from_slice(&value.to_le_bytes()[..size.into()]);
        Ok(())
    }

    fn relocate(&mut self, fixup: &Fixup, sum: Sum, table: &mut Table) -> Result<()> {
        use RelocationKind::*;
        let mut addend = sum.constant;
        if let Some(minus) = sum.minus {
            let start = self
                .symbols
                .label(minus)
                .filter(|(section, _)| *section == fixup.section && sum.plus.is_some());
            addend = addend.wrapping_add(
                fixup.offset as i64
                    - start.ok_or_else(|| self.symbols.not_a_number(minus))?.1 as i64,
            );
        }
        let (kind, size) = match (fixup.field, sum.minus.is_some()) {
            (Field::Branch(_), _) => (Rel16, 2),
            (Field::Literal(4), _) | (Field::Data(4), true) => (Rel32, 4),
            (Field::Literal(_), _) | (Field::Data(8), true) => (Rel64, 8),
            (Field::Data(4), false) => (Abs32, 4),
            (Field::Data(8), false) => (Abs64, 8),
            (Field::Data(_), _) => return Err("an address takes 32 or 64 bits".into()),
        };
        let kind = sum.relocation.unwrap_or(kind);
        if kind.width() > size || self.sections[fixup.section.0 as usize].bytes.is_empty() {
            return Err("the relocation does not fit here".into());
        }
        let id = sum.plus.ok_or("expected a symbol")? as usize;
        let entry = &self.symbols.entries[id];
        let symbol = match (table.by_entry[id], entry.definition) {
            (Some(symbol), _) => symbol,
            (None, Definition::Label(section, offset)) => {
                addend = addend.wrapping_add(offset as i64);
                let start = Symbol {
                    kind: SymbolKind::Section,
                    ..Symbol::new("", Home::Section(section), 0)
                };
                let symbol =
                    table.by_section[section.0 as usize].unwrap_or_else(|| table.add(start));
                *table.by_section[section.0 as usize].insert(symbol)
            }
            (None, _) => {
                let undefined = Symbol {
                    binding: Binding::Global,
                    visibility: entry.visibility,
                    ..Symbol::new(&entry.name, Home::Undefined, 0)
                };
                let symbol = table.add(undefined);
                *table.by_entry[id].insert(symbol)
            }
        };
        self.sections[fixup.section.0 as usize].relocations.push(Relocation {
            offset: fixup.offset,
            kind,
            symbol,
            addend,
        });
        Ok(())
    }
}
