//! Keeps entry points distinct, and true to what their code has become.

use crate::{Job, Problem, spelling};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass, Version};
use spirel_ir::{Context, Id, Operand, RawFlow, Section, Table};

/// An entry point's stage and name.
pub(crate) fn identity(ctx: &Context, entry: Id) -> (ExecutionModel, &[u8]) {
    let skip = usize::from(ctx.op(entry) != Op::EntryPoint);
    (ExecutionModel(ctx.literal(entry, skip)), ctx.string(entry, skip + 2))
}

fn has_workgroups(model: ExecutionModel) -> bool {
    use ExecutionModel as M;
    matches!(model, M::GLCompute | M::TaskNV | M::MeshNV | M::TaskEXT | M::MeshEXT)
}

impl Job<'_> {
    pub(crate) fn check_entry_points(&mut self) {
        let mut seen = FxHashMap::default();
        for entry in self.ctx.find(Section::EntryPoints, Op::EntryPoint) {
            let (model, name) = identity(&self.ctx, entry);
            let Some(first) = seen.insert((model, name), entry) else { continue };
            if self.options.variants.is_none() || self.origin(first) == self.origin(entry) {
                let files = [first, entry].map(|id| self.file_of(id));
                self.problems.push(Problem::DuplicateEntryPoint { model, name: spelling::name(name), files });
            }
        }
    }

    /// A constant that is the `WorkgroupSize` built-in overrides the size of every entry point in its
    /// module. Where that would reach another input's, each entry point gets its own size instead.
    pub(crate) fn separate_workgroup_sizes(&mut self) {
        let is_size = |ctx: &Context, id: Id| {
            ctx.op(id).is_constant() && ctx.decoration(id, Decoration::BuiltIn) == Some(&[BuiltIn::WorkgroupSize.0])
        };
        // Merged constants are still in the arena, so this finds each input's own.
        let constants = (1..self.ctx.id_count()).map(Id::from_index).filter(|&id| is_size(&self.ctx, id));
        let mut sizes = vec![Id::NONE; self.inputs.len()];
        constants.for_each(|id| sizes[self.origin(id)] = id);
        let mut entries = self.present(Section::EntryPoints);
        entries.retain(|&entry| has_workgroups(identity(&self.ctx, entry).0));
        let size_of = |entry: Id| self.ctx.resolve(sizes[self.origin(entry)]);
        let mut distinct: Vec<Id> = sizes.iter().filter_map(|size| self.ctx.resolve(*size).some()).collect();
        distinct.sort_unstable();
        distinct.dedup();
        if distinct.is_empty() || (distinct.len() == 1 && entries.iter().all(|&entry| size_of(entry) == distinct[0])) {
            return;
        }
        let mut fixed: FxHashMap<Id, (Op, Vec<Operand>)> = FxHashMap::default();
        for &entry in entries.iter().filter(|&&entry| size_of(entry).is_some()) {
            let (size, function) = (size_of(entry), self.ctx.entry_function(entry));
            let part = |at| self.ctx.args(size).nth(at).and_then(|part| self.ctx.int_value(part)).map(|n| n as u32);
            if let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(part) {
                let operands = Operand::list(&[function], &[ExecutionMode::LocalSize.0, x, y, z]).collect();
                fixed.insert(function, (Op::ExecutionMode, operands));
            } else if self.ctx.header.version >= Version::new(1, 6) && self.ctx.args(size).count() == 3 {
                // Vulkan takes this mode without a further feature only where it takes 1.6.
                let head = [Operand::Id(function), Operand::Literal(ExecutionMode::LocalSizeId.0)];
                fixed
                    .insert(function, (Op::ExecutionModeId, head.into_iter().chain(self.ctx.operands(size)).collect()));
            } else if let Some(&other) = entries.iter().find(|&&other| size_of(other) != size) {
                let (name, files) = (identity(&self.ctx, other).1, [entry, other].map(|id| self.file_of(id)));
                return self.problems.push(Problem::WorkgroupSize { entry: spelling::name(name), files });
            } else {
                // Every entry point has this size, and the other constants come from libraries.
                distinct.retain(|&other| other != size);
            }
        }
        let sets_size = |ctx: &Context, mode| {
            matches!(ExecutionMode(ctx.literal(mode, 1)), ExecutionMode::LocalSize | ExecutionMode::LocalSizeId)
        };
        self.ctx.retain_section(Section::Modes, |ctx, mode| {
            !(sets_size(ctx, mode) && fixed.contains_key(&ctx.arg(mode, 0)))
        });
        for entry in entries {
            if let Some((op, operands)) = fixed.remove(&self.ctx.entry_function(entry)) {
                self.ctx.declare(Section::Modes, op, Id::NONE, operands);
            }
        }
        distinct
            .into_iter()
            .for_each(|size| self.ctx.retain_decorations(size, |found| found.kind != Decoration::BuiltIn));
    }

    /// Lists in each entry point the variables that its code now uses, after those that it listed.
    pub(crate) fn update_interfaces(&mut self) {
        let (mut uses, mut seen) = (FxHashMap::<Id, Vec<Id>>::default(), Table::<bool>::default());
        let (lists_all, mut merged_any) = (self.ctx.header.version >= Version::new(1, 4), false);
        for entry in self.present(Section::EntryPoints) {
            let ctx = &self.ctx;
            seen.clear();
            let mut is_new = |id: &Id| {
                let is_new = !seen.get(*id);
                seen.set(*id, true);
                is_new
            };
            let mut interface: Vec<Id> = ctx.interface(entry).into_iter().filter(&mut is_new).collect();
            let mut reached = [&interface[..], &[ctx.entry_function(entry)]].concat();
            let (listed, mut next) = (interface.len(), 0);
            while let Some(&id) = reached.get(next) {
                reached.extend(
                    uses.entry(id).or_insert_with(|| globals_used_by(ctx, id)).iter().copied().filter(&mut is_new),
                );
                next += 1;
            }
            interface.extend(reached[listed..].iter().filter(|&&id| {
                let class = StorageClass(ctx.literal(id, 0));
                matches!(ctx.op(id), Op::Variable | Op::UntypedVariableKHR)
                    && (lists_all || matches!(class, StorageClass::Input | StorageClass::Output))
            }));
            self.ctx.set_interface(entry, &interface);
            merged_any |= merge_single_variables(&mut self.ctx, &reached);
        }
        if merged_any {
            self.ctx.inherit_names();
            self.ctx.retain_section(Section::Globals, |_, _| true);
            self.update_interfaces();
        }
    }
}

/// An entry point may have each built-in once, and one block of push constants. Of the equal ones
/// that it reaches, the first stays. Returns whether any went.
fn merge_single_variables(ctx: &mut Context, reached: &[Id]) -> bool {
    let (mut firsts, mut merged_any) = (FxHashMap::default(), false);
    for &id in reached {
        let id = ctx.resolve(id);
        let built_in = ctx.decoration(id, Decoration::BuiltIn).map(<[u32]>::to_vec);
        let is_single =
            built_in.is_some() || holds_built_ins(ctx, id) || ctx.literal(id, 0) == StorageClass::PushConstant.0;
        if ctx.op(id) == Op::Variable && is_single && ctx.initializer(id).is_none() && ctx.linkage(id).is_none() {
            let first = *firsts.entry((ctx.resolve(ctx.ty(id)), built_in)).or_insert(id);
            if first != id {
                pass_on_qualifiers(ctx, id, first);
                ctx.alias(id, first);
                merged_any = true;
            }
        }
    }
    merged_any
}

/// Whether a variable is a block of built-ins, or an array of one for each vertex.
fn holds_built_ins(ctx: &Context, variable: Id) -> bool {
    let ty = ctx.resolve(ctx.data_type(variable));
    let block = if ctx.is_array_type(ty) { ctx.arg(ty, 0) } else { ty };
    ctx.decorations(block).any(|found| found.kind == Decoration::BuiltIn)
}

/// Gives a variable what else another one for the same thing says, such as `Volatile`. It stays relaxed only if both are.
fn pass_on_qualifiers(ctx: &mut Context, from: Id, to: Id) {
    let is_relaxed = ctx.has_decoration(from, Decoration::RelaxedPrecision);
    ctx.retain_decorations(to, |found| is_relaxed || found.kind != Decoration::RelaxedPrecision);
    let is_new = |kind: Decoration| kind != Decoration::RelaxedPrecision && !ctx.has_decoration(to, kind);
    let sources: Vec<Id> = ctx.decorations(from).filter(|found| is_new(found.kind)).map(|found| found.source).collect();
    sources.into_iter().for_each(|source| ctx.redecorate(to, None, source));
}

/// The functions, variables, and constants that may hold their addresses, which `id` mentions.
fn globals_used_by(ctx: &Context, id: Id) -> Vec<Id> {
    let may_lead_to_variable = |&used: &Id| {
        ctx.parent(used).is_none()
            && matches!(
                ctx.op(used),
                Op::Function
                    | Op::Variable
                    | Op::UntypedVariableKHR
                    | Op::SpecConstantOp
                    | Op::SpecConstantComposite
                    | Op::ConstantComposite
                    | Op::ConstantFunctionPointerINTEL
            )
    };
    let users = ctx.function_insts(id).filter(|&inst| !ctx.is_debug(inst)).chain([id]);
    let mut seen = FxHashSet::default();
    users.flat_map(|user| ctx.args(user)).filter(may_lead_to_variable).filter(|&used| seen.insert(used)).collect()
}
