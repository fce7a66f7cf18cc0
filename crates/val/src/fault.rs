//! How a check fails, and the list that failures go to.

use crate::{ERROR_LIMIT, Finding, Options, Report, Severity};
use rustc_hash::FxHashSet;
use spirel_binary::{Inst, Module};
use std::cell::{Cell, RefCell};
use std::fmt;

/// Returns a fault: `fail!(Rule["vuid"], "format", ...)`. `%12` in a message becomes the id's name.
macro_rules! fail {
    ($rule:ident, $($message:tt)+) => { fail!($rule[""], $($message)+) };
    ($rule:ident[$vuid:expr], $($message:tt)+) => {
        return Err($crate::fault::Fault::new($crate::fault::Rule::$rule, $vuid, format_args!($($message)+)))
    };
}

/// Returns a fault unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($fault:tt)+) => {
        match $condition {
            true => {}
            false => fail!($($fault)+),
        }
    };
}

macro_rules! rules {
    ($($rule:ident $name:literal)*) => {
        /// A family of checks. Users filter on the names, so they never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Rule { $($rule),* }

        impl Rule {
            fn name(self) -> &'static str {
                concat!($($name, " "),*).split(' ').nth(self as usize).unwrap_or_default()
            }
        }
    };
}

rules! {
    Layout "module-layout" Limit "limit" Version "version" Capability "capability" Extension "extension"
    Undefined "undefined-id" Use "id-use" Dominance "dominance" Type "type" Constant "constant"
    ResultType "result-type" OperandType "operand-type" Operand "operand-value" SmallType "small-type"
    Branch "branch" Structure "structured-control-flow" Phi "phi" Function "function" Composite "composite"
    Variable "variable" Access "memory-access" Chain "access-chain" Pointer "logical-pointer" Image "image"
    ImageOperand "image-operand" Atomic "atomic" Scope "scope" Semantics "memory-semantics" Stage "stage"
    Entry "entry-point" Mode "execution-mode" Interface "interface" Location "location" BuiltIn "built-in"
    Decoration "decoration" BlockLayout "block-layout" Linkage "linkage" Cooperative "cooperative"
    Tensor "tensor" Graph "graph" Debug "debug-info" Reflection "reflection" Feedback "transform-feedback"
    Indexing "dynamic-indexing" Mesh "mesh-output" Device "device" Pipeline "pipeline"
}

pub type Check<T = ()> = Result<T, Box<Fault>>;

#[derive(Debug)]
pub struct Fault {
    rule: Rule,
    /// Without `VUID-`, and without `StandaloneSpirv-` where that follows.
    vuid: String,
    message: String,
    /// The check that failed, so that a test can tell which checks have no case.
    #[cfg(test)]
    site: &'static std::panic::Location<'static>,
}

impl Fault {
    #[cold]
    #[inline(never)]
    #[cfg_attr(test, track_caller)]
    pub fn new(rule: Rule, vuid: &str, message: fmt::Arguments<'_>) -> Box<Fault> {
        Box::new(Fault {
            rule,
            vuid: vuid.into(),
            message: message.to_string(),
            #[cfg(test)]
            site: std::panic::Location::caller(),
        })
    }

    /// The same fault, with a remark after its message.
    pub fn and(self, remark: fmt::Arguments<'_>) -> Box<Fault> {
        Box::new(Fault { message: format!("{} ({remark})", self.message), ..self })
    }

    fn finding(self, severity: Severity, at: Option<usize>, is_vulkan: bool) -> Finding {
        #[cfg(test)]
        crate::tests::reach(self.site);
        let group = if self.vuid.matches('-').count() == 1 { "StandaloneSpirv-" } else { "" };
        let vuid = (is_vulkan && !self.vuid.is_empty()).then(|| format!("VUID-{group}{}", self.vuid));
        Finding { severity, rule: self.rule.name(), vuid, message: self.message, at }
    }
}

/// Names the VUID of a check that is shared with rules that have none.
pub trait WithVuid {
    fn vuid(self, vuid: &str) -> Self;
}

impl<T> WithVuid for Check<T> {
    fn vuid(self, vuid: &str) -> Self {
        self.map_err(|fault| Box::new(Fault { vuid: vuid.into(), ..*fault }))
    }
}

/// A fault, and the index of its instruction unless it is about the whole module.
pub type Placed = (Option<usize>, Box<Fault>);

#[derive(Default)]
pub struct Faults {
    list: RefCell<Vec<Placed>>,
    /// Results of faulty instructions. A fault in one of their users is taken for a consequence.
    tainted: RefCell<FxHashSet<u32>>,
    unsound: Cell<bool>,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.list.borrow().is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.list.borrow().len() > ERROR_LIMIT
    }

    /// Whether every id is defined and every type well formed, as the module-wide rules assume.
    pub fn is_sound(&self) -> bool {
        !self.unsound.get() && !self.is_full()
    }

    /// Records the outcome of a check on the instruction with this index, or on the whole module.
    #[inline]
    pub fn note(&self, at: impl Into<Option<usize>>, outcome: Check) {
        if let Err(fault) = outcome {
            self.push(at.into(), fault);
        }
    }

    #[cold]
    fn push(&self, at: Option<usize>, fault: Box<Fault>) {
        let repeated = |(place, old): &Placed| *place == at && old.message == fault.message;
        if !self.is_full() && !self.list.borrow().iter().any(repeated) {
            self.list.borrow_mut().push((at, fault));
        }
    }

    /// Records an instruction's own fault, unless it follows from a fault in an operand.
    #[cold]
    pub fn blame(&self, inst: Inst<'_>, fault: Box<Fault>) {
        let mut tainted = self.tainted.borrow_mut();
        let follows = inst.id_args().chain([inst.ty()]).any(|id| tainted.contains(&id));
        if inst.id() != 0 {
            tainted.insert(inst.id());
        }
        if fault.rule == Rule::Undefined {
            // A missing definition is one error, however many uses it has.
            tainted.extend(fault.message.split(['%', ' ']).nth(1).and_then(|id| id.parse::<u32>().ok()));
        }
        let is_malformed =
            fault.vuid.is_empty() && !matches!(fault.rule, Rule::Capability | Rule::Extension | Rule::Version);
        if fault.rule == Rule::Undefined || inst.op().is_type() && is_malformed {
            self.unsound.set(true);
        }
        if !follows {
            self.push(Some(inst.index()), fault);
        }
    }

    /// Records a fault of a module-wide rule, unless the instruction is already at fault.
    #[cold]
    pub fn add(&self, inst: Inst<'_>, fault: Box<Fault>) {
        if !self.is_full() && !self.tainted.borrow().contains(&inst.id()) {
            self.push(Some(inst.index()), fault);
        }
    }

    pub fn into_list(self) -> Vec<Placed> {
        self.list.into_inner()
    }
}

/// Names and places the errors, and then as many warnings as the limit leaves room for.
#[cold]
pub fn report(module: &Module<'_>, options: &Options, errors: Faults, warnings: Faults, strict: bool) -> Report {
    let milder = if strict { Severity::Error } else { Severity::Warning };
    let all = [(Severity::Error, errors), (milder, warnings)].into_iter().flat_map(|(severity, faults)| {
        let is_vulkan = options.target_env.is_vulkan();
        faults.into_list().into_iter().map(move |(at, fault)| fault.finding(severity, at, is_vulkan))
    });
    let mut findings: Vec<Finding> = all.collect();
    let truncated = findings.len() > ERROR_LIMIT;
    findings.truncate(ERROR_LIMIT);
    findings.sort_by_key(|finding| finding.at);
    Report { truncated, ..Report::describing(module, findings, options.raw_ids) }
}
