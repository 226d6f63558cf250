//! The SSA IR of wavesmith, with its analyses, verifier and interpreter.
