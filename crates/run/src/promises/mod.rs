//! What a second module must keep of the first, and running either cannot show. All of it is checked for
//! any module, also one that the interpreter cannot run.

mod accesses;
mod floats;
mod interface;

use crate::EntryPoint;
use crate::declarations::Declarations;
use spirel_binary::Inst;
use spirel_grammar::Op;

/// A promise that the second module does not keep.
pub(crate) struct Broken {
    pub what: String,
    /// What each module says.
    pub values: [String; 2],
}

fn broken(what: impl ToString, first: impl ToString, second: impl ToString) -> Broken {
    Broken { what: what.to_string(), values: [first.to_string(), second.to_string()] }
}

/// Something that only one of the modules has.
pub(crate) fn lacking(what: impl ToString, first_has_it: bool) -> Broken {
    if first_has_it { broken(what, "present", "missing") } else { broken(what, "missing", "present") }
}

/// One module's entry point.
struct Subject<'a, 'm> {
    d: &'a Declarations<'m>,
    entry: &'a EntryPoint,
    /// The functions and globals that its code refers to.
    reached: Vec<Inst<'m>>,
}

impl<'m> Subject<'_, 'm> {
    /// Its instructions, each with its function.
    fn code(&self) -> impl Iterator<Item = (u32, Inst<'m>)> {
        let functions = self.reached.iter().filter(|inst| inst.op() == Op::Function);
        let bodies = functions.flat_map(|function| self.d.body(function.id()).map(|inst| (function.id(), inst)));
        bodies.filter(|(_, inst)| !crate::outline::is_annotation(*inst))
    }

    /// The arguments of a call, each with the parameter that takes it.
    fn passed(&self, call: Inst<'m>) -> impl Iterator<Item = (u32, u32)> {
        let parameters = self.d.body(call.args()[0]).filter(|inst| inst.op() == Op::FunctionParameter);
        call.args()[1..].iter().copied().zip(parameters.map(Inst::id))
    }
}

/// The first promise that is broken, and how much work it took to look.
pub(crate) fn check<'m>(modules: [&Declarations<'m>; 2], entries: [&EntryPoint; 2]) -> (Option<Broken>, u64) {
    let subjects = [0, 1].map(|side| {
        let (d, entry) = (modules[side], entries[side]);
        Subject { d, entry, reached: d.reachable([entry.function]) }
    });
    let fault = interface::check(&subjects).or_else(|| {
        let accesses = subjects.each_ref().map(accesses::Accesses::of);
        accesses::check(&accesses).or_else(|| floats::check(&subjects, &accesses[1]))
    });
    (fault, subjects[0].code().count() as u64)
}
