//! Evaluates both sides of every rule.
