//! Rewrites a code object around its fixes: branches, symbols, descriptors and addresses made from
//! the program counter all follow the code as it moves.

use wavesmith_isa::{Class, Inst, Op, Operand, Target};
use wavesmith_machine::{self as machine, Change, Decoded, Edit, Marks, PcRelative, Policy};
use wavesmith_object::{
    CodeObject, FileKind, Image, Place, Relocation, RelocationKind, SectionId, Symbol, SymbolKind,
    descriptor,
};

use super::CheckOptions;
use super::unit::{Routine, Unit};
use crate::{Error, Result};

const KERNEL_ALIGNMENT: usize = 256;
/// Firmware that preloads kernel arguments enters this far into the kernel.
const PRELOAD_ENTRY: u32 = 256;

/// The new file and the number of edits, or `None` if it needs none.
pub(super) fn fix(
    name: &str,
    file: &[u8],
    policy: &Policy,
    options: &CheckOptions,
    tighten: bool,
) -> Result<Option<(Vec<u8>, usize)>> {
    let unit = Unit::read(name, file, options)?;
    let routines = unit.routines(options)?;
    let mut work = Vec::new();
    for routine in &routines {
        let decoded = unit.decode(routine, &[]);
        let edits = edits(routine, &decoded, policy, tighten);
        work.push(Work { routine, decoded, edits });
    }
    let count = work.iter().map(|it| it.edits.len()).sum();
    if count == 0 {
        return Ok(None);
    }
    let is_loadable = Image::is_loadable(file);
    let mut rewriter =
        Rewriter { unit: &unit, object: unit.object.clone(), moves: Vec::new(), is_loadable };
    rewriter.object.target = CodeObject::read(file).map_err(|cause| unit.error(cause))?.target;
    rewriter.refuse_unless_movable(file, &work)?;
    rewriter.rewrite(&work)?;
    let kind = if is_loadable { FileKind::Loadable } else { FileKind::Relocatable };
    Ok(Some((rewriter.object.write(kind).map_err(|cause| unit.error(cause))?, count)))
}

fn edits(routine: &Routine, decoded: &Decoded, policy: &Policy, tighten: bool) -> Vec<Edit> {
    let mut program = decoded.program.clone();
    let faulty = machine::check(routine.target, &mut program, policy).into_iter();
    let faulty = faulty.filter(|finding| finding.rule.id == "branch-offset-3f");
    let pad = |origin| Edit { origin, after: vec![Inst::bare(Op::S_NOP)], ..Edit::default() };
    let padding: Vec<Edit> =
        faulty.map(|it| pad(program.instructions[it.second as usize].origin)).collect();
    let edits = machine::fix(routine.target, program, policy, tighten.then_some(&|_| true));
    // Other edits move the branches, so their offsets are mended in a round of their own.
    if edits.is_empty() { padding } else { edits }
}

struct Work<'a> {
    routine: &'a Routine,
    decoded: Decoded,
    edits: Vec<Edit>,
}

/// Where a section's bytes went: from each old offset on, a label and an instruction there are at
/// these new offsets. They differ where a fix goes between the two.
#[derive(Default)]
struct Moves(Vec<(u32, u32, u32)>);

impl Moves {
    fn find(&self, old: u64) -> (u64, u64) {
        let after = self.0.partition_point(|entry| u64::from(entry.0) <= old);
        match after.checked_sub(1).map(|at| self.0[at]) {
            Some((start, label, instruction)) if u64::from(start) == old => {
                (label.into(), instruction.into())
            }
            Some((start, _, instruction)) => {
                [(old - u64::from(start)).saturating_add(instruction.into()); 2].into()
            }
            None => (old, old),
        }
    }

    fn label(&self, old: u64) -> u64 {
        self.find(old).0
    }

    fn instruction(&self, old: u32) -> u64 {
        self.find(old.into()).1
    }
}

struct Rewriter<'a> {
    unit: &'a Unit,
    object: CodeObject,
    moves: Vec<Moves>,
    is_loadable: bool,
}

impl Rewriter<'_> {
    fn refusal(&self, section: SectionId, offset: u32, cause: &str) -> Error {
        let address = self.unit.object.section(section).address.wrapping_add(offset.into());
        self.unit.error(format!("cannot move the code safely: at {address:#x}, {cause}"))
    }

    fn refuse_unless_movable(&self, file: &[u8], work: &[Work]) -> Result<()> {
        const OS_ABI: usize = 7;
        const HSA: u8 = 64;
        if !matches!(file[OS_ABI..], [HSA, 2..=u8::MAX, ..]) {
            return Err(self
                .unit
                .error("only HSA code objects of version 4 or later can be rewritten"));
        }
        for Work { routine, decoded, .. } in work {
            let unseen = Policy { skips_hazards: true, skips_waits: true, ..Policy::default() };
            if let Some(finding) =
                machine::check(routine.target, &mut decoded.program.clone(), &unseen).first()
            {
                let origin = decoded.program.instructions[finding.second as usize].origin;
                return Err(self.refusal(routine.section, origin, finding.rule.second));
            }
        }
        Ok(())
    }

    fn rewrite(&mut self, work: &[Work]) -> Result<()> {
        self.moves.resize_with(self.object.sections.len(), Moves::default);
        for routines in work.chunk_by(|a, b| a.routine.section == b.routine.section) {
            self.splice(routines)?;
        }
        self.move_symbols_and_relocations(work)?;
        for Work { routine, decoded, .. } in work {
            self.retarget_branches(routine, decoded)?;
            for address in &decoded.pc_relative {
                self.retarget_address(routine, address)?;
            }
        }
        self.retarget_descriptors()?;
        // Line tables and unwind tables would describe the old addresses.
        let sections = self.object.sections.iter_mut();
        for section in sections.filter(|it| it.name.starts_with(".debug") || it.name == ".eh_frame")
        {
            (section.bytes, section.relocations) = Default::default();
        }
        Ok(())
    }

    /// Writes the new bytes of the section that these routines are in.
    fn splice(&mut self, routines: &[Work]) -> Result<()> {
        let section = routines[0].routine.section;
        let old = &self.unit.object.section(section).bytes;
        let (mut new, mut moves, mut copied) = (Vec::new(), Vec::new(), 0);
        for Work { routine, edits, .. } in routines {
            let append = |new: &mut Vec<u8>, insts: &[Inst]| {
                append(new, insts, routine.target).map_err(|it| self.unit.error(it))
            };
            let start = routine.range.start as usize;
            new.extend_from_slice(&old[copied..start]);
            while routine.is_kernel && new.len() % KERNEL_ALIGNMENT != start % KERNEL_ALIGNMENT {
                append(&mut new, &[Inst::bare(Op::S_NOP)])?;
            }
            moves.push((start as u32, new.len() as u32, new.len() as u32));
            copied = start;
            for Edit { origin, before, change, after } in edits {
                let start = *origin as usize;
                let size = Inst::decode(&old[start..], routine.target)
                    .map_err(|it| self.unit.error(it))?
                    .1;
                new.extend_from_slice(&old[copied..start]);
                let label = new.len() as u32;
                append(&mut new, before)?;
                moves.push((*origin, label, new.len() as u32));
                copied = start + size;
                match change {
                    Change::Keep => new.extend_from_slice(&old[start..copied]),
                    Change::Replace(inst) => append(&mut new, &[**inst])?,
                    Change::Remove => {}
                }
                append(&mut new, after)?;
                moves.push((copied as u32, new.len() as u32, new.len() as u32));
            }
        }
        new.extend_from_slice(&old[copied..]);
        self.object.section_mut(section).bytes = new;
        self.moves[section.0 as usize] = Moves(moves);
        Ok(())
    }

    fn move_symbols_and_relocations(&mut self, work: &[Work]) -> Result<()> {
        let old = &self.unit.object;
        for symbol in &mut self.object.symbols {
            if let (Place::Section(section), false) =
                (symbol.place, symbol.kind == SymbolKind::Section)
            {
                let moves = &self.moves[section.0 as usize];
                let end = moves.label(symbol.value.saturating_add(symbol.size));
                symbol.value = moves.label(symbol.value);
                symbol.size = end.saturating_sub(symbol.value);
            }
        }
        for (home, section) in old.sections.iter().zip((0..).map(SectionId)) {
            let is_dropped = home.name.starts_with(".debug") || home.name == ".eh_frame";
            let routines = work.iter().filter(|it| it.routine.section == section);
            let adds = routines
                .flat_map(|it| &it.decoded.pc_relative)
                .filter_map(|it| Some((it.adds?, it.get_pc)));
            let fields =
                adds.flat_map(|(adds, get_pc)| adds.map(|add| (u64::from(add) + 4, get_pc + 4)));
            let bases: std::collections::HashMap<u64, u32> = fields.collect();
            for (index, relocation) in home.relocations.iter().enumerate().filter(|_| !is_dropped) {
                let moved = self.move_relocation(
                    section,
                    relocation,
                    bases.get(&relocation.offset).copied(),
                )?;
                self.object.section_mut(section).relocations[index] = moved;
            }
        }
        Ok(())
    }

    /// `pc` is what the `s_getpc_b64` before a relocated literal gave.
    fn move_relocation(
        &self,
        section: SectionId,
        old: &Relocation,
        pc: Option<u32>,
    ) -> Result<Relocation> {
        let moves = &self.moves[section.0 as usize];
        let offset = moves.instruction(old.offset as u32);
        // The part of the addend that makes up for where the field is, before and after.
        let (old_bias, new_bias) = match (old.kind, pc) {
            (kind, _) if kind.is_absolute() || kind == RelocationKind::Rel16 => (0, 0),
            (_, Some(pc)) => (
                old.offset as i64 - i64::from(pc),
                offset as i64 - (moves.instruction(pc - 4) + 4) as i64,
            ),
            (RelocationKind::Rel64, _) if moves.0.is_empty() => {
                [descriptor::ENTRY_OFFSET as i64; 2].into()
            }
            _ => {
                return Err(self.refusal(
                    section,
                    old.offset as u32,
                    "a relocation's base is not known",
                ));
            }
        };
        let (before, after) = (self.unit.object.symbol(old.symbol), self.object.symbol(old.symbol));
        let mut inside = old.addend.wrapping_sub(old_bias);
        if let Place::Section(home) = before.place {
            let target =
                self.moves[home.0 as usize].label(before.value.wrapping_add_signed(inside));
            inside = target.wrapping_sub(after.value) as i64;
        }
        Ok(Relocation { offset, addend: inside.wrapping_add(new_bias), ..*old })
    }

    fn patch(&mut self, section: SectionId, offset: u64, bytes: &[u8]) {
        self.object.section_mut(section).bytes[offset as usize..][..bytes.len()]
            .copy_from_slice(bytes);
    }

    fn retarget_branches(&mut self, routine: &Routine, decoded: &Decoded) -> Result<()> {
        let section = routine.section;
        for instruction in
            decoded.program.instructions.iter().filter(|it| !it.marks.contains(Marks::UNDECODED))
        {
            let (inst, origin) = (&instruction.inst, instruction.origin);
            if inst.op == Op::S_ADD_PC_I64 {
                return Err(self.refusal(
                    section,
                    origin,
                    "`s_add_pc_i64` jumps by a fixed distance",
                ));
            }
            if !inst.op.is(Class::BRANCH) || self.unit.is_relocated(section, origin..origin + 4) {
                continue;
            }
            let moves = &self.moves[section.0 as usize];
            let (from, to) = (
                moves.instruction(origin),
                moves.label(u64::from(origin).wrapping_add_signed(inst.branch_distance())),
            );
            let dwords = i16::try_from((to.wrapping_sub(from + 4)) as i64 / 4);
            let dwords = dwords
                .map_err(|_| self.refusal(section, origin, "a branch would no longer reach"))?;
            self.patch(section, from, &dwords.to_le_bytes());
        }
        Ok(())
    }

    fn retarget_address(&mut self, routine: &Routine, address: &PcRelative) -> Result<()> {
        let (section, old) = (routine.section, self.unit.object.section(routine.section));
        let unknown =
            || self.refusal(section, address.get_pc, "the use of `s_getpc_b64` is not understood");
        let adds = address.adds.ok_or_else(unknown)?;
        let Some(target) = address.target else { return Ok(()) };
        let has_literal = adds.map(|add| {
            let inst = Inst::decode(&old.bytes[add as usize..], routine.target);
            inst.is_ok_and(|(inst, _)| matches!(inst.src[1], Operand::Literal(_)))
        });
        let moves = &self.moves[section.0 as usize];
        let (pc, fields) =
            (moves.instruction(address.get_pc) + 4, adds.map(|add| moves.instruction(add) + 4));
        if (0..old.bytes.len() as i64).contains(&target) && has_literal[0] && adds[0] != adds[1] {
            // Within the section the distance keeps its sign, and so its high half.
            let distance = moves.label(target as u64).wrapping_sub(pc) as u32;
            self.patch(section, fields[0], &distance.to_le_bytes());
            return Ok(());
        }
        let home = self.unit.object.locate(old.address.wrapping_add_signed(target));
        let can_relocate = self.is_loadable && has_literal == [true; 2] && adds[0] != adds[1];
        let (home, offset) = home.filter(|_| can_relocate).ok_or_else(unknown)?;
        for (field, kind) in
            fields.into_iter().zip([RelocationKind::Rel32Lo, RelocationKind::Rel32Hi])
        {
            self.relocate(section, field, kind, (home, offset), (field - pc) as i64);
        }
        Ok(())
    }

    /// Makes the field at `offset` refer to an old offset of some section.
    fn relocate(
        &mut self,
        section: SectionId,
        offset: u64,
        kind: RelocationKind,
        to: (SectionId, u64),
        bias: i64,
    ) {
        let is_start =
            |it: &Symbol| it.kind == SymbolKind::Section && it.place == Place::Section(to.0);
        let known = self
            .object
            .symbols
            .iter()
            .rposition(is_start)
            .map(|at| wavesmith_object::SymbolId(at as u32));
        let start =
            Symbol { kind: SymbolKind::Section, ..Symbol::new("", Place::Section(to.0), 0) };
        let symbol = known.unwrap_or_else(|| self.object.add_symbol(start));
        let addend = self.moves[to.0.0 as usize].label(to.1) as i64 + bias;
        self.object.section_mut(section).relocations.push(Relocation {
            offset,
            kind,
            symbol,
            addend,
        });
    }

    fn retarget_descriptors(&mut self) -> Result<()> {
        let old = &self.unit.object;
        for kernel in old.kernels().map_err(|cause| self.unit.error(cause))? {
            let (code, entry) = kernel.entry;
            let moves = &self.moves[code.0 as usize];
            let preloads = kernel
                .descriptor
                .directives(old.target)
                .any(|(name, value)| name.ends_with("preload_length") && value > 0);
            let second_entry = moves.label(entry + u64::from(PRELOAD_ENTRY)) - moves.label(entry);
            if preloads && second_entry != u64::from(PRELOAD_ENTRY) {
                return Err(self.refusal(
                    code,
                    entry as u32,
                    "the prologue of a kernel with preloaded arguments would change size",
                ));
            }
            let symbol = old.symbol(kernel.symbol);
            if let (Place::Section(section), true) = (symbol.place, self.is_loadable) {
                let field = descriptor::ENTRY_OFFSET as u64;
                let offset = self.object.symbol(kernel.symbol).value + field;
                self.relocate(section, offset, RelocationKind::Rel64, kernel.entry, field as i64);
            }
        }
        Ok(())
    }
}

fn append(
    bytes: &mut Vec<u8>,
    insts: &[Inst],
    target: Target,
) -> std::result::Result<(), wavesmith_isa::Error> {
    insts.iter().try_for_each(|inst| inst.encode(target).map(|encoded| encoded.append_to(bytes)))
}
