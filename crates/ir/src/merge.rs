//! Keeps one of each declaration that a module repeats.

use crate::{Context, Id, Operand, Raw, RawFlow, Section, Table};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::Op;

impl Context {
    fn present(&self, section: Section) -> Vec<Id> {
        self.section(section).iter().copied().filter(|&id| !self.is_removed(id)).collect()
    }

    /// Keeps the first of the equal instructions in sections whose instructions have no type.
    pub fn merge_sections(&mut self, sections: &[Section]) {
        let mut seen: FxHashMap<(Op, Vec<u32>), Id> = FxHashMap::default();
        for &section in sections {
            let list = self.present(section);
            for (at, &id) in list.iter().enumerate() {
                if !is_in_pieces(self, &list, at) {
                    self.settle_args(id);
                    let first = *seen.entry((self.op(id), self.words(id).into())).or_insert(id);
                    if first != id {
                        self.alias(id, first);
                    }
                }
            }
        }
    }

    /// Keeps the first of the equal globals that `is_mergeable` accepts. Decorations count, and names do not.
    pub fn merge_globals(&mut self, is_mergeable: impl Fn(&Context, Id) -> bool) {
        self.merge_globals_by(is_mergeable, &Table::default());
    }

    /// [`Context::merge_globals`], where those with different `marks` stay apart too.
    pub fn merge_globals_by(&mut self, is_mergeable: impl Fn(&Context, Id) -> bool, marks: &Table<u32>) {
        let globals = self.present(Section::Globals);
        let code = self.functions().into_iter().flat_map(|function| self.function_insts(function));
        let copies: Vec<Id> = code.filter(|&inst| self.op(inst) == Op::CopyLogical).collect();
        // Arrays match logically only if they name the same length.
        let mut lengths = FxHashMap::default();
        for &array in globals.iter().filter(|_| !copies.is_empty()) {
            if let Some(length) =
                (self.op(array) == Op::TypeArray).then(|| self.int_value(self.arg(array, 1))).flatten()
            {
                self.set_arg(array, 1, *lengths.entry(length).or_insert(self.arg(array, 1)));
            }
        }
        let is_whole = |&(at, &id): &(usize, &Id)| is_mergeable(self, id) && !is_in_pieces(self, &globals, at);
        let candidates: Vec<Id> = globals.iter().enumerate().filter(is_whole).map(|(_, &id)| id).collect();
        let has_cycles = globals.iter().any(|&id| self.op(id) == Op::TypeForwardPointer);
        let firsts = first_equals(self, &candidates, marks, has_cycles);
        for &id in candidates.iter().filter(|id| firsts[id.index()] != **id) {
            self.alias(id, firsts[id.index()]);
        }
        // A pointer is announced once, and only before it is declared.
        let mut known = FxHashSet::default();
        self.retain_section(Section::Globals, |ctx, id| match ctx.op(id) {
            Op::TypeForwardPointer => known.insert(ctx.arg(id, 0)),
            Op::TypePointer | Op::TypeUntypedPointerKHR if has_cycles => {
                known.insert(id);
                true
            }
            _ => true,
        });
        self.inherit_names();
        // A logical copy must change the type.
        for copy in copies {
            if self.resolve(self.ty(copy)) == self.resolve(self.ty(self.arg(copy, 0))) {
                self.set_op(copy, Op::CopyObject);
            }
        }
    }

    /// What stands for several declarations takes the names of the first that has any.
    pub fn inherit_names(&mut self) {
        let names = self.present(Section::Names);
        let ctx = self;
        let mut donors: FxHashMap<Id, Id> = FxHashMap::default();
        let (own, orphans): (Vec<Id>, Vec<Id>) =
            names.iter().partition(|&&name| !ctx.is_removed(ctx.name_target(name)));
        if orphans.is_empty() {
            return;
        }
        donors.extend(own.iter().map(|&name| (ctx.name_target(name), ctx.name_target(name))));
        for name in orphans {
            let (old, new) = (ctx.name_target(name), ctx.arg(name, 0));
            if *donors.entry(new).or_insert(old) == old { ctx.set_arg(name, 0, new) } else { ctx.remove(name) }
        }
    }
}

/// Whether the instruction at `at` continues another, or is continued.
fn is_in_pieces(ctx: &Context, list: &[Id], at: usize) -> bool {
    list[at..].iter().take(2).any(|&id| {
        matches!(
            ctx.op(id),
            Op::SourceContinued
                | Op::TypeStructContinuedINTEL
                | Op::ConstantCompositeContinuedINTEL
                | Op::SpecConstantCompositeContinuedINTEL
        )
    })
}

/// By index, the first of `candidates` that each id equals, decorations included; or else the id itself.
fn first_equals(ctx: &Context, candidates: &[Id], marks: &Table<u32>, has_cycles: bool) -> Vec<Id> {
    let own_numbers = || (0..ctx.id_count() as u32).collect();
    // Without cycles, each candidate comes after what it uses, and one pass sorts them all.
    let mut classes: Vec<u32> =
        if has_cycles { classes_with_cycles(ctx, candidates, marks, own_numbers()) } else { own_numbers() };
    let mut firsts: Vec<Id> = (0..ctx.id_count()).map(Id::from_index).collect();
    let mut seen = FxHashMap::<Vec<u32>, Id>::default();
    for &id in candidates {
        let key = if has_cycles { vec![classes[id.index()]] } else { describe(ctx, id, marks, &classes) };
        firsts[id.index()] = *seen.entry(key).or_insert(id);
        if !has_cycles {
            classes[id.index()] = firsts[id.index()].0;
        }
    }
    firsts
}

/// All candidates start out in one class. Those whose descriptions differ part, and only the users of
/// one that gets a new class are described again, so a long cycle costs its length.
fn classes_with_cycles(ctx: &Context, candidates: &[Id], marks: &Table<u32>, mut classes: Vec<u32>) -> Vec<u32> {
    let first_class = classes.len();
    let mut users = FxHashMap::<Id, Vec<Id>>::default();
    for &id in candidates {
        classes[id.index()] = first_class as u32;
        let used = ctx.args(id).chain(ctx.decoration_args(id)).chain([ctx.ty(id)]);
        used.for_each(|used| users.entry(used).or_default().push(id));
    }
    let (mut sizes, mut stale) = (vec![candidates.len()], candidates.to_vec());
    while !stale.is_empty() {
        let mut described: Vec<_> =
            stale.drain(..).map(|id| (classes[id.index()], describe(ctx, id, marks, &classes), id)).collect();
        described.sort_unstable();
        for same_class in described.chunk_by(|a, b| a.0 == b.0) {
            let old = same_class[0].0 as usize - first_class;
            let mut groups: Vec<_> = same_class.chunk_by(|a, b| a.1 == b.1).collect();
            // The members that were not described again keep the class, or else the largest group does.
            if same_class.len() == sizes[old] {
                groups.sort_by_key(|group| group.len());
                groups.pop();
            }
            for group in groups {
                for (.., id) in group {
                    classes[id.index()] = (first_class + sizes.len()) as u32;
                    stale.extend(users.get(id).into_iter().flatten());
                }
                sizes[old] -= group.len();
                sizes.push(group.len());
            }
        }
        stale.sort_unstable();
        stale.dedup();
    }
    classes
}

fn describe(ctx: &Context, id: Id, marks: &Table<u32>, classes: &[u32]) -> Vec<u32> {
    let word = |operand: Operand| match operand {
        Operand::Id(id) => classes[id.index()],
        Operand::Literal(word) => word,
    };
    let mut key = vec![ctx.op(id).0.into(), marks.get(id), word(Operand::Id(ctx.ty(id))), ctx.arg_count(id) as u32];
    match (ctx.op(id) == Op::TypeArray).then(|| ctx.int_value(ctx.arg(id, 1))).flatten() {
        // Compilers differ in the type that they give a length.
        Some(length) => key.extend([word(Operand::Id(ctx.arg(id, 0))), u32::MAX, length as u32, (length >> 32) as u32]),
        None => key.extend(ctx.operands(id).map(word)),
    }
    if ctx.is_decorated(id) {
        let rows = ctx.decorations(id).map(|found| {
            let params = ctx.operands(found.source).skip(ctx.arg_count(found.source) - found.params.len());
            let head = [found.member.unwrap_or(u32::MAX), found.kind.0, found.params.len() as u32];
            head.into_iter().chain(params.map(word)).collect()
        });
        let mut rows: Vec<Vec<u32>> = rows.collect();
        rows.sort_unstable();
        rows.dedup();
        key.extend(rows.into_iter().flatten());
    }
    key
}
