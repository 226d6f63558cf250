//! Asks `llvm-mc-22` about many instructions at once.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::Command;

use super::Result;

/// The bits of an instruction, lowest byte first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    pub bits: u128,
    pub bytes: usize,
}

/// Follows each probe, so that a literal has something to read. It is an `s_nop` or a harmless
/// neighbour on every generation.
pub const LITERAL: u32 = 0xbf80_0007;
const SEPARATOR: &str = "s_nop 0x1234";

/// `llvm-mc-22` for one processor.
pub struct Mc {
    pub cpu: String,
    pub features: &'static str,
}

impl Mc {
    /// The text of each code, where it has one.
    pub fn disassemble(&self, codes: &[Code]) -> Result<Vec<Option<String>>> {
        let mut input = String::new();
        for code in codes {
            input.push('[');
            for byte in
                code.bits.to_le_bytes()[..code.bytes].iter().chain(&LITERAL.to_le_bytes().repeat(2))
            {
                write!(input, "{byte} ")?;
            }
            input.push_str("]\n[0x34 0x12 0x80 0xbf]\n");
        }
        let first_line = |answer: &str| {
            answer.lines().map(str::trim).find(|line| !line.is_empty()).map(String::from)
        };
        let output = self.run("--disassemble", &input)?;
        let texts: Vec<_> = output.split(SEPARATOR).take(codes.len()).map(first_line).collect();
        self.complete(texts, codes.len())
    }

    /// The bytes of each line, where it assembles.
    pub fn assemble(&self, lines: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        let input: String = lines.iter().flat_map(|line| [line, "\n", SEPARATOR, "\n"]).collect();
        let bytes = |answer: &str| {
            let list = answer.split_once('\n')?.1.split_once("encoding: [")?.1.split_once(']')?.0;
            list.split(',')
                .map(|byte| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok())
                .collect()
        };
        let output = format!("\n{}", self.run("--show-encoding", &input)?);
        self.complete(output.split(SEPARATOR).take(lines.len()).map(bytes).collect(), lines.len())
    }

    fn complete<T>(&self, answers: Vec<T>, questions: usize) -> Result<Vec<T>> {
        if answers.len() < questions {
            return Err(format!(
                "llvm-mc-22 stopped after {} of {questions} lines for {}",
                answers.len(),
                self.cpu
            )
            .into());
        }
        Ok(answers)
    }

    fn run(&self, action: &str, input: &str) -> Result<String> {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(input.as_bytes())?;
        let output = Command::new("llvm-mc-22")
            .args(["-triple=amdgcn", action, "--no-warn"])
            .args([format!("-mcpu={}", self.cpu), format!("-mattr={}", self.features)])
            .arg(file.path())
            .stderr(std::process::Stdio::null())
            .output()
            .map_err(|error| format!("cannot run llvm-mc-22: {error}"))?;
        Ok(String::from_utf8(output.stdout)?)
    }
}
