//! Every kind of transformation. A kind is a record, a [`Transform`] and a row in the table here.
//!
//! Logs store a record's name and fields, so those stay as they are once released.

/// Declares a record.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $ty:ty),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub(crate) struct $name { $(pub $field: $ty),* }
    };
}

/// Declares the choices for a record's field, and `ALL` of them.
macro_rules! choices {
    ($name:ident { $($choice:ident),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub(crate) enum $name { $($choice),* }

        impl $name {
            const ALL: &[$name] = &[$($name::$choice),*];
        }
    };
}

/// Ends a precondition unless something holds.
macro_rules! require {
    ($holds:expr) => {
        bool::then_some($holds, ())?
    };
}

mod arithmetic;
mod composites;
mod control;
mod dead;
mod functions;
mod memory;
mod order;
mod replacements;
mod routes;
mod synonyms;

use crate::picker::Picker;
use crate::{Error, Variant};
use serde_json::{Map, Value};
use std::ops::Range;

/// What a record does to a variant for which its precondition holds.
pub(crate) type Effect = Box<dyn FnOnce(&mut Variant)>;

fn effect(change: impl FnOnce(&mut Variant) + 'static) -> Option<Effect> {
    Some(Box::new(change))
}

pub(crate) trait Transform: Sized {
    /// Makes up a record. It need not apply.
    fn propose(p: &mut Picker) -> Option<Self>;
    /// Checks the precondition, and returns the effect if it holds. The fields may name anything at all.
    fn prepare(&self, v: &Variant) -> Option<Effect>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Group {
    Synonyms,
    Replacements,
    Dead,
    Control,
    Functions,
    Memory,
    Composites,
    Arithmetic,
    Routes,
    Order,
}

macro_rules! kinds {
    ($($group:ident in $module:ident { $($kind:ident $name:literal),* $(,)? })*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub(crate) enum Kind { $($($kind,)*)* }

        #[derive(Clone, Debug)]
        pub(crate) enum Record { $($($kind($module::$kind),)*)* }

        impl Kind {
            pub const ALL: &[Kind] = &[$($(Kind::$kind,)*)*];

            pub fn name(self) -> &'static str {
                match self { $($(Kind::$kind => $name,)*)* }
            }

            pub fn group(self) -> Group {
                match self { $($(Kind::$kind => Group::$group,)*)* }
            }

            pub fn propose(self, p: &mut Picker) -> Option<Record> {
                match self { $($(Kind::$kind => Transform::propose(p).map(Record::$kind),)*)* }
            }

            fn read(self, fields: Value) -> serde_json::Result<Record> {
                match self { $($(Kind::$kind => serde_json::from_value(fields).map(Record::$kind),)*)* }
            }
        }

        impl Record {
            fn kind(&self) -> Kind {
                match self { $($(Record::$kind(_) => Kind::$kind,)*)* }
            }

            fn prepare(&self, v: &Variant) -> Option<Effect> {
                match self { $($(Record::$kind(record) => record.prepare(v),)*)* }
            }

            fn fields(&self) -> serde_json::Result<String> {
                match self { $($(Record::$kind(record) => serde_json::to_string(record),)*)* }
            }
        }
    };
}

kinds! {
    Synonyms in synonyms {
        Declare "declare", AddSynonym "addSynonym", AddPhiSynonym "addPhiSynonym", AddLoopSynonym "addLoopSynonym",
        AddSelectSynonym "addSelectSynonym", AddBitwiseSynonym "addBitwiseSynonym",
        AddVectorSynonym "addVectorSynonym", AddEquation "addEquation", AddIrrelevantValue "addIrrelevantValue",
    }
    Replacements in replacements {
        ReplaceIdWithSynonym "replaceIdWithSynonym", ReplaceIdWithComponent "replaceIdWithComponent",
        ReplaceConstantWithUniform "replaceConstantWithUniform",
        ReplaceConstantWithComparison "replaceConstantWithComparison", ReplaceIrrelevantId "replaceIrrelevantId",
        ReplaceDeadPhiInput "replaceDeadPhiInput",
    }
    Dead in dead {
        AddDeadBlock "addDeadBlock", AddDeadBreak "addDeadBreak", AddDeadContinue "addDeadContinue",
        AddDeadExit "addDeadExit", AddFunction "addFunction", AddCall "addCall",
    }
    Control in control {
        SplitBlock "splitBlock", MergeBlocks "mergeBlocks", WrapRegion "wrapRegion",
        DuplicateRegion "duplicateRegion", FlattenBranch "flattenBranch",
        ReplaceSelectWithBranch "replaceSelectWithBranch", SwapBranchArms "swapBranchArms",
        AddLoopPreheader "addLoopPreheader",
    }
    Functions in functions {
        InlineCall "inlineCall", OutlineRegion "outlineRegion", MergeReturns "mergeReturns",
        WrapEarlyTerminator "wrapEarlyTerminator", AddParameter "addParameter",
        PermuteParameters "permuteParameters", PackParameters "packParameters",
        PassParameterThroughGlobal "passParameterThroughGlobal",
    }
    Memory in memory {
        AddLoad "addLoad", AddStore "addStore", AddAccessChain "addAccessChain", AddCopyMemory "addCopyMemory",
        PushThroughVariable "pushThroughVariable", MutatePointer "mutatePointer",
        ReplaceCopyWithStoreLoad "replaceCopyWithStoreLoad",
        ReplaceCopyMemoryWithLoadStore "replaceCopyMemoryWithLoadStore",
        ReplaceLoadStoreWithCopyMemory "replaceLoadStoreWithCopyMemory", ToggleInBounds "toggleInBounds",
    }
    Composites in composites {
        ConstructComposite "constructComposite", ExtractComponent "extractComponent",
        InsertComponent "insertComponent", ShuffleVectors "shuffleVectors", MakeIndexDynamic "makeIndexDynamic",
        AddUnusedCoordinates "addUnusedCoordinates",
    }
    Arithmetic in arithmetic {
        ExpandLinearAlgebra "expandLinearAlgebra", ExpandReduction "expandReduction",
        UseExtendedArithmetic "useExtendedArithmetic", InvertComparison "invertComparison",
        SwapOperands "swapOperands", PropagateUp "propagateUp", PropagateDown "propagateDown",
    }
    Routes in routes {
        RouteThroughReturn "routeThroughReturn", RouteThroughParameter "routeThroughParameter",
        RouteThroughVolatile "routeThroughVolatile", RouteThroughLoop "routeThroughLoop",
        RouteThroughTable "routeThroughTable", CheckGuardedShift "checkGuardedShift",
        CheckArithmetic "checkArithmetic", CheckPacking "checkPacking", QualifyMember "qualifyMember",
        RouteHandle "routeHandle", RouteThroughReplicate "routeThroughReplicate",
        RouteThroughLongVector "routeThroughLongVector", UseUntypedPointer "useUntypedPointer",
    }
    Order in order {
        MoveBlockDown "moveBlockDown", MoveInstructionDown "moveInstructionDown", PermutePhi "permutePhi",
        SwapVariables "swapVariables", SwapFunctions "swapFunctions", SetFunctionControl "setFunctionControl",
        SetLoopControl "setLoopControl", SetSelectionControl "setSelectionControl",
        SetBranchWeights "setBranchWeights", SetMemoryOperands "setMemoryOperands", AddDecoration "addDecoration",
    }
}

impl Kind {
    /// Without these, a compiler sees through nearly all of a variant.
    pub fn is_essential(self) -> bool {
        use Kind::*;
        matches!(
            self,
            AddDeadBlock | AddStore | ReplaceIdWithSynonym | ReplaceConstantWithComparison | ReplaceConstantWithUniform
        )
    }

    /// One record can add dozens or hundreds of instructions.
    pub fn adds_much(self) -> bool {
        matches!(self, Kind::AddFunction | Kind::InlineCall | Kind::ExpandLinearAlgebra | Kind::AddBitwiseSynonym)
            || self.group() == Group::Routes
    }

    /// It uses what a consumer of the original need not support.
    pub fn adds_features(self) -> bool {
        use Kind::*;
        matches!(self, RouteHandle | RouteThroughReplicate | RouteThroughLongVector | UseUntypedPointer)
    }

    pub fn suits_wgsl(self) -> bool {
        !matches!(self, Kind::UseExtendedArithmetic | Kind::SetMemoryOperands | Kind::AddUnusedCoordinates)
            && self.group() != Group::Routes
    }

    /// The passes that can build on what this one leaves.
    pub fn follow_ups(self) -> &'static [Kind] {
        use Kind::*;
        match self {
            Declare => &[AddAccessChain, AddStore, AddLoad],
            AddFunction => &[AddCall],
            AddDeadBlock => &[AddStore, AddCall, AddDeadExit, ReplaceConstantWithComparison],
            AddDeadBreak | AddDeadContinue | WrapRegion | AddSelectSynonym => &[ReplaceConstantWithComparison],
            AddParameter | AddIrrelevantValue => &[ReplaceIrrelevantId],
            ConstructComposite | InsertComponent | ShuffleVectors => &[ReplaceIdWithComponent],
            PushThroughVariable | ExtractComponent => &[ReplaceIdWithSynonym],
            _ if self.group() == Group::Synonyms => &[ReplaceIdWithSynonym],
            _ => &[],
        }
    }
}

/// The name of every kind of transformation, as logs spell it.
pub fn kind_names() -> impl Iterator<Item = &'static str> {
    Kind::ALL.iter().map(|kind| kind.name())
}

/// One change that keeps what a module computes.
#[derive(Clone, Debug)]
pub struct Transformation {
    record: Record,
    /// The ids for what it creates.
    fresh: Range<u32>,
}

impl Transformation {
    /// Applies a proposed record if it can, with as many fresh ids as it turns out to need.
    pub(crate) fn try_out(record: Record, variant: &mut Variant) -> Option<Transformation> {
        let effect = record.prepare(variant).filter(|_| variant.next_id < variant.id_limit)?;
        Some(Transformation { record, fresh: variant.change(variant.next_id..variant.id_limit, effect) })
    }

    fn prepare(&self, variant: &Variant) -> Option<Effect> {
        require!(variant.next_id <= self.fresh.start && self.fresh.start.max(self.fresh.end) <= variant.id_limit);
        self.record.prepare(variant)
    }

    /// How many ids it takes.
    pub(crate) fn size(&self) -> usize {
        self.fresh.len()
    }

    /// The name of its kind.
    pub fn kind(&self) -> &'static str {
        self.record.kind().name()
    }

    /// Whether its precondition holds, and its fresh ids are unused.
    pub fn is_applicable(&self, variant: &Variant) -> bool {
        self.prepare(variant).is_some()
    }

    /// Applies it if it is applicable, and returns whether it was.
    pub fn apply(&self, variant: &mut Variant) -> bool {
        self.prepare(variant).map(|effect| variant.change(self.fresh.clone(), effect)).is_some()
    }

    /// One line of the form `{"kind":{"fresh":[first,end],...}}`.
    pub fn to_json(&self) -> String {
        let (fields, Range { start, end }) = (self.record.fields().expect("a record is plain data"), &self.fresh);
        format!("{{\"{}\":{{\"fresh\":[{start},{end}],{}}}", self.kind(), &fields[1..])
    }

    /// Reads what [`Transformation::to_json`] wrote.
    pub fn from_json(text: &str) -> Result<Transformation, Error> {
        let unusable = |error: serde_json::Error| Error::Unusable(error.to_string());
        let mut entries = serde_json::from_str::<Map<String, Value>>(text).map_err(unusable)?.into_iter();
        let (Some((name, Value::Object(mut fields))), None) = (entries.next(), entries.next()) else {
            return Err(Error::Unusable("expected one kind of transformation with its fields".into()));
        };
        let kind = Kind::ALL.iter().find(|kind| kind.name() == name);
        let kind = kind.ok_or_else(|| Error::Unusable(format!("{name:?} is no kind of transformation")))?;
        let fresh = fields.remove("fresh").ok_or_else(|| Error::Unusable("missing field `fresh`".into()))?;
        let (start, end) = serde_json::from_value(fresh).map_err(unusable)?;
        Ok(Transformation { record: kind.read(Value::Object(fields)).map_err(unusable)?, fresh: start..end })
    }
}
