//! What memory a pointer refers to, and whether two pointers can overlap. A pointer whose variable is
//! not near counts as one of unknown origin.

use super::facts::Facts;
use super::globals::shares_workgroup_memory;
use super::parts::{index_within, variable_around};
use spirel_grammar::{BuiltIn, Decoration, Op, StorageClass};
use spirel_ir::{AccessBit, Changes, Context, Effects, Id, Traits};

/// Kinds of memory that never overlap each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// Function and Private variables.
    Local,
    Workgroup,
    /// Buffers, storage images and physical pointers.
    Buffer,
    /// Outputs, ray payloads, and built-ins that change.
    Other,
    /// Nothing writes it.
    ReadOnly,
    /// A generic pointer, or one of a class that is not known, may refer to any of them.
    Unknown,
}

/// The number of spaces that can be written, which come first.
pub(crate) const WRITABLE_SPACES: usize = 4;
pub(crate) const ALL_SPACES: u8 = 15;

impl Space {
    /// The writable spaces that this one covers, as bits.
    #[inline]
    pub fn bits(self) -> u8 {
        match self {
            Space::ReadOnly => 0,
            Space::Unknown => ALL_SPACES,
            space => 1 << space as u8,
        }
    }
}

/// The type that a variable's pointee is an array of, or else the pointee.
pub(crate) fn block_type(ctx: &Context, variable: Id) -> Id {
    innermost(ctx, ctx.data_type(variable))
}

pub(crate) fn innermost(ctx: &Context, mut ty: Id) -> Id {
    while ctx.is_array_type(ty) {
        ty = ctx.arg(ty, 0);
    }
    ty
}

/// Whether a variable, or every member of its block, has a decoration.
pub(crate) fn wholly_decorated(ctx: &Context, variable: Id, kind: Decoration) -> bool {
    ctx.has_decoration(variable, kind) || ctx.all_members_have(block_type(ctx, variable), kind)
}

#[inline]
pub(crate) fn space_of(ctx: &Context, facts: &Facts, pointer: Id) -> Space {
    match ctx.storage_class(ctx.ty(pointer)) {
        StorageClass::Function if facts.mislabelled_pointers && ctx.op(ctx.near_root(pointer)) != Op::Variable => {
            Space::Unknown
        }
        StorageClass::Function | StorageClass::Private => Space::Local,
        StorageClass::Workgroup => Space::Workgroup,
        StorageClass::UniformConstant | StorageClass::PushConstant => Space::ReadOnly,
        StorageClass::Input if changes_by_itself(ctx, facts, ctx.near_root(pointer)) => Space::Other,
        StorageClass::Input => Space::ReadOnly,
        StorageClass::Uniform if !ctx.may_have_decoration(Decoration::BufferBlock) => Space::ReadOnly,
        StorageClass::Uniform | StorageClass::StorageBuffer => {
            let root = ctx.near_root(pointer);
            let is_uniform_block = ctx.storage_class(ctx.ty(root)) == StorageClass::Uniform
                && ctx.has_decoration(block_type(ctx, root), Decoration::Block);
            let is_sealed =
                || [Decoration::Restrict, Decoration::NonWritable].iter().all(|&k| wholly_decorated(ctx, root, k));
            if is_uniform_block || is_sealed() { Space::ReadOnly } else { Space::Buffer }
        }
        StorageClass::Output
        | StorageClass::RayPayloadKHR
        | StorageClass::IncomingRayPayloadKHR
        | StorageClass::HitAttributeKHR
        | StorageClass::CallableDataKHR
        | StorageClass::IncomingCallableDataKHR
        | StorageClass::TaskPayloadWorkgroupEXT => Space::Other,
        StorageClass::PhysicalStorageBuffer | StorageClass::CrossWorkgroup | StorageClass::Image => Space::Buffer,
        StorageClass::ShaderRecordBufferKHR | StorageClass::AtomicCounter => Space::Buffer,
        _ => Space::Unknown,
    }
}

fn changes_by_itself(ctx: &Context, facts: &Facts, input: Id) -> bool {
    match ctx.decoration(input, Decoration::BuiltIn) {
        Some(&[built_in]) => facts.ray_tracing || BuiltIn(built_in) == BuiltIn::HelperInvocation,
        _ => ctx.op(input) != Op::Variable,
    }
}

/// Whether memory that a pointer refers to may have a decoration: on its variable, on a pointer on
/// the way, or on any member of a type that it is seen as.
fn is_marked(ctx: &Context, mut pointer: Id, kind: Decoration) -> bool {
    const MOST_STEPS: usize = 32;
    for _ in 0..MOST_STEPS {
        let Some(chain) = ctx.chain(pointer) else { break };
        if ctx.has_decoration(pointer, kind) || chain.base_type.is_some_and(|ty| ctx.contents(ty).may_have(kind)) {
            return true;
        }
        pointer = chain.base;
    }
    !ctx.is_variable(pointer)
        || ctx.has_decoration(pointer, kind)
        || ctx.contents(ctx.data_type(pointer)).may_have(kind)
}

/// Whether any memory that an instruction reads or writes may have a decoration.
#[inline]
fn touches_marked(ctx: &Context, access: Id, kind: Decoration) -> bool {
    let holds_marked = |value: Id| ctx.contents(ctx.ty(value)).may_have(kind);
    ctx.may_have_decoration(kind)
        && match ctx.op(access) {
            Op::Load => is_marked(ctx, ctx.pointer(access), kind) || holds_marked(access),
            Op::Store => is_marked(ctx, ctx.pointer(access), kind) || holds_marked(ctx.stored(access)),
            Op::CopyMemory => [ctx.pointer(access), ctx.stored(access)].iter().any(|&side| is_marked(ctx, side, kind)),
            _ => true,
        }
}

/// Whether an access must happen as written.
#[inline]
pub(crate) fn is_volatile(ctx: &Context, access: Id) -> bool {
    ctx.access_bit(access) >= AccessBit::Volatile
        || !ctx.allows(access, Changes::FOLD)
        || touches_marked(ctx, access, Decoration::Volatile)
}

/// Whether an access takes no part in talking to other invocations.
#[inline]
pub(crate) fn is_ordinary(ctx: &Context, access: Id) -> bool {
    ctx.access_bit(access) == AccessBit::Hint
        && !is_volatile(ctx, access)
        && !touches_marked(ctx, access, Decoration::Coherent)
}

/// Whether a read may come to see another invocation's store, with no barrier between them.
pub(crate) fn may_be_awaited(ctx: &Context, facts: &Facts, read: Id) -> bool {
    let is_shared = || ctx.op(read) == Op::Load && ctx.class_of(ctx.pointer(read)) == StorageClass::Workgroup;
    !is_ordinary(ctx, read) || (facts.coherent_workgroups && is_shared())
}

/// [`Context::effects`], counting what decorations make volatile or leave unknown.
#[inline]
pub(crate) fn effects(ctx: &Context, inst: Id) -> Effects {
    let effects = ctx.effects(inst);
    if !ctx.allows(inst, Changes::REMOVE) {
        Effects::ALL
    } else if effects.has(Effects::READS) && touches_marked(ctx, inst, Decoration::Volatile) {
        effects.and(Effects::WRITES)
    } else {
        effects
    }
}

/// The spaces that an instruction with the effect `WRITES` may change, or make others' changes visible in.
#[inline]
pub(crate) fn written_spaces(ctx: &Context, facts: &Facts, inst: Id) -> u8 {
    match ctx.op(inst) {
        Op::Store | Op::CopyMemory => space_of(ctx, facts, ctx.pointer(inst)).bits(),
        Op::ImageWrite => Space::Buffer.bits(),
        _ if reaches_locals(ctx, facts, inst) => ALL_SPACES,
        _ => ALL_SPACES & !Space::Local.bits(),
    }
}

/// Whether an instruction may reach the invocation's own variables.
fn reaches_locals(ctx: &Context, facts: &Facts, inst: Id) -> bool {
    let leads_there = |arg: Id| match ctx.is_pointer_type(ctx.ty(arg)) {
        true => space_of(ctx, facts, arg).bits() & Space::Local.bits() != 0,
        false => ctx.contents(ctx.ty(arg)).pointer,
    };
    may_call(ctx, facts, inst) || ctx.args(inst).any(leads_there)
}

/// Whether an instruction may run a function. With physical addresses, any number may be one's address.
pub(crate) fn may_call(ctx: &Context, facts: &Facts, inst: Id) -> bool {
    let is_code = |arg: Id| {
        ctx.op(arg) == Op::Function
            || (ctx.is_pointer_type(ctx.ty(arg)) && ctx.class_of(arg) == StorageClass::CodeSectionINTEL)
    };
    !ctx.traits(inst).has(Traits::KNOWN) && (facts.physical || ctx.args(inst).any(is_code))
}

/// Whether two pointers into one space may refer to the same memory.
pub(crate) fn may_alias(ctx: &Context, facts: &Facts, space: Space, a: Id, b: Id) -> bool {
    let (root_a, root_b) = (ctx.near_root(a), ctx.near_root(b));
    if root_a != root_b {
        let both = |test: &dyn Fn(Id) -> bool| test(root_a) && test(root_b);
        let either = |test: &dyn Fn(Id) -> bool| test(root_a) || test(root_b);
        return match space {
            _ if !both(&|root| ctx.op(root) == Op::Variable) => true,
            Space::Buffer => !either(&|root| wholly_decorated(ctx, root, Decoration::Restrict)),
            Space::Workgroup => either(&|root| shares_workgroup_memory(ctx, root)),
            _ => false,
        };
    }
    let bases = [a, b].map(|pointer| ctx.chain(pointer).filter(|chain| chain.is_plain()).map(|chain| chain.base));
    let [Some(base), Some(other_base)] = bases else { return true };
    // Two descriptors of an array may be bound to overlapping parts of one buffer.
    let may_overlap =
        space == Space::Buffer && picks_descriptor(ctx, base) && ctx.indices(a).next() != ctx.indices(b).next();
    // With addresses, an index out of bounds can undo a difference before it.
    let is_physical = facts.physical || ctx.class_of(a) == StorageClass::PhysicalStorageBuffer;
    let shared = if is_physical { last_loose_index(ctx, base, a).max(last_loose_index(ctx, other_base, b)) } else { 0 };
    let pairs = ctx.indices(a).zip(ctx.indices(b));
    base != other_base
        || may_overlap
        || pairs.clone().take(shared).any(|(left, right)| left != right)
        || !pairs.skip(shared).any(|(left, right)| always_differ(ctx, left, right))
}

/// The position of a chain's last index that may be out of bounds, or 0.
fn last_loose_index(ctx: &Context, base: Id, chain: Id) -> usize {
    let (mut ty, mut last) = (ctx.pointee_of(base), 0);
    for (position, index) in ctx.indices(chain).enumerate() {
        last = if index_within(ctx, ty, index).is_some() { last } else { position };
        ty = ctx.indexed_type(ty, [index]);
    }
    last
}

/// Whether a type is an array of buffers or handles, at any depth.
pub(crate) fn holds_descriptors(ctx: &Context, ty: Id) -> bool {
    let innermost = innermost(ctx, ty);
    ctx.is_array_type(ty) && (is_block(ctx, innermost) || ctx.contents(innermost).handle)
}

/// The operands of a chain that choose among bound descriptors, each with the array that it indexes.
pub(crate) fn descriptor_indices(ctx: &Context, id: Id) -> Vec<(usize, Id)> {
    let is_bound =
        matches!(ctx.class_of(id), StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer);
    let Some(chain) = ctx.chain(id).filter(|_| is_bound) else { return Vec::new() };
    let outermost = chain.base_type.unwrap_or(ctx.pointee_of(chain.base));
    let arrays = std::iter::successors(Some(outermost), |&array| Some(ctx.element_type(array, 0)));
    (chain.first_index..)
        .zip(arrays.take_while(|&array| holds_descriptors(ctx, array)))
        .take(ctx.indices(id).len())
        .collect()
}

pub(crate) fn is_block(ctx: &Context, ty: Id) -> bool {
    [Decoration::Block, Decoration::BufferBlock].iter().any(|&kind| ctx.has_decoration(ty, kind))
}

/// Whether the first index from a pointer to a buffer may choose among descriptors.
pub(crate) fn picks_descriptor(ctx: &Context, base: Id) -> bool {
    ctx.is_array_type(ctx.pointee_of(base)) && (ctx.is_variable(base) || is_block(ctx, block_type(ctx, base)))
}

/// Whether two indices are the same value plus different constants.
fn always_differ(ctx: &Context, a: Id, b: Id) -> bool {
    let split = |index: Id| match (ctx.int_value(index), ctx.op(index)) {
        (Some(offset), _) => (Id::NONE, offset),
        (None, Op::IAdd) => ctx.int_value(ctx.arg(index, 1)).map_or((index, 0), |offset| (ctx.arg(index, 0), offset)),
        _ => (index, 0),
    };
    let ((base_a, offset_a), (base_b, offset_b)) = (split(a), split(b));
    // Far apart, addresses could wrap around to meet.
    base_a == base_b
        && ctx.width(ctx.ty(a)) == ctx.width(ctx.ty(b))
        && (1..1 << 24).contains(&offset_a.abs_diff(offset_b))
}

/// Whether a load gives the same value anywhere, and cannot fail where the program would not have run it.
/// A descriptor need not be bound where it is not used, which leaves inputs and push constants.
pub(crate) fn is_always_loadable(ctx: &Context, facts: &Facts, load: Id) -> bool {
    let pointer = ctx.pointer(load);
    matches!(ctx.storage_class(ctx.ty(pointer)), StorageClass::Input | StorageClass::PushConstant)
        && freely_loaded(ctx, load).is_some()
        && space_of(ctx, facts, pointer) == Space::ReadOnly
}

/// The variable that an instruction loads from, if it stays within that and nothing on it forbids running in vain.
pub(crate) fn freely_loaded(ctx: &Context, inst: Id) -> Option<Id> {
    let is_free = ctx.op(inst) == Op::Load && ctx.allows(inst, Changes::SPECULATE) && is_ordinary(ctx, inst);
    is_free.then(|| variable_around(ctx, ctx.pointer(inst)))?
}
