pub fn reach(_: &std::panic::Location) {}
