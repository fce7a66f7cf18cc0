//! Which functions call which.

use crate::{Changes, Context, Id, Section, Traits};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::Op;

#[derive(Default)]
struct Node {
    /// The functions that this one calls or otherwise mentions, with repeats.
    callees: Vec<Id>,
    calls: Vec<Id>,
    external: bool,
    recursive: bool,
    finished: bool,
}

/// The functions that entry points, exports and module-level instructions lead to.
pub struct CallGraph {
    nodes: FxHashMap<Id, Node>,
    bottom_up: Vec<Id>,
}

impl CallGraph {
    /// Reads the bodies of the reachable functions, and no others.
    pub fn new(ctx: &Context) -> CallGraph {
        let is_function = |id: &Id| ctx.op(*id) == Op::Function && !ctx.is_removed(*id);
        let declarations =
            [Section::EntryPoints, Section::Globals].into_iter().flat_map(|section| ctx.section(section));
        let declarations = declarations.filter(|&&id| !ctx.op(id).is_type());
        let mentioned =
            declarations.filter(|&&id| !ctx.is_removed(id) && !ctx.is_debug(id)).flat_map(|&id| ctx.args(id));
        let exported = ctx.find(Section::Code, Op::Function).filter(|&function| !ctx.allows(function, Changes::REMOVE));
        let roots: Vec<Id> = mentioned.filter(is_function).chain(exported).collect();

        // An entry point cannot be called, and there is nothing else to call.
        let is_lone_entry =
            ctx.find(Section::Code, Op::Function).count() == 1 && ctx.entry_functions().next().is_some();

        let mut graph = CallGraph { nodes: FxHashMap::default(), bottom_up: Vec::new() };
        let mut started = FxHashSet::default();
        roots.iter().for_each(|&root| graph.nodes.entry(root).or_default().external = true);
        let mut stack: Vec<(Id, bool)> = roots.iter().rev().map(|&root| (root, false)).collect();
        while let Some((function, finished)) = stack.pop() {
            let node = graph.nodes.entry(function).or_default();
            if finished {
                node.finished = true;
                graph.bottom_up.push(function);
            } else if !started.insert(function) {
                node.recursive |= !node.finished;
            } else {
                let callees = if is_lone_entry { Vec::new() } else { graph.read_body(ctx, function) };
                stack.push((function, true));
                stack.extend(callees.iter().rev().map(|&callee| (callee, false)));
                graph.nodes.entry(function).or_default().callees = callees;
            }
        }
        graph
    }

    fn read_body(&mut self, ctx: &Context, function: Id) -> Vec<Id> {
        let mut callees = Vec::new();
        let may_mention = |&inst: &Id| !ctx.traits(inst).has(Traits::KNOWN);
        for inst in ctx.function_insts(function).filter(may_mention) {
            for callee in ctx.args(inst).filter(|&arg| ctx.op(arg) == Op::Function) {
                let node = self.nodes.entry(callee).or_default();
                if ctx.op(inst) == Op::FunctionCall {
                    node.calls.push(inst)
                } else {
                    node.external = true
                }
                callees.push(callee);
            }
        }
        callees
    }

    /// The reachable functions, each after those that it calls unless they recurse.
    pub fn bottom_up(&self) -> &[Id] {
        &self.bottom_up
    }

    /// Whether a function is reachable.
    pub fn contains(&self, function: Id) -> bool {
        self.nodes.contains_key(&function)
    }

    /// The functions that a reachable function calls or mentions, with repeats.
    pub fn callees(&self, function: Id) -> &[Id] {
        self.nodes.get(&function).map_or(&[], |node| &node.callees)
    }

    /// The calls of a function from reachable functions.
    pub fn calls_of(&self, function: Id) -> &[Id] {
        self.nodes.get(&function).map_or(&[], |node| &node.calls)
    }

    /// Whether something other than a call needs the function: an entry point, an export, a callback.
    pub fn is_external(&self, function: Id) -> bool {
        self.nodes.get(&function).is_some_and(|node| node.external)
    }

    /// Whether a function closes a cycle of calls. Every cycle has at least one that does.
    pub fn is_recursive(&self, function: Id) -> bool {
        self.nodes.get(&function).is_some_and(|node| node.recursive)
    }

    /// A function and all that it leads to.
    pub fn reachable_from(&self, root: Id) -> Vec<Id> {
        let (mut found, mut seen) = (vec![root], FxHashSet::from_iter([root]));
        let mut next = 0;
        while let Some(&function) = found.get(next) {
            found.extend(self.callees(function).iter().filter(|&&callee| seen.insert(callee)));
            next += 1;
        }
        found
    }
}
