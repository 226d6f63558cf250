//! Readers from LLVM text and bitcode to the IR of wavesmith.
