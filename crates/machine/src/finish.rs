//! The compiler's last passes, in order.

use wavesmith_isa::Target;

use crate::code::Code;
use crate::effects::Class;
use crate::finding::{Author, Policy};
use crate::program::Program;
use crate::{hazards, hints, schedule, waits};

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
    target: &Target,
    program: &mut Program,
    options: &Options,
    done: &mut dyn FnMut(&'static str),
) {
    let policy = Policy { mfma_padding_ratio: options.mfma_padding_ratio, ..strictest() };
    let mut code = Code::new(*target, std::mem::take(program));
    done("describe");
    if options.schedule {
        schedule::run(&mut code, &policy, options);
        done("schedule");
    }
    if code.classes.contains(Class::PSEUDO) {
        code.remove(|code, id| code.is(id, Class::PSEUDO));
    }
    waits::repair(&mut code, &policy, Author::Compiler, options.release_vgprs);
    done("waits");
    hazards::repair(&mut code, &policy, Author::Compiler);
    done("hazards");
    if options.hints {
        hints::add(&mut code);
    }
    *program = code.into_program();
    done("hints");
}

/// Restores waits and hazard padding after instructions were added to finished code.
pub(crate) fn repair_again(target: Target, program: &mut Program) {
    let mut code = Code::new(target, std::mem::take(program));
    waits::repair(&mut code, &strictest(), Author::User, false);
    hazards::repair(&mut code, &strictest(), Author::Compiler);
    *program = code.into_program();
}

fn strictest() -> Policy {
    Policy { strict: true, ..Policy::default() }
}
