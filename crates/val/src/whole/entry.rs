//! Entry points, linkage, and the uniqueness rules of graphs.

use super::modes;
use crate::facts::{EntryPoint, Facts};
use crate::fault::Check;
use crate::stages::*;
use crate::want::VOID;
use rustc_hash::FxHashSet;
use spirel_grammar::{Capability as C, Decoration, LinkageType, Op};

pub fn check(facts: &Facts<'_>) {
    let may_have_none = facts.has_any(&[C::Linkage, C::GraphARM]);
    if facts.entry_points.is_empty() && !may_have_none {
        facts.faults.note(None, (|| fail!(Entry, "a module needs an OpEntryPoint, or the Linkage capability"))());
    }
    let (mut names, mut earlier) = (FxHashSet::default(), 0);
    let mut calls = Calls { facts, marks: vec![Mark::New; facts.functions.len()] };
    for entry in &facts.entry_points {
        facts.at(entry.at, || {
            let is_only = facts.entry_points.len() == 1 || facts.module.inst(entry.at).op() != Op::EntryPoint;
            let is_new = is_only || names.insert((entry.model, entry.name));
            ensure!(is_new, Entry, "there is already a {} entry point of this name", entry.model);
            earlier |= entry.stage;
            let is_mixed = earlier & (MESH_NV | TASK_NV) != 0 && earlier & (MESH_EXT | TASK_EXT) != 0;
            ensure!(!is_mixed, Entry["MeshEXT-07102"], "a module cannot have both the EXT and the NV mesh stages");
            signature(facts, entry)
        });
        facts.at(entry.at, || calls.walk(facts.function_row(entry.function)));
    }
    modes::check(facts);
    linkage(facts);
    if facts.has(C::GraphARM) {
        graphs(facts);
    }
}

fn signature(facts: &Facts<'_>, entry: &EntryPoint<'_>) -> Check {
    let id = entry.function;
    ensure!(facts.op_of(id) == Op::Function, Entry, "%{id} must be a function, but is an {}", facts.op_of(id));
    ensure!(facts.type_of(id).is(VOID), Entry["None-04633"], "%{id} must return void, not {}", facts.type_of(id));
    let has_parameters = facts.ty(facts.arg_of(id, 1)).args.len() > 1;
    ensure!(!has_parameters || entry.stage == KERNEL, Entry["None-04633"], "%{id} cannot have parameters");
    let is_tiled = facts.vulkan && facts.has(C::TileShadingQCOM) && entry.stage & (COMPUTE | FRAGMENT) == 0;
    ensure!(!is_tiled, Stage["TileShadingQCOM-10686"], "TileShadingQCOM is only for GLCompute or Fragment");
    let is_linked = facts.decorations_of(id, None).iter().any(|applied| applied.kind == Decoration::LinkageAttributes);
    ensure!(!is_linked, Linkage, "the entry point %{id} cannot have LinkageAttributes");
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    New,
    Open,
    Done,
}

struct Calls<'a> {
    facts: &'a Facts<'a>,
    marks: Vec<Mark>,
}

impl Calls<'_> {
    /// Checks that no function under an entry point's is called by an entry point or, in Vulkan, by itself.
    fn walk(&mut self, root: usize) -> Check {
        let (facts, id) = (self.facts, self.facts.functions[root].id);
        ensure!(
            !facts.functions[root].is_called || root == 0,
            Entry,
            "%{id} is an entry point, so it cannot be called"
        );
        if !facts.vulkan || facts.callees(root).next().is_none() {
            return Ok(());
        }
        let mut work = vec![(root, false)];
        while let Some((row, is_leaving)) = work.pop() {
            match self.marks[row] {
                _ if is_leaving => self.marks[row] = Mark::Done,
                Mark::Done => {}
                Mark::Open => {
                    work.iter().filter(|step| step.1).for_each(|step| self.marks[step.0] = Mark::Done);
                    fail!(Entry["None-04634"], "%{id} reaches %{}, which calls itself", facts.functions[row].id)
                }
                Mark::New => {
                    self.marks[row] = Mark::Open;
                    work.push((row, true));
                    work.extend(facts.callees(row).map(|callee| (callee, false)));
                }
            }
        }
        Ok(())
    }
}

fn is_imported(facts: &Facts<'_>, id: u32) -> bool {
    let mut links =
        facts.decorations_of(id, None).iter().filter(|applied| applied.kind == Decoration::LinkageAttributes);
    links.any(|link| link.params.last() == Some(&LinkageType::Import.0))
}

fn linkage(facts: &Facts<'_>) {
    for function in facts.functions.iter().filter(|function| facts.op_of(function.id) == Op::Function) {
        facts.at(function.start as usize, || match (function.is_declaration, is_imported(facts, function.id)) {
            (true, false) => fail!(Linkage, "a function without a body must be imported with LinkageAttributes"),
            (false, true) => fail!(Linkage, "an imported function cannot have a body"),
            _ => Ok(()),
        });
    }
    for &id in facts.globals.iter().filter(|&&id| facts.op_of(id) == Op::Variable && facts.args_of(id).len() > 1) {
        facts.at_def(id, || {
            ensure!(!is_imported(facts, id), Linkage, "an imported variable cannot have an initializer");
            Ok(())
        });
    }
}

fn graphs(facts: &Facts<'_>) {
    let (mut names, mut constants, mut ports, mut arrays) =
        (FxHashSet::default(), FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    for inst in facts.module.insts() {
        let (op, args) = (inst.op(), inst.args());
        facts.at(inst.index(), || {
            match op {
                Op::GraphEntryPointARM => {
                    ensure!(names.insert(inst.string(1)), Graph, "another graph entry point has this name")
                }
                Op::GraphConstantARM => {
                    ensure!(constants.insert(args[0]), Graph, "another graph constant has the number {}", args[0])
                }
                Op::GraphARM => (ports, arrays) = Default::default(),
                Op::GraphInputARM | Op::GraphSetOutputARM => {
                    let indexes = args[usize::from(op == Op::GraphSetOutputARM)..].iter().map(|&id| facts.constant(id));
                    let Some(indexes) = indexes.collect::<Option<Vec<_>>>() else { return Ok(()) };
                    let (port, element) = ((op, indexes[0]), indexes.get(1).copied());
                    let is_first = arrays.insert(port);
                    let is_free = is_first || element.is_some() && !ports.contains(&(port, None));
                    ensure!(ports.insert((port, element)) && is_free, Graph, "another {op} has index {}", port.1);
                }
                _ => {}
            }
            Ok(())
        });
    }
    if names.is_empty() {
        facts.faults.note(None, (|| fail!(Graph, "the GraphARM capability needs an OpGraphEntryPointARM"))());
    }
}
