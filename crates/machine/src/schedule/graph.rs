//! The dependence graph of one region.

use wavesmith_isa::Reg;

use crate::code::{Code, Id};
use crate::effects::{Access, Class, Role, class};
use crate::finding::Policy;
use crate::hazards::{Rows, Tracker};
use crate::program::{Accesses, Alias, Marks, Reference};
use crate::timing::Model;

/// The most instructions in a region. Longer stretches are cut, which keeps scheduling linear.
pub(super) const MAX_NODES: usize = 256;

/// `to` may issue `latency` slots after `from`, which comes earlier in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Edge {
    pub from: u8,
    pub to: u8,
    pub latency: u16,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Node {
    pub id: Id,
    /// The slot before which instructions of earlier regions do not let it issue.
    pub earliest: u32,
    pub latency: u16,
    /// How long it holds the matrix unit.
    pub matrix_slots: u16,
    /// The next node has to follow at once.
    pub tied: bool,
    /// For one that may be half of a VOPD, whether its result is in an odd register.
    pub parity: Option<bool>,
}

#[derive(Clone, Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// The first node has to stay first, or the last node last.
    pub keeps_first: bool,
    pub keeps_last: bool,
}

/// Stands for the address that `s_getpc_b64` gave. No real register has this number.
const PROGRAM_COUNTER: Access = Access { start: 201, end: 202, role: Role::empty() };
/// An access is compared with at most this many earlier ones, and then orders them all.
const MEMORY_WINDOW: usize = 24;

const GLOBAL: u8 = 1;
const LDS: u8 = 2;
const SCRATCH: u8 = 4;
const EVERYWHERE: u8 = GLOBAL | LDS | SCRATCH;

#[derive(Clone, Copy)]
struct MemoryUse {
    node: u8,
    spaces: u8,
    alias: Alias,
    writes: bool,
    is_fence: bool,
}

impl MemoryUse {
    fn conflicts(&self, other: &MemoryUse) -> bool {
        self.is_fence
            || other.is_fence
            || (self.writes || other.writes)
                && self.spaces & other.spaces != 0
                && self.alias.overlaps(other.alias)
    }
}

/// An instruction that has been given to the builder, by its position from 1.
#[derive(Clone, Copy, Default)]
struct Seen {
    id: Id,
    latency: u16,
    /// The slot in which it issues, once its region is scheduled.
    issued: u32,
    /// The latest edge from it, as an index into the graph's edges.
    edge: u32,
    /// The hazards that it may open.
    opens: Rows,
}

/// Builds the graphs of a program's regions, in layout order.
pub(super) struct Builder {
    pub model: Model,
    hazards: Tracker,
    /// The hazards that the newest node may run into.
    meets: Rows,
    seen: Vec<Seen>,
    /// The position of the region's first instruction.
    base: u32,
    /// For each register, the position of its latest writer and the head of its list of readers.
    registers: [(u32, u32); Reg::LIMIT],
    /// A reader's position, and the next entry of its list.
    readers: Vec<(u32, u32)>,
    memory: Vec<MemoryUse>,
}

impl Builder {
    pub(super) fn new(code: &Code, policy: &Policy) -> Builder {
        let mut seen = Vec::with_capacity(code.layout.order.len() + 1);
        seen.push(Seen::default());
        let mut readers = Vec::with_capacity(code.layout.order.len() * 3);
        readers.push((0, 0));
        Builder {
            model: Model::of(code.target),
            hazards: Tracker::new(code, policy, false),
            meets: 0,
            seen,
            base: 1,
            registers: [(0, 0); Reg::LIMIT],
            readers,
            memory: Vec::with_capacity(MEMORY_WINDOW),
        }
    }

    pub(super) fn build(&mut self, code: &Code, ids: &[Id], graph: &mut Graph) {
        graph.nodes.clear();
        graph.edges.clear();
        graph.nodes.reserve(ids.len());
        graph.edges.reserve(4 * ids.len());
        self.memory.clear();
        self.base = self.seen.len() as u32;
        for &id in ids {
            self.add(code, id, graph);
        }
    }

    /// Tells later regions when a node of the present one issues.
    #[inline]
    pub(super) fn set_issued(&mut self, node: usize, slot: u32) {
        self.seen[self.base as usize + node].issued = slot;
    }

    #[inline]
    fn add(&mut self, code: &Code, id: Id, graph: &mut Graph) {
        let (class, latency) = (code.class(id), self.model.latency(code, id));
        let is_matrix = class.intersects(Class::MATRIX);
        let matrix_slots = if is_matrix { self.model.matrix_slots(code, id) } else { 0 };
        graph.nodes.push(Node { id, latency, matrix_slots, ..Node::default() });
        let (opens, meets) = self.hazards.spaced_rows(code, id);
        self.meets = meets;
        self.seen.push(Seen { id, latency, issued: 0, edge: u32::MAX, opens });
        let accesses = code.accesses(id);
        for access in accesses.iter().filter(|access| access.reads()) {
            self.read(code, *access, graph);
        }
        for access in accesses.iter().filter(|access| access.writes()) {
            self.write(code, *access, graph);
        }
        if class.contains(Class::SALU) {
            if class.contains(Class::GET_PC) {
                self.write(code, PROGRAM_COUNTER, graph);
            } else if code.instruction(id).reference != Reference::None {
                self.read(code, PROGRAM_COUNTER, graph);
            }
        }
        if class.intersects(class!(MEMORY | EXPORT | LDS_PARAM | WAIT)) {
            self.order_memory(code, id, graph);
        }
    }

    #[inline]
    fn read(&mut self, code: &Code, access: Access, graph: &mut Graph) {
        let position = self.seen.len() as u32 - 1;
        let (mut last_writer, mut shared) = (0, (u32::MAX, 0));
        for unit in access.units() {
            let (writer, readers) = self.registers[unit];
            if writer != last_writer {
                last_writer = writer;
                self.depend(code, writer, self.seen[writer as usize].latency, graph);
            }
            // The registers of a tuple mostly have the same readers, and then share one list.
            if readers != shared.0 {
                shared = (readers, self.readers.len() as u32);
                self.readers.push((position, readers));
            }
            self.registers[unit].1 = shared.1;
        }
    }

    #[inline]
    fn write(&mut self, code: &Code, access: Access, graph: &mut Graph) {
        let position = self.seen.len() as u32 - 1;
        let mut previous = (0, 0);
        for unit in access.units() {
            let current = std::mem::replace(&mut self.registers[unit], (position, 0));
            if std::mem::replace(&mut previous, current) == current {
                continue;
            }
            let (writer, mut reader) = (current.0, self.readers[current.1 as usize]);
            if writer != 0 {
                // Only a load's result has to be waited for before it can be overwritten.
                let Seen { id, latency, .. } = self.seen[writer as usize];
                self.depend(
                    code,
                    writer,
                    if code.is(id, Class::MEMORY) { latency } else { 1 },
                    graph,
                );
            }
            while reader.0 >= self.base {
                self.depend(code, reader.0, 0, graph);
                reader = self.readers[reader.1 as usize];
            }
        }
    }

    /// Makes the newest node follow the instruction at `position`.
    #[inline(always)]
    fn depend(&mut self, code: &Code, position: u32, latency: u16, graph: &mut Graph) {
        let to = graph.nodes.len() - 1;
        if position == 0 || position == self.base + to as u32 {
            return;
        }
        let (seen, node) = (&mut self.seen[position as usize], &mut graph.nodes[to]);
        if position >= self.base
            && let Some(edge) = graph.edges.get_mut(seen.edge as usize)
            && usize::from(edge.to) == to
        {
            edge.latency = edge.latency.max(latency);
            return;
        }
        let rows = seen.opens & self.meets;
        let latency =
            match if rows == 0 { 0 } else { self.hazards.gap(code, seen.id, node.id, rows) } {
                0 => latency,
                states => latency.max(u16::from(states) + 1),
            };
        if position < self.base {
            node.earliest = node.earliest.max(seen.issued + u32::from(latency));
        } else {
            seen.edge = graph.edges.len() as u32;
            graph.edges.push(Edge { from: (position - self.base) as u8, to: to as u8, latency });
        }
    }

    fn order_memory(&mut self, code: &Code, id: Id, graph: &mut Graph) {
        let Some(mut own) = memory_use(code, id, (graph.nodes.len() - 1) as u8) else { return };
        own.is_fence |= self.memory.len() >= MEMORY_WINDOW;
        for at in 0..self.memory.len() {
            let earlier = self.memory[at];
            if earlier.conflicts(&own) {
                let node = graph.nodes[usize::from(earlier.node)];
                let latency = if awaits(code, id, node.id) { node.latency } else { 0 };
                self.depend(code, self.base + u32::from(earlier.node), latency, graph);
            }
        }
        if own.is_fence {
            self.memory.clear();
        }
        self.memory.push(own);
    }
}

/// Whether `wait` is one that lasts until `access` has finished.
fn awaits(code: &Code, wait: Id, access: Id) -> bool {
    let instruction = code.instruction(wait);
    if !instruction.marks.contains(Marks::SOFT) {
        return false;
    }
    let kinds = match code.class(access) {
        class if class.contains(Class::DS) => Accesses::LDS,
        class if class.contains(Class::SMEM) => Accesses::SCALAR,
        class if class.contains(Class::VMEM | Class::WRITES_VECTOR) => Accesses::LOADS,
        class if class.contains(Class::VMEM) => Accesses::STORES,
        _ => Accesses::empty(),
    };
    Accesses::from_bits_truncate(instruction.inst.imm).intersects(kinds)
}

fn memory_use(code: &Code, id: Id, node: u8) -> Option<MemoryUse> {
    let (class, instruction) = (code.class(id), code.instruction(id));
    let is_access = class.intersects(Class::LOAD | Class::STORE);
    if class.contains(Class::DS) && !is_access && !instruction.marks.contains(Marks::ORDERED) {
        // A shuffle between lanes.
        return None;
    }
    let spaces = match () {
        () if class.intersects(Class::FLAT | Class::LDS_DMA) => EVERYWHERE,
        () if class.contains(Class::DS) => LDS,
        () if class.contains(Class::SCRATCH) => SCRATCH,
        // A buffer descriptor can point at scratch memory.
        () if class.contains(Class::BUFFER) => GLOBAL | SCRATCH,
        () => GLOBAL,
    };
    let is_fence = !is_access
        || class.intersects(class!(CACHE_CONTROL | EXPORT | LDS_PARAM | LDS_DMA))
        || instruction.marks.contains(Marks::ORDERED);
    let writes = class.contains(Class::STORE);
    Some(MemoryUse { node, spaces, alias: instruction.alias, writes, is_fence })
}
