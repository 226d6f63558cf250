//! The optimising and legalising passes of wavesmith.
