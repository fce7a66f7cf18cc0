//! Takes the invocations of a workgroup in turn, and lets those that wait for one another go on together.

use super::group::Action;
use super::machine::{Invocation, Machine, Status, Step};
use crate::error::Result;
use crate::hazard::Hazard;

impl Machine<'_> {
    /// Runs a workgroup, a subgroup or one invocation to its end.
    pub(super) fn run_together(&mut self, live: &mut [Invocation], reversed: bool) -> Result<()> {
        let width = self.job.subgroup_size as usize;
        let mut active = Vec::new();
        loop {
            let mut run = |subgroup: &mut [Invocation]| self.run_subgroup(subgroup, reversed, &mut active);
            let mut subgroups = live.chunks_mut(width);
            if reversed {
                subgroups.rev().try_for_each(&mut run)?
            } else {
                subgroups.try_for_each(&mut run)?
            }
            active.clear();
            active.extend((0..live.len()).filter(|&lane| live[lane].status == Status::Waiting));
            let Some(&first) = active.first() else { return Ok(()) };
            if active.iter().all(|&lane| live[lane].position == live[first].position) {
                self.release(live, &active, live.len())?;
                continue;
            }
            for &lane in &active {
                let step = live[lane].position.last().map_or(0, |&step| step as usize);
                self.misbehave(&mut live[lane], Hazard::DivergentBarrier, step);
                self.release(live, &[lane], live.len())?;
            }
        }
    }

    /// Runs until every invocation has ended or waits for the workgroup.
    fn run_subgroup(&mut self, subgroup: &mut [Invocation], reversed: bool, active: &mut Vec<usize>) -> Result<()> {
        let steps = &self.code.steps;
        let waits_here = |invocation: &&Invocation| {
            let step = invocation.position.last().filter(|_| invocation.status == Status::Waiting);
            step.is_some_and(|&step| matches!(&steps[step as usize], Step::Wait(it) if !it.spans_workgroup))
        };
        loop {
            let mut ready = subgroup.iter_mut().filter(|invocation| invocation.status == Status::Ready);
            let mut advance = |invocation: &mut Invocation| self.advance(invocation);
            if reversed {
                ready.rev().try_for_each(&mut advance)?
            } else {
                ready.try_for_each(&mut advance)?
            }
            let Some(hindmost) = subgroup.iter().filter(waits_here).map(|it| &it.position).min() else { return Ok(()) };
            let is_there =
                |invocation: &Invocation| invocation.status == Status::Waiting && invocation.position == *hindmost;
            active.clear();
            active.extend((0..subgroup.len()).filter(|&lane| is_there(&subgroup[lane])));
            self.release(subgroup, active, self.job.subgroup_size as usize)?;
        }
    }

    /// Takes the step at which the `active` lanes wait.
    fn release(&mut self, group: &mut [Invocation], active: &[usize], width: usize) -> Result<()> {
        let step = group[active[0]].position.last().map_or(0, |&step| step as usize);
        if let Step::Wait(collective) = &self.code.steps[step] {
            match &collective.action {
                Action::Joint(joint) => self.run_joint(joint, group, active, step)?,
                _ => collective.run(group, active, width).iter().for_each(|&hazard| self.note(hazard, step)),
            }
        }
        for &lane in active {
            group[lane].position.last_mut().into_iter().for_each(|step| *step += 1);
            group[lane].status = Status::Ready;
        }
        Ok(())
    }
}
