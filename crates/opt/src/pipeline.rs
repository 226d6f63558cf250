//! The order of the passes.

use wavesmith_ir::analysis::Uniformity;
use wavesmith_ir::{Function, Module};

use crate::address_spaces::infer_address_spaces;
use crate::addresses::{flatten_guards, shape_addresses};
use crate::clobbers::mark_unclobbered_loads;
use crate::control_flow::simplify_control_flow;
use crate::inline::inline_calls;
use crate::merge::merge_accesses;
use crate::motion::{hoist_invariants, sink};
use crate::pair::pair_operations;
use crate::parameter_access::infer_parameter_access;
use crate::rotate::rotate_loops;
use crate::simplify::{Stage, simplify};
use crate::slots::{Indexed, has_slots, promote_slots};
use crate::symbols::remove_unused_symbols;
use crate::unroll::unroll_loops;
use crate::vector_phis::join_vector_phis;
use crate::{Context, canonicalize_loops, compact_blocks, remove_dead_code};

/// Each round of unrolling reaches one more level of a nest.
const UNROLL_ROUNDS: usize = 4;
/// Each round of promotion frees the slots whose addresses the last one's slots held.
const PROMOTION_ROUNDS: usize = 6;

/// Inlines calls, and drops unused functions and globals. Symbols are numbered anew.
pub fn optimize_module(module: &mut Module) {
    inline_calls(module, |module, callee| tidy_callee(&mut module.functions[callee]));
    remove_unused_symbols(module);
}

/// Shrinks an unoptimised callee once, before it is copied many times.
fn tidy_callee(function: &mut Function) {
    compact_blocks(function);
    if has_slots(function) && promote_slots(function, Indexed::Keep) {
        remove_dead_code(function);
    }
}

/// Runs a pass, reports it, and gives its result.
macro_rules! run {
    ($context:ident, $name:literal, $pass:ident($function:ident $(, $argument:expr)*)) => {{
        let result = $pass($function $(, $argument)*);
        ($context.after_pass)($name, $function);
        result
    }};
}

/// The passes that come before legalisation. Any valid IR may come in.
pub fn optimize(function: &mut Function, context: &mut Context) {
    compact_blocks(function);
    promote(function, context, Indexed::Keep);
    run!(context, "address-spaces", infer_address_spaces(function));
    run!(context, "parameter-access", infer_parameter_access(function));
    if has_back_edge(function) {
        let (_, loops) = canonicalize_loops(function);
        run!(context, "rotate", rotate_loops(function, &loops));
    }
    clean_up(function, context, Stage::Early);
    for _ in 0..UNROLL_ROUNDS {
        if !has_back_edge(function) {
            break;
        }
        run!(context, "vector-phis", join_vector_phis(function));
        let (_, loops) = canonicalize_loops(function);
        if !run!(context, "unroll", unroll_loops(function, &loops, context.tuning)) {
            break;
        }
        clean_up(function, context, Stage::Unrolled);
    }
    if promote(function, context, Indexed::Promote) {
        run!(context, "address-spaces", infer_address_spaces(function));
        clean_up(function, context, Stage::Early);
    }
}

fn promote(function: &mut Function, context: &mut Context, indexed: Indexed) -> bool {
    let mut rounds = 0;
    while rounds < PROMOTION_ROUNDS
        && has_slots(function)
        && run!(context, "slots", promote_slots(function, indexed))
    {
        rounds += 1;
    }
    rounds > 0
}

/// Leaves the blocks compacted.
fn clean_up(function: &mut Function, context: &mut Context, stage: Stage) {
    run!(context, "simplify", simplify(function, context, stage));
    run!(context, "control-flow", simplify_control_flow(function, context.tuning.branch_cost));
    compact_blocks(function);
}

/// The blocks must be compacted, and so in reverse postorder.
fn has_back_edge(function: &Function) -> bool {
    function.blocks.keys().any(|block| function.successors(block).any(|to| to <= block))
}

/// Folds what legalisation has expanded, and keeps the function legal. It may remove edges.
pub fn tidy(function: &mut Function, context: &mut Context) {
    run!(context, "tidy", simplify(function, context, Stage::Legal));
}

/// The passes that come after legalisation, and keep the function legal. Its control flow must be
/// reducible, with no switch. Afterwards its loops are canonical and its blocks compacted.
pub fn finish(function: &mut Function, context: &mut Context) {
    compact_blocks(function);
    let (mut dominators, mut loops) = canonicalize_loops(function);
    let uniformity = Uniformity::compute(function, &dominators, &loops, context.tuning.wave_size);
    run!(context, "clobbers", mark_unclobbered_loads(function, context, &loops, &uniformity));
    let guards = run!(
        context,
        "addresses",
        shape_addresses(function, context, &dominators, &loops, &uniformity)
    );
    if !guards.is_empty() {
        flatten_guards(function, &guards);
        function.resolve_replacements();
        (dominators, loops) = canonicalize_loops(function);
    }
    merge_accesses(function, context.tuning, &uniformity);
    run!(context, "merge", remove_dead_code(function));
    run!(context, "pair", pair_operations(function, context.tuning, &loops));
    run!(
        context,
        "hoist",
        hoist_invariants(function, context.tuning, &dominators, &loops, &uniformity)
    );
    run!(context, "sink", sink(function, &dominators, &loops));
    compact_blocks(function);
}
