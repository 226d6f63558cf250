//! Joins two LDS accesses from one address register into an instruction with two offsets.

use smallvec::SmallVec;
use wavesmith_isa::{Inst, Op, slot};

use crate::ssa::{Binding, Function, InstId, Kind, Marks, Memory, Slot, Span, Temp};

/// How many accesses may be waiting for a partner.
const WINDOW: usize = 16;

/// A single access, its bytes, and its paired forms: with offsets in elements, and in 64s of them.
const FORMS: [(Op, i32, [Op; 2]); 4] = [
    (Op::DS_LOAD_B32, 4, [Op::DS_LOAD_2ADDR_B32, Op::DS_LOAD_2ADDR_STRIDE64_B32]),
    (Op::DS_LOAD_B64, 8, [Op::DS_LOAD_2ADDR_B64, Op::DS_LOAD_2ADDR_STRIDE64_B64]),
    (Op::DS_STORE_B32, 4, [Op::DS_STORE_2ADDR_B32, Op::DS_STORE_2ADDR_STRIDE64_B32]),
    (Op::DS_STORE_B64, 8, [Op::DS_STORE_2ADDR_B64, Op::DS_STORE_2ADDR_STRIDE64_B64]),
];

#[derive(Clone, Copy)]
struct Single {
    /// Its index in the block.
    place: usize,
    id: InstId,
    address: Temp,
}

pub fn pair_lds_accesses(function: &mut Function) {
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let (mut open, mut dropped) = (SmallVec::<[Single; WINDOW]>::new(), Vec::new());
        for (place, &id) in insts.iter().enumerate() {
            let inst = &function.insts[id];
            if inst.marks.intersects(Marks::ORDERED | Marks::BOUNDARY) || inst.kind != Kind::Real {
                open.clear();
                continue;
            }
            if inst.memory.spaces & Memory::LOCAL == 0 {
                continue;
            }
            let (memory, is_single) = (inst.memory, FORMS.iter().any(|form| form.0 == inst.op));
            let single = is_single.then(|| Single {
                place,
                id,
                address: function.temps(binding(function, id, Slot::Src(0)).temps)[0],
            });
            // A load moves up to its partner, past loads alone; a store moves down, past disjoint stores.
            open.retain(|other| {
                let earlier = function.insts[other.id].memory;
                earlier.writes == memory.writes && (!memory.writes || are_disjoint(earlier, memory))
            });
            let Some(single) = single else { continue };
            let fits =
                |(at, other): (usize, &Single)| Some((at, paired(function, *other, single)?));
            match open.iter().enumerate().rev().find_map(fits) {
                Some((at, template)) => {
                    dropped.push(join(function, template, open.remove(at), single))
                }
                None => {
                    open.drain(..open.len().saturating_sub(WINDOW - 1));
                    open.push(single);
                }
            }
        }
        dropped.sort_unstable();
        let (mut places, mut dropped) = (0.., dropped.into_iter().peekable());
        insts.retain(|_| dropped.next_if_eq(&places.next().unwrap_or(0)).is_none());
        function.blocks[block].insts = insts;
    }
}

fn are_disjoint(a: Memory, b: Memory) -> bool {
    let ends_before =
        |a: Memory, b: Memory| i64::from(a.offset) + i64::from(a.bytes) <= b.offset.into();
    a.base != 0 && a.base == b.base && (ends_before(a, b) || ends_before(b, a))
}

fn binding(function: &Function, id: InstId, slot: Slot) -> Binding {
    *function
        .bindings(id)
        .iter()
        .find(|binding| binding.slot == slot)
        .expect("selection fills this slot")
}

fn paired(function: &Function, first: Single, second: Single) -> Option<Inst> {
    let [a, b] = [first, second].map(|single| &function.templates[single.id]);
    let &(_, bytes, ops) = FORMS
        .iter()
        .find(|form| form.0 == a.op)
        .filter(|_| a.op == b.op && first.address == second.address)?;
    [bytes, 64 * bytes].into_iter().zip(ops).find_map(|(unit, op)| {
        let [offset0, offset1] = [a, b]
            .map(|inst| u8::try_from(inst.offset / unit).ok().filter(|_| inst.offset % unit == 0));
        Some(Inst { offset: offset0?.into(), offset1: offset1?, ..Inst::bare(op) })
    })
}

/// Makes one of the two the paired instruction, and gives the place of the other.
fn join(function: &mut Function, template: Inst, first: Single, second: Single) -> usize {
    let [a, b] = [first, second].map(|single| function.insts[single.id].memory);
    let data = Slot::Src(slot::DATA as u8);
    let mut bindings =
        SmallVec::<[Binding; 3]>::from_slice(&[binding(function, first.id, Slot::Src(0))]);
    if a.writes {
        bindings.push(binding(function, first.id, data));
        bindings.push(Binding {
            slot: Slot::Src(slot::DATA1 as u8),
            ..binding(function, second.id, data)
        });
    } else {
        let results: SmallVec<[Temp; 4]> =
            function.results(first.id).chain(function.results(second.id)).collect();
        bindings.push(Binding {
            temps: function.list(&results),
            ..binding(function, first.id, Slot::Dst(0))
        });
    }
    let (kept, dropped) = if a.writes { (second, first) } else { (first, second) };
    function.set_template(kept.id, template);
    let inst = &mut function.insts[kept.id];
    inst.bindings = Span { start: function.bindings.len() as u32, len: bindings.len() as u32 };
    inst.memory = Memory {
        base: if a.base == b.base { a.base } else { 0 },
        object: if a.object == b.object { a.object } else { 0 },
        offset: a.offset.min(b.offset),
        bytes: a.offset.abs_diff(b.offset).saturating_add(a.bytes),
        ..a
    };
    function.bindings.extend(bindings);
    dropped.place
}
