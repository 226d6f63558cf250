//! `cargo xtask fuzz`: random programs, compiled and emulated, against the IR interpreter.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wavesmith_emu::launch::{Arg, Launch};
use wavesmith_tests::random::{Program, check_with, reduce};
use wavesmith_tests::{all_targets, compile, interpret, split_target, wave_size};

use crate::Result;

/// Its R600 back end never ends on some programs.
const LLC_PATIENCE: Duration = Duration::from_secs(5);
const LLC_FAILS: &str = "llc fails";

#[derive(clap::Args)]
pub struct Args {
    /// The first program; each has the next number
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// How many programs to run
    #[arg(long, default_value_t = 10_000)]
    count: u64,

    /// A processor, with any features after a comma [default: each family in turn]
    #[arg(long)]
    target: Vec<String>,

    /// Run the code of this llc in place of ours, which tests the interpreter and the emulator
    #[arg(long, value_name = "PROGRAM")]
    llc: Option<String>,

    /// Stop after this many failures
    #[arg(long, default_value_t = 5)]
    failures: usize,

    /// Do not reduce the programs that fail
    #[arg(long)]
    whole: bool,

    /// Where each failure is written, reduced, as a file test
    #[arg(long, default_value = "target/fuzz")]
    out: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let chosen: Vec<_> = args.target.iter().map(String::as_str).collect();
    let targets = if chosen.is_empty() { all_targets() } else { chosen };
    let compiler = |ir: &str, target: &str| match &args.llc {
        Some(llc) => compile_with_llc(llc, ir, target).map_err(|error| error.to_string()),
        None => compile(ir, target),
    };
    let (mut ran, mut failed, mut refused) = (0, 0, 0);
    for seed in (args.seed..).take(args.count as usize) {
        let target = targets[seed as usize % targets.len()];
        let (program, check) =
            (Program::new(seed, target), |it: &Program| check_with(it, target, compiler));
        ran += 1;
        let Err(cause) = check(&program) else { continue };
        if cause.ends_with(LLC_FAILS) {
            refused += 1;
            continue;
        }
        // A panic in the compiler comes back as an error, and need not be printed at every step.
        let hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(|_| {}));
        let still_fails = |it: &Program| check(it).is_err_and(|it| kind(&it) == kind(&cause));
        let program = if args.whole { program } else { reduce(program, &still_fails) };
        std::panic::set_hook(hook);
        let path = args.out.join(format!("{seed}.ll"));
        save(&program, target, &path)?;
        println!("{} on {target}: {}", path.display(), check(&program).err().unwrap_or(cause));
        failed += 1;
        if failed == args.failures {
            break;
        }
    }
    println!("{} of {ran} programs agree", ran - failed - refused);
    if refused > 0 {
        println!("llc could not compile {refused} of them");
    }
    if failed == 0 { Ok(()) } else { Err("some programs disagree".into()) }
}

/// What stays the same while a failure is reduced: its first words, without numbers.
fn kind(cause: &str) -> String {
    let length = if cause.starts_with("compiler") { 60 } else { 8 };
    cause.chars().filter(char::is_ascii_alphabetic).take(length).collect()
}

fn compile_with_llc(llc: &str, ir: &str, target: &str) -> Result<Vec<u8>> {
    let ((mcpu, mattr), folder) = (split_target(target), tempfile::tempdir()?);
    let [input, output] = ["k.ll", "k.o"].map(|name| folder.path().join(name));
    std::fs::write(&input, ir)?;
    let mut child = Command::new(llc)
        .args([&format!("-mcpu={mcpu}"), &format!("-mattr={mattr}"), "-filetype=obj", "-o"])
        .args([&output, &input])
        .stderr(Stdio::null())
        .spawn()?;
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < LLC_PATIENCE {
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill()?;
    if !child.wait()?.success() {
        return Err(LLC_FAILS.into());
    }
    Ok(std::fs::read(output)?)
}

/// Writes the program, and beside it a launch file that expects the interpreter's results.
fn save(program: &Program, target: &str, path: &Path) -> Result<()> {
    let (ir, launch) = (program.text(), program.launch());
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    std::fs::write(path, format!("{ir}; test: run {target}\n"))?;
    let finished = interpret(&ir, &launch, wave_size(target)?).unwrap_or_else(|_| launch.clone());
    let hex = |bytes: &[u8]| {
        bytes.iter().fold(String::new(), |mut text, byte| {
            let _ = write!(text, "{byte:02x}");
            text
        })
    };
    let data = |bytes: &[u8]| serde_json::json!({ "dtype": "uint32", "hex": hex(bytes) });
    let args = launch.args.iter().zip(&finished.args).map(|pair| match pair {
        (Arg::Buffer(before), Arg::Buffer(after)) => {
            serde_json::json!({ "buffer": data(&before.array.bytes), "expect": data(&after.array.bytes) })
        }
        (Arg::Value(bytes), _) => serde_json::json!({ "bytes": hex(bytes) }),
        _ => unreachable!("a random program takes buffers and values"),
    });
    let (Launch { groups, group_size, .. }, args) = (&launch, args.collect::<Vec<_>>());
    let json = serde_json::json!({ "kernel": "main", "groups": groups, "group_size": group_size, "args": args });
    Ok(std::fs::write(path.with_extension("json"), json.to_string())?)
}
