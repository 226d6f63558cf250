//! Picks a register for the whole life of each temp, as far as that is possible.
//!
//! Temps are first gathered into groups, so that a value is born where its list, phi or tied
//! operand wants it. The groups are then packed, the widest first, into the lowest registers. The
//! plan is only advice: assignment follows it, and mends what it leaves open with copies.

mod groups;
mod lives;
mod pack;
mod ranges;
mod timeline;

use std::cmp::Reverse;

use wavesmith_isa::{Class, Op, Target};

use self::groups::Groups;
use self::ranges::Ranges;
use super::alignment::Alignment;
use super::liveness::Liveness;
use super::{RegSet, Request};
use crate::ssa::{Block, Function, Kind, Slot, Span};

/// The register of a temp for which there was no room.
pub(super) const UNPLANNED: u16 = u16::MAX;

pub(super) struct Plan {
    /// Each temp's number within its file.
    pub registers: Vec<u16>,
    /// For each entry of the function's pool: a source's last use, or a result with no use.
    pub dies: Vec<bool>,
    pub used: RegSet,
    /// How many temps of each file have no register.
    pub unplanned: [u32; 3],
}

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub allowed: RegSet,
    /// Spends spare registers below this VGPR to keep neighbouring instructions independent.
    pub roomy_below: Option<u16>,
}

pub(super) fn plan(
    function: &Function,
    liveness: &Liveness,
    target: Target,
    request: &Request,
    style: Style,
) -> Plan {
    let lingering = style.roomy_below.is_some();
    let mut ranges = Ranges::compute(function, liveness, target, request, lingering);
    let mut groups = Groups::new(std::mem::take(&mut ranges.segments), &ranges.heads);
    gather(function, target, &mut groups);
    pack::pack(groups, ranges, target, request, style)
}

/// The strongest wishes come first: lists, then tied operands, then phis and copies.
fn gather(function: &Function, target: Target, groups: &mut Groups) {
    let mut blocks: Vec<Block> = function.blocks.keys().collect();
    blocks.sort_by_key(|&block| Reverse(function.blocks[block].loop_depth));
    let (mut tied, mut wished) = (Vec::new(), Vec::new());
    for &id in blocks.iter().flat_map(|&block| &function.blocks[block].insts) {
        let (inst, bindings) = (&function.insts[id], function.bindings(id));
        for binding in bindings {
            let list = function.temps(binding.temps);
            if list.len() > 1 && binding.fixed.is_none() {
                groups.line_up(list, Alignment::of_list(target, list[0].file(), list.len()));
            }
            tied.extend(binding.tied.map(|to| (binding.temps, bindings[usize::from(to)].temps)));
        }
        let in_slot = |slot| bindings.iter().find(|each| each.slot == slot).map(|each| each.temps);
        let accumulation = || in_slot(Slot::Dst(0)).zip(in_slot(Slot::Src(2)));
        match inst.kind {
            Kind::Copy => wished.push((bindings[0].temps, bindings[1].temps)),
            Kind::Real if inst.op.is(Class::SPARSE) => {}
            Kind::Real if inst.op.is(Class::MFMA | Class::WMMA) => {
                tied.extend(accumulation());
            }
            Kind::Real if shrinks_in_place(inst.op) => wished.extend(accumulation()),
            _ => {}
        }
    }
    unite_lists(function, &tied, groups);
    let mut edges = Vec::new();
    for (block, data) in function.blocks.iter() {
        for phi in &data.phis {
            let preds = function.graph(phi.result.file()).preds(block);
            for (&source, &pred) in function.temps(phi.sources).iter().zip(preds) {
                edges.push((Reverse(function.blocks[pred].loop_depth), phi.result, source));
            }
        }
    }
    edges.sort_by_key(|&(depth, ..)| depth);
    edges.into_iter().for_each(|(_, result, source)| groups.unite(result, source));
    unite_lists(function, &wished, groups);
}

fn unite_lists(function: &Function, pairs: &[(Span, Span)], groups: &mut Groups) {
    for &(a, b) in pairs {
        function.temps(a).iter().zip(function.temps(b)).for_each(|(&a, &b)| groups.unite(b, a));
    }
}

/// Has a shorter form, which can pair, if its result replaces its addend.
fn shrinks_in_place(op: Op) -> bool {
    matches!(op, Op::V_FMA_F32 | Op::V_FMA_F16 | Op::V_FMA_F64 | Op::V_MAD_F32) || op.is(Class::DOT)
}
