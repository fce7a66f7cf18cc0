//! What a module asks of a device.

use serde::{Serialize, Serializer};
use spirel_grammar::Version;
use std::fmt;

/// One thing that a device may have, by its name in Vulkan.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Need {
    /// This version of Vulkan or a later one.
    Version(Version),
    /// A device extension.
    Extension(String),
    /// A feature, or a property that is true or false.
    Feature(String),
    /// A flag in a property.
    Flag {
        /// Such as `subgroupSupportedStages`.
        property: String,
        /// Such as `VK_SHADER_STAGE_VERTEX_BIT`.
        flag: String,
    },
    /// A value of a property.
    Setting {
        /// Such as `roundingModeIndependence`.
        property: String,
        /// Such as `VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL`.
        value: String,
    },
    /// A limit of at least `value`, or of at most `value` if its name starts with `min`.
    Limit {
        /// Such as `maxComputeWorkGroupSize`.
        name: String,
        /// The element, where the limit has several.
        index: Option<usize>,
        /// What the module takes.
        value: f64,
    },
    /// An alignment that divides `offset`.
    Alignment {
        /// Such as `imageDescriptorAlignment`.
        name: String,
        /// Bytes.
        offset: u64,
    },
}

impl Need {
    /// The same need without its amount, and the amount.
    pub(super) fn split(&self) -> (String, f64) {
        match self {
            Need::Limit { name, index, value } => {
                (format!("{name}{index:?}"), if is_floor(name) { -value } else { *value })
            }
            _ => (self.to_string(), 0.0),
        }
    }
}

/// Whether a lower value of this property is the better one.
pub(super) fn is_floor(name: &str) -> bool {
    name.starts_with("min") || name.ends_with("Alignment") || name.ends_with("Granularity")
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Need::Version(version) => write!(f, "Vulkan {version}"),
            Need::Extension(name) | Need::Feature(name) => f.write_str(name),
            Need::Flag { property, flag } => write!(f, "{flag} in {property}"),
            Need::Setting { property, value } => write!(f, "{property} = {value}"),
            Need::Limit { name, index, value } => {
                let index = index.map_or(String::new(), |index| format!("[{index}]"));
                write!(f, "{name}{index} {} {value}", if is_floor(name) { "<=" } else { ">=" })
            }
            Need::Alignment { name, offset } => write!(f, "{name} dividing {offset}"),
        }
    }
}

impl Serialize for Need {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A part of a module, and what a device must have to take it. Displays as a sentence.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Requirement {
    /// The part, such as "the Float64 capability". `%` and a number is an id.
    pub subject: String,
    /// One of these is enough. Empty if no device takes the part.
    pub any_of: Vec<Need>,
    /// The Vulkan valid usage id.
    pub vuid: Option<String>,
    /// The index of the instruction that needs it, or `None` for the module's header.
    pub instruction: Option<usize>,
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.any_of[..] {
            [] => write!(f, "no Vulkan device takes {}", self.subject),
            needs => write!(f, "{} needs {}", self.subject, crate::want::either(needs)),
        }
    }
}
