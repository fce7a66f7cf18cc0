//! Removes the capabilities and extensions that nothing in a module needs.

use super::optional::{FLEXIBLE, TESTED, trimmed};
use crate::editor::Session;
use crate::error::Outcome;
use rustc_hash::FxHashSet;
use spirel_binary::{Inst, Module};
use spirel_grammar::{AddressingModel, Family, ImageOperands, MemoryModel, Scope, StorageClass, Version};
use spirel_grammar::{
    Capability as C, Category, Class, Decoration, Dim, Entry, Extension, ImageFormat, Op, OperandKind,
};
use spirel_ir::{Context, Id, Section};

/// Each of these allows 16-bit types to be declared.
const NARROW_STORAGE: [C; 4] = [
    C::StorageBuffer16BitAccess,
    C::UniformAndStorageBuffer16BitAccess,
    C::StoragePushConstant16,
    C::StorageInputOutput16,
];

/// Vulkan takes the subgroup scope only with one of these.
const SUBGROUPS: [C; 3] = [C::GroupNonUniform, C::SubgroupBallotKHR, C::SubgroupVoteKHR];

struct Needs {
    version: Version,
    /// The capabilities that the module spells out.
    declared: FxHashSet<C>,
    capabilities: FxHashSet<C>,
    extensions: FxHashSet<u16>,
}

pub(crate) fn trim_capabilities(s: &mut Session, _: &str) -> Outcome {
    let ctx = &mut *s.ctx;
    // Only the binary says what kind each operand is.
    let module = Module::parse(ctx.emit().map_err(|error| error.to_string())?).map_err(|error| error.to_string())?;
    let declared = ctx.find(Section::Capabilities, Op::Capability).map(|id| C(ctx.literal(id, 0))).collect();
    let mut needs = Needs {
        version: ctx.header.version,
        declared,
        capabilities: Default::default(),
        extensions: Default::default(),
    };
    let is_deferred = |inst: &Inst| FLEXIBLE.contains(&inst.op()) || inst.op() == Op::MemoryModel;
    module
        .insts()
        .filter(|inst| inst.op() != Op::Capability && !is_deferred(inst))
        .for_each(|inst| needs.by_grammar(inst));
    needs.beyond_grammar(ctx);
    for inst in module.insts().filter(is_deferred) {
        needs.unless_met(ctx, inst);
    }

    let spare: FxHashSet<C> = trimmed().filter(|capability| !needs.capabilities.contains(capability)).collect();
    let is_spare = |capability: C| spare.contains(&capability);
    let mut gone = Vec::new();
    ctx.retain_section(Section::Capabilities, |ctx, id| {
        let goes = ctx.op(id) == Op::Capability && is_spare(C(ctx.literal(id, 0)));
        gone.extend(goes.then(|| C(ctx.literal(id, 0))));
        !goes
    });
    // What a removed capability implied may still be needed.
    while let Some(capability) = gone.pop() {
        for &implied in capability.entry().map_or(&[][..], Entry::capabilities) {
            if is_spare(implied) { gone.push(implied) } else { spell_out(ctx, implied) }
        }
    }
    let mut kept: Vec<C> = ctx.find(Section::Capabilities, Op::Capability).map(|id| C(ctx.literal(id, 0))).collect();
    while let Some(capability) = kept.pop() {
        capability.entry().into_iter().for_each(|entry| {
            needs.extensions_of(entry);
            kept.extend(entry.capabilities());
        });
    }
    let theirs = trimmed().filter_map(|capability| capability.entry()).flat_map(Entry::extensions);
    let mut spare: FxHashSet<u16> =
        theirs.map(|extension| extension.0).filter(|number| !needs.extensions.contains(number)).collect();
    for imported in ctx.section(Section::Imports).iter().filter_map(|&set| Extension::from_name(ctx.string(set, 0))) {
        spare.remove(&imported.0);
    }
    ctx.retain_section(Section::Extensions, |ctx, id| {
        ctx.op(id) != Op::Extension || Extension::from_name(ctx.string(id, 0)).is_none_or(|own| !spare.contains(&own.0))
    });
    Ok(())
}

/// Declares a capability that was only implied, which spared it from needing its extension.
fn spell_out(ctx: &mut Context, capability: C) {
    let entry = capability.entry().filter(|entry| entry.version > ctx.header.version);
    let extensions = entry.filter(|_| !ctx.has_capability(capability)).map_or(&[][..], Entry::extensions);
    if let Some(first) = extensions.first()
        && !extensions.iter().any(|extension| ctx.has_extension(extension.name()))
    {
        ctx.require_extension(first.name());
    }
    ctx.require_capability(capability);
}

impl Needs {
    fn extensions_of(&mut self, entry: &Entry) {
        // The Groups capability is in every version, but Vulkan has it only with this extension.
        if entry.version > self.version || entry.extensions().contains(&Extension::SPV_AMD_shader_ballot) {
            self.extensions.extend(entry.extensions().iter().map(|extension| extension.0));
        }
    }

    /// Where any one of several would do, those that are spelled out count as needed, or else all.
    fn add_any_of(&mut self, choice: &[C]) {
        let has_own = choice.iter().any(|capability| self.declared.contains(capability));
        self.capabilities.extend(choice.iter().filter(|capability| !has_own || self.declared.contains(capability)));
    }

    fn add(&mut self, entry: Option<&Entry>) {
        if let Some(entry) = entry {
            self.add_any_of(entry.capabilities());
            self.extensions_of(entry);
        }
    }

    fn add_bits(&mut self, enumerants: Family, mask: u32) {
        (0..32).filter(|shift| mask >> shift & 1 != 0).for_each(|shift| self.add(enumerants.get(1 << shift)));
    }

    /// Adds what a [`FLEXIBLE`] instruction or the memory model needs, given all other needs.
    fn unless_met(&mut self, ctx: &mut Context, inst: Inst) {
        if let (Op::MemoryModel, &[addressing, memory]) = (inst.op(), inst.args()) {
            if MemoryModel(memory) != MemoryModel::Vulkan {
                self.capabilities.remove(&C::VulkanMemoryModelDeviceScope);
            }
            // Modules that are to be linked must agree on the model.
            let is_needed =
                self.capabilities.contains(&C::PhysicalStorageBufferAddresses) || ctx.has_capability(C::Linkage);
            if AddressingModel(addressing) == AddressingModel::PhysicalStorageBuffer64 && !is_needed {
                ctx.set_literal(ctx.section(Section::MemoryModel)[0], 0, AddressingModel::Logical.0);
                return self.add(MemoryModel(memory).entry());
            }
        }
        let listed = inst.op().entry().map_or(&[][..], Entry::capabilities);
        if !listed.iter().any(|&capability| self.capabilities.contains(&capability) && ctx.has_capability(capability)) {
            self.by_grammar(inst);
        }
    }

    fn by_grammar(&mut self, inst: Inst) {
        // For these, the group operation says which of the alternatives it is.
        let is_reduction =
            inst.op().entry().is_some_and(|entry| entry.capabilities().contains(&C::GroupNonUniformClustered));
        if !is_reduction {
            self.add(inst.op().entry());
        }
        self.add(inst.ext_inst().and_then(|(set, number)| set.instructions().get(number)));
        for operand in inst.operands() {
            let (word, enumerants) = (operand.words[0], operand.kind.enumerants());
            match operand.kind.category() {
                _ if operand.kind == OperandKind::GroupOperation => {
                    let listed = enumerants.get(word).map_or(&[][..], Entry::capabilities).iter();
                    self.capabilities.extend(listed.filter(|&&capability| match capability {
                        C::GroupNonUniformBallot => !is_reduction,
                        _ => is_reduction || inst.op() != Op::GroupNonUniformBallotBitCount,
                    }));
                }
                _ if operand.kind == OperandKind::IdScope => {
                    let scope = inst.module().def(word).filter(|scope| scope.op() == Op::Constant);
                    if scope.is_none_or(|scope| scope.args() == [Scope::Device.0]) {
                        self.capabilities.insert(C::VulkanMemoryModelDeviceScope);
                    }
                    let synchronizes = matches!(inst.op().class(), Class::Barrier | Class::Atomic);
                    if synchronizes && scope.is_none_or(|scope| scope.args() == [Scope::Subgroup.0]) {
                        self.add_any_of(&SUBGROUPS);
                    }
                }
                _ if operand.kind == OperandKind::ImageOperands
                    && ImageOperands(word).contains(ImageOperands::Offsets) =>
                {
                    self.capabilities.insert(C::ImageGatherExtended);
                    self.add_bits(enumerants, word);
                }
                Category::ValueEnum => self.add(enumerants.get(word)),
                Category::BitEnum => self.add_bits(enumerants, word),
                _ => {}
            }
        }
    }

    fn beyond_grammar(&mut self, ctx: &Context) {
        // The types that hold a 16-bit number, or a block of the old kind for storage buffers.
        let (mut narrow, mut buffer_blocks) = (FxHashSet::<Id>::default(), FxHashSet::<Id>::default());
        let mut lacks_arithmetic = false;
        for id in ctx.all_insts() {
            TESTED.iter().filter(|(_, needs)| needs(ctx, id)).for_each(|row| self.capabilities.extend(row.0));
            let without_format = || {
                let image = ctx.ty(ctx.arg(id, 0));
                ImageFormat(ctx.literal(image, 6)) == ImageFormat::Unknown
                    && Dim(ctx.literal(image, 1)) != Dim::SubpassData
            };
            let needed = match (ctx.op(id), ctx.words(id)) {
                (Op::TypeInt, [8, _]) => C::Int8,
                (Op::TypeInt, [64, _]) => C::Int64,
                (Op::TypeFloat, [64]) => C::Float64,
                (op @ (Op::TypeInt | Op::TypeFloat), [16, ..]) => {
                    let capability = if op == Op::TypeInt { C::Int16 } else { C::Float16 };
                    narrow.insert(id);
                    lacks_arithmetic |= !ctx.has_capability(capability);
                    capability
                }
                (Op::Bitcast, _) if [id, ctx.arg(id, 0)].iter().any(|&side| ctx.is_pointer_type(ctx.ty(side))) => {
                    // The extension alone allows casts between pointers and vectors.
                    self.add(C::PhysicalStorageBufferAddresses.entry());
                    C::PhysicalStorageBufferAddresses
                }
                (Op::TypeImage, [_, _, _, 1, 1, 2, ..]) => C::ImageMSArray,
                (Op::ImageRead | Op::ImageSparseRead, _) if without_format() => C::StorageImageReadWithoutFormat,
                (Op::ImageWrite, _) if without_format() => C::StorageImageWriteWithoutFormat,
                // Ray flags are values, so any ray may skip primitives.
                (op, _)
                    if op == Op::RayQueryInitializeKHR
                        || op.entry().is_some_and(|entry| entry.name().contains("Trace")) =>
                {
                    C::RayTraversalPrimitiveCullingKHR
                }
                (op, _) => {
                    if op.is_type() && !ctx.is_pointer_type(id) {
                        ctx.args(id).any(|part| narrow.contains(&part)).then(|| narrow.insert(id));
                        (ctx.has_decoration(id, Decoration::BufferBlock)
                            || ctx.args(id).any(|part| buffer_blocks.contains(&part)))
                        .then(|| buffer_blocks.insert(id));
                    }
                    continue;
                }
            };
            self.capabilities.insert(needed);
        }
        let holds_narrow =
            |ty: Id| ctx.pointee(ty).some().map_or(!narrow.is_empty(), |pointee| narrow.contains(&pointee));
        for &ty in ctx.section(Section::Globals).iter().filter(|&&ty| ctx.is_pointer_type(ty) && holds_narrow(ty)) {
            self.capabilities.extend(match ctx.storage_class(ty) {
                StorageClass::Input | StorageClass::Output => Some(C::StorageInputOutput16),
                StorageClass::PushConstant => Some(C::StoragePushConstant16),
                StorageClass::Uniform if buffer_blocks.contains(&ctx.pointee(ty)) => Some(C::StorageBuffer16BitAccess),
                StorageClass::Uniform => Some(C::UniformAndStorageBuffer16BitAccess),
                StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer => Some(C::StorageBuffer16BitAccess),
                _ => None,
            });
        }
        let is_kept = |capability: &C| self.capabilities.contains(capability) && ctx.has_capability(*capability);
        if lacks_arithmetic && !NARROW_STORAGE.iter().any(is_kept) {
            self.capabilities.extend(NARROW_STORAGE);
        }
    }
}
