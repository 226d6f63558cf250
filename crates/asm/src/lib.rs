//! AMD GPU assembly files: macros, expressions, directives, listings.
