//! What `--time-passes` and `--print-after` collect, from any number of threads.

use std::fmt::Display;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The default collects nothing, and costs one branch for each pass.
#[derive(Debug, Default)]
pub struct Trace {
    is_on: bool,
    print_after: Vec<String>,
    record: Mutex<Record>,
}

#[derive(Debug, Default)]
pub struct Record {
    /// The total for each pass, in the order in which they first ran.
    pub times: Vec<(&'static str, Duration)>,
    pub printed: String,
}

/// Times a sequence of passes on one thread.
pub struct Stopwatch<'t> {
    trace: &'t Trace,
    since: Option<Instant>,
}

impl Trace {
    /// Times every pass, and prints the program after those named, or after `all`.
    pub fn new(print_after: Vec<String>) -> Self {
        Self { is_on: true, print_after, record: Mutex::default() }
    }

    pub fn stopwatch(&self) -> Stopwatch<'_> {
        Stopwatch { trace: self, since: self.is_on.then(Instant::now) }
    }

    pub fn finish(self) -> Record {
        self.record.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stopwatch<'_> {
    /// Charges `pass` with the time since the last call, and prints `program` if that is asked for.
    #[inline]
    pub fn after(&mut self, pass: &'static str, program: &dyn Display) {
        if let Some(since) = self.since {
            self.record(pass, since.elapsed(), program);
        }
    }

    fn record(&mut self, pass: &'static str, time: Duration, program: &dyn Display) {
        let mut record = self.trace.record.lock().unwrap_or_else(PoisonError::into_inner);
        match record.times.iter_mut().find(|row| row.0 == pass) {
            Some(row) => row.1 += time,
            None => record.times.push((pass, time)),
        }
        if self.trace.print_after.iter().any(|name| name == pass || name == "all") {
            record.printed += &format!("; after {pass}\n{program}\n");
        }
        self.since = Some(Instant::now());
    }
}
