//! `belljar mcp`

use belljar_common::Result;
use belljar_desktop::Runtime;
use belljar_project::ProjectContext;

use super::desktop::DesktopStartArgs;

#[derive(clap::Args)]
pub struct McpArgs {
    #[command(flatten)]
    start: DesktopStartArgs,
}

pub fn serve_mcp(context: &ProjectContext, args: &McpArgs) -> Result<()> {
    let project = &context.host().project;
    let options = args.start.to_desktop_options(Runtime::Sandbox, Some(project))?;
    // Only the user who starts the server can fix its policy, and that user sees no tool's error.
    context.plan_run(&options.policy, Vec::new())?;
    belljar_serve::mcp::serve(project.clone(), options)
}
