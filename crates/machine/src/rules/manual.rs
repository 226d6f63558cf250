//! The rules in words: `wavesmith explain` and `docs/hazards.md`.

use std::fmt::Write;

use super::case::{Case, Clock, FOREVER, Pattern, Remedy, Shape};
use super::{CHAPTERS, Rule};
use crate::effects::{Class, DEP_FIELDS};

const PREFACE: &str = "\
# Hazards and wait counters

Every rule that `wavesmith check` enforces and that the compiler obeys. This page is generated from
the table in `crates/machine/src/rules`; `UPDATE_EXPECT=1 cargo test -p wavesmith-machine` rewrites
it. [checking.md](checking.md) describes the commands.

The figures are those that LLVM 22 and Mesa's ACO enforce and that AMD's manuals state. None was
measured on hardware. Where these sources disagree, the row names the one that asks for it: the
compiler obeys such a row, `check` warns without failing, and `fix` acts only under `--strict`.

| Term | Meaning |
|---|---|
| Wait states | Counted strictly between two instructions, on the shortest path. An instruction is 1, and `s_nop N` is N + 1 |
| gfx9 | Every gfx9xx, CDNA included. A generic target takes the rules of all its members |
| gfx10.1, gfx10.3 | gfx1010 to gfx1013; gfx1030 to gfx1036 |
| gfx11.0, gfx11.5 | gfx1100 to gfx1103; gfx1150 to gfx1153 |
| gfx12.0, gfx12.5 | gfx1200 and gfx1201; gfx1250 and gfx1251 |
| With XNACK | XNACK is on or \"any\" |
| DGEMM, SGEMM, XDL | An MFMA on f64; one on f32 (gfx942 and gfx950 only); any other |
| 5/7/11/19 | The figure after a matrix instruction of 2, 4, 8 and 16 passes |
| dep(field) | `s_waitcnt_depctr`, or gfx12's `s_wait_alu`, with that field at 0 |
";

/// The whole table, as Markdown.
pub fn manual() -> String {
    let mut text = PREFACE.to_owned();
    for (title, rules) in CHAPTERS {
        let _ = write!(text, "\n## {title}\n");
        for rule in rules {
            let _ = write!(text, "\n### `{}`\n\n{}.", rule.id, capitalised(&rule.summary()));
            let _ =
                writeln!(text, "{}{}\n", if rule.note.is_empty() { "" } else { " " }, rule.note);
            text += "| Processors | Ended by | Fix | Only by |\n|---|---|---|---|\n";
            for case in rule.cases {
                let [on, ends, fix] = case.columns();
                let _ =
                    writeln!(text, "| {on} | {ends} | {fix} | {} |", case.disputed.unwrap_or(""));
            }
        }
    }
    text
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

impl Rule {
    /// The hazard in one line.
    pub fn summary(&self) -> String {
        match self.first {
            "" => self.second.to_owned(),
            first => format!("{first}, then {}", self.second),
        }
    }

    /// The fix in words, for a rule that the tracker does not evaluate.
    pub fn fix_in_words(&self) -> String {
        self.cases[0].remedy.words()
    }

    /// Everything that is known about the rule, as plain text.
    pub fn explain(&self) -> String {
        let mut text = format!("{}\n\n{}.\n", self.id, capitalised(&self.summary()));
        if !self.note.is_empty() {
            let _ = writeln!(text, "{}", self.note);
        }
        for case in self.cases {
            let [on, ends, fix] = case.columns();
            let _ = write!(text, "\nOn {on}\n");
            if !ends.is_empty() {
                let _ = writeln!(text, "  ended by: {ends}");
            }
            let _ = writeln!(text, "  fix: {fix}");
            if let Some(source) = case.disputed {
                let _ = writeln!(text, "  a warning, as this is asked for only by {source}");
            }
        }
        text
    }
}

impl Clock {
    /// The unit's name, after the number `count`.
    pub fn unit(self, count: u8) -> &'static str {
        let (one, many) = match self {
            Clock::WaitStates => ("wait state", "wait states"),
            Clock::Valus => ("VALU instruction", "VALU instructions"),
            Clock::Transcendentals => ("transcendental", "transcendentals"),
            Clock::ScalarWrites => ("write of an SGPR", "writes of SGPRs"),
        };
        if count == 1 { one } else { many }
    }
}

impl Case {
    fn columns(&self) -> [String; 3] {
        let mut on = (self.on | self.modes).names();
        if !self.label.is_empty() {
            on = format!("{on} ({})", self.label);
        }
        let mut ends = Vec::new();
        for (clock, needs) in Clock::ALL.into_iter().zip(self.needs) {
            if needs.iter().any(|&count| count != needs[0]) {
                let counts = needs.map(|count| count.to_string());
                ends.push(format!("{} {}", counts.join("/"), clock.unit(2)));
            } else if needs[0] != FOREVER {
                ends.push(format!("{} {}", needs[0], clock.unit(needs[0])));
            }
        }
        match self.shape {
            Shape::Run { .. } => ends.push("any other kind of instruction".to_owned()),
            _ => ends.extend(self.cleared_by.iter().map(Pattern::words)),
        }
        ends.extend(
            self.ends_when_overwritten.then(|| "a newer result in those registers".to_owned()),
        );
        [on, ends.join("; "), self.remedy.words()]
    }
}

impl Pattern {
    fn words(&self) -> String {
        let mut text = names(self.any).join(" or ");
        for name in names(self.all) {
            let _ = write!(text, " with {name}");
        }
        if !self.none.is_empty() {
            let _ = write!(text, " other than {}", names(self.none).join(" and "));
        }
        text
    }
}

fn names(class: Class) -> Vec<String> {
    let known = [
        (Class::VALU, "VALU"),
        (Class::SALU, "SALU"),
        (Class::SMEM, "scalar memory"),
        (Class::VMEM, "vector memory"),
        (Class::DS, "LDS"),
        (Class::EXPORT, "export"),
        (Class::BUFFER, "buffer"),
        (Class::IMAGE, "image"),
        (Class::FLAT, "generic flat"),
        (Class::LDS_DMA, "a load into LDS"),
        (Class::V_NOP, "`v_nop`"),
        (Class::CONTROL, "program control"),
        (Class::WRITES_SCALAR, "a scalar result"),
        (Class::WRITES_VCC, "a write of VCC"),
        (Class::READS_MARKED_SGPR, "a read of such a pair"),
        (Class::READS_MARKED_VCC, "a read of VCC"),
        (Class::WAIT, "a counter wait"),
        (Class::WAIT_ALL, "`s_waitcnt 0`"),
        (Class::WAIT_LGKM_ZERO, "lgkmcnt 0"),
        (Class::WAIT_STORE_ZERO, "vscnt 0"),
    ];
    let plain = known.into_iter().filter(|(flag, _)| class.contains(*flag));
    let fields = DEP_FIELDS.into_iter().filter(|(_, flag)| class.contains(*flag));
    let deps = fields.map(|(field, _)| format!("dep({})", &field.name()["depctr_".len()..]));
    plain.map(|(_, name)| name.to_owned()).chain(deps).collect()
}

impl Remedy {
    fn words(self) -> String {
        match self {
            Remedy::Dep(fields) => return names(fields).join(" with "),
            Remedy::Nops => "`s_nop`",
            Remedy::VectorNops => "`v_nop`",
            Remedy::MoveToNull => "`s_mov_b32 null, 0`",
            Remedy::DrainStores => "`s_waitcnt_vscnt null, 0`",
            Remedy::DrainScalarLoads => "`s_waitcnt lgkmcnt(0)`",
            Remedy::SelfMove => "`v_mov_b32 vN, vN` of its source",
            Remedy::LoadWaitsForDistance => "lower the load's va_vdst to the VALUs between",
            Remedy::LoadWaitsForAllValus => "set the load's va_vdst to 0",
            Remedy::LoadWaitsForSources => "set the load's vm_vsrc to 0",
            Remedy::Described(words) => words,
        }
        .to_owned()
    }
}
