//! Temps that are to share a register (webs), and webs that are to be neighbours (groups).

use super::lives::Lives;
use super::ranges::Segment;
use crate::allocate::alignment::Alignment;
use crate::allocate::untangle::LONGEST;
use crate::ssa::{Span, Temp};

/// Known by the index of one of its temps.
#[derive(Clone, Copy)]
struct Web {
    parent: u32,
    /// 0 for a web on its own.
    group: u32,
    place: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Group {
    /// A web for each place, or 0.
    webs: Span,
    pub alignment: Alignment,
}

pub(super) struct Groups {
    lives: Lives,
    webs: Vec<Web>,
    groups: Vec<Group>,
    pool: Vec<u32>,
}

impl Groups {
    pub fn new(segments: Vec<Segment>, heads: &[u32]) -> Self {
        let none = Group { webs: Span::default(), alignment: Alignment::ANY };
        let webs =
            (0..heads.len() as u32).map(|parent| Web { parent, group: 0, place: 0 }).collect();
        let (mut groups, pool) =
            (Vec::with_capacity(heads.len() / 4), Vec::with_capacity(heads.len()));
        groups.push(none);
        Self { lives: Lives::new(segments, heads), webs, groups, pool }
    }

    #[inline]
    pub fn web(&mut self, temp: Temp) -> u32 {
        let mut web = temp.index() as u32;
        loop {
            let parent = self.webs[web as usize].parent;
            if parent == web {
                return web;
            }
            let above = self.webs[parent as usize].parent;
            self.webs[web as usize].parent = above;
            web = above;
        }
    }

    /// The web's group, which is 0 if it is alone, and its place there.
    #[inline]
    pub fn seat(&self, web: u32) -> (u32, usize) {
        let Web { group, place, .. } = self.webs[web as usize];
        (group, place.into())
    }

    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    pub fn members(&self, group: u32) -> (&[u32], Alignment) {
        let Group { webs, alignment } = self.groups[group as usize];
        (&self.pool[webs.range()], alignment)
    }

    #[inline]
    pub fn segments(&self, web: u32) -> impl Iterator<Item = Segment> {
        self.lives.segments(web)
    }

    /// Makes the temps of a list neighbours, as far as they can be.
    pub fn line_up(&mut self, list: &[Temp], alignment: Alignment) {
        if list.len() > LONGEST || self.is_lined_up(list, alignment) {
            return;
        }
        let mut group = self.new_group(list.len(), alignment);
        let mut first = 0;
        for (&temp, index) in list.iter().zip(0..).filter(|(temp, _)| !temp.is_undefined()) {
            let web = self.web(temp);
            let place = first + index;
            let is_vacant = self.members(group).0[place as usize] == 0;
            if self.seat(web).0 == 0 && is_vacant {
                self.take_seat(web, group, place as usize);
                continue;
            }
            let (other, own_place) = self.ensure_group(web);
            if let Some((joined, moved)) = self.join_groups(group, other, place - own_place) {
                (group, first) = (joined, first + moved);
            }
        }
    }

    fn is_lined_up(&mut self, list: &[Temp], alignment: Alignment) -> bool {
        let web = self.web(list[0]);
        let (group @ 1.., first) = self.seat(web) else { return false };
        for (index, &temp) in list.iter().enumerate().skip(1) {
            let web = self.web(temp);
            if self.seat(web) != (group, first + index) {
                return false;
            }
        }
        let own = &mut self.groups[group as usize].alignment;
        own.meet(alignment.moved(-(first as i32))).inspect(|&met| *own = met).is_some()
    }

    /// Gives two temps one register, if neither they nor their neighbours are ever live together.
    pub fn unite(&mut self, a: Temp, b: Temp) {
        if a.is_undefined() || b.is_undefined() || a.file() != b.file() {
            return;
        }
        let (a, b) = (self.web(a), self.web(b));
        match (self.seat(a), self.seat(b)) {
            _ if a == b => {}
            ((group_a @ 1.., place_a), (group_b @ 1.., place_b)) => {
                self.join_groups(group_a, group_b, place_a as i32 - place_b as i32);
            }
            _ if self.lives.overlap(a, b) => {}
            (_, (0, _)) => self.absorb(a, b),
            _ => self.absorb(b, a),
        }
    }

    fn new_group(&mut self, len: usize, alignment: Alignment) -> u32 {
        let webs = Span { start: self.pool.len() as u32, len: len as u32 };
        self.pool.resize(self.pool.len() + len, 0);
        self.groups.push(Group { webs, alignment });
        self.groups.len() as u32 - 1
    }

    fn take_seat(&mut self, web: u32, group: u32, place: usize) {
        self.pool[self.groups[group as usize].webs.start as usize + place] = web;
        (self.webs[web as usize].group, self.webs[web as usize].place) = (group, place as u8);
    }

    fn ensure_group(&mut self, web: u32) -> (u32, i32) {
        if self.seat(web).0 == 0 {
            let group = self.new_group(1, Alignment::ANY);
            self.take_seat(web, group, 0);
        }
        let (group, place) = self.seat(web);
        (group, place as i32)
    }

    /// Lays `b` over `a`, starting at its place `shift`. Returns the joint group, and where `a`
    /// starts in it.
    fn join_groups(&mut self, a: u32, b: u32, shift: i32) -> Option<(u32, i32)> {
        let (group_a, group_b) = (self.groups[a as usize], self.groups[b as usize]);
        if a == b {
            return None;
        }
        let alignment = group_a.alignment.meet(group_b.alignment.moved(-shift))?;
        let low = shift.min(0);
        let high = (group_a.webs.len as i32).max(shift + group_b.webs.len as i32);
        let at = |pool: &[u32], group: Group, place: i32| {
            pool[group.webs.range()].get(place as usize).copied().unwrap_or(0)
        };
        let pair =
            |pool: &[u32], place| (at(pool, group_a, place), at(pool, group_b, place - shift));
        let clash = |place| matches!(pair(&self.pool, place), (x @ 1.., y @ 1..) if self.lives.overlap(x, y));
        if high - low > LONGEST as i32 || (low..high).any(clash) {
            return None;
        }
        let joint = match high - low == group_a.webs.len as i32 {
            true => a,
            false => self.new_group((high - low) as usize, alignment),
        };
        self.groups[joint as usize].alignment = alignment.moved(low);
        for place in low..high {
            let (x, y) = pair(&self.pool, place);
            if x != 0 && y != 0 {
                self.absorb(x, y);
            }
            if x | y != 0 {
                self.take_seat(if x != 0 { x } else { y }, joint, (place - low) as usize);
            }
        }
        Some((joint, -low))
    }

    fn absorb(&mut self, a: u32, b: u32) {
        self.lives.merge(a, b);
        self.webs[b as usize].parent = a;
    }
}
