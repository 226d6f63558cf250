//! How `compile` and `llc` treat files, streams and flags.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_wavesmith");
const KERNEL: &str = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) %out
  ret void
}";

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.ll"), KERNEL).unwrap();
    fs::write(folder.path().join("bad.ll"), KERNEL.replace("store", "stow")).unwrap();
    folder
}

fn command(program: impl AsRef<Path>, folder: &TempDir, words: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).args(words.split(' '));
    command
}

fn run(folder: &TempDir, words: &str) -> Output {
    command(PROGRAM, folder, words).output().unwrap()
}

fn expected(flags: &str) -> Vec<u8> {
    wavesmith::compile(KERNEL, &flags.parse().unwrap()).unwrap().into_bytes()
}

#[track_caller]
fn assert_refused(output: &Output, message: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && said.contains(message), "{said}");
}

#[test]
fn bad_input_leaves_the_output_as_it_was() {
    let folder = folder();
    fs::write(folder.path().join("old"), "old").unwrap();
    for name in ["old", "new"] {
        let output = run(&folder, &format!("compile bad.ll --mcpu=gfx942 -o {name}"));
        assert_refused(&output, "bad.ll:2: error: expected an instruction, found `stow`");
    }
    assert_refused(&run(&folder, "compile k.ll --mcpu=gfx9999 -o new"), "unknown processor");
    assert_refused(&run(&folder, "compile none.ll --mcpu=gfx942 -o new"), "none.ll: error");
    assert_eq!(fs::read(folder.path().join("old")).unwrap(), b"old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}

#[test]
fn streams_give_the_bytes_of_the_library() {
    let folder = folder();
    let input = fs::File::open(folder.path().join("k.ll")).unwrap();
    let output = command(PROGRAM, &folder, "compile - --mcpu=gfx1100 -o -").stdin(input).output();
    assert_eq!(output.unwrap().stdout, expected("--mcpu=gfx1100"));
}

#[test]
fn a_closed_pipe_is_a_quiet_end() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = folder();
    let mut command = command(PROGRAM, &folder, "compile k.ll --mcpu=gfx1100 -o -");
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    assert_refused(&run(&folder(), "compile k.ll --mcpu=gfx1100 -o /dev/full"), "cannot write it");
}

#[test]
fn llc_has_the_defaults_of_llc() {
    let folder = folder();
    let flags = "-mtriple=amdgcn-amd-amdhsa -mcpu gfx1100 -mattr -cumode -O3 -relocation-model=pic";
    assert!(run(&folder, &format!("llc {flags} k.ll")).status.success());
    let written = fs::read(folder.path().join("k.s")).unwrap();
    assert_eq!(written, expected("--mcpu=gfx1100 --filetype=asm"));
    assert_refused(&run(&folder, "llc -mcpu=gfx1100 -no-such-flag k.ll"), "no-such-flag");
    assert_refused(&run(&folder, "llc -mcpu=gfx1100 -march=r600 k.ll"), "no processor of r600");
}

#[test]
#[cfg(unix)]
fn a_link_named_llc_is_llc() {
    let folder = folder();
    let link = folder.path().join("llc");
    std::os::unix::fs::symlink(PROGRAM, &link).unwrap();
    let words = "k.ll -mcpu=gfx942 -filetype=obj --amdhsa-code-object-version=5 -o=-";
    let flags = "--mcpu=gfx942 --filetype=obj --code-object-version=5";
    assert_eq!(command(link, &folder, words).output().unwrap().stdout, expected(flags));
}
