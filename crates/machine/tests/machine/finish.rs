//! What `finish` adds to a compiler's code, with the scheduler off.

use wavesmith_machine::{Entry, Options, finish};

use crate::text;

/// Lines that start with `>` are not in the input, and `fence` lines not in the output.
fn expect_with(cpu: &str, entry: Entry, options: Options, source: &str) {
    let target = text::target(cpu);
    let lines = || source.lines().map(str::trim);
    let input: Vec<&str> = lines().filter(|line| !line.starts_with('>')).collect();
    let output: Vec<&str> = lines()
        .filter(|line| !line.starts_with("fence"))
        .map(|line| line.trim_start_matches("> "))
        .collect();
    let mut program = text::program(target, entry, &input.join("\n"));
    finish(&target, &mut program, &Options { schedule: false, ..options }, &mut |_| {});
    let expected = text::program(target, entry, &output.join("\n"));
    assert_eq!(text::listing(target, &program), text::listing(target, &expected));
}

fn expect(cpu: &str, source: &str) {
    expect_with(cpu, Entry::Kernel, Options { hints: false, ..Options::default() }, source);
}

#[test]
fn each_wait_is_as_loose_as_it_can_be_and_is_not_repeated() {
    expect(
        "gfx1100",
        "global_load_b32 v0, v[8:9], off
        global_load_b32 v1, v[8:9], off
        ds_load_b32 v2, v8
        global_load_b32 v3, v[8:9], off
        > s_waitcnt vmcnt(1) lgkmcnt(0)
        v_add_f32 v4, v1, v2
        v_add_f32 v4, v0, v4
        > s_waitcnt vmcnt(0)
        v_add_f32 v4, v3, v4",
    );
}

#[test]
fn an_arm_with_more_loads_does_not_force_a_drain() {
    expect(
        "gfx942 -xnack",
        "global_load_dword v0, v[8:9], off
        global_load_dword v1, v[8:9], off
        s_cbranch_scc1 join
        3 * global_load_dword v2, v[8:9], off
        join:
        > s_waitcnt vmcnt(1)
        v_mov_b32 v4, v0",
    );
}

#[test]
fn a_pipelined_loop_keeps_its_next_load_in_flight() {
    expect(
        "gfx1201",
        "global_load_b32 v0, v[8:9], off
        top:
        global_load_b32 v1, v[8:9], off
        > s_wait_loadcnt 1
        v_add_f32 v4, v0, v4
        global_load_b32 v0, v[8:9], off
        > s_wait_loadcnt 1
        v_add_f32 v4, v1, v4
        s_cbranch_scc1 top",
    );
}

#[test]
fn a_value_from_before_a_loop_is_waited_for_before_it() {
    expect(
        "gfx900 -xnack",
        "global_load_dword v0, v[8:9], off
        > s_waitcnt vmcnt(0)
        top:
        global_store_dword v[8:9], v0, off
        s_cbranch_scc1 top",
    );
}

#[test]
fn a_jump_back_from_an_out_of_line_block_is_no_loop() {
    expect(
        "gfx942",
        "s_cbranch_scc1 rare
        global_load_dword v0, v[8:9], off
        join:
        v_mov_b32 v2, 0
        > s_waitcnt vmcnt(0)
        v_mov_b32 v1, v0
        s_endpgm
        rare:
        v_mov_b32 v0, 0
        s_branch join",
    );
}

#[test]
fn a_soft_wait_is_loosened_merged_or_dropped() {
    expect(
        "gfx942 -xnack",
        "fence LOADS|STORES|LDS
        global_store_dword v[8:9], v0, off
        global_load_dword v1, v[8:9], off
        ds_write_b32 v8, v0
        fence STORES
        fence LDS|SCALAR
        > s_waitcnt vmcnt(1) lgkmcnt(0)
        s_barrier
        fence STORES|LDS
        s_barrier",
    );
}

#[test]
fn a_write_back_is_waited_for_but_makes_no_room() {
    expect(
        "gfx942 -xnack",
        "global_load_dword v0, v[8:9], off
        buffer_wbl2 sc1
        > s_waitcnt vmcnt(0)
        v_mov_b32 v1, v0
        buffer_wbl2 sc1
        fence STORES
        > s_waitcnt vmcnt(0)
        s_barrier",
    );
}

#[test]
fn lds_is_not_touched_while_a_load_fills_it() {
    expect(
        "gfx950 -xnack",
        "buffer_load_dword v0, s[0:3], 0 offen lds
        global_load_dword v1, v[8:9], off
        > s_waitcnt vmcnt(1)
        ds_read_b32 v2, v8",
    );
}

#[test]
fn an_access_older_than_the_counter_can_hold_still_gets_a_wait() {
    expect(
        "gfx900",
        "ds_read_b32 v0, v8
        20 * ds_write_b32 v8, v9
        > s_waitcnt lgkmcnt(14)
        v_mov_b32 v1, v0",
    );
}

#[test]
fn a_function_drains_on_entry_and_return_and_trusts_its_callees() {
    expect_with(
        "gfx1100",
        Entry::Function,
        Options { hints: false, ..Options::default() },
        "> s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
        global_load_b32 v0, v[8:9], off
        s_swappc_b64 s[30:31], s[4:5]
        ds_store_b32 v8, v0
        fence STORES
        > s_waitcnt lgkmcnt(0)
        > s_waitcnt_vscnt null, 0
        s_setpc_b64 s[30:31]",
    );
}

#[test]
fn clauses_delays_and_the_release_of_vgprs() {
    expect_with(
        "gfx1100",
        Entry::Kernel,
        Options { release_vgprs: true, ..Options::default() },
        "> s_clause 1
        global_load_b32 v0, v[8:9], off
        global_load_b32 v1, v[8:9], off
        global_store_b32 v[8:9], v7, off
        v_mov_b32 v2, 0
        v_mov_b32 v3, 0
        > s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(VALU_DEP_1)
        v_add_f32 v4, v2, v2
        v_add_f32 v5, v4, v4
        > s_nop 0
        > s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)
        s_endpgm",
    );
}
