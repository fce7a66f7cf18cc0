//! Questions about a module. Nothing here changes one, beyond declaring a constant.

pub(crate) mod facts;
pub(crate) mod float;
pub(crate) mod globals;
pub(crate) mod memory;
pub(crate) mod nesting;
pub(crate) mod parts;
pub(crate) mod passage;
pub(crate) mod possible;
pub(crate) mod safety;
pub(crate) mod size;
pub(crate) mod survey;
pub(crate) mod uniform;
pub(crate) mod users;
pub(crate) mod values;
pub(crate) mod watched;
