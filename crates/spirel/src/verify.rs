//! Checks an optimizer's output: that it is valid, and computes what the input does.

use spirel_binary::Module;
use spirel_ir::Context;
use spirel_opt::{Error, FloatMode, Optimizer};
use spirel_run::{CompareOptions, Difference, Verdict, compare};
use spirel_val::{Options, Report, validate};

/// Flags that are meant to change results or where resources are. What follows one is compared with
/// its output.
const CHANGES_MEANING: &[&str] = &[
    "--convert-relaxed-to-half",
    "--convert-to-sampled-image",
    "--descriptor-array-scalar-replacement",
    "--descriptor-composite-scalar-replacement",
    "--descriptor-scalar-replacement",
    "--eliminate-dead-output-components",
    "--eliminate-dead-output-stores",
    "--graphics-robust-access",
    "--replace-invalid-opcode",
    "--resolve-binding-conflicts",
    "--set-spec-const-default-value",
    "--specialize",
    "--struct-packing",
    "--switch-descriptorset",
];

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

/// The module after each pass.
fn stages(optimizer: &Optimizer, input: &Module) -> Result<Vec<(String, Module<'static>)>, Error> {
    let mut outputs = Vec::new();
    optimizer.run_observed(&mut Context::load(input)?, |pass, ctx| {
        outputs.push((pass.to_string(), parse(pass, ctx.emit()?)?));
        Ok::<(), Error>(())
    })?;
    Ok(outputs)
}

fn parse(pass: &str, words: Vec<u32>) -> Result<Module<'static>, Error> {
    Module::parse(words)
        .map_err(|error| Error::Pass { pass: pass.into(), reason: format!("its output is malformed: {error}") })
}

fn changes_meaning(pass: &str) -> bool {
    pass.split(' ').next().is_some_and(|flag| CHANGES_MEANING.contains(&flag))
}

/// Checks the `output` that `optimizer` made of `input`, which is valid under `rules`. The optimizer
/// runs again only to find the pass at fault, or to look between passes that change results.
pub fn verify(
    optimizer: &Optimizer,
    input: &Module,
    output: &[u32],
    rules: &Options,
    options: &CompareOptions,
) -> Result<Verification, Error> {
    let last_pass = optimizer.pass_names().last().unwrap_or("writing the module");
    let output = parse(last_pass, output.to_vec())?;
    let mut strict = rules.clone();
    strict.before_hlsl_legalization &= !optimizer.legalizes_hlsl();
    if let Err(report) = validate(&output, &strict) {
        if validate(input, rules).is_err() {
            let verdict = Verdict::Unknown("the input is not valid".into());
            return Ok(Verification::Passed { verdict, uncompared: Vec::new() });
        }
        let faulty = |(pass, module): (String, Module)| Some((pass, validate(&module, rules).err()?));
        let (pass, report) =
            stages(optimizer, input)?.into_iter().find_map(faulty).unwrap_or((last_pass.into(), report));
        return Ok(Verification::Invalid(pass, report));
    }

    let options = CompareOptions { exact: options.exact || optimizer.options.float == FloatMode::Exact, ..*options };
    let uncompared: Vec<String> = optimizer.pass_names().filter(|pass| changes_meaning(pass)).map(Into::into).collect();
    let mut verdict = Verdict::Unknown("every pass is meant to change results".into());
    if uncompared.is_empty() {
        verdict = compare(input, &output, &options);
        if !matches!(verdict, Verdict::Different(_)) {
            return Ok(Verification::Passed { verdict, uncompared });
        }
    }
    let stages = stages(optimizer, input)?;
    let (mut reference, mut doubt) = (input, None);
    for (index, (pass, module)) in stages.iter().enumerate() {
        if changes_meaning(pass) {
            reference = module;
            continue;
        }
        match compare(reference, module, &options) {
            Verdict::Different(difference) => return Ok(Verification::Different(pass.clone(), difference)),
            // A later pass's verdict covers this one too.
            _ if stages.get(index + 1).is_some_and(|(next, _)| !changes_meaning(next)) => {}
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
