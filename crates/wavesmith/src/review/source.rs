//! Assembly text, and which of its lines each byte of code came from.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use wavesmith_asm::{self as asm, Content};
use wavesmith_object::{CodeObject, SectionId};

use super::CheckOptions;
use crate::{Error, Result};

/// The input itself, as opposed to a file that it includes.
pub(super) const MAIN_FILE: u32 = 0;

/// A line of a file, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Site {
    pub file: u32,
    pub line: u32,
}

/// An instruction or a data directive, once for each time that it is expanded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Statement {
    pub section: SectionId,
    pub offset: u32,
    pub size: u32,
    pub is_instruction: bool,
    /// Its literal or destination is an expression of labels or undefined symbols.
    pub is_symbolic: bool,
    pub wave_size: u8,
    pub site: Site,
    /// The macro call or repetition that it is part of.
    pub expansion: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Expansion {
    pub site: Site,
    pub parent: Option<u32>,
    pub is_macro: bool,
}

struct File {
    source: asm::SourceFile,
    /// The bytes of each line, and of its statement. A clean file never needs them.
    lines: OnceLock<Vec<[Range<usize>; 2]>>,
}

impl File {
    fn lines(&self) -> &[[Range<usize>; 2]] {
        self.lines.get_or_init(|| {
            let mut end = 0;
            let lines = self.source.text.split_inclusive('\n').zip(self.source.statement_spans());
            lines
                .map(|(line, statement)| {
                    end += line.len();
                    [end - line.len()..end, statement]
                })
                .collect()
        })
    }

    fn line(&self, number: u32) -> [Range<usize>; 2] {
        self.lines().get(number.wrapping_sub(1) as usize).cloned().unwrap_or_default()
    }
}

pub(super) struct Source {
    files: Vec<File>,
    /// By section and offset.
    statements: Vec<Statement>,
    expansions: Vec<Expansion>,
    labelled: HashSet<Site>,
}

impl Source {
    pub(super) fn all_statements(&self) -> &[Statement] {
        &self.statements
    }

    /// The index of the first statement that ends after `offset`.
    pub(super) fn index(&self, section: SectionId, offset: u32) -> usize {
        self.statements.partition_point(|it| (it.section, it.offset + it.size) <= (section, offset))
    }

    pub(super) fn statements(&self, section: SectionId, bytes: Range<u32>) -> &[Statement] {
        &self.statements[self.index(section, bytes.start)..self.index(section, bytes.end)]
    }

    /// The statement that holds a byte, unless that is padding.
    pub(super) fn statement(&self, section: SectionId, offset: u32) -> Option<&Statement> {
        self.statements
            .get(self.index(section, offset))
            .filter(|it| it.section == section && it.offset <= offset)
    }

    /// What a statement was expanded from, innermost first, each with its number.
    pub(super) fn expansions(
        &self,
        statement: &Statement,
    ) -> impl Iterator<Item = (u32, Expansion)> + use<'_> {
        let numbers =
            std::iter::successors(statement.expansion, |&it| self.expansions[it as usize].parent);
        numbers.map(|number| (number, self.expansions[number as usize]))
    }

    pub(super) fn callers(&self, statement: &Statement) -> impl Iterator<Item = Site> + use<'_> {
        self.expansions(statement).map(|(_, expansion)| expansion.site)
    }

    pub(super) fn file_name(&self, site: Site) -> &str {
        &self.files[site.file as usize].source.name
    }

    pub(super) fn line_count(&self) -> u32 {
        self.files[MAIN_FILE as usize].lines().len() as u32
    }

    /// The whole line, with its line break.
    pub(super) fn line(&self, site: Site) -> &str {
        let file = &self.files[site.file as usize];
        let [line, _] = file.line(site.line);
        &file.source.text[line]
    }

    pub(super) fn parts(&self, site: Site) -> Parts<'_> {
        let file = &self.files[site.file as usize];
        let [line, statement] = file.line(site.line);
        let text = file.source.text[line.clone()].trim_end_matches(['\r', '\n']);
        let inside = |offset: usize| (offset - line.start).min(text.len());
        let (start, end) = (inside(statement.start), inside(statement.end));
        match start == end {
            true => Parts { lead: "", statement: "", rest: text },
            false => {
                Parts { lead: &text[..start], statement: &text[start..end], rest: &text[end..] }
            }
        }
    }

    /// Whether a label is defined on the line.
    pub(super) fn is_labelled(&self, site: Site) -> bool {
        self.labelled.contains(&site)
    }
}

/// A line, cut round its statement.
pub(super) struct Parts<'a> {
    /// Indentation, labels and leading comments.
    pub lead: &'a str,
    pub statement: &'a str,
    /// A trailing comment, without the line break.
    pub rest: &'a str,
}

impl<'a> Parts<'a> {
    /// Whether anything but white space precedes the statement.
    pub(super) fn has_label(&self) -> bool {
        !self.lead.trim().is_empty()
    }

    /// The indentation for a line of its own.
    pub(super) fn indent(&self) -> &'a str {
        if self.has_label() { "\t" } else { self.lead }
    }
}

pub(super) fn assemble(
    name: &str,
    text: &str,
    options: &CheckOptions,
) -> Result<(CodeObject, Source)> {
    let options = asm::Options {
        mcpu: options.mcpu.as_deref(),
        mattr: &options.mattr,
        include_folders: &options.include,
        definitions: &options.definitions,
        trace: true,
        ..asm::Options::default()
    };
    let assembly = asm::assemble(name, text, &options).map_err(|error| {
        Error::new(error.cause()).at_line(error.location.line).in_file(&error.location.file)
    })?;
    let site = |place: asm::Place| Site { file: place.file, line: place.line };
    let written =
        assembly.statements.iter().filter(|it| it.content != Content::Padding && it.size > 0);
    let statement = |it: &asm::Statement| Statement {
        section: it.section,
        offset: it.offset,
        size: it.size,
        is_instruction: it.content != Content::Data,
        is_symbolic: it.content == Content::SymbolicInstruction,
        wave_size: it.wave_size,
        site: site(it.place),
        expansion: it.place.expansion,
    };
    let mut statements: Vec<Statement> = written.map(statement).collect();
    statements.sort_by_key(|it| (it.section, it.offset));
    let expansion = |it: &asm::Expansion| Expansion {
        site: site(it.call),
        parent: it.call.expansion,
        is_macro: !matches!(&*it.name, ".rept" | ".rep" | ".irp" | ".irpc" | ".include"),
    };
    let expansions = assembly.expansions.iter().map(expansion).collect();
    let files =
        assembly.files.into_iter().map(|source| File { source, lines: OnceLock::new() }).collect();
    let labelled = assembly.labels.iter().map(|label| site(label.place)).collect();
    Ok((assembly.object, Source { files, statements, expansions, labelled }))
}
