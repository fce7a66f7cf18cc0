//! What transformations know about a module beyond its text. Only effects add facts, so every fact
//! holds whichever records were applied.

use crate::uniforms::KnownUniform;
use spirel_grammar::Op;
use spirel_ir::{Id, Table};

/// A property of one instruction.
#[derive(Clone, Copy)]
pub(crate) enum Fact {
    /// A block, or every block of a function, never runs. Nor does anything that it dominates.
    Dead = 1,
    /// Any use of this value could take another. So nothing may be concluded from it.
    Irrelevant = 2,
    /// What this variable holds never matters, and is always defined.
    IrrelevantPointee = 4,
    /// The value is never undefined, so code may branch on it. A pointer is within bounds.
    Defined = 8,
    /// With any arguments the function ends, and changes only irrelevant pointees.
    SafeToCall = 16,
}

/// `result` equals `op` applied to `operands`.
#[derive(Clone, Copy)]
pub(crate) struct Equation {
    pub result: Id,
    pub op: Op,
    pub operands: [Id; 2],
}

/// Part `index` of `composite` equals `value`.
#[derive(Clone, Copy)]
pub(crate) struct Component {
    pub composite: Id,
    pub index: u32,
    pub value: Id,
}

#[derive(Clone, Default)]
pub(crate) struct Facts {
    flags: Table<u8>,
    /// A position in `classes`, plus one.
    class_of: Table<u32>,
    /// Values that are equal wherever two of them are available.
    pub classes: Vec<Vec<Id>>,
    pub components: Vec<Component>,
    pub equations: Vec<Equation>,
    pub uniforms: Vec<KnownUniform>,
    /// What has been marked [`Fact::Dead`].
    pub dead: Vec<Id>,
}

impl Facts {
    pub fn has(&self, id: Id, fact: Fact) -> bool {
        self.flags.get(id) & fact as u8 != 0
    }

    pub fn add(&mut self, id: Id, fact: Fact) {
        self.flags.set(id, self.flags.get(id) | fact as u8);
        self.dead.extend(matches!(fact, Fact::Dead).then_some(id));
    }

    pub fn forget(&mut self, id: Id, fact: Fact) {
        self.flags.set(id, self.flags.get(id) & !(fact as u8));
    }

    /// Marks a value that was made up from defined ones.
    pub fn add_irrelevant(&mut self, id: Id) {
        self.add(id, Fact::Irrelevant);
        self.add(id, Fact::Defined);
    }

    /// Records that a value without synonyms so far equals `old`.
    pub fn add_synonym(&mut self, new: Id, old: Id) {
        if self.class_of.get(old) == 0 {
            self.classes.push(vec![old]);
            self.class_of.set(old, self.classes.len() as u32);
        }
        self.class_of.set(new, self.class_of.get(old));
        self.classes[self.class_of.get(old) as usize - 1].push(new);
    }

    /// A value's synonyms and itself, or nothing if it has none.
    pub fn synonyms(&self, id: Id) -> &[Id] {
        self.class_of.get(id).checked_sub(1).map_or(&[], |class| &self.classes[class as usize])
    }

    pub fn are_equal(&self, a: Id, b: Id) -> bool {
        a == b || (self.class_of.get(a) != 0 && self.class_of.get(a) == self.class_of.get(b))
    }

    /// A value that a part of a composite is known to equal.
    pub fn component(&self, composite: Id, index: u32) -> Option<Id> {
        let is_wanted = |known: &&Component| known.index == index && self.are_equal(known.composite, composite);
        self.components.iter().find(is_wanted).map(|known| known.value)
    }

    pub fn add_component(&mut self, composite: Id, index: u32, value: Id) {
        if !self.has(value, Fact::Irrelevant) {
            self.components.push(Component { composite, index, value });
        }
    }
}
