//! The programs that stand in for agents, and the checks of their work.

use async_trait::async_trait;
use homing_agent::tool::{Caller, Finished, Launch, Programs};

use crate::env::expand_all;
use crate::{Program, Tools};

/// Replacing invalid UTF-8 can triple it, and it must still fit in an outcome.
const MAX_OUTPUT: usize = 2 << 20;

#[async_trait]
impl Programs for Tools {
    async fn launch(&self, caller: &Caller, launch: Launch) -> Result<Finished, String> {
        let Launch { argv, stdin, mut env, configured, sandboxed } = launch;
        env.extend(expand_all(&configured)?);
        let (stdin, max_output) = (stdin.map(Vec::from), MAX_OUTPUT);
        let program = Program { stdin, env, sandboxed, max_output, ..Program::new(argv) };
        let output = self.run(caller, program).await.map_err(|error| error.to_string())?;
        let failure = (!output.success()).then(|| output.exit.to_string());
        Ok(Finished { failure, stdout: output.stdout, stderr: output.stderr })
    }
}
