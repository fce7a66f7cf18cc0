//! `SPV_INTEL_function_variants`: one module that holds a function once for each kind of device.
//!
//! Each input gets a specialization constant that says whether it applies. What only later inputs
//! declare becomes conditional on theirs, and a call of a function with variants becomes one call
//! of each, of which specialization leaves one.

use crate::entries::identity;
use crate::{Job, Problem};
use rustc_hash::FxHashMap;
use spirel_grammar::{Capability, Decoration, Op};
use spirel_ir::{Context, Id, Operand, Raw, Section};
use std::collections::BTreeMap;
use thiserror::Error;

/// When each input applies.
#[derive(Clone, Debug, Default)]
pub struct Variants {
    /// By the input's name. An input that is not here always applies.
    pub conditions: BTreeMap<String, Condition>,
    /// Also asks for the capabilities that each input declares.
    pub capabilities: bool,
}

/// The devices that one input is for. An empty list allows any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Condition {
    /// Each is a target and its features. Any one of them will do.
    pub targets: Vec<Vec<u32>>,
    /// Each is a category, a family, a comparison's opcode and an architecture. For some category and
    /// family, all the comparisons must hold.
    pub architectures: Vec<[u32; 4]>,
}

/// A fault in a table of variants.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("line {line}: expected {expected}")]
pub struct CsvError {
    /// The line, from 1.
    pub line: usize,
    /// What should have been there.
    pub expected: String,
}

impl Variants {
    /// Adds a table with the columns `module,target,features`. `/` separates features.
    pub fn read_targets(&mut self, csv: &str) -> Result<(), CsvError> {
        self.read(csv, "module,target,features", |condition, cells| {
            let features = cells[1].split('/').map(str::trim).filter(|_| !cells[1].is_empty());
            condition
                .targets
                .push([cells[0]].into_iter().chain(features).map(|n| n.parse().ok()).collect::<Option<_>>()?);
            Some(())
        })
    }

    /// Adds a table with the columns `module,category,family,op,architecture`.
    pub fn read_architectures(&mut self, csv: &str) -> Result<(), CsvError> {
        self.read(csv, "module,category,family,op,architecture", |condition, cells| {
            let numbers: Vec<u32> = cells.iter().map(|n| n.parse().ok()).collect::<Option<_>>()?;
            condition.architectures.push(numbers.try_into().ok()?);
            Some(())
        })
    }

    fn read(
        &mut self,
        csv: &str,
        columns: &str,
        add: fn(&mut Condition, &[&str]) -> Option<()>,
    ) -> Result<(), CsvError> {
        let count = columns.split(',').count();
        let mut rows = csv.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(row, _)| !row.trim().is_empty());
        let cells = |row| {
            // From the right, since a file's name may hold commas.
            let mut cells: Vec<&str> =
                str::rsplitn(row, count, ',').map(|cell| cell.trim().trim_matches('"')).collect();
            cells.reverse();
            cells
        };
        let (header, line) = rows.next().unwrap_or(("", 1));
        if cells(header).join(",") != columns {
            return Err(CsvError { line, expected: format!("the header `{columns}`") });
        }
        rows.try_for_each(|(row, line)| {
            let cells = Some(cells(row)).filter(|cells| cells.len() == count);
            let added = cells.and_then(|cells| add(self.conditions.entry(cells[0].into()).or_default(), &cells[1..]));
            added.ok_or_else(|| CsvError { line, expected: format!("a file and numbers for `{columns}`") })
        })
    }
}

/// Builds boolean specialization constants.
struct Logic<'a> {
    ctx: &'a mut Context,
    bool: Id,
    known: FxHashMap<(Op, Vec<Operand>), Id>,
}

impl Logic<'_> {
    fn constant(&mut self, op: Op, operands: impl IntoIterator<Item = Operand>) -> Id {
        let declare =
            |(op, operands): &(Op, Vec<Operand>)| self.ctx.declare(Section::Globals, *op, self.bool, operands.clone());
        *self.known.entry((op, operands.into_iter().collect())).or_insert_with_key(declare)
    }

    fn test(&mut self, op: Op, literals: &[u32]) -> Id {
        self.constant(op, Operand::list(&[], literals))
    }

    fn apply(&mut self, op: Op, terms: &[Id]) -> Id {
        self.constant(Op::SpecConstantOp, [Operand::Literal(op.0.into())].into_iter().chain(Operand::list(terms, &[])))
    }

    fn fold(&mut self, op: Op, terms: impl IntoIterator<Item = Id>) -> Option<Id> {
        terms.into_iter().reduce(|a, b| if a == b { a } else { self.apply(op, &[a, b]) })
    }

    /// Whether a device suits one input.
    fn suits(&mut self, condition: &Condition, capabilities: &[u32]) -> Id {
        let targets: Vec<Id> =
            condition.targets.iter().map(|row| self.test(Op::SpecConstantTargetINTEL, row)).collect();
        let mut rows = condition.architectures.clone();
        rows.sort_by_key(|row| [row[0], row[1]]);
        let family = |rows: &[[u32; 4]]| {
            let tests: Vec<Id> = rows.iter().map(|row| self.test(Op::SpecConstantArchitectureINTEL, row)).collect();
            self.fold(Op::LogicalAnd, tests)
        };
        let families: Vec<Id> = rows.chunk_by(|a, b| a[..2] == b[..2]).filter_map(family).collect();
        let capable = (!capabilities.is_empty()).then(|| self.test(Op::SpecConstantCapabilitiesINTEL, capabilities));
        let terms = [capable, self.fold(Op::LogicalOr, families), self.fold(Op::LogicalOr, targets)];
        self.fold(Op::LogicalAnd, terms.into_iter().flatten()).unwrap_or_else(|| self.test(Op::SpecConstantTrue, &[]))
    }

    /// When to take each of the definitions that the inputs `owners` have of one thing. The first
    /// input's also serves the inputs that have none.
    fn choose(&mut self, suits: &[Id], owners: &[usize]) -> Vec<Id> {
        let mut conditions: Vec<Id> = owners.iter().map(|&owner| suits[owner]).collect();
        if let ([0, ..], Some(other)) = (owners, self.fold(Op::LogicalOr, conditions[1..].to_vec())) {
            let served = (0..suits.len()).filter(|input| !owners[1..].contains(input)).map(|input| suits[input]);
            let terms = [self.fold(Op::LogicalOr, served).unwrap_or(suits[0]), self.apply(Op::LogicalNot, &[other])];
            conditions[0] = self.apply(Op::LogicalAnd, &terms);
        }
        conditions
    }
}

fn make_conditional(ctx: &mut Context, id: Id, condition: Id) {
    let conditional = match ctx.op(id) {
        Op::Capability => Op::ConditionalCapabilityINTEL,
        Op::Extension => Op::ConditionalExtensionINTEL,
        Op::EntryPoint => Op::ConditionalEntryPointINTEL,
        op if op.has_result() => {
            let operands = [Operand::Literal(Decoration::ConditionalINTEL.0), Operand::Id(condition)];
            return ctx.annotate(id, Op::Decorate, operands);
        }
        _ => return,
    };
    let operands: Vec<Operand> = [Operand::Id(condition)].into_iter().chain(ctx.operands(id)).collect();
    ctx.rewrite_mixed(id, conditional, operands);
}

impl Job<'_> {
    /// What may become conditional, before any of it is merged.
    pub(crate) fn declarations_for_variants(&self) -> Vec<Id> {
        let sections = [Section::Capabilities, Section::Extensions, Section::Globals, Section::Code];
        sections
            .into_iter()
            .filter(|_| self.options.variants.is_some())
            .flat_map(|section| self.present(section))
            .collect()
    }

    /// `functions` are the sets of exported functions that are variants of one another.
    pub(crate) fn add_variants(&mut self, declared: &[Id], functions: &[Vec<Id>]) {
        let Some(variants) = &self.options.variants else { return };
        let unknown = variants.conditions.keys().filter(|name| self.inputs.iter().all(|input| input.name != **name));
        self.problems.extend(unknown.map(|name| Problem::UnknownVariant(name.clone())));
        let owners = self.owners(declared);
        let mut entries: BTreeMap<_, Vec<Id>> = BTreeMap::new();
        for entry in self.ctx.find(Section::EntryPoints, Op::EntryPoint) {
            let (model, name) = identity(&self.ctx, entry);
            entries.entry((model, name.to_vec())).or_default().push(entry);
        }
        let entry_sets = entries.values().filter(|set| set.len() > 1);
        let entry_sets = entry_sets.map(|set| set.iter().map(|&entry| self.ctx.entry_function(entry)).collect());
        let sets: Vec<Vec<Id>> = functions.iter().cloned().chain(entry_sets).collect();
        let origins: Vec<Vec<usize>> = sets.iter().map(|set| set.iter().map(|&id| self.origin(id)).collect()).collect();

        let bool = self.ctx.type_bool();
        let mut logic = Logic { ctx: &mut self.ctx, bool, known: FxHashMap::default() };
        let suits = self.inputs.iter().map(|input| {
            let capabilities = if variants.capabilities { &input.capabilities[..] } else { &[] };
            let suits =
                logic.suits(variants.conditions.get(&input.name).unwrap_or(&Condition::default()), capabilities);
            if logic.ctx.name(suits).is_none() {
                logic.ctx.add_name(suits, input.name.as_bytes());
            }
            suits
        });
        let suits: Vec<Id> = suits.collect();
        let mut conditions: BTreeMap<Id, Id> = BTreeMap::new();
        for (&id, inputs) in owners.iter().filter(|(id, inputs)| inputs[0] != 0 && **id != bool) {
            conditions.extend(logic.fold(Op::LogicalOr, inputs.iter().map(|&input| suits[input])).map(|any| (id, any)));
        }
        for (set, origins) in sets.iter().zip(&origins) {
            conditions.extend(set.iter().copied().zip(logic.choose(&suits, origins)));
        }
        for &entry in entries.values().flatten() {
            conditions.extend(conditions.get(&self.ctx.entry_function(entry)).map(|&condition| (entry, condition)));
        }
        self.call_every_variant(functions, &conditions);
        conditions.into_iter().for_each(|(id, condition)| make_conditional(&mut self.ctx, id, condition));
        self.ctx.require_capability(Capability::SpecConditionalINTEL);
        self.ctx.require_capability(Capability::FunctionVariantsINTEL);
        // A conditional capability needs those two to be declared before it.
        let mut capabilities = self.present(Section::Capabilities);
        capabilities.sort_by_key(|&id| self.ctx.op(id));
        *self.ctx.section_mut(Section::Capabilities) = capabilities;
        self.ctx.require_extension("SPV_INTEL_function_variants");
    }

    /// The inputs, in order, that each remaining declaration stands for.
    fn owners(&self, declared: &[Id]) -> BTreeMap<Id, Vec<usize>> {
        let mut owners: BTreeMap<Id, Vec<usize>> = BTreeMap::new();
        declared.iter().for_each(|&id| owners.entry(self.ctx.resolve(id)).or_default().push(self.origin(id)));
        // What another input imports is needed whenever that one is, and so is all that it uses.
        let lends = |id: &Id| self.ctx.linkage(*id).is_some() && self.ctx.is_removed(*id);
        let loans =
            declared.iter().filter(|id| lends(id)).map(|&id| (self.origin(self.ctx.resolve(id)), self.origin(id)));
        let mut borrowers: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        loans.for_each(|(lender, borrower)| borrowers.entry(lender).or_default().push(borrower));
        for inputs in owners.values_mut() {
            let mut next = 0;
            while let Some(input) = inputs.get(next) {
                let new = borrowers.get(input).into_iter().flatten().filter(|borrower| !inputs.contains(borrower));
                inputs.extend(new.copied().collect::<Vec<_>>());
                next += 1;
            }
            inputs.sort_unstable();
            inputs.dedup();
        }
        owners.retain(|&id, _| !self.ctx.is_removed(id));
        owners
    }

    fn call_every_variant(&mut self, functions: &[Vec<Id>], conditions: &BTreeMap<Id, Id>) {
        let sets: FxHashMap<Id, &[Id]> = functions.iter().map(|set| (set[0], &set[..])).collect();
        for function in self.ctx.functions() {
            self.ctx.rebuild_function(function, |builder, inst| {
                let callee = if builder.op(inst) == Op::FunctionCall { builder.arg(inst, 0) } else { Id::NONE };
                let Some(set) = sets.get(&callee) else { return };
                let mut choices = Vec::new();
                for &variant in *set {
                    let call = builder.clone_inst(inst);
                    builder.set_arg(call, 0, variant);
                    make_conditional(builder, call, conditions[&variant]);
                    choices.extend([conditions[&variant], builder.place(call)]);
                }
                if builder.op(builder.resolve(builder.ty(inst))) == Op::TypeVoid {
                    return builder.remove(inst);
                }
                builder.rewrite(inst, Op::ConditionalCopyObjectINTEL, &choices, &[]);
            });
        }
    }
}
