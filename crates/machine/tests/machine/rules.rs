//! Every rule fires one step too close and not at its figure, and `fix` settles it.

use std::collections::BTreeSet;

use wavesmith_isa::Target;
use wavesmith_machine::{
    Change, Edit, Entry, Finding, Instruction, Policy, Program, Rule, check, fix, manual,
};

use crate::text;

const FILES: [&str; 4] = [
    include_str!("cases/gcn.txt"),
    include_str!("cases/matrix.txt"),
    include_str!("cases/rdna.txt"),
    include_str!("cases/waits.txt"),
];

struct Case {
    header: &'static str,
    rule: &'static str,
    target: Target,
    entry: Entry,
    policy: Policy,
    is_warning: bool,
    body: &'static str,
}

fn cases() -> impl Iterator<Item = Case> {
    FILES.into_iter().flat_map(|file| file.split("\n## ").skip(1)).map(|case| {
        let (header, body) = case.split_once('\n').unwrap();
        let words: Vec<&str> = header.split(' ').collect();
        let features = words.iter().find(|word| word.starts_with(['+', '-'])).unwrap_or(&"");
        let entry = match () {
            () if words.contains(&"function") => Entry::Function,
            () if words.contains(&"shader") => Entry::Shader,
            () => Entry::Kernel,
        };
        let ratio = words.iter().find_map(|word| word.strip_prefix("padding="));
        let mfma_padding_ratio = ratio.map_or(0, |ratio| ratio.parse().unwrap());
        let is_warning = words.contains(&"warning");
        let policy = Policy { strict: is_warning, mfma_padding_ratio, ..Policy::default() };
        let target = Target::parse(words[1], features).unwrap();
        Case { header, rule: words[0], target, entry, policy, is_warning, body }
    })
}

impl Case {
    fn program(&self, without: char) -> Program {
        let lines =
            self.body.lines().filter(|line| line.len() > 2 && !line.starts_with([without, '#']));
        let source: String = lines.flat_map(|line| [&line[2..], "\n"]).collect();
        self.through_bytes(&text::program(self.target, self.entry, &(source + "s_endpgm")))
    }

    fn through_bytes(&self, program: &Program) -> Program {
        text::decoded(self.target, self.entry, &text::bytes(self.target, program))
    }

    fn findings(&self, mut program: Program) -> Vec<Finding> {
        let mut findings = check(self.target, &mut program, &self.policy);
        findings.retain(|finding| finding.rule.id == self.rule || finding.disputed.is_none());
        findings
    }
}

pub fn apply(program: &Program, edits: &[Edit]) -> Program {
    let mut edited = Program::new(program.entry);
    for block in program.blocks() {
        edited.start_block();
        for instruction in program.block(block) {
            let edit = edits.iter().find(|edit| edit.origin == instruction.origin);
            let Edit { before, change, after, .. } = edit.cloned().unwrap_or_default();
            edited.instructions.extend(before.into_iter().map(|inst| Instruction::new(inst, 0)));
            match change {
                Change::Keep => edited.push(*instruction),
                Change::Replace(inst) => edited.push(Instruction { inst: *inst, ..*instruction }),
                Change::Remove => {}
            }
            edited.instructions.extend(after.into_iter().map(|inst| Instruction::new(inst, 0)));
        }
    }
    edited
}

#[test]
fn each_case_fires_only_when_too_close() {
    for case in cases() {
        let near = case.findings(case.program('+'));
        let own = near.iter().find(|finding| finding.rule.id == case.rule);
        let own = own.unwrap_or_else(|| panic!("{}: missed; found {near:?}", case.header));
        assert_eq!(own.disputed.is_some(), case.is_warning, "{}", case.header);
        assert!(own.gap.is_none_or(|gap| gap.found < gap.needed), "{}", case.header);
        let mut far = case.findings(case.program('-'));
        far.retain(|finding| case.is_warning || finding.disputed.is_none());
        assert!(far.is_empty(), "{}: false alarm {far:?}", case.header);
    }
}

#[test]
fn fix_settles_each_case_and_leaves_clean_code_alone() {
    // Encoding repairs the first, and nothing can repair the others.
    let beyond_fix = ["branch-offset-3f", "undecodable", "unfollowed-jump"];
    for case in cases().filter(|case| !beyond_fix.contains(&case.rule)) {
        let near = case.program('+');
        let edits = fix(case.target, near.clone(), &case.policy, None);
        let fixed = case.through_bytes(&apply(&near, &edits));
        let left = case.findings(fixed.clone());
        assert!(
            left.iter().all(|it| it.disputed.is_some() && !case.is_warning),
            "{}: {left:?}",
            case.header
        );
        assert_eq!(fix(case.target, fixed, &case.policy, None), [], "{}", case.header);
    }
}

#[test]
fn a_warning_is_fixed_only_when_strict() {
    for case in cases().filter(|case| case.is_warning) {
        let edits = fix(case.target, case.program('+'), &Policy::default(), None);
        assert_eq!(edits, [], "{}", case.header);
    }
}

#[test]
fn an_allowed_rule_is_silent() {
    for mut case in cases().filter(|case| case.rule != "mfma-padding") {
        case.policy.allowed.push(Rule::named(case.rule));
        let findings = case.findings(case.program('+'));
        assert!(findings.iter().all(|finding| finding.rule.id != case.rule), "{}", case.header);
    }
}

#[test]
fn every_rule_has_a_case_and_an_id_of_its_own() {
    let tested: BTreeSet<&str> = cases().map(|case| case.rule).collect();
    let untested: Vec<&str> =
        Rule::all().map(|rule| rule.id).filter(|id| !tested.contains(id)).collect();
    // These two are never reported. The second has its test below.
    assert_eq!(untested, ["opaque-inline-asm", "wmma-nop-hoist"]);
    assert_eq!(Rule::all().count(), tested.len() + untested.len());
}

#[test]
fn the_manual_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/hazards.md");
    if std::env::var_os("UPDATE_EXPECT").is_some() {
        std::fs::write(path, manual()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == manual(), "run with UPDATE_EXPECT=1");
}

fn fixed(cpu: &str, source: &str, tighten: bool) -> Vec<String> {
    let target = text::target(cpu);
    let bytes = text::bytes(target, &text::program(target, Entry::Kernel, source));
    let program = text::decoded(target, Entry::Kernel, &bytes);
    let edits = fix(target, program.clone(), &Policy::default(), tighten.then_some(&|_| true));
    text::listing(target, &apply(&program, &edits))
}

#[test]
fn vector_nops_leave_a_loop_only_if_it_has_no_conflicting_wmma() {
    let wmma = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]";
    let outside =
        fixed("gfx1250", &format!("{wmma}\ntop:\nv_mov_b32 v30, v1\ns_cbranch_scc1 top"), false);
    assert_eq!(outside[1..7], ["v_nop", "v_nop", "v_nop", "v_nop", "|", "v_mov_b32 v30, v1"]);
    let inside = fixed(
        "gfx1250",
        &format!("{wmma}\ntop:\nv_mov_b32 v30, v1\n{wmma}\ns_cbranch_scc1 top"),
        false,
    );
    assert_eq!(inside[1..7], ["|", "v_nop", "v_nop", "v_nop", "v_nop", "v_mov_b32 v30, v1"]);
}

#[test]
fn a_fragment_may_branch_to_its_end() {
    let target = text::target("gfx900");
    let bytes = text::bytes(
        target,
        &text::program(target, Entry::Kernel, "s_cbranch_scc1 end\nv_nop\nend:"),
    );
    assert!(
        check(target, &mut text::decoded(target, Entry::Kernel, &bytes), &Policy::default())
            .is_empty()
    );
}

#[test]
fn a_wait_that_brings_no_value_joins_the_fix_before_it() {
    let loads = "ds_read_b32 v0, v8\nds_read_b32 v1, v8\nv_mov_b32 v2, v0\n";
    let waits = |last: &str| {
        let mut lines = fixed("gfx900", &[loads, last].concat(), false);
        lines.retain(|line| line.starts_with("s_wait"));
        lines
    };
    assert_eq!(waits("v_mov_b32 v1, 0"), ["s_waitcnt lgkmcnt(0)"]);
    assert_eq!(waits("v_mov_b32 v3, v1"), ["s_waitcnt lgkmcnt(1)", "s_waitcnt lgkmcnt(0)"]);
}

#[test]
fn a_wait_inside_a_clause_ends_the_clause() {
    let source = "s_clause 2
        global_load_b32 v0, v[8:9], off
        global_load_b32 v1, v[8:9], off
        global_load_b32 v2, v[0:1], off";
    let lines = fixed("gfx1100", source, false);
    assert_eq!((&*lines[0], &*lines[3]), ("s_clause 1", "s_waitcnt vmcnt(0)"));
}

#[test]
fn a_fix_keeps_a_delay_on_its_instructions() {
    let source = "ds_load_b32 v5, v6
        v_mov_b32 v0, 0
        s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
        v_mov_b32 v1, v0
        v_add_f32 v2, v1, v5";
    let lines = fixed("gfx1100", source, false);
    assert_eq!(
        lines[2],
        "s_delay_alu instid0(VALU_DEP_1) | instskip(SKIP_1) | instid1(VALU_DEP_1)"
    );
    assert_eq!(lines[4], "s_waitcnt lgkmcnt(0)");
}

#[test]
fn tightening_keeps_only_the_wait_states_that_a_rule_needs() {
    let source = "s_nop 3
        v_readfirstlane_b32 s0, v0
        s_nop 7
        s_mov_b32 s9, 0
        v_readlane_b32 s1, v1, s0
        s_nop 2";
    let expected =
        ["v_readfirstlane_b32 s0, v0", "s_nop 2", "s_mov_b32 s9, 0", "v_readlane_b32 s1, v1, s0"];
    assert_eq!(fixed("gfx900", source, true), expected);
}
