//! Validation that goes on past the errors: to warnings, a device's profile, and the stages of a pipeline.

use crate::facts::Facts;
use crate::{Need, Options, Profile, Report, Requirement, advice, device, fault, find_errors, pipeline};
use spirel_binary::Module;
use spirel_grammar::Version;
use std::borrow::Cow;

/// Validation with warnings, and optionally against a device.
///
/// ```
/// use spirel_binary::Module;
/// use spirel_grammar::Version;
/// use spirel_val::{Profile, Review};
///
/// let text = "OpCapability Shader OpCapability Float64 OpMemoryModel Logical GLSL450
///     OpEntryPoint GLCompute %main \"main\" OpExecutionMode %main LocalSize 1 1 1
///     %void = OpTypeVoid %fn = OpTypeFunction %void
///     %main = OpFunction %void None %fn %entry = OpLabel OpReturn OpFunctionEnd";
/// let module = Module::parse(spirel_text::assemble(text.as_bytes(), &Default::default())?)?;
/// let profile = Profile::new("the phone", Version::new(1, 3));
/// let report = Review { profile: Some(&profile), ..Review::default() }.module(&module, &Default::default());
/// assert_eq!(report.diagnostics[0].message, "the Float64 capability needs shaderFloat64 (not in the phone)");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Review<'a> {
    /// Makes warnings errors.
    pub strict: bool,
    /// Makes it an error to need what this lacks. The profile then decides the block layouts and all else that
    /// depends on a feature, and the environment too unless the options name one of Vulkan's.
    pub profile: Option<&'a Profile>,
}

impl Review<'_> {
    /// The errors and warnings of a module. It is valid unless the report [has errors](Report::has_errors).
    pub fn module(&self, module: &Module<'_>, options: &Options) -> Report {
        let options = self.options_for(module, options);
        let mut facts = Facts::new(module, &options);
        self.examine(&mut facts);
        self.report(facts)
    }

    /// A report for each module, with its faults as a stage of the pipeline that they make together. The modules
    /// may come in any order. Of a module with several entry points, those in `entry_points` count, or all if it is empty.
    pub fn pipeline(&self, modules: &[&Module<'_>], options: &Options, entry_points: &[&str]) -> Vec<Report> {
        let each: Vec<Cow<'_, Options>> = modules.iter().map(|module| self.options_for(module, options)).collect();
        let mut facts: Vec<Facts<'_>> =
            modules.iter().zip(&each).map(|(module, options)| Facts::new(module, options)).collect();
        let valid = facts.iter_mut().map(|facts| self.examine(facts)).filter(|&is_valid| is_valid).count();
        if valid == modules.len() {
            let env = options.target_env;
            let is_stated = !env.is_vulkan() || env.api_version.minor >= 3 || options.allow_local_size_id;
            let takes_wider =
                self.profile.map_or(is_stated, |profile| profile.has(&Need::Feature("maintenance4".into())));
            pipeline::check(&facts, entry_points, takes_wider);
        }
        facts.into_iter().map(|facts| self.report(facts)).collect()
    }

    fn options_for<'o>(&self, module: &Module<'_>, options: &'o Options) -> Cow<'o, Options> {
        match self.profile {
            Some(profile) => Cow::Owned(device::lenient(options, profile.api_version, module.header().version)),
            None => Cow::Borrowed(options),
        }
    }

    /// Returns whether the module is valid, whatever the device.
    fn examine(&self, facts: &mut Facts<'_>) -> bool {
        facts.advises = true;
        let is_sound = find_errors(facts);
        let is_valid = facts.faults.is_empty();
        if is_valid {
            advice::module(facts);
        }
        if let Some(profile) = self.profile.filter(|_| is_sound) {
            device::check(facts, profile);
        }
        is_valid
    }

    fn report(&self, facts: Facts<'_>) -> Report {
        if facts.faults.is_empty() && facts.warnings.is_empty() {
            return Report::default();
        }
        fault::report(facts.module, facts.options, facts.faults, facts.warnings, self.strict)
    }
}

/// What a shader needs of a Vulkan device beyond what every device has, in the order of its instructions.
/// Specialization constants count at their defaults. Empty for a kernel, and for a module that is too damaged to tell.
pub fn requirements(module: &Module<'_>) -> Vec<Requirement> {
    let options = device::lenient(&Options::default(), Version::new(1, 1), module.header().version);
    let mut facts = Facts::new(module, &options);
    if find_errors(&mut facts) && facts.shader { device::requirements(&facts) } else { Vec::new() }
}
