//! The programs that stand in for agents, and the checks of their work.

use async_trait::async_trait;
use homing_agent::tool::{Caller, Finished, Launch, Prepared, Programs, ToolError};

use crate::env::expand_all;
use crate::{Program, Tools};

/// Replacing invalid UTF-8 can triple it, and it must still fit in an outcome.
const MAX_OUTPUT: usize = 2 << 20;

#[async_trait]
impl Programs for Tools {
    async fn prepare(
        &self,
        caller: &Caller,
        launch: Launch,
    ) -> Result<Prepared<Finished>, ToolError> {
        let Launch { argv, stdin, mut env, configured, sandboxed, timeout } = launch;
        env.extend(expand_all(&configured)?);
        let stdin = stdin.map(Vec::from);
        let program = Program {
            stdin,
            env,
            sandboxed,
            timeout,
            max_output: MAX_OUTPUT,
            ..Program::new(argv)
        };
        let program = self.prepare_program(caller, program).await?;
        Ok(Prepared::new(async move {
            let output = program.start().await;
            let failure = (!output.success()).then(|| output.exit.to_string());
            Finished { failure, stdout: output.stdout, stderr: output.stderr }
        }))
    }
}
