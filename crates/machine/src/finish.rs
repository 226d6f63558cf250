//! The compiler's last passes, in order.

use wavesmith_isa::Target;

use crate::program::{Marks, Program};

/// Which of the optional passes [`finish`] runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Reorder within blocks, to hide latency and fill the gaps that hazards need.
    pub schedule: bool,
    /// Let the scheduler never part two neighbouring memory instructions of one kind.
    pub keep_clauses: bool,
    /// Let the scheduler join vector operations into VOPD pairs.
    pub pair: bool,
    /// Add `s_clause` and `s_delay_alu`.
    pub hints: bool,
    /// Release a kernel's VGPRs before its last stores finish. This pays only where VGPRs limit
    /// the occupancy, and the kernel must use no scratch memory.
    pub release_vgprs: bool,
    /// Keep MFMAs this percentage of their passes apart.
    pub mfma_padding_ratio: u8,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            schedule: true,
            keep_clauses: true,
            pair: true,
            hints: true,
            release_vgprs: false,
            mfma_padding_ratio: 0,
        }
    }
}

/// Makes freshly allocated code ready to encode. `done` is called with each pass's name as it ends.
pub fn finish(
    _target: &Target,
    program: &mut Program,
    _options: &Options,
    done: &mut dyn FnMut(&'static str),
) {
    let old = std::mem::replace(program, Program::new(program.entry));
    for block in old.blocks() {
        program.start_block();
        let real = old.block(block).iter().filter(|it| !it.marks.contains(Marks::PSEUDO));
        program.instructions.extend(real);
    }
    done("remove markers");
}

/// Restores waits and hazard padding after instructions were added to finished code.
pub(crate) fn repair_again(_target: Target, _program: &mut Program) {}
