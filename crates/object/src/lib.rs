//! AMD GPU code objects: ELF, kernel descriptors, metadata, fat binaries.
