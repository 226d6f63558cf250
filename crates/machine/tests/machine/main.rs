//! Tests of the machine passes, on programs written as assembly text.

mod finish;
mod layout;
mod rules;
mod schedule;
mod text;
