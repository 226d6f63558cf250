//! LLVM's text form, from typed pointers to the syntax after LLVM 22.
//!
//! This file reads the top level. It steps over function bodies, attribute groups and metadata,
//! noting where they are.

mod attributes;
mod constant;
mod cursor;
mod function;
mod instruction;
mod keywords;
mod metadata;
mod number;
mod types;

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use wavesmith_ir::{AddressSpace, Extension, Function, Linkage, Visibility};

use self::cursor::Cursor;
use self::metadata::TextMetadata;
use crate::attributes::{FunctionAttributes, ParamAttributes};
use crate::body::Body;
use crate::link::{Linker, Reader};
use crate::metadata::{Attachment, Metadata, NodeId, describe_function};
use crate::types::{Shape, Ty};
use crate::unit::{Declaration, Kind, SymbolIndex, Unit, Variable, checked_alignment};
use crate::{Result, at_line};

/// A function up to its body.
struct Header<'a> {
    result: Ty,
    extension: Extension,
    /// Each parameter, with a cursor on its name if it has one.
    params: Vec<(Ty, ParamAttributes, Option<Cursor<'a>>)>,
    is_variadic: bool,
    attributes: FunctionAttributes,
    groups: Vec<u64>,
    attachments: Vec<(Attachment, NodeId)>,
    /// A cursor on the opening brace, and the length of the body.
    body: Option<(Cursor<'a>, usize)>,
}

pub struct TextReader<'a> {
    headers: Vec<Header<'a>>,
    groups: FxHashMap<u64, Cursor<'a>>,
    metadata: TextMetadata<'a>,
}

/// Reads the declarations into `unit`. Gives the reader of the rest, and the last line.
pub fn index<'a>(
    text: &'a str,
    first_line: u32,
    unit: &mut Unit<'a>,
) -> Result<(TextReader<'a>, u32)> {
    ensure!(text.len() < 1 << 30, "the text is over 1 GiB");
    let metadata = TextMetadata::new(text);
    let mut reader = TextReader { headers: Vec::new(), groups: FxHashMap::default(), metadata };
    let mut cursor = Cursor::new(text, 0, first_line);
    while !cursor.at_end() {
        at_line(cursor.line, reader.top_level(&mut cursor, unit))?;
    }
    Ok((reader, cursor.line))
}

impl<'a> TextReader<'a> {
    fn top_level(&mut self, cursor: &mut Cursor<'a>, unit: &mut Unit<'a>) -> Result<()> {
        match cursor.peek() {
            b'!' => self.metadata.index(cursor),
            b'@' => global(cursor, unit),
            b'%' => named_type(cursor, unit),
            b'$' | b'^' => comdat_or_summary(cursor),
            _ if cursor.eat_word("define") => self.function(cursor, unit, true),
            _ if cursor.eat_word("declare") => self.function(cursor, unit, false),
            _ if cursor.eat_word("attributes") => {
                cursor.expect(b'#')?;
                let number = cursor.number()?;
                cursor.expect(b'=')?;
                self.groups.insert(number, *cursor);
                cursor.skip_definition()
            }
            _ if cursor.eat_word("source_filename") => assigned_string(cursor).map(drop),
            _ if cursor.eat_word("target") => {
                if cursor.eat_word("datalayout") {
                    return assigned_string(cursor).map(drop);
                }
                cursor.expect_word("triple")?;
                unit.set_triple(&assigned_string(cursor)?)
            }
            _ if cursor.eat_word("module") => {
                cursor.expect_word("asm")?;
                ensure!(
                    cursor.string()?.trim().is_empty(),
                    "module-level assembly is not supported"
                );
                Ok(())
            }
            _ => cursor.unexpected("a definition or a declaration"),
        }
    }

    fn function(
        &mut self,
        cursor: &mut Cursor<'a>,
        unit: &mut Unit<'a>,
        defined: bool,
    ) -> Result<()> {
        let line = cursor.line;
        let mut attachments = Vec::new();
        while cursor.peek() == b'!' {
            attachment(cursor, &mut attachments)?;
        }
        let Qualifiers { linkage, visibility, .. } = qualifiers(cursor)?;
        let convention = cursor.calling_convention()?;
        let extension = cursor.param_attributes(&mut unit.types)?.extension;
        let result = cursor.ty(&mut unit.types)?;
        if cursor.peek() != b'@' {
            return cursor.unexpected("the name of a function");
        }
        let symbol = unit.symbol_named(cursor.name()?);
        let (params, groups, attributes) = Default::default();
        let mut header = Header {
            result,
            extension,
            params,
            is_variadic: false,
            attributes,
            groups,
            attachments,
            body: None,
        };
        let is_builtin = matches!(unit.symbols[symbol as usize].kind, Kind::Builtin(_));
        ensure!(!(is_builtin && defined), "an intrinsic cannot be defined");
        let last_line = header.read_params(cursor, unit, is_builtin)?;
        while !cursor.at_end()
            && if defined { cursor.peek() != b'{' } else { cursor.line == last_line }
        {
            match cursor.peek() {
                b'!' => attachment(cursor, &mut header.attachments)?,
                _ if cursor.eat(b'#') => header.groups.push(cursor.number()?),
                _ => cursor.function_attribute(&mut header.attributes)?,
            }
        }
        if is_builtin {
            return Ok(());
        }
        if defined {
            let start = *cursor;
            cursor.skip_body()?;
            header.body = Some((start, cursor.at - start.at));
        }
        let kind = Kind::Function { header: self.headers.len() as u32, convention, defined };
        self.headers.push(header);
        declare(unit, symbol, linkage, visibility, line, kind)
    }
}

impl<'a> Header<'a> {
    /// Gives the line that the list ends on.
    fn read_params(
        &mut self,
        cursor: &mut Cursor<'a>,
        unit: &mut Unit<'a>,
        skip: bool,
    ) -> Result<u32> {
        let start = *cursor;
        if skip && cursor.peek() == b'(' {
            cursor.skip_brackets()?;
        } else {
            cursor.list(b'(', b')', |cursor| {
                if cursor.rest().starts_with(b"...") {
                    cursor.advance(3);
                    self.is_variadic = true;
                    return Ok(());
                }
                let ty = cursor.ty(&mut unit.types)?;
                let attributes = cursor.param_attributes(&mut unit.types)?;
                let name = (cursor.peek() == b'%').then_some(*cursor);
                if name.is_some() {
                    cursor.name()?;
                }
                self.params.push((ty, attributes, name));
                Ok(())
            })?;
        }
        Ok(cursor.line_before(start))
    }
}

impl<'a> Reader<'a> for TextReader<'a> {
    fn metadata(&self) -> &dyn Metadata<'a> {
        &self.metadata
    }

    fn attributes(&self, header: u32) -> Result<FunctionAttributes> {
        let header = &self.headers[header as usize];
        let mut attributes = header.attributes.clone();
        // As in LLVM, a group that is never defined is empty.
        for &(mut cursor) in header.groups.iter().filter_map(|number| self.groups.get(number)) {
            cursor.expect(b'{')?;
            while cursor.peek() != b'}' {
                at_line(cursor.line, cursor.function_attribute(&mut attributes))?;
            }
        }
        Ok(attributes)
    }

    fn read_function(
        &mut self,
        header: u32,
        mut function: Function,
        unit: &mut Unit<'a>,
        linker: &mut Linker,
    ) -> Result<Function> {
        let mut attributes = self.attributes(header)?;
        let header = &self.headers[header as usize];
        ensure!(!header.is_variadic, "variadic functions are not supported");
        linker.note_processor(attributes.target.processor.take());
        function.attributes = attributes.finish(header.extension);
        let mut body = Body::new(function, unit, linker);
        body.declare_result(header.result)?;
        let mut function = match header.body {
            Some((cursor, length)) => function::read(body, header, cursor, length, &self.metadata)?,
            None => {
                for (ty, attributes, _) in &header.params {
                    body.declare_param(*ty, attributes, None)?;
                }
                body.function
            }
        };
        for &(kind, node) in &header.attachments {
            describe_function(&mut function, kind, node, &self.metadata, linker)?;
        }
        Ok(function)
    }
}

fn declare(
    unit: &mut Unit<'_>,
    symbol: SymbolIndex,
    linkage: Linkage,
    visibility: Visibility,
    line: u32,
    kind: Kind,
) -> Result<()> {
    let old = &mut unit.symbols[symbol as usize];
    ensure!(old.line == 0, "@{} is declared twice", old.name);
    *old = Declaration { name: std::mem::take(&mut old.name), linkage, visibility, line, kind };
    unit.order.push(symbol);
    Ok(())
}

fn assigned_string<'a>(cursor: &mut Cursor<'a>) -> Result<Cow<'a, str>> {
    cursor.expect(b'=')?;
    cursor.string()
}

fn attachment(cursor: &mut Cursor<'_>, attachments: &mut Vec<(Attachment, NodeId)>) -> Result<()> {
    let (name, node) = (cursor.name()?, cursor.node()?);
    attachments.extend(Attachment::named(name.as_bytes()).map(|kind| (kind, node)));
    Ok(())
}

/// Neither matters here: weak linkage says as much as a comdat, and summaries are for ThinLTO.
fn comdat_or_summary(cursor: &mut Cursor<'_>) -> Result<()> {
    let line = cursor.line;
    cursor.name()?;
    cursor.expect(b'=')?;
    while cursor.line == line && !cursor.at_end() {
        cursor.skip_brackets()?;
    }
    Ok(())
}

fn named_type<'a>(cursor: &mut Cursor<'a>, unit: &mut Unit<'a>) -> Result<()> {
    let index = unit.types.named(cursor.name()?);
    cursor.expect(b'=')?;
    cursor.expect_word("type")?;
    let shape = match cursor.eat_word("opaque") {
        true => Shape::Opaque,
        false => cursor.struct_shape(&mut unit.types, 0)?,
    };
    unit.types.define(index, shape)
}

/// The words before a function's convention or a variable's `global`.
#[derive(Default)]
struct Qualifiers {
    linkage: Linkage,
    visibility: Visibility,
    is_external: bool,
    is_set_by_host: bool,
    space: u64,
}

fn qualifiers(cursor: &mut Cursor<'_>) -> Result<Qualifiers> {
    let mut found = Qualifiers::default();
    loop {
        found.space = cursor.address_space()?.unwrap_or(found.space);
        let word = cursor.peek_word();
        match word {
            b"private" | b"internal" => found.linkage = Linkage::Internal,
            b"weak" | b"weak_odr" | b"common" => found.linkage = Linkage::Weak,
            b"linkonce" | b"linkonce_odr" | b"available_externally" => {
                found.linkage = Linkage::LinkOnce
            }
            b"external" | b"extern_weak" => found.is_external = true,
            b"hidden" => found.visibility = Visibility::Hidden,
            b"protected" => found.visibility = Visibility::Protected,
            b"appending"
            | b"default"
            | b"dso_local"
            | b"dso_preemptable"
            | b"unnamed_addr"
            | b"local_unnamed_addr" => {}
            b"externally_initialized" => found.is_set_by_host = true,
            b"thread_local" | b"ifunc" => bail!("`{}` is not supported", word.escape_ascii()),
            _ => return Ok(found),
        }
        cursor.advance(word.len());
    }
}

fn global<'a>(cursor: &mut Cursor<'a>, unit: &mut Unit<'a>) -> Result<()> {
    let line = cursor.line;
    let symbol = unit.symbol_named(cursor.name()?);
    cursor.expect(b'=')?;
    let Qualifiers { linkage, visibility, is_external, is_set_by_host, space } =
        qualifiers(cursor)?;
    if cursor.eat_word("alias") {
        cursor.ty(&mut unit.types)?;
        cursor.expect(b',')?;
        let target = cursor.alias_target(unit)?;
        return declare(unit, symbol, linkage, visibility, line, Kind::Alias(target));
    }
    let constant = cursor.eat_word("constant");
    if !constant {
        cursor.expect_word("global")?;
    }
    let ty = cursor.ty(&mut unit.types)?;
    let initializer = if is_external { None } else { Some(cursor.constant(ty, unit, 0)?) };
    let mut align = None;
    while cursor.eat(b',') {
        match cursor.peek() {
            b'!' => attachment(cursor, &mut Vec::new())?,
            _ if cursor.eat_word("align") => align = Some(checked_alignment(cursor.number()?)?),
            _ => cursor.function_attribute(&mut FunctionAttributes::default())?,
        }
        if matches!(cursor.peek(), b'"') {
            cursor.string()?;
        }
    }
    if cursor.eat(b'#') {
        cursor.number()?;
    }
    let space = unit.types.pointer(space)?.address_space().unwrap_or(AddressSpace::FLAT);
    let variable =
        Variable { ty, space, constant: constant && !is_set_by_host, align, initializer };
    declare(unit, symbol, linkage, visibility, line, Kind::Variable(variable))
}
