//! What the passes report when they check someone else's code.

use wavesmith_isa::Inst;

use crate::rules::{Clock, Rule};

/// A broken rule.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static Rule,
    /// Who asks for this, if the sources disagree. Such a finding is only a warning.
    pub disputed: Option<&'static str>,
    /// The index of the instruction that opens the hazard, if there is one.
    pub first: Option<u32>,
    /// The index of the instruction that runs into it.
    pub second: u32,
    pub gap: Option<Gap>,
    pub fix: Fix,
}

/// How far apart two instructions are on the shortest path, and how far they must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    pub clock: Clock,
    pub found: u8,
    pub needed: u8,
}

/// What would settle a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fix {
    /// These go before the second instruction.
    Insert(Vec<Inst>),
    /// This takes the second instruction's place.
    Replace(Box<Inst>),
    /// As the rule describes.
    Described,
}

impl Finding {
    /// A finding of a rule that has no figures.
    pub fn new(rule: &'static Rule, first: Option<u32>, second: u32, fix: Fix) -> Finding {
        Finding { rule, disputed: None, first, second, gap: None, fix }
    }
}

/// Which rules a pass enforces.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Obey rules on which the sources disagree too.
    pub strict: bool,
    pub skips_hazards: bool,
    pub skips_waits: bool,
    /// Rules to ignore.
    pub allowed: Vec<&'static Rule>,
    /// Keep MFMAs this percentage of their passes apart.
    pub mfma_padding_ratio: u8,
}

impl Policy {
    pub fn allows(&self, rule: &Rule) -> bool {
        self.allowed.iter().any(|allowed| allowed.id == rule.id)
    }
}

/// Whose code a pass works on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    /// Ours: take every precaution that LLVM takes, and report nothing.
    Compiler,
    /// Someone else's: demand only what the hardware needs, and say why.
    User,
}
