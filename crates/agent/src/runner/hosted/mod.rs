//! Agents whose code lives in a *host*: another process, such as a Python program.
//!
//! A run opens a [`Link`] to a task in the host, and serves that task's requests. Each flavour has
//! its own methods. Every decision is still made here, so a host holds no rule of delivery.

mod foreign;
mod host;
mod link;
mod script;

use homing_runtime::RunError;

pub use self::host::{FORMAT, Host, Target};
pub use self::link::{Fault, HostTask, Link, Message, Raised, ReplyTo, Request};
pub(super) use self::script::{Note, Parked};
use super::work::Work;
use crate::definitions::Flavour;

pub(super) async fn run(work: Work<'_>, flavour: Flavour, parked: &Parked) -> Result<(), RunError> {
    let definition = &work.spec.definition;
    let name = &definition.name;
    // A process does not run a tree whose code it lacks. But it looks only when it takes the tree,
    // and mail may since have given a finished session more to do.
    let host = work.settings.host.as_ref().filter(|_| work.settings.definitions.hosts(definition));
    let Some(host) = host else {
        return Err(RunError::pause(format_args!(
            "this process lacks the code of the agent `{name}`; resume it from the app that has it"
        )));
    };
    let target = Target {
        agent: name.clone(),
        session: work.caller.session.clone(),
        incarnation: work.caller.incarnation.clone(),
    };
    match flavour {
        Flavour::Script => script::run(work, &**host, target, parked).await,
        Flavour::Foreign => foreign::run(work, host.open(target)).await,
    }
}
