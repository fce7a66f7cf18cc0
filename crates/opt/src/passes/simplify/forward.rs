//! Follows memory through the walk, to reuse what was stored or loaded and to drop needless stores.
//!
//! Each space has a chain of versions. A store adds a link that a load can look past if the two
//! cannot overlap; anything else that writes, and any join of different versions, starts a new chain.

use super::{Reach, Simplifier};
use crate::analysis::memory::{ALL_SPACES, Space, WRITABLE_SPACES, is_ordinary, may_alias, space_of, written_spaces};
use crate::analysis::parts::{constant_path, variable_around};
use rustc_hash::FxHashMap;
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Chain, Changes, Context, Effects, Id};

/// How many stores a load looks past.
const MOST_STORES: usize = 24;

#[derive(Clone, Copy, Default)]
struct Version {
    /// The store that made it, or none where a chain starts.
    store: Id,
    previous: u32,
}

#[derive(Default)]
pub(super) struct Memory {
    versions: Vec<Version>,
    current: [u32; WRITABLE_SPACES],
    /// Stores up to this version may have been read.
    read: [u32; WRITABLE_SPACES],
    at_exit: Vec<[u32; WRITABLE_SPACES]>,
    /// How many of the blocks up to and including each one write each space.
    writers: Vec<[u32; WRITABLE_SPACES]>,
    /// An instruction that reads, by the hash of its content and the version that it saw.
    readers: FxHashMap<(u64, u32), Id>,
}

fn spaces(bits: u8) -> impl Iterator<Item = usize> {
    (0..WRITABLE_SPACES).filter(move |space| bits >> space & 1 == 1)
}

/// Under robust access, a store past the end of a bound buffer is dropped, and a load from there gives 0.
fn may_drop_stores(ctx: &Context, space: Space, pointer: Id) -> bool {
    space == Space::Buffer
        && matches!(ctx.class_of(pointer), StorageClass::StorageBuffer | StorageClass::Uniform)
        && variable_around(ctx, pointer).is_none()
}

impl Memory {
    pub fn new(blocks: usize) -> Memory {
        let (versions, writers) = (Vec::with_capacity(4 * blocks), Vec::with_capacity(blocks));
        Memory { versions, writers, at_exit: vec![Default::default(); blocks], ..Memory::default() }
    }

    /// Records which spaces the next block writes.
    pub fn add_block(&mut self, written: u8) {
        let mut counts = self.writers.last().copied().unwrap_or_default();
        spaces(written).for_each(|space| counts[space] += 1);
        self.writers.push(counts);
    }

    fn add_version(&mut self, space: usize, store: Id) {
        self.versions.push(Version { store, previous: self.current[space] });
        self.current[space] = self.versions.len() as u32 - 1;
    }

    fn clobber(&mut self, written: u8) {
        spaces(written).for_each(|space| self.add_version(space, Id::NONE));
    }
}

impl Simplifier<'_> {
    /// Works out the versions at the start of the block, from those of the live earlier blocks.
    pub(super) fn enter_memory(&mut self, sources: &[usize]) {
        let (memory, cfg, block) = (&mut self.memory, &self.flow.cfg, self.block);
        let mut changed = ALL_SPACES;
        if let (Some(&first), Reach::Function) = (sources.first(), self.jobs.forwarding) {
            memory.current = memory.at_exit[first];
            let is_loop = cfg.predecessors(block).last().is_some_and(|&from| from >= block);
            let last = cfg.continue_target(block).and(cfg.merge(block)).unwrap_or(cfg.blocks().len()) - 1;
            let may_wait = is_loop && self.facts.coherent_workgroups;
            let changes = |&space: &usize| {
                (may_wait && space == Space::Workgroup as usize)
                    || sources.iter().any(|&from| memory.at_exit[from][space] != memory.current[space])
                    || (is_loop && memory.writers[last.max(block)][space] != memory.writers[block - 1][space])
            };
            changed = (0..WRITABLE_SPACES).filter(changes).fold(0, |bits, space| bits | 1 << space);
        }
        memory.clobber(if self.dominators.is_reducible() { changed } else { ALL_SPACES });
        memory.read = memory.current;
    }

    pub(super) fn leave_memory(&mut self) {
        self.memory.at_exit[self.block] = self.memory.current;
    }

    /// The space of a load or store that may be reasoned about.
    fn tracked_space(&self, access: Id) -> Option<Space> {
        let space = space_of(self.ctx, &self.facts, self.ctx.pointer(access));
        let wanted = match self.jobs.forwarding {
            Reach::Function => space != Space::Unknown,
            Reach::Block => space == Space::Local,
            Reach::Nowhere => space == Space::ReadOnly,
        };
        (wanted && is_ordinary(self.ctx, access)).then_some(space)
    }

    /// The newest version that may have changed what a pointer refers to.
    fn last_change(&self, space: Space, pointer: Id) -> u32 {
        let mut version = self.memory.current[space as usize];
        for _ in 0..MOST_STORES {
            let Version { store, previous } = self.memory.versions[version as usize];
            if store.is_none() || may_alias(self.ctx, &self.facts, space, pointer, self.ctx.pointer(store)) {
                break;
            }
            version = previous;
        }
        version
    }

    /// What the store that made a version put behind this very pointer.
    fn last_stored(&self, pointer: Id, version: u32) -> Option<Id> {
        let store = self.memory.versions[version as usize].store;
        (store.is_some() && self.ctx.pointer(store) == pointer).then(|| self.ctx.stored(store))
    }

    /// What was loaded through this very pointer at a version.
    fn last_loaded(&self, pointer: Id, version: u32) -> Option<Id> {
        let load = *self.memory.readers.get(&(pointer.index() as u64, version))?;
        (self.ctx.op(load) == Op::Load && self.ctx.pointer(load) == pointer && self.is_available(load)).then_some(load)
    }

    /// Follows an instruction that is neither pure nor a store, and returns an earlier value that equals it.
    pub(super) fn visit_effect(&mut self, inst: Id, effects: Effects) -> Option<Id> {
        let op = self.ctx.op(inst);
        if op == Op::Load
            && let Some(space) = self.tracked_space(inst)
        {
            return if space == Space::ReadOnly { self.number(inst) } else { self.visit_load(inst, space) };
        }
        if effects.has(Effects::READS) {
            let read = if op == Op::Load && is_ordinary(self.ctx, inst) {
                space_of(self.ctx, &self.facts, self.ctx.arg(inst, 0)).bits()
            } else {
                ALL_SPACES
            };
            spaces(read).for_each(|space| self.memory.read[space] = self.memory.current[space]);
        }
        if effects.has(Effects::WRITES) && !op.is_terminator() {
            self.memory.clobber(written_spaces(self.ctx, &self.facts, inst));
        }
        // Within a block, the same invocations take part until one is demoted, which writes everything.
        let space = match (effects, op) {
            (Effects::NEIGHBOURS, _) => Space::Other,
            (Effects::READS, Op::ImageRead) if self.ctx.arg_count(inst) == 2 => Space::Buffer,
            _ => return None,
        };
        let is_shared = space == Space::Buffer && !is_ordinary(self.ctx, inst);
        if self.jobs.forwarding != Reach::Function || is_shared {
            return None;
        }
        let key = (self.ctx.content_hash(inst), self.memory.current[space as usize]);
        let earlier = self.memory.readers.get(&key).copied().filter(|&earlier| {
            self.ctx.same_content(earlier, inst) && self.ctx.parent(earlier) == self.ctx.parent(inst)
        });
        let earlier = earlier.filter(|&earlier| self.ctx.merge_decorations(earlier, inst));
        self.memory.readers.insert(key, earlier.unwrap_or(inst));
        earlier
    }

    fn visit_load(&mut self, load: Id, space: Space) -> Option<Id> {
        let pointer = self.ctx.pointer(load);
        let version = self.last_change(space, pointer);
        let held = self
            .last_stored(pointer, version)
            .filter(|_| !may_drop_stores(self.ctx, space, pointer))
            .or_else(|| self.last_loaded(pointer, version))
            .or_else(|| self.part_of_stored(load, version))
            .filter(|&value| self.ctx.ty(value) == self.ctx.ty(load) && self.ctx.allows(value, Changes::REUSE));
        let held = held.filter(|&value| self.ctx.op(value) != Op::Load || self.ctx.merge_decorations(value, load));
        if held.is_none() {
            self.memory.readers.insert((pointer.index() as u64, version), load);
            self.memory.read[space as usize] = self.memory.read[space as usize].max(version);
        }
        held
    }

    /// Takes what a load reads out of the value that was stored to the whole variable.
    fn part_of_stored(&mut self, load: Id, version: u32) -> Option<Id> {
        let (ctx, store) = (&*self.ctx, self.memory.versions[version as usize].store);
        let (chain, whole) = (ctx.arg(load, 0), ctx.arg(store, 1));
        let space = space_of(ctx, &self.facts, chain);
        (self.jobs.algebra
            && space == Space::Local
            && ctx.chain(chain).is_some_and(Chain::is_plain)
            && ctx.arg(chain, 0) == ctx.arg(store, 0)
            && self.facts.may_take_apart(ctx, ctx.ty(whole)))
        .then_some(())?;
        let path = constant_path(ctx, chain)
            .filter(|path| !path.is_empty() && ctx.ty(whole) == ctx.pointee(ctx.ty(ctx.arg(chain, 0))))?;
        Some(self.add(Op::CompositeExtract, ctx.ty(load), &[whole], &path))
    }

    /// Follows a store, and returns whether it changes nothing. It may make an earlier store dead.
    pub(super) fn is_needless_store(&mut self, store: Id) -> bool {
        let (pointer, value) = (self.ctx.pointer(store), self.ctx.stored(store));
        if self.jobs.algebra && self.ctx.op(value) == Op::Undef && is_ordinary(self.ctx, store) {
            return true;
        }
        let Some(space) = self.tracked_space(store).filter(|&space| space != Space::ReadOnly) else {
            self.memory.clobber(written_spaces(self.ctx, &self.facts, store));
            return false;
        };
        let version = self.last_change(space, pointer);
        if self.last_stored(pointer, version).or_else(|| self.last_loaded(pointer, version)) == Some(value) {
            return true;
        }
        let earlier = self.memory.versions[version as usize].store;
        let is_unread = version > self.memory.read[space as usize] && earlier.is_some();
        if is_unread
            && self.ctx.pointer(earlier) == pointer
            && self.ctx.ty(self.ctx.stored(earlier)) == self.ctx.ty(value)
        {
            self.ctx.remove(earlier);
            self.left_stale = true;
        }
        self.memory.add_version(space as usize, store);
        false
    }
}
