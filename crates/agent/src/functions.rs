//! A user's own async functions as tools, whatever language they are written in.
//!
//! An agent has the functions that [`ToolFilter::functions`] names, beside the toolbox's tools.
//!
//! [`ToolFilter::functions`]: crate::permissions::ToolFilter::functions

use std::collections::BTreeMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use homing_domain::SessionId;
use serde_json::Value;

use crate::access::Access;
use crate::definitions::{ORCHESTRATION_TOOLS, is_mcp, shorten};
use crate::schema::{InvalidSchema, Schema};
use crate::tool::{CallResult, ToolError, ToolSpec};

/// The first stored format whose readers know that an agent has functions.
pub const FUNCTIONS_FORMAT: u32 = 2;

/// The longest name that every model API takes.
const MAX_NAME: usize = 64;

/// How a function is treated. By default it has side effects, runs without asking, and runs anywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// It changes nothing, so calls may overlap, and one that is cut off is made again.
    pub read_only: bool,
    /// Each call waits for approval, whatever the tree was granted.
    pub approval: bool,
    /// It uses something that only this host has, so its first call pins the tree here.
    pub pins_to_host: bool,
}

/// One call of a function.
#[derive(Clone, Debug)]
pub struct FunctionCall {
    /// The function's name.
    pub tool: String,
    /// An idempotency key: the same after a crash, and that of no other call in any tree.
    pub key: String,
    /// The session that made the call.
    pub session: SessionId,
    /// An object that fits the function's schema.
    pub arguments: Value,
}

/// A function that cannot be a tool. Its author can fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the tool {name:?} {fault}")]
pub struct InvalidFunction {
    name: String,
    fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Fault {
    #[error("needs a name of 1 to {MAX_NAME} ASCII letters, digits, `_` and `-`")]
    BadName,
    #[error("has a name that Homing keeps for its own tools; rename it")]
    Reserved,
    #[error("has the name of another tool; rename one of them")]
    NameTaken,
    #[error("cannot take its arguments, which must be an object with named fields: {0}")]
    BadSchema(InvalidSchema),
}

impl Fault {
    fn of(self, name: &str) -> InvalidFunction {
        InvalidFunction { name: shorten(name, 2 * MAX_NAME), fault: self }
    }
}

type Handler = dyn Fn(FunctionCall) -> BoxFuture<'static, CallResult> + Send + Sync;

/// Refuses arguments for a reason that a schema does not state.
pub type Check = fn(&Value) -> Result<(), ToolError>;

/// An async function with what a model is told of it. Clones share it.
#[derive(Clone)]
pub struct Function {
    spec: Arc<ToolSpec>,
    traits: Traits,
    schema: Arc<Schema>,
    check: Option<Check>,
    handler: Arc<Handler>,
}

impl Function {
    /// Makes a tool of `handler`. A run that is stopped drops the handler's future.
    pub fn new<F>(
        spec: ToolSpec,
        traits: Traits,
        handler: impl Fn(FunctionCall) -> F + Send + Sync + 'static,
    ) -> Result<Self, InvalidFunction>
    where
        F: Future<Output = CallResult> + Send + 'static,
    {
        check_name(&spec.name).map_err(|fault| fault.of(&spec.name))?;
        let schema =
            Schema::new(&spec.parameters).map_err(|why| Fault::BadSchema(why).of(&spec.name))?;
        Ok(Self {
            spec: Arc::new(spec),
            traits,
            schema: Arc::new(schema),
            check: None,
            handler: Arc::new(move |call| handler(call).boxed()),
        })
    }

    /// Adds a check of the arguments, which is made with the schema's: before approval.
    #[must_use]
    pub fn with_check(self, check: Check) -> Self {
        Self { check: Some(check), ..self }
    }

    /// What a model sees.
    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// How it is treated.
    pub fn traits(&self) -> Traits {
        self.traits
    }

    pub(crate) fn access(&self) -> Access {
        if self.traits.read_only { Access::Read } else { Access::Execute }
    }

    pub(crate) fn check_arguments(&self, arguments: &Value) -> Result<(), ToolError> {
        self.schema
            .check(arguments)
            .map_err(|faults| ToolError::Model(format!("invalid arguments: {faults}")))?;
        self.check.map_or(Ok(()), |check| check(arguments))
    }

    /// A panic is one call's failure, as an exception is in other languages.
    pub(crate) async fn call(&self, call: FunctionCall) -> CallResult {
        // The handler is called inside the block, since it can panic before it gives a future.
        let work = AssertUnwindSafe(async { (self.handler)(call).await });
        work.catch_unwind().await.unwrap_or_else(|panic| {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            let message =
                formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Err(ToolError::Model(format!(
                "the tool panicked, and may have done part of its work: {message}"
            )))
        })
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function")
            .field("name", &self.spec.name)
            .field("traits", &self.traits)
            .finish_non_exhaustive()
    }
}

/// A function may have the name of a workspace's tool, which it then replaces for its agents.
fn check_name(name: &str) -> Result<(), Fault> {
    let fits = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if !(1..=MAX_NAME).contains(&name.len()) || !name.chars().all(fits) {
        return Err(Fault::BadName);
    }
    let is_the_loops =
        ORCHESTRATION_TOOLS.contains(&name) || matches!(name, "ask_parent" | "submit_report");
    if is_the_loops || is_mcp(name) {
        return Err(Fault::Reserved);
    }
    Ok(())
}

/// The functions that one process has.
#[derive(Clone, Debug, Default)]
pub struct Functions(BTreeMap<String, Function>);

impl Functions {
    /// Adds a function, unless another has its name.
    pub fn add(&mut self, function: Function) -> Result<(), InvalidFunction> {
        let name = &function.spec.name;
        if self.0.contains_key(name) {
            return Err(Fault::NameTaken.of(name));
        }
        self.0.insert(name.clone(), function);
        Ok(())
    }

    /// The function of this name.
    pub fn get(&self, name: &str) -> Option<&Function> {
        self.0.get(name)
    }

    /// Their names, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}
