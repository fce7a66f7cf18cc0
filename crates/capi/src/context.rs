//! `spv_context`: an environment and a message consumer.

use crate::boundary::{Out, required};
use crate::diagnostic::{BoundConsumer, Consumer, Diagnostic, Failure, Status};
use crate::env::EnvCode;
use spirel::TargetEnv;
use std::ffi::c_void;

pub struct Context {
    env: TargetEnv,
    consumer: Consumer,
}

/// Runs a job in a context's environment, and reports its failure.
pub fn within(
    context: Option<&Context>,
    diagnostic: Out<Diagnostic>,
    job: impl FnOnce(TargetEnv) -> Result<(), Failure>,
) -> Status {
    let consumer = context.map(|context| context.consumer).unwrap_or_default();
    consumer.guard(diagnostic, || job(required(context, "the context")?.env))
}

#[apply(export)]
extern "C" fn spvContextCreate(code: EnvCode) -> Option<Box<Context>> {
    Some(Box::new(Context { env: code.env()?, consumer: Consumer::Nobody }))
}

#[apply(export)]
extern "C" fn spvContextDestroy(_: Option<Box<Context>>) {}

#[apply(export)]
extern "C" fn spirelContextSetMessageConsumer(
    context: Option<&mut Context>,
    consumer: Option<BoundConsumer>,
    user_data: *mut c_void,
) {
    if let Some(context) = context {
        context.consumer = Consumer::bound(consumer, user_data);
    }
}
