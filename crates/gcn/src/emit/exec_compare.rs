//! `v_cmpx`: a comparison that only narrows EXEC writes it itself, and spares the scalar unit a trip.

use wavesmith_isa::{Class, Family, Form, Inst, Op, Operand, Reg, Target};
use wavesmith_machine::{Instruction, Marks};

use super::Emitter;
use crate::allocate::Placed;
use crate::ssa::{Function, Kind};

/// How far back the comparison is looked for.
const WINDOW: usize = 16;

/// For each temp, how many instructions and phis read it; none if the target has no use for that.
pub fn count_readers(function: &Function, target: Target) -> Vec<u8> {
    // Before gfx10.3, writing EXEC from the vector unit needs waits that cost more than it saves.
    if target.family() < Family::Gfx103 || function.blocks.len() == 1 {
        return Vec::new();
    }
    let mut readers = vec![0_u8; function.temp_count as usize + 1];
    for data in function.blocks.values() {
        // What is left of these after allocation comes before the write of EXEC, and is seen there.
        let is_reader = |&&id: &&_| !matches!(function.insts[id].kind, Kind::SelectLanes { .. });
        let by_insts = data.insts.iter().filter(is_reader).flat_map(|&id| function.sources(id));
        let by_phis = data.phis.iter().flat_map(|phi| function.temps(phi.sources)).copied();
        by_insts.chain(by_phis).filter(|temp| !temp.is_undefined()).for_each(|temp| {
            readers[temp.index()] = readers[temp.index()].saturating_add(1);
        });
    }
    readers
}

impl Emitter<'_> {
    /// If `placed` narrows EXEC by a comparison that nothing else reads, replaces the two.
    pub(super) fn narrow_by_comparing(&mut self, placed: &Placed) -> Option<()> {
        use Op::*;
        let (inst, exec) = (self.allocation.inst(placed), Operand::from(self.target.exec()));
        let in_place = inst.dst[0] == exec && inst.src[0] == exec;
        let (mask, inverts) = match inst.op {
            S_AND_B32 | S_AND_B64 if in_place => (inst.src[1], false),
            S_AND_NOT1_B32 | S_AND_NOT1_B64 if in_place => (inst.src[1], true),
            S_AND_SAVEEXEC_B32 | S_AND_SAVEEXEC_B64 => (inst.src[0], false),
            S_AND_NOT0_SAVEEXEC_B32 | S_AND_NOT0_SAVEEXEC_B64 => (inst.src[0], true),
            _ => return None,
        };
        let (function, id) = (&self.selected.ssa, placed.origin?);
        let is_last_reader = |temp: crate::ssa::Temp| self.readers.get(temp.index()) == Some(&1);
        function.sources(id).all(is_last_reader).then_some(())?;
        let (at, compare) = self.movable_comparison(mask.reg()?)?;
        let origin = self.compares.iter().rfind(|each| each.0 == mask)?.1;
        function.results(origin).eq(function.sources(id)).then_some(())?;
        let saved = inst.dst[0].reg().filter(|_| !in_place);
        saved.is_none_or(|reg| !compare.reads(self.target).overlaps(reg)).then_some(())?;

        let op = writing_exec(compare.op, inverts)?;
        let fused = Inst { op, dst: [Operand::None; 2], form: Form::E64, ..compare };
        let fused = fused.shrink(self.target);
        fused.validate(self.target).ok()?;
        self.remove(at);
        if let Some(saved) = saved {
            let op = if self.target.is_wave64() { S_MOV_B64 } else { S_MOV_B32 };
            self.push_plain(Inst::new(op, &[saved.into()], &[exec]));
        }
        self.push_plain(fused);
        Some(())
    }

    /// The comparison that last wrote `mask`, if nothing since has read that or changed its inputs.
    fn movable_comparison(&self, mask: Reg) -> Option<(usize, Inst)> {
        let start = *self.program.block_starts.last()? as usize;
        let earlier = &self.program.instructions[start..];
        let touches = |each: &Instruction| {
            each.marks.intersects(Marks::PINNED | Marks::PSEUDO)
                || each.inst.is(Class::BRANCH | Class::CALL | Class::INDIRECT)
                || each.inst.writes(self.target).overlaps(mask)
                || each.inst.reads(self.target).overlaps(mask)
        };
        let at = earlier.len() - 1 - earlier.iter().rev().take(WINDOW).position(touches)?;
        let Instruction { inst: compare, marks, .. } = earlier[at];
        let inputs = compare.reads(self.target);
        let changes_input = |each: &Instruction| {
            each.inst.writes(self.target).iter().any(|&reg| inputs.overlaps(reg))
        };
        let is_plain = compare.is(Class::COMPARE)
            && compare.dst[0] == mask.into()
            && matches!(compare.form, Form::E32 | Form::E64)
            && marks.is_empty();
        (is_plain && !earlier[at + 1..].iter().any(changes_input)).then_some((start + at, compare))
    }
}

fn writing_exec(op: Op, inverts: bool) -> Option<Op> {
    let (test, ty) = op.name().strip_prefix("v_cmp_")?.split_once('_')?;
    let opposites: &[[&str; 2]] = match ty.starts_with('f') {
        true => &[
            ["eq", "neq"],
            ["lt", "nlt"],
            ["le", "nle"],
            ["gt", "ngt"],
            ["ge", "nge"],
            ["lg", "nlg"],
            ["o", "u"],
        ],
        false => &[["eq", "ne"], ["lt", "ge"], ["le", "gt"]],
    };
    let opposite =
        |&[a, b]: &[&'static str; 2]| [(a, b), (b, a)].into_iter().find(|it| it.0 == test);
    let test = if inverts { opposites.iter().find_map(opposite)?.1 } else { test };
    Op::by_name(&format!("v_cmpx_{test}_{ty}"))
}
