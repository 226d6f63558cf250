//! Random kernels whose results are fully defined, as LLVM text.
//!
//! A program is a tree of statements over a few typed variables. Each statement is safe by itself:
//! it guards its own divisions and shifts, hides the bits of NaNs, and touches only memory that no
//! other thread is using. So any statement can be deleted, which is how a failure is reduced.

mod control;
mod expression;
mod memory;
mod program;
mod r600;
mod reduce;
mod writer;

pub use program::Program;
pub use reduce::reduce;

use crate::{compare, compile, emulate, interpret, wave_size};

/// Whether our code for `target` gives what the interpreter gives.
pub fn check(program: &Program, target: &str) -> Result<(), String> {
    check_with(program, target, compile)
}

/// Like [`check`], with any compiler from text and a target to a code object.
pub fn check_with(
    program: &Program,
    target: &str,
    compiler: impl Fn(&str, &str) -> Result<Vec<u8>, String>,
) -> Result<(), String> {
    let (ir, launch) = (program.text(), program.launch());
    let expected =
        interpret(&ir, &launch, wave_size(target)?).map_err(|it| format!("interpreter: {it}"))?;
    let code = compiler(&ir, target).map_err(|cause| format!("compiler: {cause}"))?;
    compare(&emulate(&code, &launch).map_err(|cause| format!("emulator: {cause}"))?, &expected)
}

/// A seeded source of choices.
struct Dice(wavesmith_emu::Random);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(wavesmith_emu::Random::new(seed))
    }

    fn bits(&mut self) -> u64 {
        self.0.bits()
    }

    fn below(&mut self, bound: u32) -> u32 {
        self.0.below(bound as usize) as u32
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.below(choices.len())]
    }
}
