//! What one pass over a module finds: its entry points, functions, names and decorations. Work on an
//! entry point starts from here, and so costs only what the entry point reaches.

use crate::error::Result;
use crate::{Error, Stage, State};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_binary::{Inst, Module};
use spirel_grammar::{AddressingModel, BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};
use std::ops::Range;

/// In place of a member's index, for the object itself.
pub(crate) const WHOLE: u32 = u32::MAX;

pub(crate) struct Outline<'m> {
    pub module: &'m Module<'m>,
    pub entry_points: Vec<Inst<'m>>,
    pub addressing: AddressingModel,
    /// The instructions outside functions that have a result.
    pub globals: Vec<Inst<'m>>,
    /// The ids whose values flow into the sampled image of a depth comparison.
    pub compared: FxHashSet<u32>,
    /// Whether it has cooperative matrices, whose share for each invocation depends on the job.
    pub has_matrices: bool,
    /// The payloads and callable data that NVIDIA's instructions name by location.
    by_location: FxHashMap<(StorageClass, u32), u32>,
    by_name: FxHashMap<(String, ExecutionModel), usize>,
    functions: FxHashMap<u32, Range<usize>>,
    modes: FxHashMap<u32, Vec<Inst<'m>>>,
    names: FxHashMap<(u32, u32), &'m [u8]>,
    decorations: FxHashMap<(u32, u32), Vec<&'m [u32]>>,
    workgroup_size: Option<u32>,
}

impl<'m> Outline<'m> {
    pub fn new(module: &'m Module<'m>) -> Outline<'m> {
        let mut own = Outline {
            module,
            entry_points: Vec::new(),
            addressing: AddressingModel::Logical,
            globals: Vec::new(),
            compared: FxHashSet::default(),
            has_matrices: false,
            by_location: FxHashMap::default(),
            by_name: FxHashMap::default(),
            functions: FxHashMap::default(),
            modes: FxHashMap::default(),
            names: FxHashMap::default(),
            decorations: FxHashMap::default(),
            workgroup_size: None,
        };
        let mut function = None;
        for inst in module.insts() {
            match (inst.op(), function) {
                (Op::Function, _) => function = Some(inst),
                (Op::FunctionEnd, Some(start)) => {
                    own.functions.insert(start.id(), start.index()..inst.index());
                    function = None;
                }
                (_, Some(_)) => {}
                _ => own.note(inst),
            }
        }
        own.compared = own.compared_objects();
        own
    }

    fn note(&mut self, inst: Inst<'m>) {
        match (inst.op(), inst.args()) {
            (Op::MemoryModel, &[addressing, _]) => self.addressing = AddressingModel(addressing),
            (Op::EntryPoint, &[model, ..]) => {
                self.by_name.entry((entry_name(inst), ExecutionModel(model))).or_insert(self.entry_points.len());
                self.entry_points.push(inst);
            }
            (Op::ExecutionMode | Op::ExecutionModeId, &[id, ..]) => self.modes.entry(id).or_default().push(inst),
            (Op::Name, &[id, ..]) => _ = self.names.insert((id, WHOLE), inst.string(1)),
            (Op::MemberName, &[id, member, ..]) => _ = self.names.insert((id, member), inst.string(2)),
            (Op::Decorate | Op::DecorateId, [id, rest @ ..]) => self.decorate((*id, WHOLE), &[rest]),
            (Op::MemberDecorate, [id, member, rest @ ..]) => self.decorate((*id, *member), &[rest]),
            (Op::GroupDecorate | Op::GroupMemberDecorate, [group, targets @ ..]) => {
                let shared = self.decorations.get(&(*group, WHOLE)).cloned().unwrap_or_default();
                for target in targets.chunks(if inst.op() == Op::GroupDecorate { 1 } else { 2 }) {
                    self.decorate((target[0], target.get(1).copied().unwrap_or(WHOLE)), &shared);
                }
            }
            (op, _) if inst.id() != 0 && op != Op::ExtInst => {
                self.globals.push(inst);
                self.has_matrices |= matches!(op, Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV);
                if let (Op::Variable, Some(location)) = (op, self.decoration(inst.id(), WHOLE, Decoration::Location)) {
                    self.by_location.insert((StorageClass(inst.args()[0]), location), inst.id());
                }
                if op.is_constant() && self.built_in(inst.id(), WHOLE) == Some(BuiltIn::WorkgroupSize) {
                    self.workgroup_size = Some(inst.id());
                }
            }
            _ => {}
        }
    }

    /// Repeats are dropped, so that a look-up takes a bounded time. A parameter has several attributes.
    fn decorate(&mut self, target: (u32, u32), added: &[&'m [u32]]) {
        let list = self.decorations.entry(target).or_default();
        for &words in added {
            let is_attribute = words.first() == Some(&Decoration::FuncParamAttr.0);
            if !list.iter().any(|known| if is_attribute { *known == words } else { known.first() == words.first() }) {
                list.push(words);
            }
        }
    }

    /// The words of each decoration, from its kind on.
    pub fn decorations(&self, id: u32, member: u32) -> &[&'m [u32]] {
        self.decorations.get(&(id, member)).map_or(&[], Vec::as_slice)
    }

    /// The decoration's first parameter, or 0 if it has none.
    pub fn decoration(&self, id: u32, member: u32, decoration: Decoration) -> Option<u32> {
        let found = self.decorations(id, member).iter().find(|words| words.first() == Some(&decoration.0))?;
        Some(found.get(1).copied().unwrap_or(0))
    }

    pub fn has(&self, id: u32, decoration: Decoration) -> bool {
        self.decoration(id, WHOLE, decoration).is_some()
    }

    /// What the decorations of an object or a member add to the state of what passes through it.
    pub fn marks(&self, id: u32, member: u32) -> State {
        let mark = |words: &&[u32]| match words.first().map(|&decoration| Decoration(decoration)) {
            Some(Decoration::RelaxedPrecision) => State::RELAXED,
            Some(Decoration::Volatile) => State::VOLATILE,
            _ => State::default(),
        };
        self.decorations(id, member).iter().map(mark).fold(State::default(), |all, mark| all | mark)
    }

    /// The variable that an instruction names by its location.
    pub fn payload_at_location(&self, inst: Inst) -> Option<u32> {
        use StorageClass as S;
        let classes = match inst.op() {
            Op::TraceNV | Op::TraceMotionNV => [S::RayPayloadKHR, S::IncomingRayPayloadKHR],
            Op::ExecuteCallableNV => [S::CallableDataKHR, S::IncomingCallableDataKHR],
            _ => return None,
        };
        let location = self.module.def(*inst.args().last()?)?.args().first().copied().unwrap_or(0);
        classes.into_iter().find_map(|class| self.by_location.get(&(class, location)).copied())
    }

    pub fn built_in(&self, id: u32, member: u32) -> Option<BuiltIn> {
        self.decoration(id, member, Decoration::BuiltIn).map(BuiltIn)
    }

    pub fn name(&self, id: u32, member: u32) -> Option<String> {
        self.names.get(&(id, member)).filter(|name| !name.is_empty()).map(|name| String::from_utf8_lossy(name).into())
    }

    /// The name under which a function is linked.
    pub fn import_name(&self, id: u32) -> String {
        let linkage =
            self.decorations(id, WHOLE).iter().find_map(|it| it.strip_prefix(&[Decoration::LinkageAttributes.0]));
        String::from_utf8_lossy(spirel_binary::string_bytes(linkage.unwrap_or_default())).into()
    }

    /// The instructions that give a function its execution modes.
    pub fn all_modes(&self, function: u32) -> &[Inst<'m>] {
        self.modes.get(&function).map_or(&[], Vec::as_slice)
    }

    /// The parameters of each use of an execution mode.
    pub fn modes(&self, function: u32, mode: ExecutionMode) -> impl Iterator<Item = &'m [u32]> {
        self.all_modes(function).iter().filter_map(move |inst| inst.args()[1..].strip_prefix(&[mode.0]))
    }

    pub fn body(&self, function: u32) -> impl Iterator<Item = Inst<'m>> + Clone + use<'m> {
        let module = self.module;
        self.functions.get(&function).cloned().unwrap_or_default().map(move |index| module.inst(index))
    }

    /// The ids that give the workgroup size, where constants do.
    pub fn workgroup_size_ids(&self, function: u32) -> Vec<u32> {
        let ids = || self.modes(function, ExecutionMode::LocalSizeId).flatten().copied().collect();
        self.workgroup_size.map_or_else(ids, |id| vec![id])
    }

    /// The index of an entry point.
    pub fn entry_index(&self, name: &str, model: ExecutionModel) -> Option<usize> {
        self.by_name.get(&(name.into(), model)).copied()
    }

    pub fn entry_point(&self, name: &str, stage: Stage) -> Result<Inst<'m>> {
        let found = self.entry_index(name, stage.model()).map(|index| self.entry_points[index]);
        found.ok_or_else(|| {
            let all = self.entry_points.iter().map(|&inst| (entry_name(inst), ExecutionModel(inst.args()[0])));
            no_such_entry_point(Some(name), all)
        })
    }

    /// The functions and globals, types too, that `roots` refer to, directly or not, in the module's order.
    pub fn reachable(&self, roots: impl IntoIterator<Item = u32>) -> Vec<Inst<'m>> {
        let (mut seen, mut found, mut work) = (FxHashSet::default(), Vec::new(), Vec::from_iter(roots));
        let last_global = self.globals.last().map_or(0, |inst| inst.index());
        let is_global = |inst: &Inst| inst.op() == Op::Function || inst.index() <= last_global;
        while let Some(id) = work.pop() {
            let Some(inst) = self.module.def(id).filter(is_global).filter(|_| seen.insert(id)) else { continue };
            found.push(inst);
            for user in self.body(id).chain([inst]).filter(|&user| !is_annotation(user)) {
                work.extend(user.id_args().chain([user.ty()]).chain(self.payload_at_location(user)));
            }
        }
        found.sort_unstable_by_key(|inst| inst.index());
        found
    }

    fn compared_objects(&self) -> FxHashSet<u32> {
        let compares = |inst: &Inst| {
            inst.op().class() == spirel_grammar::Class::Image
                && inst.op().entry().is_some_and(|entry| entry.name().contains("Dref"))
        };
        let mut work: Vec<u32> = self.module.insts().filter(compares).map(|inst| inst.args()[0]).collect();
        let mut sources: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
        for inst in self.module.insts().take_while(|_| !work.is_empty()) {
            let mut flows = |to: u32, from: u32| sources.entry(to).or_default().push(from);
            match (inst.op(), inst.args()) {
                (Op::Load | Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, &[from, ..]) => {
                    flows(inst.id(), from)
                }
                (Op::SampledImage, parts) => parts.iter().for_each(|&from| flows(inst.id(), from)),
                (Op::Store, &[to, from, ..]) => flows(to, from),
                (Op::FunctionCall, [callee, arguments @ ..]) => {
                    self.body(*callee).skip(1).zip(arguments).for_each(|(parameter, &from)| flows(parameter.id(), from))
                }
                _ => {}
            }
        }
        let mut found = FxHashSet::default();
        while let Some(id) = work.pop() {
            found.insert(id);
            work.extend(sources.remove(&id).unwrap_or_default());
        }
        found
    }
}

pub(crate) fn entry_name(entry: Inst) -> String {
    String::from_utf8_lossy(entry.string(2)).into()
}

pub(crate) fn list_entry_points(all: impl Iterator<Item = (String, ExecutionModel)>) -> String {
    all.map(|(name, model)| format!("`{name}` ({model})")).collect::<Vec<_>>().join(", ")
}

pub(crate) fn no_such_entry_point(name: Option<&str>, all: impl Iterator<Item = (String, ExecutionModel)>) -> Error {
    Error::Job(match (list_entry_points(all), name) {
        (all, _) if all.is_empty() => "the module has no entry point".into(),
        (all, Some(name)) => format!("the module has no fitting entry point `{name}`; it has {all}"),
        (all, None) => format!("the module has no entry point of that stage; it has {all}"),
    })
}

/// Whether an instruction in a function only describes the code.
pub(crate) fn is_annotation(inst: Inst) -> bool {
    matches!(inst.op(), Op::Line | Op::NoLine | Op::Nop)
        || inst.ext_inst().is_some_and(|(set, _)| set.is_non_semantic() || set.is_debug_info())
}
