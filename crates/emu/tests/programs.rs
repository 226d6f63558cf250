//! Runs the small programs in `programs/*.txt`. Each is one wave's worth of instructions:
//!
//! ```text
//! == gfx1100 gfx942 gfx1030+wavefrontsize64: what it shows
//! .amdhsa_next_free_vgpr 40     a descriptor field; `.items 128` sets the workgroup size
//! s_waitcnt vmcnt(0)  !! TEXT   without this line, the run must stop with TEXT in its message
//! !! TEXT                       the run must stop with TEXT in its message
//! ? v2 = 7 0x10 1.5             the first lanes of a register at the end; `..` repeats the last
//! ```
//!
//! At the start, `v0` is the work-item id, `v1` four times that, and `s[0:1]` the address of 256
//! bytes that hold the dwords 100, 101, ... 163. Registers from `v28` and `s28` are the harness's.

use wavesmith_emu::launch::{Arg, Array, Buffer, Dtype, Launch};
use wavesmith_emu::{Error, Options};
use wavesmith_isa::{Inst, NoSymbols, Target};
use wavesmith_object::descriptor::Directive;
use wavesmith_object::metadata::{self, Metadata, ValueKind};
use wavesmith_object::{CodeObject, FileKind, KernelDescriptor, Section, Symbol, Version};

fn descriptor(target: Target, lines: &[&str]) -> KernelDescriptor {
    let mut descriptor = KernelDescriptor::new(target);
    descriptor.set_registers(target, 32, 32, 32);
    descriptor.user_sgpr_kernarg_segment_ptr = true;
    descriptor.user_sgpr_count = 15;
    descriptor.float_denorm_mode_32 = 3;
    descriptor.group_segment_fixed_size = 512;
    for (name, value) in lines.iter().filter_map(|line| line.split_once(' ')) {
        if let Some(directive) = Directive::find(name) {
            directive.set(&mut descriptor, value.parse().unwrap(), target).unwrap();
        }
    }
    descriptor
}

fn assemble(target: Target, text: &str, code: &mut Vec<u8>) {
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if let Some(word) = line.strip_prefix(".long ") {
            code.extend(number(word).to_le_bytes());
        } else if !line.starts_with('.') {
            let inst = Inst::parse(line, target, &mut NoSymbols)
                .unwrap_or_else(|error| panic!("{line} on {target}: {error}"));
            inst.encode(target).unwrap().append_to(code);
        }
    }
}

fn code_object(target: Target, lines: &[&str], register: &str) -> Vec<u8> {
    let descriptor = descriptor(target, lines);
    let kernarg = 4 * u32::from(descriptor.user_sgpr_private_segment_buffer);
    let (width, exec) = if target.is_wave64() { (64, "exec") } else { (32, "exec_lo") };
    let wait = if target.name().starts_with("gfx12") { "s_wait_idle" } else { "s_waitcnt 0" };
    let pointers = match kernarg {
        0 => "s_load_dwordx2 s[28:29], s[0:1], 8 \n s_load_dwordx2 s[0:1], s[0:1], 0",
        _ => "s_load_dwordx2 s[28:29], s[4:5], 8",
    };
    let prologue = format!("{pointers} \n v_lshlrev_b32 v1, 2, v0 \n {wait} \n s_nop 7");
    let epilogue = format!(
        "{wait} \n s_nop 7 \n s_nop 7 \n s_nop 7 \n s_mov_b{width} {exec}, -1
         v_mbcnt_lo_u32_b32 v28, -1, 0 \n v_mbcnt_hi_u32_b32 v28, -1, v28 \n v_lshlrev_b32 v28, 2, v28
         v_or_b32 v28, s28, v28 \n v_mov_b32 v29, s29 \n v_mov_b32 v30, {register}
         flat_store_dword v[28:29], v30 \n s_endpgm"
    );
    let mut code = Vec::new();
    if descriptor.user_sgpr_kernarg_preload_length > 0 {
        assemble(target, &"s_trap 2\n".repeat(64), &mut code);
    }
    assemble(target, &[&prologue[..], &lines.join("\n"), &epilogue].join("\n"), &mut code);

    let mut object = CodeObject::new(target, Version::V5);
    let (text, rodata) =
        (object.add_section(Section::text(code)), object.add_section(Section::rodata(Vec::new())));
    let entry = object.add_symbol(Symbol::kernel("test", text, 0, 0));
    object.add_descriptor(rodata, entry, &descriptor).unwrap();
    let kernel = metadata::Kernel {
        args: [0, 8].map(|offset| metadata::Arg::new(ValueKind::GlobalBuffer, offset, 8)).into(),
        kernarg_segment_size: 16,
        group_segment_fixed_size: descriptor.group_segment_fixed_size,
        private_segment_fixed_size: descriptor.private_segment_fixed_size,
        ..metadata::Kernel::new("test", target)
    };
    object.metadata =
        Metadata { kernels: vec![kernel], printf: Vec::new() }.to_msgpack(target, Version::V5);
    object.write(FileKind::Loadable).unwrap()
}

/// The lanes of `register` at the end, or the message of the fault.
fn run(target: Target, lines: &[&str], register: &str) -> Result<Vec<u32>, String> {
    let buffer = || {
        let bytes = (100..164_u32).flat_map(u32::to_le_bytes).collect();
        Arg::Buffer(Buffer { array: Array::new(Dtype::Uint32, bytes), expect: None })
    };
    let items = lines
        .iter()
        .find_map(|line| line.strip_prefix(".items "))
        .map_or(target.wave_size.into(), number);
    let mut launch = Launch::new([1; 3], [items, 1, 1], vec![buffer(), buffer()]);
    let options = Options { max_steps: 20_000, ..Options::default() };
    match wavesmith_emu::run(&code_object(target, lines, register), &mut launch, &options) {
        Err(Error::Fault(fault)) => return Err(fault.to_string()),
        other => other.unwrap(),
    };
    let (words, _) = launch.buffers().last().unwrap().1.array.bytes.as_chunks();
    Ok(words[..target.wave_size.into()].iter().map(|word| u32::from_le_bytes(*word)).collect())
}

fn number(text: &str) -> u32 {
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).unwrap(),
        None if text.contains(['.', 'f']) => text.parse::<f32>().unwrap().to_bits(),
        None => text.parse::<i64>().unwrap() as u32,
    }
}

fn complaints(target: Target, body: &str) -> Vec<String> {
    let stated = body.lines().filter(|line| !line.starts_with(['?', '#']));
    let (lines, faults): (Vec<&str>, Vec<&str>) = stated
        .map(|line| line.split_once("!! ").unwrap_or((line, "")))
        .map(|(code, fault)| (code.trim(), fault))
        .unzip();
    let mut complaints = Vec::new();
    let always_faults = body.lines().any(|line| line.starts_with("!!"));
    if !always_faults {
        complaints.extend(run(target, &lines, "0").err());
    }
    for (index, fault) in faults.iter().enumerate().filter(|(_, fault)| !fault.is_empty()) {
        match run(target, &[&lines[..index], &lines[index + 1..]].concat(), "0") {
            Err(message) if message.contains(fault) => {}
            other => complaints.push(format!("expected `{fault}`, got {:?}", other.err())),
        }
    }
    for (register, values) in
        body.lines().filter_map(|line| line.strip_prefix("? ")?.split_once(" = "))
    {
        let mut expected: Vec<u32> =
            values.split(' ').filter(|&word| word != "..").map(number).collect();
        if values.ends_with("..") {
            expected.resize(target.wave_size.into(), *expected.last().unwrap());
        }
        match run(target, &lines, register) {
            Ok(got) if !got.starts_with(&expected) => complaints
                .push(format!("{register} is {:x?}, not {expected:x?}", &got[..expected.len()])),
            _ => {}
        }
    }
    complaints
}

fn check(file: &str) {
    let mut failures = Vec::new();
    for case in file.split("== ").skip(1) {
        let (header, body) = case.split_once('\n').unwrap();
        let (targets, title) = header.split_once(": ").unwrap();
        for name in targets.split(' ') {
            let (cpu, features) = name.split_at(name.find('+').unwrap_or(name.len()));
            let found = complaints(Target::parse(cpu, features).unwrap(), body);
            failures.extend(
                found.into_iter().map(|complaint| format!("{title}, on {name}: {complaint}")),
            );
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn faults() {
    check(include_str!("programs/faults.txt"));
}

#[test]
fn waits() {
    check(include_str!("programs/waits.txt"));
}

#[test]
fn wait_states() {
    check(include_str!("programs/wait-states.txt"));
}

#[test]
fn arithmetic() {
    check(include_str!("programs/arithmetic.txt"));
}

#[test]
fn lanes() {
    check(include_str!("programs/lanes.txt"));
}

#[test]
fn memory() {
    check(include_str!("programs/memory.txt"));
}
