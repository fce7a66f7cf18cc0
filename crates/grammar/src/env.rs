//! SPIR-V versions and the environments that consume them.

use std::fmt;
use std::str::FromStr;

/// A version of SPIR-V or of a client API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The number before the dot.
    pub major: u8,
    /// The number after the dot.
    pub minor: u8,
}

impl Version {
    /// The newest version of SPIR-V.
    pub const LATEST: Version = Version::new(1, 6);
    /// Later than every version.
    pub const NEVER: Version = Version::new(u8::MAX, u8::MAX);

    /// The version `major.minor`.
    pub const fn new(major: u8, minor: u8) -> Version {
        Version { major, minor }
    }

    /// The version that a header's second word gives.
    pub const fn from_word(word: u32) -> Version {
        Version::new((word >> 16) as u8, (word >> 8) as u8)
    }

    /// The second word of a header.
    pub const fn word(self) -> u32 {
        (self.major as u32) << 16 | (self.minor as u32) << 8
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The client API whose rules apply on top of the core specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    /// The core specification alone.
    Universal,
    /// Vulkan.
    Vulkan,
    /// OpenCL's full profile.
    OpenCl,
    /// OpenCL's embedded profile.
    OpenClEmbedded,
    /// OpenGL.
    OpenGl,
}

/// A target environment. Parse one from its `--target-env` name, such as `vulkan1.3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TargetEnv {
    /// The client API.
    pub api: Api,
    /// The client API's version.
    pub api_version: Version,
    /// The newest SPIR-V that the environment takes.
    pub spirv: Version,
}

const fn env(api: Api, major: u8, minor: u8, spirv_minor: u8) -> TargetEnv {
    TargetEnv { api, api_version: Version::new(major, minor), spirv: Version::new(1, spirv_minor) }
}

impl TargetEnv {
    const VULKAN_1_1_SPIRV_1_4: TargetEnv = env(Api::Vulkan, 1, 1, 4);

    /// Every environment.
    pub const ALL: [TargetEnv; 26] = [
        env(Api::Vulkan, 1, 0, 0),
        env(Api::Vulkan, 1, 1, 3),
        TargetEnv::VULKAN_1_1_SPIRV_1_4,
        env(Api::Vulkan, 1, 2, 5),
        env(Api::Vulkan, 1, 3, 6),
        env(Api::Vulkan, 1, 4, 6),
        env(Api::Universal, 1, 0, 0),
        env(Api::Universal, 1, 1, 1),
        env(Api::Universal, 1, 2, 2),
        env(Api::Universal, 1, 3, 3),
        env(Api::Universal, 1, 4, 4),
        env(Api::Universal, 1, 5, 5),
        env(Api::Universal, 1, 6, 6),
        env(Api::OpenCl, 1, 2, 0),
        env(Api::OpenCl, 2, 0, 0),
        env(Api::OpenCl, 2, 1, 0),
        env(Api::OpenCl, 2, 2, 2),
        env(Api::OpenClEmbedded, 1, 2, 0),
        env(Api::OpenClEmbedded, 2, 0, 0),
        env(Api::OpenClEmbedded, 2, 1, 0),
        env(Api::OpenClEmbedded, 2, 2, 2),
        env(Api::OpenGl, 4, 0, 0),
        env(Api::OpenGl, 4, 1, 0),
        env(Api::OpenGl, 4, 2, 0),
        env(Api::OpenGl, 4, 3, 0),
        env(Api::OpenGl, 4, 5, 0),
    ];

    /// The core specification at one version.
    pub const fn universal(spirv: Version) -> TargetEnv {
        TargetEnv { api: Api::Universal, api_version: spirv, spirv }
    }

    /// Whether Vulkan's rules apply.
    pub fn is_vulkan(self) -> bool {
        self.api == Api::Vulkan
    }

    /// Whether OpenCL's rules apply, in either profile.
    pub fn is_opencl(self) -> bool {
        matches!(self.api, Api::OpenCl | Api::OpenClEmbedded)
    }

    fn prefix_and_suffix(self) -> (&'static str, &'static str) {
        match self.api {
            Api::Universal => ("spv", ""),
            Api::Vulkan if self == Self::VULKAN_1_1_SPIRV_1_4 => ("vulkan", "spv1.4"),
            Api::Vulkan => ("vulkan", ""),
            Api::OpenCl => ("opencl", ""),
            Api::OpenClEmbedded => ("opencl", "embedded"),
            Api::OpenGl => ("opengl", ""),
        }
    }
}

impl Default for TargetEnv {
    fn default() -> Self {
        TargetEnv::universal(Version::LATEST)
    }
}

impl fmt::Display for TargetEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, suffix) = self.prefix_and_suffix();
        write!(f, "{prefix}{}{suffix}", self.api_version)
    }
}

impl FromStr for TargetEnv {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_named = |env: &TargetEnv| {
            let (prefix, suffix) = env.prefix_and_suffix();
            let number = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
            number.is_some_and(|n| n.as_bytes() == [b'0' + env.api_version.major, b'.', b'0' + env.api_version.minor])
        };
        Self::ALL.into_iter().find(is_named).ok_or_else(|| {
            format!(
                "unknown target environment `{name}`; known are {}",
                Self::ALL.map(|env| env.to_string()).join(", ")
            )
        })
    }
}

#[test]
fn every_environment_parses_from_its_name() {
    for env in TargetEnv::ALL {
        assert_eq!(env.to_string().parse(), Ok(env));
    }
    assert!("vulkan9.9".parse::<TargetEnv>().is_err());
}
