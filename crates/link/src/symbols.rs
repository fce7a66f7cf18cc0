//! Resolves imports against exports.

use crate::{Job, Problem, spelling};
use rustc_hash::FxHashMap;
use spirel_binary::string_bytes;
use spirel_grammar::{Capability, Decoration, LinkageType, Op};
use spirel_ir::{Builder, CallGraph, Context, Id, Raw, Section, Table};

/// A symbol that is only imported.
pub(crate) struct Unresolved {
    /// The import that stands for the others.
    symbol: Id,
    imports: Vec<Id>,
}

/// Suggesting a name costs a pass over the exports, so only the first few errors do.
const MOST_SUGGESTIONS: usize = 20;

pub(crate) fn linked(ctx: &Context) -> Vec<Id> {
    let all = [Section::Globals, Section::Code].into_iter().flat_map(|section| ctx.section(section));
    all.copied().filter(|&id| !ctx.is_removed(id) && ctx.linkage(id).is_some()).collect()
}

fn symbol_name(ctx: &Context, id: Id) -> &[u8] {
    string_bytes(ctx.decoration(id, Decoration::LinkageAttributes).unwrap_or_default())
}

/// A function's result and parameter types.
fn signature(ctx: &Context, function: Id) -> Vec<Id> {
    ctx.args(ctx.arg(function, 1)).collect()
}

fn same_type(ctx: &Context, a: Id, b: Id) -> bool {
    match (ctx.op(a), ctx.op(b)) {
        (Op::Function, Op::Function) => ctx.arg(a, 1) == ctx.arg(b, 1),
        (Op::Function, _) | (_, Op::Function) => false,
        _ => ctx.resolve(ctx.ty(a)) == ctx.resolve(ctx.ty(b)),
    }
}

/// Whether bitcasts of pointers turn a call of one function into a call of the other.
fn is_castable(ctx: &Context, a: Id, b: Id) -> bool {
    let fits = |(a, b): (&Id, &Id)| {
        a == b || (ctx.is_pointer_type(*a) && ctx.is_pointer_type(*b) && ctx.storage_class(*a) == ctx.storage_class(*b))
    };
    [a, b].map(|id| ctx.op(id)) == [Op::Function; 2] && {
        let (ours, theirs) = (signature(ctx, a), signature(ctx, b));
        !ours.is_empty() && ours.len() == theirs.len() && ours.iter().zip(&theirs).all(fits)
    }
}

/// Drops the `Linkage` capability once nothing is imported or exported, which may be only after
/// optimization. A module with no entry point keeps it, since it is only valid as a library.
pub fn drop_spare_linkage(ctx: &mut Context) {
    if !ctx.section(Section::EntryPoints).is_empty() && linked(ctx).is_empty() {
        let is_linkage =
            |ctx: &Context, id| ctx.op(id) == Op::Capability && ctx.literal(id, 0) == Capability::Linkage.0;
        ctx.retain_section(Section::Capabilities, |ctx, id| !is_linkage(ctx, id));
    }
}

impl Job<'_> {
    /// Makes each symbol one instruction. Returns the sets of functions that are variants of one
    /// another instead, each with the first input's at its head.
    pub(crate) fn resolve_symbols(&mut self) -> Vec<Vec<Id>> {
        let (mut groups, mut numbers) = (Vec::<Vec<Id>>::new(), FxHashMap::default());
        for id in linked(&self.ctx) {
            let number = *numbers.entry(symbol_name(&self.ctx, id)).or_insert(groups.len());
            groups.resize_with(groups.len().max(number + 1), Vec::new);
            groups[number].push(id);
        }
        let (mut variants, mut casts, mut moves_variable) = (Vec::new(), FxHashMap::default(), false);
        for mut group in groups {
            // The strongest definition comes first, and among equals the earliest.
            group.sort_by_key(|&id| match self.ctx.linkage(id) {
                Some(LinkageType::Import) => 2,
                Some(LinkageType::WeakAMD) => 1,
                _ => 0,
            });
            let (chosen, mut own_variants) = (group[0], Vec::new());
            if self.ctx.linkage(chosen) == Some(LinkageType::Import) {
                self.unresolved.push(Unresolved { symbol: chosen, imports: group.clone() });
            }
            for &other in &group[1..] {
                let is_variant = self.is_variant(chosen, other);
                if !is_variant && !self.gives_way(other, chosen) {
                    let symbol = spelling::name(symbol_name(&self.ctx, chosen));
                    self.problems
                        .push(Problem::Duplicate { symbol, files: [chosen, other].map(|id| self.file_of(id)) });
                } else if !same_type(&self.ctx, chosen, other) {
                    let castable = !is_variant && is_castable(&self.ctx, chosen, other);
                    if castable && self.options.allow_pointer_mismatch {
                        casts.insert(other, chosen);
                    } else {
                        self.mismatch([chosen, other], castable);
                    }
                } else if is_variant {
                    own_variants.push(other);
                } else {
                    moves_variable |= self.ctx.op(other) != Op::Function && other < chosen;
                    self.ctx.replace(other, chosen);
                }
            }
            variants.extend((!own_variants.is_empty()).then(|| [vec![chosen], own_variants].concat()));
        }
        self.cast_calls(&casts);
        self.ctx.inherit_names();
        // An initializer may now point to a variable of a later input.
        if moves_variable {
            self.ctx.sort_globals();
        }
        variants
    }

    fn is_variant(&self, chosen: Id, other: Id) -> bool {
        let is_export = |id| self.ctx.op(id) == Op::Function && self.ctx.linkage(id) == Some(LinkageType::Export);
        self.options.variants.is_some()
            && is_export(chosen)
            && is_export(other)
            && self.origin(chosen) != self.origin(other)
    }

    fn gives_way(&self, other: Id, chosen: Id) -> bool {
        match self.ctx.linkage(other) {
            Some(LinkageType::LinkOnceODR) => self.ctx.linkage(chosen) == Some(LinkageType::LinkOnceODR),
            linkage => linkage != Some(LinkageType::Export),
        }
    }

    fn mismatch(&mut self, pair: [Id; 2], castable: bool) {
        let symbol = spelling::name(symbol_name(&self.ctx, pair[0]));
        let types = pair.map(|id| (self.file_of(id), spelling::symbol_type(&self.ctx, id)));
        self.problems.push(Problem::Mismatch { symbol, types, castable });
    }

    /// Replaces each key of `casts` by its value, a function whose pointers have other pointees.
    fn cast_calls(&mut self, casts: &FxHashMap<Id, Id>) {
        if casts.is_empty() {
            return;
        }
        for function in self.ctx.functions() {
            self.ctx.rebuild_function(function, |builder, inst| {
                let callee = if builder.op(inst) == Op::FunctionCall { builder.arg(inst, 0) } else { Id::NONE };
                if let Some(&callee) = casts.get(&callee) {
                    cast_call(builder, inst, callee);
                }
            });
        }
        casts.iter().for_each(|(&old, &new)| self.ctx.replace(old, new));
    }

    /// Drops the linkage that the output does not keep, and reports what is still missing.
    pub(crate) fn finish_linkage(&mut self) {
        let exports: Vec<Id> = linked(&self.ctx).into_iter().filter(|&id| self.ctx.is_exported(id)).collect();
        let mut unresolved = std::mem::take(&mut self.unresolved);
        unresolved.retain(|_| !self.options.allow_partial_linkage);
        // The implementation defines the built-ins, which OpenCL compilers mark as imports.
        let built_ins: Vec<Id> = unresolved
            .extract_if(.., |missing| self.ctx.has_decoration(missing.symbol, Decoration::BuiltIn))
            .map(|built_in| built_in.symbol)
            .collect();
        let name_of = |&id: &Id| spelling::name(symbol_name(&self.ctx, id));
        let names: Vec<String> = exports.iter().filter(|_| !unresolved.is_empty()).map(name_of).collect();
        for &id in exports.iter().chain(&built_ins).filter(|_| !self.options.create_library) {
            self.ctx.retain_decorations(id, |found| found.kind != Decoration::LinkageAttributes);
        }
        self.report_unresolved(&unresolved, &names);

        drop_unused_groups(&mut self.ctx);
        drop_spare_linkage(&mut self.ctx);
        let is_declaration = |&id: &Id| self.ctx.op(id) == Op::Function && self.ctx.blocks(id).is_empty();
        let (declarations, rest): (Vec<Id>, Vec<Id>) =
            self.present(Section::Code).into_iter().partition(is_declaration);
        *self.ctx.section_mut(Section::Code) = [declarations, rest].concat();
    }

    fn report_unresolved(&mut self, unresolved: &[Unresolved], exports: &[String]) {
        if unresolved.is_empty() {
            return;
        }
        let calls = CallGraph::new(&self.ctx);
        for Unresolved { symbol, imports } in unresolved {
            let unreachable = self.ctx.op(*symbol) == Op::Function && !calls.contains(*symbol);
            if unreachable && self.options.ignore_unreachable_imports {
                continue;
            }
            let symbol = spelling::name(symbol_name(&self.ctx, *symbol));
            let candidates = exports.iter().filter(|_| self.problems.len() < MOST_SUGGESTIONS && !unreachable);
            let similar = spirel_text::nearest_name(&symbol, candidates.map(String::as_str)).map(String::from);
            let mut files: Vec<String> = imports.iter().map(|&id| self.file_of(id)).collect();
            files.dedup();
            self.problems.push(Problem::Unresolved { symbol, files, similar, unreachable });
        }
    }
}

/// A group that gave a symbol its linkage would still need the capability.
fn drop_unused_groups(ctx: &mut Context) {
    let mut is_used = Table::<bool>::default();
    if !ctx.section(Section::Groups).is_empty() {
        ctx.for_each_inst(|id| ctx.decoration_groups(id).for_each(|group| is_used.set(group, true)));
    }
    ctx.retain_section(Section::Groups, |ctx, id| {
        is_used.get(id) || !ctx.has_decoration(id, Decoration::LinkageAttributes)
    });
}

/// Makes `call` give `callee` the pointers that it wants, and its users the pointer that they want.
fn cast_call(builder: &mut Builder, call: Id, callee: Id) {
    let wanted = signature(builder, callee);
    for (index, &ty) in wanted.iter().enumerate().take(builder.arg_count(call)).skip(1) {
        let argument = builder.arg(call, index);
        if builder.resolve(builder.ty(argument)) != ty {
            let cast = builder.add(Op::Bitcast, ty, &[argument], &[]);
            builder.set_arg(call, index, cast);
        }
    }
    if wanted[0] != builder.resolve(builder.ty(call)) {
        let operands: Vec<Id> = builder.args(call).collect();
        let inner = builder.add(Op::FunctionCall, wanted[0], &operands, &[]);
        builder.rewrite(call, Op::Bitcast, &[inner], &[]);
    }
}
