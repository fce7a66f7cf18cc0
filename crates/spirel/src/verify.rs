//! Checks an optimizer's output: that it is valid, and computes what the input does.

use crate::optimizer::trail::{Trail, parse};
use spirel_binary::Module;
use spirel_ir::Context;
use spirel_opt::{Error, FloatMode, Optimizer};
use spirel_run::{CompareOptions, Difference, Verdict, compare};
use spirel_val::{Options, Report, validate};

/// What [`verify`] found.
#[derive(Debug)]
pub enum Verification {
    /// The output is valid, and no job showed a difference. The verdict is never [`Verdict::Different`].
    Passed {
        /// How far the comparison got.
        verdict: Verdict,
        /// Passes that are meant to change results, and so were only validated.
        uncompared: Vec<String>,
    },
    /// This is the first pass whose output is not valid.
    Invalid(String, Report),
    /// This is the first pass whose output computes something else.
    Different(String, Box<Difference>),
}

/// Checks the `output` that bare passes made of `input`, which is valid under `rules`. For a
/// [`crate::Optimizer`], call its `verify`.
pub fn verify(
    optimizer: &Optimizer,
    input: &Module,
    output: &[u32],
    rules: &Options,
    options: &CompareOptions,
) -> Result<Verification, Error> {
    let mut rules = rules.clone();
    rules.skip_block_layout |= optimizer.any(|pass| pass.changes_layout);
    check(optimizer, input, output, Some(rules), options)
}

/// `unchecked` has the rules that hold between passes, unless the output is known to keep them. The passes
/// run again only to find the one at fault, or to look between those that change results.
pub(crate) fn check(
    optimizer: &Optimizer,
    input: &Module,
    output: &[u32],
    unchecked: Option<Options>,
    options: &CompareOptions,
) -> Result<Verification, Error> {
    let last_pass = optimizer.pass_names().last().unwrap_or("writing the module");
    let output = parse(last_pass, output.to_vec())?;
    let trail = || Context::load(input).map(|start| Trail { passes: optimizer, start });
    if let Some(rules) = unchecked
        && let Err(report) = validate(&output, &rules)
    {
        if validate(input, &rules).is_err() {
            let verdict = Verdict::Unknown("the input is not valid".into());
            return Ok(Verification::Passed { verdict, uncompared: Vec::new() });
        }
        return Ok(match trail()?.first_fault(|module| validate(module, &rules).err())? {
            Some((state, report)) => Verification::Invalid(state.name, report),
            None => Verification::Invalid(last_pass.into(), report),
        });
    }

    let options = CompareOptions { exact: options.exact || optimizer.options.float == FloatMode::Exact, ..*options };
    let uncompared: Vec<String> =
        optimizer.steps().iter().filter(|step| step.properties.changes_meaning).map(|step| step.name.clone()).collect();
    let mut verdict = Verdict::Unknown("every pass is meant to change results".into());
    if uncompared.is_empty() {
        verdict = compare(input, &output, &options);
        if !matches!(verdict, Verdict::Different(_)) {
            return Ok(Verification::Passed { verdict, uncompared });
        }
    }
    let trail = trail()?;
    let stages = trail.after_passes()?;
    let (mut reference, mut doubt) = (input, None);
    for (index, stage) in stages.iter().enumerate() {
        if stage.properties.changes_meaning {
            reference = &stage.module;
            continue;
        }
        match compare(reference, &stage.module, &options) {
            Verdict::Different(difference) => {
                let engines = index.checked_sub(1).map_or(0, |last| stages[last].number + 1)..stage.number;
                let differs = |module: &Module| match compare(reference, module, &options) {
                    Verdict::Different(difference) => Some(difference),
                    _ => None,
                };
                return Ok(match trail.first_with(engines, differs)? {
                    Some((engine, difference)) => Verification::Different(engine.name, difference),
                    None => Verification::Different(stage.name.clone(), difference),
                });
            }
            // A later pass's verdict covers this one too.
            _ if stages.get(index + 1).is_some_and(|next| !next.properties.changes_meaning) => {}
            unknown @ Verdict::Unknown(_) => doubt = Some(unknown),
            _ if uncompared.is_empty() => {}
            same => verdict = same,
        }
    }
    Ok(match verdict {
        Verdict::Different(difference) => Verification::Different(last_pass.into(), difference),
        verdict => Verification::Passed { verdict: doubt.unwrap_or(verdict), uncompared },
    })
}
