//! Where the first module reads or writes some memory only coherently, or only as volatile, so must the second.

use super::{Broken, Subject, broken};
use crate::Place;
use crate::declarations::Declarations;
use crate::interpreter::MemoryOperands;
use crate::outline::WHOLE;
use crate::types::Kind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirel_binary::Inst;
use spirel_grammar::{Decoration, ImageOperands, MemoryAccess, Op, OperandKind, StorageClass};
use std::collections::BTreeMap;

/// A pointer with more origins than this may point anywhere in its storage class.
const MOST_ORIGINS: usize = 8;

/// A set of the rows of [`GUARANTEES`].
type Guarantees = u8;

/// What an access can guarantee, and how each memory model says so.
const GUARANTEES: [(&str, Decoration, u32, u32); 3] = {
    use {ImageOperands as I, MemoryAccess as M};
    let made_known =
        (M::MakePointerAvailable.0 | M::MakePointerVisible.0, I::MakeTexelAvailable.0 | I::MakeTexelVisible.0);
    [
        ("coherent", Decoration::Coherent, made_known.0, made_known.1),
        ("non-private", Decoration::Coherent, M::NonPrivatePointer.0, I::NonPrivateTexel.0),
        ("volatile", Decoration::Volatile, M::Volatile.0, I::VolatileTexel.0),
    ]
};

fn guarantees(holds: impl Fn(&(&str, Decoration, u32, u32)) -> bool) -> Guarantees {
    (0..).zip(&GUARANTEES).map(|(bit, row)| Guarantees::from(holds(row)) << bit).sum()
}

fn declared(d: &Declarations, id: u32, member: u32) -> Guarantees {
    guarantees(|row| d.decoration(id, member, row.1).is_some())
}

/// Where a pointer or an image comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Origin {
    storage: StorageClass,
    /// 0 where it is not known.
    pub variable: u32,
    /// The offset of the block's member.
    member: Option<u32>,
    guarantees: Guarantees,
}

/// Some memory, in terms that mean the same in any module. What is `None` is not known.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Memory {
    storage: StorageClass,
    place: Option<Place>,
    member: Option<u32>,
    writes: bool,
}

pub(super) struct Accesses {
    pub origins: FxHashMap<u32, SmallVec<[Origin; 1]>>,
    /// What all accesses to each memory guarantee.
    guaranteed: BTreeMap<Memory, Guarantees>,
}

impl Accesses {
    pub fn of(subject: &Subject) -> Accesses {
        let (origins, mut guaranteed) = (origins(subject), BTreeMap::new());
        let places: FxHashMap<u32, &Place> = subject.entry.bindings.iter().map(|it| (it.id, &it.place)).collect();
        for (pointer, writes, own) in subject.code().flat_map(|(_, inst)| accesses(inst)).flatten() {
            for origin in origins.get(&pointer).into_iter().flatten() {
                use StorageClass as S;
                let storage = if origin.storage == S::Uniform { S::StorageBuffer } else { origin.storage };
                let place = places.get(&origin.variable).map(|&place| place.clone());
                // Loading an image's handle is no access to the image.
                let is_handle = storage == S::UniformConstant
                    && subject.d.module.def(pointer).is_some_and(|it| is_pointer(subject.d, it));
                if !is_handle && !matches!(storage, S::Function | S::Private | S::Input | S::Output | S::PushConstant) {
                    let memory = Memory { storage, member: origin.member.filter(|_| place.is_some()), place, writes };
                    *guaranteed.entry(memory).or_insert(Guarantees::MAX) &= own | origin.guarantees;
                }
            }
        }
        Accesses { origins, guaranteed }
    }
}

pub(super) fn is_pointer(d: &Declarations, inst: Inst) -> bool {
    matches!(d.types[d.types.of(inst.ty())].kind, Kind::Pointer(..))
}

/// The pointers or images that an instruction accesses, whether it writes each, and what its operands guarantee.
fn accesses(inst: Inst) -> [Option<(u32, bool, Guarantees)>; 2] {
    let memory = |index: usize, writes| {
        let mask = MemoryOperands::of(inst, index).mask.0;
        Some((inst.args()[index], writes, guarantees(|row| mask & row.2 != 0)))
    };
    match inst.op() {
        Op::Load | Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixLoadNV => [memory(0, false), None],
        Op::CooperativeMatrixLoadTensorNV | Op::CooperativeVectorLoadNV => [memory(0, false), None],
        Op::Store | Op::CooperativeMatrixStoreKHR | Op::CooperativeMatrixStoreNV => [memory(0, true), None],
        Op::CooperativeMatrixStoreTensorNV | Op::CooperativeVectorStoreNV => [memory(0, true), None],
        Op::CopyMemory | Op::CopyMemorySized => [memory(0, true), memory(1, false)],
        Op::ImageRead | Op::ImageSparseRead | Op::ImageWrite => {
            let at = inst.arg_kinds().iter().position(|&kind| kind == OperandKind::ImageOperands);
            let mask = at.map_or(0, |at| inst.args()[at]);
            [Some((inst.args()[0], inst.op() == Op::ImageWrite, guarantees(|row| mask & row.3 != 0))), None]
        }
        _ => [None, None],
    }
}

/// The offset of the first member that an access chain enters, and what the members on its way guarantee.
fn entered(d: &Declarations, chain: Inst) -> Option<(Option<u32>, Guarantees)> {
    let args = chain.args();
    let pointee = || Some(d.pointee(d.types.of(d.module.def(args[0])?.ty())).ok()?.1);
    let (mut ty, indices) = match chain.op() {
        Op::AccessChain | Op::InBoundsAccessChain => (pointee()?, &args[1..]),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => (pointee()?, &args[2..]),
        Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => (d.types.of(args[0]), &args[2..]),
        Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => (d.types.of(args[0]), &args[3..]),
        _ => return None,
    };
    let (mut first, mut all) = (None, 0);
    for &index in indices {
        if let Some(sequence) = d.types.sequence(ty) {
            ty = sequence.element;
            continue;
        }
        let index = d.constant(index).ok()?;
        let member = d.types.part(ty, index).ok()?;
        first = first.or(Some(member.offset as u32).filter(|_| d.is_block(ty)));
        (all, ty) = (all | declared(d, d.types[ty].id, index as u32), member.ty);
    }
    Some((first, all))
}

/// Follows pointers and images from their variables through chains, copies, choices and calls.
fn origins(subject: &Subject) -> FxHashMap<u32, SmallVec<[Origin; 1]>> {
    let d = subject.d;
    let (mut users, mut work) = (FxHashMap::<u32, Vec<u32>>::default(), Vec::new());
    let mut steps = FxHashMap::default();
    let globals = subject.reached.iter().map(|&inst| (0, inst));
    for (function, inst) in globals.chain(subject.code()) {
        let kind = &d.types[d.types.of(inst.ty())].kind;
        let mut follows = |from: u32, to: u32| users.entry(from).or_default().push(to);
        match (inst.op(), kind) {
            (Op::FunctionCall, _) => {
                subject.passed(inst).for_each(|(argument, parameter)| follows(argument, parameter))
            }
            (Op::Load, Kind::Image(_)) => follows(inst.args()[0], inst.id()),
            _ => {}
        }
        let step = entered(d, inst);
        match (inst.op(), kind) {
            (Op::FunctionParameter, _) if function != subject.entry.function => {}
            (Op::CopyObject | Op::Select | Op::Phi | Op::RawAccessChainNV, Kind::Pointer(..) | Kind::Image(_)) => {
                inst.id_args().for_each(|from| follows(from, inst.id()))
            }
            _ if step.is_some() => inst.id_args().take(2).for_each(|from| follows(from, inst.id())),
            (op, &Kind::Pointer(storage, _)) => {
                let is_named = matches!(op, Op::Variable | Op::UntypedVariableKHR | Op::FunctionParameter);
                let variable = if is_named { inst.id() } else { 0 };
                work.push((inst.id(), Origin { storage, variable, member: None, guarantees: 0 }));
            }
            _ => {}
        }
        steps.extend(step.map(|step| (inst.id(), step)));
    }
    let mut origins = FxHashMap::<u32, SmallVec<[Origin; 1]>>::default();
    while let Some((id, mut origin)) = work.pop() {
        let (member, guarantees) = steps.get(&id).copied().unwrap_or_default();
        origin.member = origin.member.or(member);
        origin.guarantees |= guarantees | declared(d, id, WHOLE);
        let known = origins.entry(id).or_default();
        if known.len() >= MOST_ORIGINS && !known.contains(&origin) {
            (origin.variable, origin.member) = (0, None);
        }
        if !known.contains(&origin) {
            known.push(origin);
            work.extend(users.get(&id).into_iter().flatten().map(|&user| (user, origin)));
        }
    }
    origins
}

pub(super) fn check([first, second]: &[Accesses; 2]) -> Option<Broken> {
    second.guaranteed.iter().find_map(|(memory, &kept)| {
        let whole = Memory { member: None, ..memory.clone() };
        let anywhere = Memory { place: None, ..whole.clone() };
        let overlapping = [memory, &whole, &anywhere].into_iter().filter_map(|it| first.guaranteed.get(it));
        // What is not known of the first module can only excuse the second.
        let is_known = first.guaranteed.contains_key(memory) || first.guaranteed.contains_key(&whole);
        let lost = overlapping.fold(Guarantees::MAX, |all, it| all & it) & !kept;
        let (name, ..) = GUARANTEES.get(lost.trailing_zeros() as usize).filter(|_| is_known)?;
        let target = match (&memory.place, memory.member) {
            (Some(place), Some(offset)) => format!("the member at byte {offset} of {place}"),
            (Some(place), None) => place.to_string(),
            (None, _) => format!("{} memory", memory.storage),
        };
        let access = if memory.writes { "writing" } else { "reading" };
        Some(broken(format!("{access} {target}"), format!("always {name}"), format!("not always {name}")))
    })
}
