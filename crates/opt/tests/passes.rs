//! Runs the middle end on each file of `tests/passes`, verifying the IR after every pass.
//!
//! A line `; N: TEXT` says that exactly N lines of the result of the function defined above it, or
//! of its remarks, contain TEXT. In TEXT, `*` stands for anything, and `$` for the line's end.
//! Each line starts with its block, as in `[b0]`.

use std::fmt::Write;
use std::path::Path;

use wavesmith_ir::{Function, Module, verify, verify_function};
use wavesmith_opt::{Context, Tuning, finish, optimize, optimize_module};

/// Each function's name, and its text at the end.
fn run(source: &str) -> Vec<(String, String)> {
    let mut module = wavesmith_llvm::read_text(source).unwrap();
    optimize_module(&mut module);
    verify(&module).unwrap();
    let Module { functions, globals, .. } = &mut module;
    let tuning = &Tuning { packed_f32: true, ..Tuning::default() };
    let after_pass = &mut |pass, function: &Function| {
        verify_function(function).unwrap_or_else(|error| panic!("{pass}: {error}\n{function}"));
    };
    let mut results = Vec::new();
    for function in functions.values_mut().filter(|function| !function.is_declaration()) {
        let mut remarks = Vec::new();
        let mut context = Context { tuning, globals, after_pass, remarks: Some(&mut remarks) };
        optimize(function, &mut context);
        finish(function, &mut context);
        let (mut text, mut block) = (String::new(), "");
        let printed = function.to_string();
        for line in printed.lines() {
            block =
                line.split_once(':').filter(|_| line.starts_with('b')).map_or(block, |pair| pair.0);
            writeln!(text, "[{block}] {line}").unwrap();
        }
        remarks.iter().for_each(|remark| writeln!(text, "{}", remark.message).unwrap());
        results.push((function.name.clone(), text));
    }
    results
}

fn contains(line: &str, pattern: &str) -> bool {
    let rest = pattern.split('*').try_fold(line, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some()
}

fn check(path: &Path, failures: &mut String) {
    let source = std::fs::read_to_string(path).unwrap();
    let results = run(&source);
    let (mut name, mut checks) = ("", 0);
    for (number, line) in (1..).zip(source.lines()) {
        if line.starts_with("define") {
            name = line.split(['@', '(']).nth(1).unwrap();
        }
        let Some((count, pattern)) = line.strip_prefix("; ").and_then(|rest| rest.split_once(": "))
        else {
            continue;
        };
        let Ok(count) = count.parse::<usize>() else { continue };
        let text = results.iter().find(|result| result.0 == name).map_or("", |result| &result.1);
        let found = text.lines().filter(|line| contains(&format!("{line}$"), pattern)).count();
        if found != count {
            writeln!(failures, "{}:{number}: found {found} in\n{text}", path.display()).unwrap();
        }
        checks += 1;
    }
    assert!(checks > 0, "{} checks nothing", path.display());
}

#[test]
fn each_file_gives_what_it_expects() {
    let mut failures = String::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes").read_dir().unwrap() {
        check(&entry.unwrap().path(), &mut failures);
    }
    assert!(failures.is_empty(), "{failures}");
}
