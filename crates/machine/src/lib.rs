//! AMD GPU machine programs and their passes: waits, hazards, clauses, scheduling.
