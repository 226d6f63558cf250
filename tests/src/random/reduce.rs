//! Shrinks a program for as long as it keeps failing.

use super::program::{Program, Statement};

/// The smallest program found for which `fails` holds.
pub fn reduce(mut program: Program, fails: &dyn Fn(&Program) -> bool) -> Program {
    loop {
        let (mut step, mut has_shrunk) = (0, false);
        while let Some(smaller) = shrunk(&program, step) {
            if fails(&smaller) {
                (program, has_shrunk) = (smaller, true);
            } else {
                step += 1;
            }
        }
        if !has_shrunk {
            return program;
        }
    }
}

/// The program after simplification number `step`, if there are that many.
fn shrunk(program: &Program, mut step: usize) -> Option<Program> {
    let mut program = program.clone();
    if program.bodies.iter_mut().any(|body| shrink_among(body, &mut step)) {
        return Some(program);
    }
    if step < program.observed.len() {
        program.observed.remove(step);
        return Some(program);
    }
    (step == program.observed.len() && program.budget.take().is_some()).then_some(program)
}

/// Counts `step` down through the ways to delete a statement or to replace it with one of its
/// arms, and takes the way at which it reaches zero.
fn shrink_among(statements: &mut Vec<Statement>, step: &mut usize) -> bool {
    for index in 0..statements.len() {
        let ways = 1 + statements[index].arms.len();
        if *step < ways {
            let arm = step.checked_sub(1).map(|arm| statements[index].arms.swap_remove(arm));
            statements.splice(index..=index, arm.unwrap_or_default());
            return true;
        }
        *step -= ways;
        if statements[index].arms.iter_mut().any(|arm| shrink_among(arm, step)) {
            return true;
        }
    }
    false
}
