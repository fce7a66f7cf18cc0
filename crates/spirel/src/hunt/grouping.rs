//! Which failures are taken for the same defect.

use super::folder::fingerprint;
use super::{Case, FailureKind, Finding};
use spirel_binary::Module;
use spirel_grammar::Op;
use std::collections::BTreeSet;

/// A larger module has not been reduced far enough to point at a cause.
const LARGEST_TELLING: usize = 80;
/// What reduction leaves of any module, or puts in the place of what it removes.
const SCAFFOLDING: [Op; 9] = [
    Op::Function,
    Op::FunctionEnd,
    Op::Label,
    Op::Branch,
    Op::Return,
    Op::ReturnValue,
    Op::Undef,
    Op::TypeVoid,
    Op::TypeFunction,
];

/// The kinds of instruction in a reduced module: each opcode, with the number of an extended instruction.
/// Types and constants count only if there is no code, since the same operation fails on many of them.
pub(super) struct Remains(BTreeSet<(u16, u32)>);

impl Remains {
    pub fn of(module: &Module) -> Option<Remains> {
        let kinds = |is_wanted: &dyn Fn(usize, Op) -> bool| -> BTreeSet<_> {
            let wanted = module.insts().filter(|it| is_wanted(it.index(), it.op()) && !SCAFFOLDING.contains(&it.op()));
            wanted.map(|inst| (inst.op().0, inst.ext_inst().map_or(0, |(_, number)| number))).collect()
        };
        let start = module.insts().position(|inst| inst.op() == Op::Function).unwrap_or(usize::MAX);
        let code = kinds(&|index, _| index > start);
        let left = if code.is_empty() { kinds(&|_, op| op.is_type() || op.is_constant()) } else { code };
        (module.inst_count() <= LARGEST_TELLING).then_some(Remains(left))
    }

    /// Any wrong result needs loads and stores to show, so there a part in common says nothing.
    fn resembles(&self, other: &Remains, kind: FailureKind) -> bool {
        let (Remains(these), Remains(those)) = (self, other);
        let is_within = |part: &BTreeSet<_>, whole| !part.is_empty() && part.is_subset(whole);
        these == those || (kind != FailureKind::WrongResult && (is_within(these, those) || is_within(those, these)))
    }
}

/// What is known of a failure besides its message.
#[derive(Default)]
pub(super) struct Clues {
    /// The kinds of transformation that it needs, once it has been shrunk.
    pub kinds: Option<BTreeSet<&'static str>>,
    pub remains: Option<Remains>,
}

impl Case<'_> {
    /// Whether this failure joins a finding, whose reduced module has these `remains`.
    pub fn belongs_to(&self, clues: &Clues, finding: &Finding, remains: Option<&Remains>) -> bool {
        let needs_the_same = |kinds: &BTreeSet<&str>| match &finding.transformations[..] {
            [] => kinds.is_empty() && finding.seed == self.seed.name,
            needed => needed.iter().all(|kind| kinds.contains(kind.as_str())),
        };
        let leaves_the_same = |(ours, theirs): (&Remains, _)| ours.resembles(theirs, self.failure.kind);
        finding.compiler == self.compiler.map(ToString::to_string)
            && self.failure.is_like(&finding.failure)
            && (self.failure.signature.is_some()
                || clues.kinds.as_ref().is_some_and(needs_the_same)
                || clues.remains.as_ref().zip(remains).is_some_and(leaves_the_same))
    }

    /// The name of the finding that this failure would start, which is the same in every shard.
    pub fn name(&self, kinds: &BTreeSet<&str>) -> String {
        let cause = match &self.failure.signature {
            Some(signature) => signature.clone(),
            None if kinds.is_empty() => self.seed.name.clone(),
            None => Vec::from_iter(kinds.iter().copied()).join(" "),
        };
        let compiler = self.compiler.map(ToString::to_string).unwrap_or_default();
        let key = [&compiler, self.failure.ending(), &cause].join("\n");
        format!("{}-{:08x}", self.failure.kind.name(), fingerprint(key.as_bytes()) >> 32)
    }
}
