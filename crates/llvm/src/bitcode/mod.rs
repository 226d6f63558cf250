//! The bitcode of LLVM 15 to 22. This file reads the module's block, and steps over the bodies.

mod attributes;
mod constant;
mod function;
mod instruction;
mod metadata;
mod operators;
mod stream;
mod types;

use rustc_hash::FxHashMap;
use wavesmith_ir::{AddressSpace, Function, Linkage, Visibility};

use self::attributes::AttributeTable;
use self::metadata::MetadataTable;
use self::stream::{BLOCK_INFO, Block, Entry, Fields, SharedAbbreviations, text};
use self::types::TypeTable;
use crate::attributes::FunctionAttributes;
use crate::body::Body;
use crate::constant::{ConstantId, Form};
use crate::link::{Linker, Reader};
use crate::metadata::{Attachment, Metadata};
use crate::types::Ty;
use crate::unit::{Declaration, Kind, SymbolIndex, Unit, Variable, calling_convention};
use crate::{Result, at_line};

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Starts a header of five words, of which the third and fourth say where the bitcode is.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

const MODULE_BLOCK: u64 = 8;
const ATTRIBUTE_LISTS_BLOCK: u64 = 9;
const ATTRIBUTE_GROUPS_BLOCK: u64 = 10;
const CONSTANTS_BLOCK: u64 = 11;
const FUNCTION_BLOCK: u64 = 12;
const VALUE_NAMES_BLOCK: u64 = 14;
const METADATA_BLOCK: u64 = 15;
const ATTACHMENTS_BLOCK: u64 = 16;
const TYPES_BLOCK: u64 = 17;
const METADATA_KINDS_BLOCK: u64 = 22;
const STRINGS_BLOCK: u64 = 23;
const SCOPE_NAMES_BLOCK: u64 = 26;

const VERSION: u64 = 1;
const TRIPLE: u64 = 2;
const DATA_LAYOUT: u64 = 3;
const MODULE_ASM: u64 = 4;
const VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const ALIAS: u64 = 14;
const INDIRECT_FUNCTION: u64 = 18;

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

#[derive(Clone, Copy)]
struct Header<'a> {
    signature: u64,
    convention: u64,
    attributes: u64,
    body: Option<Block<'a>>,
}

/// What every function's body may refer to.
#[derive(Default)]
struct Tables {
    abbreviations: SharedAbbreviations,
    types: TypeTable,
    attributes: AttributeTable,
    attachments: FxHashMap<u64, Attachment>,
    scopes: Vec<String>,
    /// The address space of an alloca that does not state its own.
    alloca_space: u64,
}

#[derive(Default)]
pub struct BitcodeReader<'a> {
    tables: Tables,
    metadata: MetadataTable<'a>,
    headers: Vec<Header<'a>>,
    /// They go by number, as in text.
    unnamed_symbols: u32,
}

/// Reads the declarations into `unit`, and gives the reader of the rest.
pub fn index<'a>(bytes: &'a [u8], unit: &mut Unit<'a>) -> Result<BitcodeReader<'a>> {
    let (module, strings) = top_level(bytes)?;
    let mut reader = BitcodeReader::default();
    // Types depend on the triple, which comes after them, so the block is listed first.
    let (mut blocks, mut symbols) = (Vec::new(), Vec::new());
    let mut records = module.open(&reader.tables.abbreviations);
    while let Some(entry) = records.next()? {
        let fields = &records.fields;
        match entry {
            Entry::Block(block) if block.kind == BLOCK_INFO => {
                reader.tables.abbreviations = SharedAbbreviations::read(block)?;
            }
            Entry::Block(block) => blocks.push(block),
            Entry::Record(VERSION) => {
                ensure!(fields[..] == [2], "this version of bitcode is not supported")
            }
            Entry::Record(TRIPLE) => unit.set_triple(&text(fields))?,
            Entry::Record(DATA_LAYOUT) if text(fields).split('-').any(|part| part == "A5") => {
                reader.tables.alloca_space = 5;
            }
            Entry::Record(MODULE_ASM) => {
                ensure!(text(fields).trim().is_empty(), "module-level assembly is not supported");
            }
            Entry::Record(INDIRECT_FUNCTION) => bail!("`ifunc` is not supported"),
            Entry::Record(code @ (VARIABLE | FUNCTION | ALIAS)) => {
                symbols.push((code, fields.clone()))
            }
            Entry::Record(_) => {}
        }
    }
    for &block in &blocks {
        reader.tables.read(block, unit)?;
    }
    let mut bodies = blocks.iter().copied().filter(|block| block.kind == FUNCTION_BLOCK);
    for (code, fields) in &symbols {
        reader.declare(*code, Fields(fields), strings, &mut bodies, unit)?;
    }
    for block in blocks {
        let records = || block.open(&reader.tables.abbreviations);
        match block.kind {
            CONSTANTS_BLOCK => constant::read(records(), &reader.tables.types, unit)?,
            METADATA_BLOCK => reader.metadata.read(records(), &unit.constants)?,
            _ => {}
        }
    }
    Ok(reader)
}

/// The block of the module, and the table that holds the names of its symbols.
fn top_level(mut bytes: &[u8]) -> Result<(Block<'_>, &[u8])> {
    if bytes.starts_with(WRAPPER_MAGIC) {
        let word = |at| bytes.get(at..at + 4).map_or(0, crate::constant::from_bytes) as usize;
        bytes = bytes.get(word(8)..word(8) + word(12)).unwrap_or_default();
    }
    let Some(contents) = bytes.strip_prefix(MAGIC) else { bail!("the wrapper holds no bitcode") };
    let none = SharedAbbreviations::default();
    let (mut records, mut module) = (Block::top_level(contents).open(&none), None);
    while let Some(Entry::Block(block)) = records.next()? {
        match (block.kind, module) {
            (MODULE_BLOCK, None) => module = Some(block),
            (MODULE_BLOCK, Some(_)) => bail!("bitcode with several modules is not supported"),
            (STRINGS_BLOCK, Some(module)) => {
                let mut strings = block.open(&none);
                strings.next_record()?;
                return Ok((module, strings.blob));
            }
            _ => {}
        }
    }
    bail!("the bitcode is cut short, or older than LLVM 5")
}

impl Tables {
    fn read(&mut self, block: Block<'_>, unit: &mut Unit<'_>) -> Result<()> {
        if block.kind == FUNCTION_BLOCK {
            return Ok(());
        }
        let mut records = block.open(&self.abbreviations);
        match block.kind {
            TYPES_BLOCK => self.types = TypeTable::read(records, &mut unit.types)?,
            ATTRIBUTE_GROUPS_BLOCK => self.attributes.read_groups(records)?,
            ATTRIBUTE_LISTS_BLOCK => self.attributes.read_lists(records)?,
            METADATA_KINDS_BLOCK => {
                while records.next_record()?.is_some() {
                    let mut fields = Fields(&records.fields);
                    let (id, kind) = (fields.next()?, Attachment::named(text(fields.0).as_bytes()));
                    self.attachments.extend(kind.map(|kind| (id, kind)));
                }
            }
            SCOPE_NAMES_BLOCK => {
                while records.next_record()?.is_some() {
                    self.scopes.push(text(&records.fields));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn linkage(number: u64) -> Linkage {
    match number {
        3 | 9 | 13 | 14 => Linkage::Internal,
        1 | 8 | 10 | 16 | 17 => Linkage::Weak,
        4 | 11 | 12 | 18 | 19 => Linkage::LinkOnce,
        _ => Linkage::External,
    }
}

fn visibility(number: u64) -> Visibility {
    match number {
        1 => Visibility::Hidden,
        2 => Visibility::Protected,
        _ => Visibility::Default,
    }
}

impl<'a> BitcodeReader<'a> {
    /// Adds a symbol, and the constant that is its address. Bodies come in their functions' order.
    fn declare(
        &mut self,
        code: u64,
        mut fields: Fields<'_>,
        strings: &'a [u8],
        bodies: &mut dyn Iterator<Item = Block<'a>>,
        unit: &mut Unit<'a>,
    ) -> Result<()> {
        let [offset, length] = fields.array()?.map(|field| field as usize);
        let Some(name) = strings.get(offset..).and_then(|rest| rest.get(..length)) else {
            bail!("the bitcode is damaged: a name is outside the string table");
        };
        let index = unit.symbols.len() as SymbolIndex;
        let mut declaration = Declaration::named(match length {
            0 => {
                self.unnamed_symbols += 1;
                (self.unnamed_symbols - 1).to_string().into()
            }
            _ => String::from_utf8_lossy(name),
        });
        let field = |at: usize| fields.0.get(at).copied().unwrap_or(0);
        let (kind, space, visibility_field) = match code {
            FUNCTION => {
                let body = if field(2) == 0 { bodies.next() } else { None };
                ensure!(
                    body.is_some() || field(2) != 0,
                    "the bitcode is damaged: a body is missing"
                );
                let (signature, convention, attributes) = (field(0), field(1), field(4));
                self.headers.push(Header { signature, convention, attributes, body });
                let kind = Kind::Function {
                    header: self.headers.len() as u32 - 1,
                    convention: calling_convention(convention).unwrap_or_default(),
                    defined: body.is_some(),
                };
                let is_builtin = matches!(declaration.kind, Kind::Builtin(_));
                (if is_builtin { declaration.kind } else { kind }, field(16), field(7))
            }
            VARIABLE => {
                ensure!(field(7) == 0, "`thread_local` is not supported");
                let space = unit.types.pointer(field(1) >> 2)?.address_space();
                let variable = Variable {
                    ty: self.tables.types.get(field(0))?,
                    space: space.unwrap_or(AddressSpace::FLAT),
                    constant: field(1) & 1 != 0 && field(9) == 0,
                    align: operators::alignment(field(4)),
                    initializer: field(2).checked_sub(1).map(|id| id as ConstantId),
                };
                (Kind::Variable(variable), field(1) >> 2, field(6))
            }
            _ => (Kind::Alias(field(2) as ConstantId), field(1), field(4)),
        };
        (declaration.linkage, declaration.visibility) =
            (linkage(field(3)), visibility(visibility_field));
        unit.symbols.push(Declaration { kind, ..declaration });
        unit.order.push(index);
        unit.constants.add(Ty::Plain(unit.types.pointer(space)?), Form::Symbol(index));
        Ok(())
    }
}

impl<'a> Reader<'a> for BitcodeReader<'a> {
    fn metadata(&self) -> &dyn Metadata<'a> {
        &self.metadata
    }

    fn attributes(&self, header: u32) -> Result<FunctionAttributes> {
        self.tables.attributes.of_function(self.headers[header as usize].attributes)
    }

    fn read_function(
        &mut self,
        header: u32,
        mut function: Function,
        unit: &mut Unit<'a>,
        linker: &mut Linker,
    ) -> Result<Function> {
        let (constants, nodes) = (unit.constants.0.len(), self.metadata.len());
        function.line = linker.start_numbering(&function.name);
        let line = function.line;
        let body = Body::new(function, unit, linker);
        let header = self.headers[header as usize];
        let function =
            at_line(line, function::read(body, header, &self.tables, &mut self.metadata));
        unit.constants.0.truncate(constants);
        self.metadata.truncate(nodes);
        function
    }
}
