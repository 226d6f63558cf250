//! Every rule that code must obey, as data.
//!
//! A [`Rule`] has a stable id, its meaning in words, and one `Case` for each set of processors
//! with figures of their own. Most cases are evaluated by `crate::hazards::Tracker` exactly as
//! they stand here. The rest are `described`, and enforced by code that names their id.

pub(crate) mod case;
mod counters;
mod gcn;
mod manual;
pub(crate) mod matrix;
mod operands;
pub(crate) mod rdna;

use std::fmt;

use case::Case;
pub use case::Clock;
pub use manual::manual;

use crate::processors::Processors;

/// Something that code must do for the hardware's sake.
pub struct Rule {
    /// The name that findings carry. It never changes.
    pub id: &'static str,
    /// What opens the hazard; empty for a rule about one instruction.
    pub first: &'static str,
    /// What runs into it.
    pub second: &'static str,
    pub note: &'static str,
    pub(crate) cases: &'static [Case],
    /// The processors of all its cases, so that most rules are passed over at a glance.
    on: Processors,
}

const fn rule(
    id: &'static str,
    first: &'static str,
    second: &'static str,
    cases: &'static [Case],
) -> Rule {
    let (mut on, mut index) = (Processors::empty(), 0);
    while index < cases.len() {
        on = on.union(cases[index].on);
        index += 1;
    }
    Rule { id, first, second, note: "", cases, on }
}

const CHAPTERS: [(&str, &[Rule]); 5] = [
    ("gfx6 to gfx9, and the vector ALU of CDNA", gcn::RULES),
    ("Matrix units", matrix::RULES),
    ("gfx10 to gfx12.5", rdna::RULES),
    ("Wait counters", counters::WAITS),
    ("Code that cannot be seen", counters::UNSEEN),
];

impl Rule {
    const fn note(mut self, note: &'static str) -> Rule {
        self.note = note;
        self
    }

    /// The rows for a processor. Of two for different members of a generic target, the stricter.
    pub(crate) fn cases_for(&self, processor: Processors) -> impl Iterator<Item = &'static Case> {
        let cases = if self.on.intersects(processor) { self.cases } else { &[] };
        let is_generic =
            (processor - Processors::XNACK - Processors::WAVE64).bits().count_ones() > 1;
        let applicable = cases.iter().filter(move |case| case.applies_to(processor));
        let is_superseded = move |case: &Case| {
            cases.iter().any(|it| it.applies_to(processor) && it.supersedes(case))
        };
        applicable.filter(move |case| !(is_generic && is_superseded(case)))
    }

    /// Every rule, in the order of the manual.
    pub fn all() -> impl Iterator<Item = &'static Rule> {
        CHAPTERS.into_iter().flat_map(|(_, rules)| rules)
    }

    pub fn by_id(id: &str) -> Option<&'static Rule> {
        Rule::all().find(|rule| rule.id == id)
    }

    /// The rule with an id that is written out in this crate.
    ///
    /// # Panics
    /// If there is none.
    pub fn named(id: &str) -> &'static Rule {
        Rule::by_id(id).expect("passes name only rules of the table")
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id)
    }
}
