//! Packs groups into registers.

use wavesmith_isa::{Feature, Reg, Target};

use super::groups::Groups;
use super::ranges::{END, Ranges, Segment, graph};
use super::timeline::Timeline;
use super::{Plan, Style, UNPLANNED};
use crate::allocate::alignment::Alignment;
use crate::allocate::registers::{FILES, Mask};
use crate::allocate::{RegSet, Request};
use crate::ssa::{File, Temp};

/// A web that lives no longer than this many points, in one stretch, is packed last.
const SHORT: u32 = 64;
/// How many points a register is left alone after its last use, when there is room.
const REST: u32 = 4;
const BANKS: u8 = 4;

struct Packer<'a> {
    groups: Groups,
    timelines: [Option<Timeline>; 3],
    /// By web.
    registers: Vec<u16>,
    used: RegSet,
    style: Style,
    costly: &'a RegSet,
    /// Where there is dual issue, the bank of the latest short-lived VGPR.
    last_bank: Option<u8>,
}

pub(super) fn pack(
    groups: Groups,
    ranges: Ranges,
    target: Target,
    request: &Request,
    style: Style,
) -> Plan {
    let mut named = [false; 3];
    ranges.temps.iter().for_each(|temp| named[temp.file() as usize] = true);
    let timeline = |file| Timeline::new(ranges.first_points[graph(file)], END);
    let mut packer = Packer {
        groups,
        timelines: FILES.map(|file| named[file as usize].then(|| timeline(file))),
        registers: vec![UNPLANNED; ranges.heads.len()],
        used: RegSet::default(),
        style,
        costly: &request.costly,
        last_bank: target.has(Feature::Vopd).then_some(0),
    };
    packer.take_fixed(&ranges);
    packer.pack_masks(&ranges.masks, target);
    for temp in packer.items(&ranges.temps) {
        packer.pack_lowest(temp);
    }

    let mut unplanned = [0; 3];
    for &temp in &ranges.temps {
        let number = packer.registers[packer.groups.web(temp) as usize];
        packer.registers[temp.index()] = number;
        unplanned[temp.file() as usize] += u32::from(number == UNPLANNED);
    }
    Plan { registers: packer.registers, dies: ranges.dies, used: packer.used, unplanned }
}

impl Packer<'_> {
    fn take_fixed(&mut self, ranges: &Ranges) {
        for (file, timeline) in FILES.into_iter().zip(&mut self.timelines) {
            let Some(timeline) = timeline else { continue };
            for (points, set) in &ranges.clobbers {
                if points[graph(file)] < END {
                    timeline.take_all(points[graph(file)], set.of(file));
                }
            }
            for fixed in ranges.fixed.iter().filter(|fixed| fixed.temp.file() == file) {
                timeline.take(fixed.point, fixed.point + 1, fixed.number);
            }
        }
        for fixed in ranges.fixed.iter().rev() {
            self.pack_at(fixed.temp, fixed.number);
        }
    }

    /// The masks that live shortest get VCC, so that as many as possible do.
    fn pack_masks(&mut self, masks: &[Temp], target: Target) {
        let mut by_length = Vec::with_capacity(masks.len());
        for &mask in masks.iter().filter(|mask| !mask.is_undefined()) {
            let web = self.groups.web(mask);
            let (group, _) = self.groups.seat(web);
            if group == 0 || self.groups.members(group).0.len() == usize::from(target.mask_dwords())
            {
                by_length.push((self.extent(web).1, mask));
            }
        }
        by_length.sort_unstable();
        by_length.dedup();
        by_length.into_iter().for_each(|(_, mask)| self.pack_at(mask, Reg::VCC.index));
    }

    /// Where a web starts, and how many points it spans.
    #[inline]
    fn extent(&self, web: u32) -> (u32, u32) {
        let mut segments = self.groups.segments(web);
        let first = segments.next().unwrap_or_default();
        (first.start, segments.last().unwrap_or(first).end - first.start)
    }

    /// One temp of each group, and of each web that is on its own. Wide groups come first, then
    /// long-lived webs, and otherwise the earliest.
    fn items(&mut self, temps: &[Temp]) -> impl Iterator<Item = Temp> + use<> {
        let mut seen = vec![false; self.groups.group_count()];
        let (mut ranked, mut short) =
            (Vec::with_capacity(2 * seen.len()), Vec::with_capacity(temps.len()));
        for &temp in temps.iter().rev() {
            let web = self.groups.web(temp);
            let (group, _) = self.groups.seat(web);
            if group == 0 && web as usize != temp.index() {
                continue;
            }
            if group != 0 && std::mem::replace(&mut seen[group as usize], true) {
                continue;
            }
            let (start, length) = self.extent(web);
            let width = self.groups.members(group).0.len().max(1);
            let order = (255 - width as u64) << 32 | u64::from(start);
            match width == 1 && length <= SHORT {
                true => short.push(temp),
                false => ranked.push((order, temp)),
            }
        }
        ranked.sort_by_key(|&(order, _)| order);
        ranked.into_iter().map(|(_, temp)| temp).chain(short)
    }

    /// The registers where the group can start. Each web avoids what was used `rest` points before.
    #[inline]
    fn starts(&self, file: File, webs: &[u32], allowed: Mask, rest: u32) -> Mask {
        let Some(timeline) = &self.timelines[file as usize] else { return Mask::EMPTY };
        let mut starts = allowed.run_starts(webs.len());
        // The members of a tuple mostly live and die together.
        let mut latest = ((0, 0), Mask::EMPTY);
        for (place, &web) in webs.iter().enumerate() {
            let mut taken = Mask::EMPTY;
            for Segment { start, end, .. } in self.groups.segments(web) {
                if latest.0 != (start, end) {
                    latest = ((start, end), timeline.taken(start - rest, end));
                }
                taken |= latest.1;
            }
            starts = starts & !taken.lowered(place);
        }
        starts
    }

    /// Packs the temp's group with the temp in one register, if that is possible.
    fn pack_at(&mut self, temp: Temp, number: u16) {
        let (file, web) = (temp.file(), self.groups.web(temp));
        let mut allowed = self.style.allowed.of(file);
        if file == File::Scalar && number >= Reg::VCC.index {
            allowed = Mask::run(Reg::VCC.index, 2);
        }
        let alone = [web];
        let (webs, alignment) = self.members(&alone);
        let Some(first) = number.checked_sub(self.groups.seat(web).1 as u16) else { return };
        if self.registers[web as usize] == UNPLANNED
            && alignment.allows(first)
            && self.starts(file, webs, allowed, 0).contains(first)
        {
            self.take(file, web, first);
        }
    }

    fn pack_lowest(&mut self, temp: Temp) {
        let (file, web) = (temp.file(), self.groups.web(temp));
        if self.registers[web as usize] != UNPLANNED {
            return;
        }
        let alone = [web];
        let (webs, alignment) = self.members(&alone);
        let allowed = self.style.allowed.of(file);
        let cheap = allowed & !self.costly.of(file);
        let rested = match self.style.roomy_below {
            Some(end) if file == File::Vector && webs.len() == 1 && self.extent(web).1 <= SHORT => {
                let free = self.starts(file, webs, cheap & Mask::below(end), REST);
                self.in_next_bank(free).or(free.first())
            }
            _ => None,
        };
        let first = rested.or_else(|| {
            let starts = self.starts(file, webs, allowed, 0) & alignment.starts();
            let thrifty = (cheap | self.used.of(file)).run_starts(webs.len());
            (starts & thrifty).first().or(starts.first())
        });
        if let (Some(bank), Some(number)) = (&mut self.last_bank, rested) {
            *bank = number as u8 % BANKS;
        }
        if let Some(first) = first {
            self.take(file, web, first);
        }
    }

    /// Neighbouring instructions can pair only if their results and sources are in different banks.
    fn in_next_bank(&self, free: Mask) -> Option<u16> {
        let last = self.last_bank?;
        [1, 3]
            .into_iter()
            .find_map(|step| (free & Mask::congruent((last + step) % BANKS, BANKS)).first())
    }

    #[inline]
    fn members<'s>(&'s self, alone: &'s [u32; 1]) -> (&'s [u32], Alignment) {
        match self.groups.seat(alone[0]) {
            (0, _) => (alone, Alignment::ANY),
            (group, _) => self.groups.members(group),
        }
    }

    fn take(&mut self, file: File, web: u32, first: u16) {
        let Some(timeline) = &mut self.timelines[file as usize] else { return };
        let alone = [web];
        let webs = match self.groups.seat(web) {
            (0, _) => &alone,
            (group, _) => self.groups.members(group).0,
        };
        for (&web, number) in webs.iter().zip(first..).filter(|&(&web, _)| web != 0) {
            self.registers[web as usize] = number;
            self.used.of_mut(file).insert(number);
            self.groups.segments(web).for_each(|each| timeline.take(each.start, each.end, number));
        }
    }
}
