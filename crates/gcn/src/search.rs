//! `--effort=max`: compiles a function under many strategies, and keeps the fastest.

use wavesmith_ir::Error;
use wavesmith_isa::{Reg, Target};
use wavesmith_machine::{self as machine, Program};

use crate::abi::Resources;
use crate::allocate::{Strategy, waves_with};

/// A function that is ready to encode.
pub struct Candidate {
    pub program: Program,
    pub resources: Resources,
    pub spare_sgprs: Reg,
}

/// A wave that takes longer is as good if, in proportion, more of them run at once.
#[derive(Clone, Copy)]
struct Score {
    cycles: u64,
    waves: u64,
}

impl Score {
    fn of(candidate: &Candidate, target: Target) -> (Score, u64) {
        let estimate = machine::estimate(&target, &candidate.program);
        let waves = waves_with(target, candidate.resources.vgprs, candidate.resources.agprs).into();
        (Score { cycles: estimate.cycles, waves }, estimate.lower_bound)
    }

    fn beats(self, other: Score) -> bool {
        self.cycles * other.waves < other.cycles * self.waves
    }
}

/// Returns the best of `first` and the alternatives, with a sentence on how good it is.
pub fn search(
    first: Candidate,
    target: Target,
    mut attempt: impl FnMut(Strategy) -> Result<Candidate, Error>,
) -> Result<(Candidate, String), Error> {
    let (default, mut bound) = Score::of(&first, target);
    let (mut best, mut score, mut tried) = (first, default, 1);
    for strategy in Strategy::alternatives() {
        let candidate = attempt(strategy)?;
        let (its_score, its_bound) = Score::of(&candidate, target);
        if its_score.beats(score) && candidate.resources.stack <= best.resources.stack {
            (best, score, bound) = (candidate, its_score, its_bound);
        }
        tried += 1;
    }
    let summary = format!(
        "the best of {tried} schedules takes {} modelled cycles at {} waves (the default: {} at {}), \
         {:.2} times the lower bound of {bound}",
        score.cycles,
        score.waves,
        default.cycles,
        default.waves,
        score.cycles as f64 / bound.max(1) as f64,
    );
    Ok((best, summary))
}
