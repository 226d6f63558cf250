//! `wmma-nop-hoist`: moves `v_nop`s that only the way into a loop needs out of the loop.

use crate::code::{Code, Id};
use crate::effects::{Class, Role};
use crate::program::Marks;

/// Returns whether anything moved.
pub(super) fn hoist_vector_nops(code: &mut Code) -> bool {
    if !code.classes.contains(Class::XDL_WMMA | Class::V_NOP | Class::BRANCH) {
        return false;
    }
    let layout = &code.layout;
    let loop_ends = code.loop_ends(layout);
    let is_padding =
        |id: Id| code.is(id, Class::V_NOP) && code.instruction(id).marks.contains(Marks::INSERTED);
    // Outer loops come first, so each run of nops goes as far out as it can.
    let mut destinations: Vec<Option<usize>> = vec![None; layout.order.len()];
    let mut hoisted = vec![Vec::new(); layout.block_count()];
    for (header, &end) in loop_ends.iter().enumerate().filter(|&(_, &end)| end > 0) {
        let span = layout.span(header..end as usize);
        if !has_preheader(code, header, end as usize) {
            continue;
        }
        let body = &layout.order[span.clone()];
        for at in span.clone().filter(|&at| is_padding(layout.order[at])) {
            let user = layout.order[at..span.end].iter().find(|&&id| !is_padding(id));
            let needs_none =
                |&user: &Id| code.is(user, Class::VALU) && !conflicts(code, body, user);
            if destinations[at].is_none() && user.is_some_and(needs_none) {
                destinations[at] = Some(header - 1);
                hoisted[header - 1].push(layout.order[at]);
            }
        }
    }
    let mut moved = layout.successor();
    for (block, nops) in hoisted.iter().enumerate() {
        moved.start_block();
        let staying = layout.span(block..block + 1).filter(|&at| destinations[at].is_none());
        moved.order.extend(staying.map(|at| layout.order[at]).chain(nops.iter().copied()));
    }
    code.layout = moved;
    destinations.iter().any(Option::is_some)
}

/// Whether the loop is entered only by falling into its header.
fn has_preheader(code: &Code, header: usize, end: usize) -> bool {
    let layout = &code.layout;
    let inside = layout.span(header..end);
    let mut outside = layout.order[..inside.start].iter().chain(&layout.order[inside.end..]);
    let enters = |&id: &Id| {
        code.instruction(id).target().is_some_and(|block| (header..end).contains(&block.index()))
    };
    header > 0 && !outside.any(enters)
}

/// Whether something in the loop itself could be the reason for nops before `user`.
fn conflicts(code: &Code, body: &[Id], user: Id) -> bool {
    let suspects = body.iter().filter(|&&id| code.is(id, Class::WMMA | Class::TRANS));
    suspects.flat_map(|&id| code.accesses(id)).any(|earlier| {
        code.accesses(user).iter().filter(|own| own.overlaps(*earlier)).any(|own| {
            let accumulates = code.is(user, Class::WMMA) && !own.role.contains(Role::FACTOR);
            !accumulates && (earlier.writes() || own.writes())
        })
    })
}
