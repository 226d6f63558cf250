//! `check`, `fix` and `schedule` as a user meets them: on text with macros, and on code objects.

use std::path::Path;
use std::process::{Command, Output};

use wavesmith::{CheckOptions, check, fix, schedule};

fn options(mcpu: &str) -> CheckOptions {
    let mut options = CheckOptions::default();
    options.mcpu = Some(mcpu.to_owned());
    options
}

fn fixed(mcpu: &str, text: &str) -> String {
    let fixed = fix("k.s", text.as_bytes(), &options(mcpu)).unwrap();
    assert!(!fixed.report.has_errors());
    String::from_utf8(fixed.bytes).unwrap()
}

fn wavesmith(folder: &Path, args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_wavesmith")).current_dir(folder).args(args).output().unwrap()
}

#[test]
fn a_finding_shows_both_instructions_the_path_and_the_fix() {
    let text =
        "v_cmp_lt_f32 vcc, v0, v1\n  s_mov_b32 s0, 0 ; not enough\nv_div_fmas_f32 v2, v3, v4, v5\n";
    let report = check("k.s", text.as_bytes(), &options("gfx900")).unwrap();
    let expected = "\
error[valu-vcc-div-fmas]: a VALU instruction writes VCC, then `v_div_fmas` reads it
 --> k.s:3
  |
1 | v_cmp_lt_f32 vcc, v0, v1
  | ------------------------ first
2 | s_mov_b32 s0, 0
3 | v_div_fmas_f32 v2, v3, v4, v5
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ needs 4 wait states between the two, and has 1
  |
  = fix: insert `s_nop 2` before it
";
    assert_eq!(report.findings[0].to_string(), expected);
}

#[test]
fn one_wait_for_each_wave_is_enough_only_if_the_workgroup_has_no_more_waves() {
    let arm = |wave| {
        format!(
            "s_cmp_eq_u32 s7, {wave}\ns_cbranch_scc0 .L{wave}\ns_waitcnt lgkmcnt(0)\n.L{wave}:\n"
        )
    };
    let errors = |group_size: u32| {
        let text = format!(
            "k:
            v_and_b32 v0, 0x3ff, v0
            v_lshrrev_b32 v1, 6, v0
            s_load_dword s8, s[0:1], 0
            v_readfirstlane_b32 s7, v1
            {}{}
            s_mov_b32 s9, s8
            s_endpgm
            .rodata
            .amdhsa_kernel k
            .amdhsa_next_free_vgpr 4
            .amdhsa_next_free_sgpr 16
            .end_amdhsa_kernel
            .amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
- {{.name: k, .symbol: k.kd, .max_flat_workgroup_size: {group_size}, .wavefront_size: 64,
   .kernarg_segment_size: 4, .kernarg_segment_align: 4, .group_segment_fixed_size: 0,
   .private_segment_fixed_size: 0, .sgpr_count: 16, .vgpr_count: 4}}
.end_amdgpu_metadata",
            arm(0),
            arm(1)
        );
        check("k.s", text.as_bytes(), &options("gfx900")).unwrap().findings.len()
    };
    assert_eq!([errors(128), errors(129)], [0, 1]);
}

#[test]
fn the_path_shown_is_one_that_breaks_the_rule() {
    let cases = [
        ("gfx900", "ds_read_b32 v0, v1", "s_waitcnt lgkmcnt(0)", "v_mov_b32 v2, v0"),
        (
            "gfx942",
            "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0",
            "s_nop 7",
            "v_mov_b32 v8, v0",
        ),
        ("gfx1010", "ds_write_b32 v0, v1", "v_nop", "s_mov_b32 exec_lo, 0"),
    ];
    for (mcpu, first, enough, second) in cases {
        let long_arm = "s_mov_b32 s0, 0\ns_mov_b32 s1, 0\ns_branch join";
        let text =
            format!("{first}\ns_cbranch_scc0 short\n{long_arm}\nshort: {enough}\njoin: {second}");
        let report = check("k.s", text.as_bytes(), &options(mcpu)).unwrap();
        let lines: Vec<_> = report.findings[0].path.iter().filter_map(|it| it.line).collect();
        assert_eq!(lines, [2, 3, 4, 5], "{mcpu}");
    }
}

#[test]
fn a_hazard_far_into_a_loop_is_found_once_beside_one_round_it() {
    let filler = ".rept 40\ns_mov_b32 s0, 0\n.endr";
    let text = format!(
        "top: v_mov_b32 v3, v2 row_shl:1\n{filler}\nv_rcp_f32 v1, v0\nv_mov_b32 v2, v1\ns_cbranch_scc0 top"
    );
    let report = check("k.s", text.as_bytes(), &options("gfx942")).unwrap();
    assert_eq!(Vec::from_iter(report.errors), [("trans-forward", 1), ("vgpr-dpp", 1)]);
}

const SQUARES: &str = "\
.macro square dst, src
  v_mul_f32 \\dst, \\src, \\src
.endm
.macro inverse_square dst
  v_rcp_f32 v9, v8  ; keep me
  square \\dst, v9
.endm
  square v1, v0
  inverse_square v2
  inverse_square v3
";

#[test]
fn a_finding_in_a_macro_names_its_callers_once() {
    let report = check("k.s", SQUARES.as_bytes(), &options("gfx942")).unwrap();
    let [finding] = &report.findings[..] else { panic!("{report:?}") };
    assert_eq!((finding.second.line, &*finding.second.text), (Some(2), "v_mul_f32_e32 v2, v9, v9"));
    assert_eq!(finding.second.expanded_from, [("k.s".to_owned(), 6), ("k.s".to_owned(), 9)]);
    assert_eq!(report.errors["trans-forward"], 2);
}

#[test]
fn a_fix_goes_before_a_macros_call_rather_than_into_it() {
    assert_eq!(
        fixed("gfx942", SQUARES),
        SQUARES.replace("  square \\dst", "  s_nop 0\n  square \\dst")
    );
}

#[test]
fn a_fix_keeps_labels_comments_line_breaks_and_the_byte_order_mark() {
    let text = "\u{feff}\tds_read_b32 v0, v1 // größe\r\ntop: v_add_f32 v2, v0, v0 ; sum\r\n\ts_cbranch_scc1 top";
    let expected = text.replace("top: v", "top:\r\n\ts_waitcnt lgkmcnt(0)\r\n\tv");
    assert_eq!(fixed("gfx900", text), expected);
    assert_eq!(fixed("gfx900", &expected), expected);
}

#[test]
fn a_loose_wait_is_tightened_where_it_stands() {
    let text = "ds_read_b32 v0, v1\n  s_waitcnt vmcnt(3) ; loads\nv_mov_b32 v2, v0\n";
    assert_eq!(fixed("gfx900", text), text.replace("vmcnt(3)", "vmcnt(3) lgkmcnt(0)"));
}

#[test]
fn distances_that_are_written_as_numbers_are_recounted() {
    let branch = "s_cbranch_scc1 2\nv_rcp_f32 v1, v0\nv_mov_b32 v2, v1\ns_endpgm\n";
    assert_eq!(
        fixed("gfx942", branch),
        branch.replace(" 2\n", " 3\n").replace("v_mov", "s_nop 0\nv_mov")
    );
    let address = "v_mov_b32 v0, s4\ns_getpc_b64 s[4:5]\ns_add_u32 s4, s4, x@rel32@lo+4\ns_addc_u32 s5, s5, x@rel32@hi+12\n";
    let text = fixed("gfx1200", address);
    assert!(text.contains("x@rel32@lo+4+4\n") && text.contains("x@rel32@hi+12+4\n"), "{text}");
}

#[test]
fn an_address_that_a_fix_would_break_is_refused() {
    let text = "s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, 20\ns_addc_u32 s1, s1, 0\nv_rcp_f32 v1, v0\nv_mov_b32 v2, v1\n\
                s_setpc_b64 s[0:1]\ns_endpgm\n";
    let error = fix("k.s", text.as_bytes(), &options("gfx942")).unwrap_err();
    assert_eq!((error.line(), error.cause().contains("s_getpc_b64")), (Some(1), true));
}

#[test]
fn tightening_removes_only_needless_nops() {
    let text = "s_nop 3 ; why?\nv_rcp_f32 v1, v0\ns_nop 7\nv_mov_b32 v2, v1\ns_nop 0\n";
    let mut options = options("gfx942");
    options.tighten = true;
    let bytes = fix("k.s", text.as_bytes(), &options).unwrap().bytes;
    assert_eq!(
        String::from_utf8(bytes).unwrap(),
        "; why?\nv_rcp_f32 v1, v0\ns_nop 0\nv_mov_b32 v2, v1\n"
    );
}

#[test]
fn scheduling_moves_lines_with_their_comments() {
    let text = "k:\n  v_mov_b32 v5, 0 ; five\n  v_rcp_f32 v1, v0\n  s_nop 0\n  v_mov_b32 v2, v1\n  s_endpgm\n";
    let scheduled = schedule("k.s", text.as_bytes(), &options("gfx942")).unwrap();
    let expected =
        "k:\n  v_rcp_f32 v1, v0\n  v_mov_b32 v5, 0 ; five\n  v_mov_b32 v2, v1\n  s_endpgm\n";
    assert_eq!(String::from_utf8(scheduled.bytes).unwrap(), expected);
    assert!(scheduled.cycles_after < scheduled.cycles_before);
}

/// Two kernels that lack waits and nops. The second sums a table from `.rodata` in a loop.
const KERNELS: &str = include_str!("review/kernels.s");

#[test]
fn a_rewritten_code_object_still_runs() {
    let folder = tempfile::tempdir().unwrap();
    let run = |args: &[&str]| wavesmith(folder.path(), args);
    std::fs::write(folder.path().join("k.s"), KERNELS).unwrap();
    let launch = r#"{"kernel": "sum", "groups": [1, 1, 1], "group_size": [1, 1, 1], "args":
        [{"buffer": {"dtype": "int32", "count": 1}, "expect": {"dtype": "int32", "values": [4321]}}]}"#;
    std::fs::write(folder.path().join("sum.json"), launch).unwrap();
    assert!(run(&["as", "k.s", "-o", "k.hsaco"]).status.success());
    assert_eq!(run(&["check", "k.hsaco"]).status.code(), Some(1));
    assert_eq!(run(&["run", "k.hsaco", "sum.json"]).status.code(), Some(1));

    assert!(run(&["fix", "k.hsaco", "-o", "fixed.hsaco"]).status.success());
    assert!(run(&["check", "fixed.hsaco"]).status.success());
    let output = run(&["run", "fixed.hsaco", "sum.json"]);
    assert!(output.status.success(), "{output:?}");

    assert!(run(&["fix", "fixed.hsaco", "-o", "again.hsaco"]).status.success());
    let read = |name| std::fs::read(folder.path().join(name)).unwrap();
    assert_eq!(read("again.hsaco"), read("fixed.hsaco"));

    assert!(run(&["as", "k.s", "--filetype=obj", "-o", "k.o"]).status.success());
    assert!(run(&["fix", "k.o", "-o", "fixed.o"]).status.success());
    assert!(run(&["run", "fixed.o", "sum.json"]).status.success());
}

#[test]
fn a_folder_is_checked_whole_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let run = |args: &[&str]| wavesmith(folder.path(), args);
    std::fs::create_dir(folder.path().join("a b")).unwrap();
    std::fs::write(folder.path().join("a b/squares.s"), SQUARES).unwrap();
    std::fs::write(folder.path().join("clean.s"), "s_endpgm").unwrap();
    std::fs::write(folder.path().join("notes.txt"), "not code").unwrap();
    let json = |format| {
        let output = run(&["check", ".", "--mcpu=gfx942", format]);
        assert_eq!(output.status.code(), Some(1));
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()
    };
    assert_eq!(json("--format=json")["totals"]["files"], 2);
    let sarif = json("--format=sarif");
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "./a%20b/squares.s");
    assert!(run(&["check", ".", "--mcpu=gfx942", "--allow", "trans-forward"]).status.success());
    for bad in [
        &["check", "notes.txt", "--mcpu=gfx942"][..],
        &["check", ".", "--allow=nothing"],
        &["explain", "x"],
    ] {
        assert_eq!(run(bad).status.code(), Some(2), "{bad:?}");
    }
}
