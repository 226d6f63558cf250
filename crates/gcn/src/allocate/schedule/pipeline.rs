//! Follows the pattern that a region's `sched.group.barrier`s ask for, as far as dependences and
//! registers allow.

use super::graph::{Graph, Region};
use super::list::Lister;
use super::timing::Unit;
use crate::ssa::{Function, Kind};

/// How far ahead members of a group are looked for.
const WINDOW: usize = 512;

struct Group {
    marker: u32,
    mask: u16,
    remaining: u16,
}

pub(super) struct Pipeline<'a> {
    graph: &'a Graph,
    /// The first is last.
    groups: Vec<Group>,
}

impl<'a> Pipeline<'a> {
    pub fn new(function: &Function, graph: &'a Graph, region: &Region) -> Option<Self> {
        let markers =
            region.nodes.clone().rev().filter(|&node| graph.nodes[node].timing.unit == Unit::None);
        let group = |node: usize| match function.insts
            [graph.insts[graph.nodes[node].insts.start as usize]]
            .kind
        {
            Kind::ScheduleGroup { mask, size, .. } => {
                Some(Group { marker: node as u32, mask, remaining: size })
            }
            _ => None,
        };
        let groups: Vec<Group> = markers.filter_map(group).collect();
        (!groups.is_empty()).then_some(Self { graph, groups })
    }

    /// The next member of the present group; or else what no group claims, which may unblock one.
    pub fn pick(&mut self, lister: &mut Lister) -> Option<u32> {
        loop {
            let claimed = self.groups.iter().rev().take(16).fold(0, |all, group| all | group.mask);
            let group = self.groups.last_mut()?;
            let mut find = |is_wanted: &dyn Fn(Unit) -> bool| {
                (0..lister.upcoming().len().min(WINDOW)).find_map(|index| {
                    let node = lister.upcoming()[index];
                    let unit = self.graph.nodes[node as usize].timing.unit;
                    (lister.is_ready(node) && is_wanted(unit) && lister.fits(node)).then_some(node)
                })
            };
            if group.remaining != 0 {
                if let Some(member) = find(&|unit| unit.mask() & group.mask != 0) {
                    group.remaining -= 1;
                    return Some(member);
                }
                let other = find(&|unit| unit != Unit::None && unit.mask() & claimed == 0);
                if other.is_some() {
                    return other;
                }
            }
            let marker = group.marker;
            self.groups.pop();
            if lister.is_ready(marker) {
                return Some(marker);
            }
        }
    }
}
