//! Prints the IR that files of LLVM text or bitcode are read as.

use wavesmith_llvm::{Input, is_bitcode, read};

fn main() -> std::io::Result<()> {
    for path in std::env::args().skip(1) {
        let bytes = std::fs::read(&path)?;
        let text = String::from_utf8_lossy(&bytes);
        match read(if is_bitcode(&bytes) { Input::Bitcode(&bytes) } else { Input::Text(&text) }) {
            Ok(module) => print!("{module}"),
            Err(error) => eprintln!("{path}:{}: {error}", error.line),
        }
    }
    Ok(())
}
