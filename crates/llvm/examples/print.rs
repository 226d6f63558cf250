//! Prints the IR that files of LLVM text are read as.

fn main() -> std::io::Result<()> {
    for path in std::env::args().skip(1) {
        match wavesmith_llvm::read_text(&std::fs::read_to_string(&path)?) {
            Ok(module) => print!("{module}"),
            Err(error) => eprintln!("{path}:{}: {error}", error.line),
        }
    }
    Ok(())
}
