//! Faults planted in correct allocations, which the checker must find.

use wavesmith_isa::{Op, Operand, Reg};

use super::random::Generator;
use super::target;
use crate::allocate::check::check;
use crate::allocate::prune::prune;
use crate::allocate::{Allocation, Placed, RegSet, allocate};
use crate::ssa::Marks;

/// Plants a fault in each of some functions, and returns the checker's complaints.
fn complaints(plant: impl Fn(&mut Allocation) -> Option<()>) -> Vec<Option<String>> {
    let target = target("gfx1100");
    let attempt = |seed| {
        let (mut function, mut request) = Generator::generate(seed, target);
        (request.verify, request.max_vgprs) = (false, Some(48));
        prune(&mut function, target);
        let original = function.clone();
        let mut allocation = allocate(&mut function, target, &request, &mut |_| {}).unwrap();
        plant(&mut allocation)?;
        let verdict = check(&original, &function.repeats, &allocation, target, &request);
        Some(verdict.err().map(|error| error.message))
    };
    (0..40).filter_map(attempt).take(4).collect()
}

fn assert_found(words: &str, plant: impl Fn(&mut Allocation) -> Option<()>) {
    let complaints = complaints(plant);
    assert!(complaints.len() >= 4, "too few functions could take the fault");
    for complaint in complaints {
        assert!(complaint.as_ref().is_some_and(|text| text.contains(words)), "{complaint:?}");
    }
}

fn added(allocation: &Allocation, op: Op) -> Option<&Placed> {
    allocation.code.iter().find(|it| it.origin.is_none() && allocation.inst(it).op == op)
}

#[test]
fn a_wrong_source_register() {
    assert_found("does not hold", |allocation| {
        let store =
            allocation.code.iter().find(|it| allocation.inst(it).op == Op::GLOBAL_STORE_B32)?;
        allocation.operands[store.operands.start as usize] = Reg::vgpr(200, 1);
        Some(())
    });
}

#[test]
fn reloads_from_the_wrong_slot() {
    assert_found("does not hold", |allocation| {
        added(allocation, Op::SCRATCH_LOAD_B32)?;
        allocation.spill_bytes += 4;
        let reloads = allocation.insts.values_mut().filter(|inst| inst.op == Op::SCRATCH_LOAD_B32);
        reloads.for_each(|reload| reload.offset += 4);
        Some(())
    });
}

#[test]
fn spills_to_the_wrong_lane() {
    assert_found("does not hold", |allocation| {
        added(allocation, Op::V_READLANE_B32)?;
        let spills = allocation.insts.values_mut().filter(|inst| inst.op == Op::V_WRITELANE_B32);
        spills.for_each(|spill| spill.src[1] = Operand::int(63));
        Some(())
    });
}

#[test]
fn too_little_scratch() {
    assert_found("outside the spill area", |allocation| {
        allocation.spill_bytes = allocation.spill_bytes.checked_sub(4)?;
        Some(())
    });
}

#[test]
fn too_few_registers_reported() {
    assert_found("not reported as used", |allocation| {
        allocation.used = RegSet::from_iter([Reg::sgpr(0, 108), Reg::vgpr(0, 2)]);
        Some(())
    });
}

#[test]
fn a_parted_glued_run() {
    assert_found("out of order", |allocation| {
        let is_run = |pair: &[Placed]| {
            pair[0].marks.contains(Marks::GLUED) && pair.iter().all(|each| each.origin.is_some())
        };
        let index = allocation.code.windows(2).position(is_run)?;
        allocation.code.swap(index, index + 1);
        Some(())
    });
}

#[test]
fn a_lost_instruction() {
    assert_found("lost or gained", |allocation| {
        let last = allocation.blocks.values_mut().last()?;
        last.len -= 1;
        Some(())
    });
}
