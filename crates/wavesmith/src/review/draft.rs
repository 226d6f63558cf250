//! A new version of an assembly file, as changes to the old one's lines.
//!
//! Labels follow the code by themselves. Numbers that stand for distances do not, so the draft is
//! assembled and compared with the original, and those are mended or the draft is refused.

use std::collections::{BTreeMap, HashMap, VecDeque};

use wavesmith_isa::{Class, Inst};
use wavesmith_machine::{Decoded, PcRelative};
use wavesmith_object::SectionId;

use super::CheckOptions;
use super::source::{MAIN_FILE, Site, Source};
use super::unit::{Routine, Unit};
use crate::{Error, Result};

/// A line without its line break.
pub(super) struct Line {
    pub text: String,
    /// The old line whose statement it holds.
    pub from: Option<u32>,
}

pub(super) struct Draft<'a> {
    unit: &'a Unit,
    source: &'a Source,
    /// What takes the place of each old line that changes.
    pub lines: BTreeMap<u32, Vec<Line>>,
    /// The statements keep their order, so a number that stands for a distance can be recounted.
    pub keeps_order: bool,
}

pub(super) fn main_site(line: u32) -> Site {
    Site { file: MAIN_FILE, line }
}

impl<'a> Draft<'a> {
    pub(super) fn new(unit: &'a Unit, source: &'a Source) -> Draft<'a> {
        Draft { unit, source, lines: BTreeMap::new(), keeps_order: true }
    }

    /// The text, and for each of its lines the old one whose statement it holds.
    fn render(&self) -> (String, Vec<Option<u32>>) {
        let line_break =
            if self.source.line(main_site(1)).ends_with("\r\n") { "\r\n" } else { "\n" };
        let (mut text, mut origins) = (String::new(), Vec::new());
        for number in 1..=self.source.line_count() {
            let old = self.source.line(main_site(number));
            let Some(lines) = self.lines.get(&number) else {
                text += old;
                origins.push(Some(number));
                continue;
            };
            let joined: Vec<&str> = lines.iter().map(|line| &*line.text).collect();
            text += &joined.join(line_break);
            if !lines.is_empty() {
                text += &old[old.trim_end_matches(['\r', '\n']).len()..];
            }
            origins.extend(lines.iter().map(|line| line.from));
        }
        (text, origins)
    }

    /// The file's new bytes. `input` is the old file, whose byte order mark is kept.
    pub(super) fn finish(mut self, input: &[u8], options: &CheckOptions) -> Result<Vec<u8>> {
        if encoding_rs::UTF_8.decode(input).2 {
            return Err(self.unit.error("it is not valid UTF-8, so rewriting it would damage it"));
        }
        let (text, origins) = self.render();
        let new = Unit::assemble(&self.unit.name, &text, options)?;
        let offsets = Offsets::between(self.source, &new, &origins);
        for (old, routine) in self.unit.routines(options)?.iter().zip(&new.routines(options)?) {
            let decoded = self.unit.decode(old, &[]);
            self.recount_branches(old, &decoded, &offsets)?;
            if !decoded.pc_relative.is_empty() {
                let addresses = new.decode(routine, &[]).pc_relative;
                for address in &decoded.pc_relative {
                    self.recount_address(old.section, address, &addresses, &offsets)?;
                }
            }
        }
        const BYTE_ORDER_MARK: &str = "\u{feff}";
        let mark =
            if encoding_rs::Encoding::for_bom(input).is_some() { BYTE_ORDER_MARK } else { "" };
        Ok([mark, &self.render().0].concat().into_bytes())
    }

    fn refusal(&self, section: SectionId, offset: u32, cause: &str) -> Error {
        let error = Error::new(format!("cannot move the code safely: {cause}"));
        match self.source.statement(section, offset) {
            Some(it) => error.at_line(it.site.line).in_file(self.source.file_name(it.site)),
            None => error.in_file(&self.unit.name),
        }
    }

    /// Rewrites the statement at `offset`, which must be written out once, in the main file.
    fn reword(
        &mut self,
        section: SectionId,
        offset: u32,
        new: impl Fn(&str) -> String,
        cause: &str,
    ) -> Result<()> {
        let statement = self.source.statement(section, offset);
        let plain = statement
            .filter(|it| it.is_instruction && it.expansion.is_none() && it.site.file == MAIN_FILE);
        let number = plain.ok_or_else(|| self.refusal(section, offset, cause))?.site.line;
        let text = self.source.line(main_site(number)).trim_end_matches(['\r', '\n']).to_owned();
        self.lines.entry(number).or_insert_with(|| vec![Line { text, from: Some(number) }]);
        // The scheduler leaves such a statement near its old line.
        let mut later = self.lines.range_mut(number..).flat_map(|(_, lines)| lines);
        let line = match later.find(|line| line.from == Some(number)) {
            Some(line) => Some(line),
            None => self
                .lines
                .range_mut(..number)
                .rev()
                .flat_map(|(_, lines)| lines)
                .find(|it| it.from == Some(number)),
        };
        if let Some(line) = line {
            let old = self.source.parts(main_site(number)).statement;
            line.text = line.text.replacen(old, &new(old), 1);
        }
        Ok(())
    }

    fn recount_branches(
        &mut self,
        routine: &Routine,
        decoded: &Decoded,
        offsets: &Offsets,
    ) -> Result<()> {
        let section = routine.section;
        for branch in decoded.program.instructions.iter().filter(|it| it.inst.op.is(Class::BRANCH))
        {
            let Some(statement) = self.source.statement(section, branch.origin) else { continue };
            if statement.is_symbolic {
                continue;
            }
            let cause = "this branch has a number for its distance, not a label";
            let target =
                u32::try_from(i64::from(branch.origin) + branch.inst.branch_distance()).ok();
            let ends = offsets
                .of(section, branch.origin)
                .zip(target.and_then(|it| offsets.label(section, it)));
            let dwords = ends.and_then(|(from, to)| {
                i16::try_from((i64::from(to) - i64::from(from)) / 4 - 1).ok()
            });
            let imm = dwords
                .filter(|_| self.keeps_order)
                .ok_or_else(|| self.refusal(section, branch.origin, cause))?
                as u16;
            if imm != branch.inst.imm {
                let text = Inst { imm, ..branch.inst }.display(routine.target).to_string();
                self.reword(section, branch.origin, |_| text.clone(), cause)?;
            }
        }
        Ok(())
    }

    fn recount_address(
        &mut self,
        section: SectionId,
        old: &PcRelative,
        new: &[PcRelative],
        offsets: &Offsets,
    ) -> Result<()> {
        let cause = "an address is made from `s_getpc_b64` with a fixed distance";
        let get_pc = offsets
            .of(section, old.get_pc)
            .ok_or_else(|| self.refusal(section, old.get_pc, cause))?;
        if let (None, Some(adds)) = (old.target, old.adds) {
            // The `+4` of `symbol@rel32@lo+4` is the distance from `s_getpc_b64`.
            for add in if adds[0] == adds[1] { &adds[..1] } else { &adds[..] } {
                let moved =
                    offsets.of(section, *add).map_or(0, |it| i64::from(it) - i64::from(get_pc));
                let growth = moved - i64::from(add - old.get_pc);
                if growth != 0 {
                    self.reword(section, *add, |text| format!("{text}{growth:+}"), cause)?;
                }
            }
            return Ok(());
        }
        let reached = new.iter().find(|it| it.get_pc == get_pc).and_then(|it| it.target);
        let target = old.target.and_then(|it| u32::try_from(it).ok());
        let allowed =
            target.and_then(|it| Some(offsets.label(section, it)?..=offsets.of(section, it)?));
        let is_right = match (reached.and_then(|it| u32::try_from(it).ok()), allowed) {
            (Some(reached), Some(allowed)) => allowed.contains(&reached),
            // It points at no statement, so at nothing that has moved.
            _ => true,
        };
        if is_right || !self.keeps_order {
            Ok(())
        } else {
            Err(self.refusal(section, old.get_pc, cause))
        }
    }
}

/// The new offset of each old statement that is still there.
struct Offsets<'a> {
    source: &'a Source,
    new: Vec<Option<u32>>,
}

impl<'a> Offsets<'a> {
    /// A statement is the same as the old one of its line that was expanded as often before it.
    fn between(source: &'a Source, new: &Unit, origins: &[Option<u32>]) -> Offsets<'a> {
        let mut by_site: HashMap<Site, VecDeque<u32>> = HashMap::new();
        for statement in new.source.iter().flat_map(Source::all_statements) {
            let line = match statement.site.file {
                MAIN_FILE => origins.get(statement.site.line as usize - 1).copied().flatten(),
                _ => Some(statement.site.line),
            };
            if let Some(line) = line {
                by_site
                    .entry(Site { line, ..statement.site })
                    .or_default()
                    .push_back(statement.offset);
            }
        }
        let new = source
            .all_statements()
            .iter()
            .map(|it| by_site.get_mut(&it.site)?.pop_front())
            .collect();
        Offsets { source, new }
    }

    fn of(&self, section: SectionId, offset: u32) -> Option<u32> {
        let inside = offset - self.source.statement(section, offset)?.offset;
        Some(self.new[self.source.index(section, offset)]? + inside)
    }

    /// Where a jump to `offset` has to land now: before whatever was inserted for the statement.
    fn label(&self, section: SectionId, offset: u32) -> Option<u32> {
        let statements = self.source.all_statements();
        let index = self.source.index(section, offset);
        if statements.get(index).is_some_and(|it| it.section == section && it.offset < offset) {
            return self.of(section, offset);
        }
        let mut earlier = (0..index).rev().take_while(|&at| statements[at].section == section);
        Some(earlier.find_map(|at| Some(self.new[at]? + statements[at].size)).unwrap_or(0))
    }
}
