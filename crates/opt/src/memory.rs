//! What memory a pointer refers to, and whether two pointers can overlap. A pointer whose variable is
//! not near counts as one of unknown origin.

use crate::session::Facts;
use spirel_grammar::{BuiltIn, Decoration, MemoryAccess, Op, StorageClass};
use spirel_ir::{Context, Effects, Id};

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
    /// A generic pointer may refer to any of them.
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
    let mut ty = ctx.pointee(ctx.ty(variable));
    while matches!(ctx.op(ty), Op::TypeArray | Op::TypeRuntimeArray) {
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
        StorageClass::Generic => Space::Unknown,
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
        _ => Space::Buffer,
    }
}

fn changes_by_itself(ctx: &Context, facts: &Facts, input: Id) -> bool {
    match ctx.decoration(input, Decoration::BuiltIn) {
        Some(&[built_in]) => facts.ray_tracing || BuiltIn(built_in) == BuiltIn::HelperInvocation,
        _ => ctx.op(input) != Op::Variable,
    }
}

/// Whether memory that a pointer refers to may have a decoration, on its variable or on any member.
fn is_marked(ctx: &Context, pointer: Id, kind: Decoration) -> bool {
    let root = ctx.near_root(pointer);
    let may_be_any_variable = !matches!(ctx.op(root), Op::Variable | Op::UntypedVariableKHR)
        && (ctx.storage_class(ctx.ty(root)) != StorageClass::Function || ctx.chain_base(root).is_some());
    let ty =
        if ctx.op(root) == Op::UntypedVariableKHR { ctx.args(root).next() } else { ctx.pointee(ctx.ty(root)).some() };
    may_be_any_variable || ctx.has_decoration(root, kind) || ty.is_some_and(|ty| ctx.any_part_has(ty, kind))
}

/// Whether a load or store must happen as written.
#[inline]
pub(crate) fn is_volatile(ctx: &Context, access: Id) -> bool {
    ctx.memory_access(access).contains(MemoryAccess::Volatile)
        || (ctx.may_have_decoration(Decoration::Volatile) && is_marked(ctx, ctx.arg(access, 0), Decoration::Volatile))
}

/// Whether a load or store takes no part in talking to other invocations.
#[inline]
pub(crate) fn is_ordinary(ctx: &Context, access: Id) -> bool {
    ctx.memory_access(access).0 & !(MemoryAccess::Aligned | MemoryAccess::Nontemporal).0 == 0
        && !is_volatile(ctx, access)
        && !(ctx.may_have_decoration(Decoration::Coherent) && is_marked(ctx, ctx.arg(access, 0), Decoration::Coherent))
}

/// [`Context::effects`], counting what decorations make volatile.
#[inline]
pub(crate) fn effects(ctx: &Context, inst: Id) -> Effects {
    let effects = ctx.effects(inst);
    if effects == Effects::READS && ctx.may_have_decoration(Decoration::Volatile) {
        let volatile = if ctx.op(inst) == Op::Load { is_volatile(ctx, inst) } else { true };
        return if volatile { effects.and(Effects::WRITES) } else { effects };
    }
    effects
}

/// The spaces that an instruction with the effect `WRITES` may change, or make others' changes visible in.
#[inline]
pub(crate) fn written_spaces(ctx: &Context, facts: &Facts, inst: Id) -> u8 {
    match ctx.op(inst) {
        Op::Store | Op::CopyMemory => space_of(ctx, facts, ctx.arg(inst, 0)).bits(),
        Op::ImageWrite => Space::Buffer.bits(),
        Op::FunctionCall => ALL_SPACES,
        _ => {
            let reaches_locals = |arg: Id| {
                ctx.op(arg) == Op::Function
                    || (ctx.is_pointer_type(ctx.ty(arg)) && space_of(ctx, facts, arg).bits() & Space::Local.bits() != 0)
            };
            if ctx.args(inst).any(reaches_locals) { ALL_SPACES } else { ALL_SPACES & !Space::Local.bits() }
        }
    }
}

#[inline]
pub(crate) fn is_access_chain(op: Op) -> bool {
    matches!(op, Op::AccessChain | Op::InBoundsAccessChain)
}

/// Where the indices of any kind of access chain start, after its base and its element.
#[inline]
pub(crate) fn first_index(op: Op) -> Option<usize> {
    match op {
        Op::AccessChain | Op::InBoundsAccessChain => Some(1),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => Some(2),
        Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => Some(2),
        Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => Some(3),
        _ => None,
    }
}

/// Whether two pointers into one space may refer to the same memory.
pub(crate) fn may_alias(ctx: &Context, space: Space, a: Id, b: Id) -> bool {
    let (root_a, root_b) = (ctx.near_root(a), ctx.near_root(b));
    if root_a != root_b {
        let both = |test: &dyn Fn(Id) -> bool| test(root_a) && test(root_b);
        let either = |test: &dyn Fn(Id) -> bool| test(root_a) || test(root_b);
        return match space {
            _ if !both(&|root| ctx.op(root) == Op::Variable) => true,
            Space::Buffer => !either(&|root| wholly_decorated(ctx, root, Decoration::Restrict)),
            Space::Workgroup => either(&|root| {
                ctx.has_decoration(root, Decoration::Aliased)
                    || ctx.has_decoration(block_type(ctx, root), Decoration::Block)
            }),
            _ => false,
        };
    }
    if !is_access_chain(ctx.op(a)) || !is_access_chain(ctx.op(b)) || ctx.arg(a, 0) != ctx.arg(b, 0) {
        return true;
    }
    // Two descriptors of an array may be bound to overlapping parts of one buffer.
    let base = ctx.arg(a, 0);
    let picks_descriptor =
        space == Space::Buffer && ctx.op(base) == Op::Variable && block_type(ctx, base) != ctx.pointee(ctx.ty(base));
    if picks_descriptor && ctx.arg(a, 1) != ctx.arg(b, 1) {
        return true;
    }
    !ctx.args(a).zip(ctx.args(b)).skip(1).any(|(left, right)| always_differ(ctx, left, right))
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
    base_a == base_b && (1..1 << 24).contains(&offset_a.abs_diff(offset_b))
}

/// Whether a load gives the same value anywhere, and cannot fail where the program would not have run it.
/// A descriptor need not be bound where it is not used, which leaves inputs and push constants.
pub(crate) fn is_always_loadable(ctx: &Context, facts: &Facts, load: Id) -> bool {
    let pointer = ctx.arg(load, 0);
    let base = if is_access_chain(ctx.op(pointer)) { ctx.arg(pointer, 0) } else { pointer };
    matches!(ctx.storage_class(ctx.ty(pointer)), StorageClass::Input | StorageClass::PushConstant)
        && ctx.op(base) == Op::Variable
        && (base == pointer || ctx.args(pointer).skip(1).all(|index| ctx.is_constant(index)))
        && space_of(ctx, facts, pointer) == Space::ReadOnly
        && is_ordinary(ctx, load)
}

/// Conversions, arithmetic, branches and the like.
#[inline]
pub(crate) fn takes_no_pointer(op: Op) -> bool {
    matches!(op.0, 77..=79 | 81 | 109..=116 | 126..=168 | 170..=215 | 246..=251)
}
