//! Looks for jobs that test what seeded ones miss.
//!
//! A kernel works only if its sizes, strides and constants fit one another, which independent draws
//! seldom do. So each block remembers the best job that reached it, and new jobs are changed copies of those.

use crate::difference::Findings;
use crate::hazard::Hazard;
use crate::mutate::{Mutator, raise};
use crate::{Job, Outcome};
use std::collections::BTreeSet;
use std::rc::Rc;

/// Each kind of undefined behaviour up to this many takes a point from a job.
const CLEAN_POINTS: usize = 6;
/// Results that take fewer values than this probably depend on little of what was computed.
const ENOUGH_VALUES: usize = 8;

/// What a job did, as far as that guides the search.
#[derive(Default)]
pub(crate) struct Trace {
    /// For each module, whether each block was entered.
    reached: [Vec<bool>; 2],
    /// Those of the first module.
    hazards: Vec<Hazard>,
    steps: u64,
}

impl Trace {
    pub fn of(runs: [Option<&Outcome>; 2]) -> Trace {
        Trace {
            reached: runs.map(|run| run.map(|run| run.reached.clone()).unwrap_or_default()),
            hazards: runs[0].iter().flat_map(|run| &run.hazards).map(|(hazard, _)| *hazard).collect(),
            steps: runs[0].map_or(0, |run| run.steps),
        }
    }

    fn is_sound(&self) -> bool {
        !self.hazards.iter().any(|hazard| hazard.spreads())
    }

    /// A fault shows best in a run without undefined behaviour that writes many different values.
    fn points(&self, distinct_values: usize) -> usize {
        let faults = self.hazards.iter().filter(|hazard| !matches!(hazard, Hazard::BeyondBuffer(_))).count();
        let variety = distinct_values.checked_ilog2().map_or(0, |bits| 2 + bits as usize);
        let results = if self.is_sound() && variety > 0 { CLEAN_POINTS + variety } else { variety / 4 };
        CLEAN_POINTS.saturating_sub(faults) + results
    }
}

/// A job that is the best for some block.
struct Parent {
    job: Job,
    points: usize,
    /// Whether it is good enough to look for no better one.
    suffices: bool,
    steps: u64,
}

pub(crate) struct Search<'a> {
    mutator: Mutator<'a>,
    /// For each block of each module.
    best: [Vec<Option<Rc<Parent>>>; 2],
    /// The last job to reach a block that none had reached. More may lie just beyond it.
    pioneer: Option<Rc<Parent>>,
    /// The buffers that some job has found too short.
    overrun: BTreeSet<usize>,
    /// Jobs in a row that were best for no block.
    pub fruitless: u32,
}

impl<'a> Search<'a> {
    pub fn new(mutator: Mutator<'a>) -> Search<'a> {
        Search { mutator, best: Default::default(), pioneer: None, overrun: BTreeSet::new(), fruitless: 0 }
    }

    /// Keeps a job for the blocks that no better one has reached.
    pub fn learn(&mut self, job: Job, findings: &Findings) {
        let &Findings { ref trace, distinct, compared, .. } = findings;
        for hazard in &trace.hazards {
            if let &Hazard::BeyondBuffer(resource) = hazard {
                self.overrun.insert(resource.into());
            }
        }
        let suffices = trace.is_sound() && distinct >= compared.clamp(1, ENOUGH_VALUES);
        let new = Rc::new(Parent { job, points: trace.points(distinct), suffices, steps: trace.steps });
        for (best, reached) in self.best.iter_mut().zip(&trace.reached) {
            best.resize(best.len().max(reached.len()), None);
            for (best, _) in best.iter_mut().zip(reached).filter(|(_, reached)| **reached) {
                match best {
                    Some(old) if old.points > new.points => continue,
                    Some(old) if old.points == new.points && old.steps < new.steps => continue,
                    Some(old) if old.points == new.points => {}
                    Some(_) => self.fruitless = 0,
                    None => (self.fruitless, self.pioneer) = (0, Some(new.clone())),
                }
                *best = Some(new.clone());
            }
        }
    }

    /// Whether every block has run in a job without undefined behaviour, which wrote a few different values.
    pub fn is_done(&self) -> bool {
        let is_tested = |best: &Option<Rc<Parent>>| best.as_ref().is_some_and(|it| it.suffices);
        self.best.iter().all(|blocks| !blocks.is_empty() && blocks.iter().all(is_tested))
    }

    /// Each parent with the number of blocks for which it is the best.
    fn parents(&self) -> Vec<(Rc<Parent>, usize)> {
        let mut parents: Vec<(Rc<Parent>, usize)> = Vec::new();
        for best in self.best.iter().flatten().flatten() {
            match parents.iter_mut().find(|(known, _)| Rc::ptr_eq(known, best)) {
                Some((_, blocks)) => *blocks += 1,
                None => parents.push((best.clone(), 1)),
            }
        }
        parents
    }

    /// A new job, and the steps that it may be expected to take. The first rounds go through the constants in turn.
    pub fn next_job(&mut self, round: usize) -> Option<(Job, u64)> {
        self.fruitless += 1;
        let (parents, constant) = (self.parents(), self.mutator.palette.constants.get(round));
        let parent = match constant {
            Some(_) => &parents.iter().max_by_key(|(_, blocks)| *blocks)?.0,
            None if self.mutator.random.below(3) == 0 => self.pioneer.as_ref()?,
            // Of two, the one with more blocks, so that a job that is best for a few still has a chance.
            None => {
                let [one, other] = [(); 2].map(|()| self.mutator.random.choose(&parents));
                &std::cmp::max_by_key(one?, other?, |(_, blocks)| *blocks).0
            }
        };
        let mut job = parent.job.clone();
        self.mutator.prepare(&mut job, &self.overrun);
        match constant {
            Some(constant) => raise(&mut job, constant),
            None => self.mutator.change(&mut job),
        }
        let groups = |job: &Job| job.size.into_iter().map(u64::from).product::<u64>();
        let steps = (parent.steps / groups(&parent.job)).saturating_mul(groups(&job));
        Some((job, steps))
    }
}
