//! A function's block: its values by number, and the blocks within it.

use wavesmith_ir::Function;

use super::attributes::RESULT;
use super::metadata::MetadataTable;
use super::stream::{Block, Entry, Fields, Records, text};
use super::{
    ATTACHMENTS_BLOCK, CONSTANTS_BLOCK, Header, METADATA_BLOCK, Tables, VALUE_NAMES_BLOCK, constant,
};
use crate::Result;
use crate::body::{Argument, Body, Item, Label};
use crate::constant::Form;
use crate::metadata::{NodeId, describe_function};
use crate::types::Ty;
use crate::unit::calling_convention;

const BLOCK_COUNT: u64 = 1;
const SAME_LOCATION: u64 = 33;
const LOCATION: u64 = 35;
const OPERAND_BUNDLE: u64 = 55;
const FIRST_DEBUG_RECORD: u64 = 60;
const LAST_DEBUG_RECORD: u64 = 66;
const VALUE_NAME: u64 = 1;

/// A value by its number, with its type in case it is not defined yet.
#[derive(Clone, Copy)]
pub(super) struct Reference {
    pub id: u32,
    pub ty: Ty,
}

pub(super) struct Parser<'p, 'a> {
    pub body: Body<'p, 'a>,
    pub tables: &'p Tables,
    pub arguments: Vec<Argument>,
    pub in_phi: bool,
    metadata: &'p mut MetadataTable<'a>,
    /// Values are numbered in this order: the module's constants, the parameters, the function's
    /// constants, the results. The parameters take places among the constants too.
    first_param: u32,
    params: Vec<Item>,
    results: Vec<Item>,
    stand_ins: rustc_hash::FxHashMap<u32, Item>,
    next_label: Label,
    label_count: u64,
    /// For each instruction, the index of the first value that it made.
    starts: Vec<u32>,
    location: Option<[u64; 3]>,
}

pub(super) fn read<'p, 'a>(
    mut body: Body<'p, 'a>,
    header: Header<'a>,
    tables: &'p Tables,
    metadata: &'p mut MetadataTable<'a>,
) -> Result<Function> {
    calling_convention(header.convention)?;
    let signature = tables.types.signature(header.signature)?;
    let param_attributes =
        |place| tables.attributes.of_param(header.attributes, place, &tables.types);
    let mut attributes = tables.attributes.of_function(header.attributes)?;
    body.linker.note_processor(attributes.target.processor.take());
    body.function.attributes = attributes.finish(param_attributes(RESULT)?.extension);
    body.declare_result(signature.result)?;
    if let Some(block) = header.body {
        body.function.reserve(block.bytes.len() / 5);
        body.start_block(0)?;
    }
    let (first_param, mut params) = (body.unit.constants.0.len() as u32, Vec::new());
    for (place, &ty) in (1..).zip(&signature.params) {
        params.push(body.declare_param(ty, &param_attributes(place)?, None)?);
        body.unit.constants.add(ty, Form::Unsupported("a constant cannot use a parameter".into()));
    }
    let Some(block) = header.body else { return Ok(body.function) };
    let (arguments, results, stand_ins, starts) = Default::default();
    let mut parser = Parser {
        body,
        tables,
        arguments,
        in_phi: false,
        metadata,
        first_param,
        params,
        results,
        stand_ins,
        next_label: 1,
        label_count: 0,
        starts,
        location: None,
    };
    parser.read_records(block)?;
    ensure!(parser.stand_ins.is_empty(), "a value is used, and never defined");
    parser.body.finish()
}

impl<'a> Parser<'_, 'a> {
    fn read_records(&mut self, block: Block<'a>) -> Result<()> {
        let mut records = block.open(&self.tables.abbreviations);
        while let Some(entry) = records.next()? {
            let mut fields = Fields(&records.fields);
            match entry {
                Entry::Block(inner) => self.inner_block(inner)?,
                Entry::Record(BLOCK_COUNT) => {
                    self.label_count = fields.next()?.min(2 * block.bytes.len() as u64);
                }
                Entry::Record(code @ (LOCATION | SAME_LOCATION)) => {
                    if code == LOCATION {
                        self.location = Some(fields.array()?);
                    }
                    if let Some([line, column, scope]) = self.location {
                        let scope = (scope as NodeId).wrapping_sub(1);
                        self.body.locate(scope, line as u32, column as u32, self.metadata)?;
                    }
                }
                Entry::Record(OPERAND_BUNDLE | FIRST_DEBUG_RECORD..=LAST_DEBUG_RECORD) => {}
                Entry::Record(code) => self.statement(code, fields)?,
            }
        }
        Ok(())
    }

    fn statement(&mut self, code: u64, fields: Fields<'_>) -> Result<()> {
        if !self.body.is_in_block() {
            self.body.start_block(self.label(self.next_label.into())?)?;
            self.next_label += 1;
        }
        self.body.line = self.body.linker.next_number();
        self.body.check_size(&[])?;
        self.starts.push(self.body.next_index());
        let Some(result) = self.instruction(code, fields)? else { return Ok(()) };
        if !self.stand_ins.is_empty()
            && let Some(stand_in) = self.stand_ins.remove(&self.next_id())
        {
            self.body.fulfil(stand_in, result)?;
        }
        self.results.push(result);
        Ok(())
    }

    fn inner_block(&mut self, block: Block<'a>) -> Result<()> {
        let records = block.open(&self.tables.abbreviations);
        match block.kind {
            CONSTANTS_BLOCK => {
                ensure!(self.starts.is_empty(), "the bitcode is damaged: constants follow code");
                constant::read(records, &self.tables.types, self.body.unit)
            }
            METADATA_BLOCK => self.metadata.read(records, &self.body.unit.constants),
            ATTACHMENTS_BLOCK => self.attachments(records),
            VALUE_NAMES_BLOCK if self.body.function.is_kernel() => self.name_params(records),
            _ => Ok(()),
        }
    }

    /// Pairs of a kind and a node, after the number of an instruction unless they are the function's.
    fn attachments(&mut self, mut records: Records<'_>) -> Result<()> {
        self.starts.push(self.body.next_index());
        while records.next_record()?.is_some() {
            let (inst, pairs) = records.fields.as_rchunks::<2>();
            for &[kind, node] in pairs {
                let Some(&kind) = self.tables.attachments.get(&kind) else { continue };
                let node = node as NodeId;
                match inst.first().map(|&inst| self.starts.get(inst as usize..)) {
                    None => {
                        let Body { function, linker, .. } = &mut self.body;
                        describe_function(function, kind, node, self.metadata, linker)?
                    }
                    Some(Some(&[start, end, ..])) => {
                        self.body.attach(start..end, kind, node, self.metadata)?
                    }
                    Some(_) => bail!("the bitcode is damaged: metadata is attached to nothing"),
                }
            }
        }
        Ok(())
    }

    fn name_params(&mut self, mut records: Records<'_>) -> Result<()> {
        while let Some(code) = records.next_record()? {
            if let (VALUE_NAME, [id, name @ ..]) = (code, &records.fields[..])
                && let index = id.wrapping_sub(self.first_param.into()) as usize
                && let Some(param) = self.body.function.params.get_mut(index)
            {
                param.name = Some(text(name));
            }
        }
        Ok(())
    }

    pub fn label(&self, number: u64) -> Result<Label> {
        ensure!(number < self.label_count, "the bitcode is damaged: there is no block {number}");
        Ok(number as Label)
    }

    fn first_result(&self) -> u32 {
        self.body.unit.constants.0.len() as u32
    }

    #[inline]
    pub fn next_id(&self) -> u32 {
        self.first_result() + self.results.len() as u32
    }

    /// A value that many before the next, whose type is known from elsewhere.
    #[inline]
    pub fn relative(&self, distance: u64, ty: Ty) -> Reference {
        Reference { id: self.next_id().wrapping_sub(distance as u32), ty }
    }

    /// A value, followed by its type if it is defined further on.
    #[inline]
    pub fn reference(&self, fields: &mut Fields<'_>) -> Result<Reference> {
        let id = self.next_id().wrapping_sub(fields.next()? as u32);
        let ty = match id.checked_sub(self.first_result()) {
            None => self.body.unit.constants.get(id)?.ty,
            Some(index) => match self.results.get(index as usize) {
                Some(&item) => self.body.ty(item),
                None => self.tables.types.get(fields.next()?)?,
            },
        };
        Ok(Reference { id, ty })
    }

    /// The constant that a value is, if it is one.
    pub fn form(&self, id: u32) -> Option<&Form> {
        self.body.unit.constants.0.get(id as usize).map(|constant| &constant.form)
    }

    /// Operands are fetched in the order of the text form, so that both number their values alike.
    pub fn fetch(&mut self, Reference { id, ty }: Reference) -> Result<Item> {
        let Some(index) = id.checked_sub(self.first_result()) else {
            return match self.params.get(id.wrapping_sub(self.first_param) as usize) {
                Some(&param) => Ok(param),
                None => self.body.constant(id),
            };
        };
        if let Some(&item) = self.results.get(index as usize) {
            return Ok(item);
        }
        if !self.in_phi {
            self.body.note_early_use();
        }
        if let Some(&stand_in) = self.stand_ins.get(&id) {
            return Ok(stand_in);
        }
        let stand_in = self.body.stand_in(ty)?;
        self.stand_ins.insert(id, stand_in);
        Ok(stand_in)
    }

    #[inline]
    pub fn operand(&mut self, fields: &mut Fields<'_>) -> Result<Item> {
        self.fetch(self.reference(fields)?)
    }

    /// An operand that has the same type as `other`, which the record leaves out.
    #[inline]
    pub fn operand_like(&mut self, other: Item, fields: &mut Fields<'_>) -> Result<Item> {
        self.fetch(self.relative(fields.next()?, self.body.ty(other)))
    }
}
