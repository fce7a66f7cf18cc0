//! Runs every engine: tidies after it, checks the editor's flow in debug builds, and tells the watcher.

use crate::editor::declarations::tidy_declarations;
use crate::editor::{Editor, Session};

/// How often an engine runs again on a function in which it still finds work.
const MOST_ROUNDS: usize = 16;

impl Editor<'_> {
    /// Runs an engine once, as a step of a pipeline.
    pub fn run<T>(&mut self, name: &'static str, engine: impl FnOnce(&mut Editor) -> T) -> T {
        let result = self.run_unseen(name, engine);
        self.watcher.after_engine(self.ctx, self.shared, name, Some(self.function));
        result
    }

    fn run_unseen<T>(&mut self, name: &str, engine: impl FnOnce(&mut Editor) -> T) -> T {
        self.note_unfinished();
        let result = engine(self);
        self.tidy();
        debug_assert!(self.flow_is_current(), "{name} changed control flow behind the editor's back");
        result
    }
}

impl Session<'_> {
    /// Runs an engine on the whole module, as a step of a pipeline.
    pub fn run<T>(&mut self, name: &'static str, engine: impl FnOnce(&mut Session) -> T) -> T {
        let result = engine(self);
        tidy_declarations(self.ctx);
        self.watcher.after_engine(self.ctx, &self.shared, name, None);
        result
    }

    /// Runs a flag's engine on each function, for as long as it says that it may find more.
    pub fn drive(&mut self, engine: impl Fn(&mut Editor) -> bool) {
        self.edit_each(|e| _ = (0..MOST_ROUNDS).find(|_| !e.run_unseen("the flag", &engine)));
    }

    /// Leaves the module valid and its lists clean, for whatever comes after a flag.
    pub fn conclude(&mut self) {
        self.finish_functions();
        tidy_declarations(self.ctx);
        self.ctx.settle();
    }
}
