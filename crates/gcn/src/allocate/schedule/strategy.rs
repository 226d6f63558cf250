//! The choices that a search may vary.

/// One way to schedule a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strategy {
    /// Steps of occupancy to give up for registers.
    pub(super) fewer_waves: u32,
    /// Aims at the very last register, though tuples may then not pack.
    pub(super) is_bold: bool,
    /// Scales latencies where they decide what is urgent, in quarters.
    pub(super) urgency: i32,
    /// VGPRs that early loads leave to arithmetic.
    pub(super) reserve: i32,
    /// The most accesses of one kind that are drawn together.
    pub(super) cluster: u32,
}

impl Default for Strategy {
    fn default() -> Self {
        Self { fewer_waves: 0, is_bold: false, urgency: 4, reserve: 2, cluster: 16 }
    }
}

impl Strategy {
    /// What `--effort=max` tries after the default.
    pub fn alternatives() -> impl Iterator<Item = Strategy> {
        let plain = Strategy::default();
        let styles = [
            plain,
            Strategy { urgency: 1, ..plain },
            Strategy { urgency: 12, ..plain },
            Strategy { reserve: 10, ..plain },
            Strategy { cluster: 2, urgency: 2, ..plain },
            Strategy { cluster: 64, urgency: 40, reserve: 0, ..plain },
        ];
        let aims = [(0, false), (0, true), (1, false)];
        let all = aims.into_iter().flat_map(move |(fewer_waves, is_bold)| {
            styles.map(|style| Strategy { fewer_waves, is_bold, ..style })
        });
        all.skip(1)
    }
}
