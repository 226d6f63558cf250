//! AMD GPU processors and their instructions: encode, decode, print, parse.
