//! The back end of wavesmith for GCN, CDNA and RDNA.
