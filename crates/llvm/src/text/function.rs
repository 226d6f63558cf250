//! A function's body: its statements, and the names of its values and labels.

use std::borrow::Cow;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use wavesmith_ir::{Error, Function};

use super::Header;
use super::cursor::Cursor;
use super::keywords::Opcode;
use super::metadata::TextMetadata;
use crate::body::{Argument, Body, Item, Label};
use crate::constant::from_bytes;
use crate::metadata::{Attachment, NodeId};
use crate::types::Ty;
use crate::{Result, at_line};

/// About how many bytes of text make one value.
const BYTES_PER_VALUE: usize = 40;
/// A front end that has named more values than this names them all.
const FEW_NAMES: usize = 24;

/// What a local name stands for.
#[derive(Clone, Copy, Default)]
enum Local {
    #[default]
    Unknown,
    Defined(Item),
    /// It is used, and its definition is still to come.
    Awaited(Item),
    Label {
        label: Label,
        defined: bool,
    },
}

/// An index into `Parser::locals`. The even ones belong to `%N`, so those need no look-up.
type Slot = usize;

/// The characters of a name of at most 16, which hash and compare as one number.
type ShortName = u128;

pub(super) struct Parser<'p, 'a> {
    pub cursor: Cursor<'a>,
    pub body: Body<'p, 'a>,
    pub arguments: Vec<Argument>,
    pub in_phi: bool,
    metadata: &'p TextMetadata<'a>,
    locals: Vec<Local>,
    /// One for each odd slot, with 0 for a long name.
    names: Vec<ShortName>,
    /// Indices into `names`. A name is mostly used soon after it is made, so both stay in the cache.
    short_names: HashTable<u32>,
    long_names: FxHashMap<Cow<'a, str>, u32>,
    /// Greater numbers are looked up as names, so that they cannot make `locals` huge.
    max_number: u64,
    /// The number that an unnamed value or block gets.
    next_number: u64,
    label_count: Label,
    /// The first use of each name that had no definition yet.
    early_uses: Vec<(Slot, Cursor<'a>)>,
    locations: FxHashMap<NodeId, (NodeId, u32, u32)>,
}

pub(super) fn read<'p, 'a>(
    mut body: Body<'p, 'a>,
    header: &Header<'a>,
    cursor: Cursor<'a>,
    length: usize,
    metadata: &'p TextMetadata<'a>,
) -> Result<Function> {
    let values = length / BYTES_PER_VALUE + header.params.len();
    body.function.reserve(values + 16);
    let mut parser = Parser {
        cursor,
        body,
        arguments: Vec::new(),
        in_phi: false,
        metadata,
        locals: Vec::with_capacity(2 * values + 64),
        names: Vec::with_capacity(FEW_NAMES),
        short_names: HashTable::with_capacity(FEW_NAMES),
        long_names: FxHashMap::default(),
        max_number: 2 * values as u64,
        next_number: 0,
        label_count: 0,
        early_uses: Vec::new(),
        locations: FxHashMap::default(),
    };
    parser.enter(header)?;
    while parser.cursor.peek() != b'}' {
        parser.body.line = parser.cursor.line;
        at_line(parser.cursor.line, parser.statement())?;
    }
    parser.check_all_defined()?;
    at_line(parser.cursor.line, parser.body.finish())
}

impl<'a> Parser<'_, 'a> {
    /// Starts the entry block, and defines the parameters.
    fn enter(&mut self, header: &Header<'a>) -> Result<()> {
        let mut body = self.cursor;
        self.label_count = 1;
        self.body.start_block(0)?;
        for &(ty, ref attributes, name) in &header.params {
            let (slot, name) = match name {
                Some(mut name) => {
                    self.cursor = name;
                    (
                        self.defined_slot(1)?,
                        Some(name.name()?).filter(|it| it.parse::<u64>().is_err()),
                    )
                }
                None => (self.next_numbered_slot(), None),
            };
            let item = self.body.declare_param(ty, attributes, name.as_deref())?;
            self.define(slot, item)?;
        }
        body.expect(b'{')?;
        self.cursor = body;
        let slot = if self.at_label() { self.label_slot()? } else { self.next_numbered_slot() };
        ensure!(
            matches!(self.locals[slot], Local::Unknown),
            "the first block has a parameter's name"
        );
        self.locals[slot] = Local::Label { label: 0, defined: true };
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        let slot = match self.cursor.peek() {
            b'%' => {
                let slot = self.defined_slot(1)?;
                self.cursor.expect(b'=')?;
                Some(slot)
            }
            b'#' => return self.skip_debug_record(),
            _ if self.at_label() => {
                let slot = self.label_slot()?;
                return self.start_block(slot);
            }
            _ => None,
        };
        let word = self.cursor.peek_word();
        let opcode = match Opcode::named(word) {
            Some(Opcode::Unsupported) => bail!("`{}` is not supported", word.escape_ascii()),
            Some(opcode) => opcode,
            None => return self.cursor.unexpected("an instruction"),
        };
        self.cursor.advance(word.len());
        if !self.body.is_in_block() {
            ensure!(slot.is_none_or(|slot| slot % 2 == 1), "expected a label after a terminator");
            let unnamed = self.next_numbered_slot();
            self.start_block(unnamed)?;
        }
        self.body.check_size(&[])?;
        let first = self.body.next_index();
        let result = self.instruction(opcode)?;
        while self.cursor.eat(b',') {
            self.attachment(first)?;
        }
        match (slot, result) {
            (Some(slot), Some(item)) => self.define(slot, item),
            (Some(_), None) => bail!("this instruction has no result to name"),
            (None, Some(item)) => {
                let unnamed = self.next_numbered_slot();
                self.define(unnamed, item)
            }
            (None, None) => Ok(()),
        }
    }

    fn skip_debug_record(&mut self) -> Result<()> {
        let word = self.cursor.peek_name(1);
        if !word.starts_with(b"dbg_") {
            return self.cursor.unexpected("an instruction");
        }
        self.cursor.advance(1 + word.len());
        self.cursor.skip_definition()
    }

    fn attachment(&mut self, first: u32) -> Result<()> {
        if self.cursor.peek() != b'!' {
            return self.cursor.unexpected("metadata after the comma");
        }
        let name = self.cursor.peek_name(1);
        self.cursor.advance(1 + name.len());
        let node = self.cursor.node()?;
        if name == b"dbg" {
            let (scope, line, column) = match self.locations.entry(node) {
                std::collections::hash_map::Entry::Occupied(known) => *known.get(),
                std::collections::hash_map::Entry::Vacant(new) => {
                    *new.insert(self.metadata.location(node)?)
                }
            };
            self.body.locate(scope, line, column, self.metadata)
        } else if let Some(kind) = Attachment::named(name) {
            self.body.attach(first..self.body.next_index(), kind, node, self.metadata)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn at_label(&self) -> bool {
        let length = self.cursor.peek_name(0).len();
        if length == 0 { self.cursor.peek() == b'"' } else { self.cursor.peek_at(length) == b':' }
    }

    fn label_slot(&mut self) -> Result<Slot> {
        let slot = self.defined_slot(0)?;
        self.cursor.expect(b':')?;
        Ok(slot)
    }

    fn start_block(&mut self, slot: Slot) -> Result<()> {
        let label = self.label_of(slot)?;
        self.locals[slot] = Local::Label { label, defined: true };
        self.body.start_block(label)
    }

    fn label_of(&mut self, slot: Slot) -> Result<Label> {
        match self.locals[slot] {
            Local::Label { label, .. } => Ok(label),
            Local::Unknown => {
                self.locals[slot] = Local::Label { label: self.label_count, defined: false };
                self.label_count += 1;
                Ok(self.label_count - 1)
            }
            _ => bail!("a value is used as a label"),
        }
    }

    /// `%name`, as the name of a block.
    pub fn label(&mut self) -> Result<Label> {
        let start = self.cursor;
        if start.peek() != b'%' {
            return start.unexpected("a label");
        }
        let slot = self.slot(1)?;
        if matches!(self.locals[slot], Local::Unknown) {
            self.early_uses.push((slot, start));
        }
        self.label_of(slot)
    }

    /// Passes a name that starts after `sigil` bytes.
    #[inline(always)]
    fn slot(&mut self, sigil: usize) -> Result<Slot> {
        let (number, digits) = self.cursor.peek_digits(sigil);
        if digits > 0 && !self.cursor.continues_at(sigil + digits) {
            self.cursor.advance(sigil + digits);
            return Ok(self.numbered_slot(number));
        }
        self.slot_by_name(sigil)
    }

    fn slot_by_name(&mut self, sigil: usize) -> Result<Slot> {
        if let Some(name) = self.cursor.short_name(sigil) {
            return Ok(self.short_slot(name));
        }
        let name = self.cursor.name_after(sigil)?;
        Ok(self.named_slot(name))
    }

    /// Like [`Self::slot`], where the name is being defined.
    #[inline(always)]
    fn defined_slot(&mut self, sigil: usize) -> Result<Slot> {
        let (number, digits) = self.cursor.peek_digits(sigil);
        if digits > 0 && !self.cursor.continues_at(sigil + digits) {
            self.cursor.advance(sigil + digits);
            self.next_number = number;
            return Ok(self.next_numbered_slot());
        }
        self.slot(sigil)
    }

    #[inline(always)]
    fn next_numbered_slot(&mut self) -> Slot {
        self.next_number += 1;
        self.numbered_slot(self.next_number - 1)
    }

    #[inline(always)]
    fn numbered_slot(&mut self, number: u64) -> Slot {
        if number > self.max_number {
            return self.named_slot(number.to_string().into());
        }
        self.reserve(2 * number as Slot)
    }

    fn named_slot(&mut self, name: Cow<'a, str>) -> Slot {
        if name.len() <= size_of::<ShortName>() {
            return self.short_slot(from_bytes(name.as_bytes()));
        }
        let index = *self.long_names.entry(name).or_insert_with(|| {
            self.names.push(0);
            self.names.len() as u32 - 1
        });
        self.reserve(2 * index as Slot + 1)
    }

    #[inline]
    fn short_slot(&mut self, name: ShortName) -> Slot {
        let names = &mut self.names;
        let hash_of = |names: &[ShortName], index| FxBuildHasher.hash_one(names[index as usize]);
        if names.len() == FEW_NAMES {
            names.reserve(self.max_number as usize / 2);
            self.short_names.reserve(names.capacity(), |&index| hash_of(names, index));
        }
        let hash = |&index: &u32| hash_of(names, index);
        let is_same = |&index: &u32| names[index as usize] == name;
        let entry = self.short_names.entry(FxBuildHasher.hash_one(name), is_same, hash);
        let index = *entry.or_insert(names.len() as u32).get() as usize;
        if index == names.len() {
            names.push(name);
        }
        self.reserve(2 * index + 1)
    }

    #[inline(always)]
    fn reserve(&mut self, slot: Slot) -> Slot {
        if slot >= self.locals.len() {
            self.locals.resize(slot + 64, Local::Unknown);
        }
        slot
    }

    #[inline]
    fn define(&mut self, slot: Slot, item: Item) -> Result<()> {
        match std::mem::replace(&mut self.locals[slot], Local::Defined(item)) {
            Local::Unknown => Ok(()),
            Local::Awaited(stand_in) => self.body.fulfil(stand_in, item),
            _ => bail!("this name is defined twice"),
        }
    }

    fn check_all_defined(&self) -> Result<()> {
        for &(slot, mut cursor) in &self.early_uses {
            if let Local::Awaited(_) | Local::Label { defined: false, .. } = self.locals[slot] {
                let line = cursor.line;
                return Err(Box::new(Error::new(
                    line,
                    format!("%{} is not defined", cursor.name()?),
                )));
            }
        }
        Ok(())
    }

    #[inline]
    pub fn ty(&mut self) -> Result<Ty> {
        self.cursor.ty(&mut self.body.unit.types)
    }

    #[inline]
    pub fn typed_operand(&mut self) -> Result<Item> {
        let ty = self.ty()?;
        self.operand(ty)
    }

    /// A comma, a type and a value.
    #[inline]
    pub fn next_operand(&mut self) -> Result<Item> {
        self.cursor.expect(b',')?;
        self.typed_operand()
    }

    pub fn operand(&mut self, ty: Ty) -> Result<Item> {
        if self.cursor.peek() != b'%' {
            return self.constant(ty);
        }
        let (at, line) = (self.cursor.at, self.cursor.line);
        let slot = self.slot(1)?;
        match self.locals[slot] {
            Local::Defined(item) if self.body.ty(item) == ty => Ok(item),
            _ => self.early_operand(ty, slot, self.cursor.moved_to(at, line)),
        }
    }

    fn early_operand(&mut self, ty: Ty, slot: Slot, mut start: Cursor<'a>) -> Result<Item> {
        let item = match self.locals[slot] {
            Local::Defined(item) | Local::Awaited(item) => item,
            Local::Label { .. } => bail!("%{} is a label, not a value", start.name()?),
            Local::Unknown => {
                self.early_uses.push((slot, start));
                self.body.stand_in(ty)?
            }
        };
        let describe = |ty| self.body.unit.types.describe(ty);
        let found = self.body.ty(item);
        ensure!(found == ty, "%{} is {}, not {}", start.name()?, describe(found), describe(ty));
        self.locals[slot] = Local::Awaited(item);
        if !self.in_phi {
            self.body.note_early_use();
        }
        Ok(item)
    }

    fn constant(&mut self, ty: Ty) -> Result<Item> {
        if let Ty::Plain(plain) = ty
            && let Some(bits) = self.cursor.literal(plain)?
        {
            return Ok(self.body.number(plain, bits));
        }
        if self.cursor.eat_word("poison") {
            return self.body.undef(ty);
        }
        let id = self.cursor.constant(ty, self.body.unit, 0)?;
        self.body.constant(id)
    }
}
