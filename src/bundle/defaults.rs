//! In a bundle with a re-ranker, each command that has `--rerank` defaults to it. Models need
//! nothing here, since their default names stand for the bundled ones.

use anyhow::Result;
use clap::{Arg, ArgAction, Command, Id, Parser};
use emend_models::DEFAULT_MODEL;
use emend_models::bundle::Bundle;

const NO_RERANK: &str = "no-rerank";

/// As [`Parser::parse`]. A damaged bundle fails here, whatever the command.
pub fn arguments<Cli: Parser>() -> Result<Cli> {
    let command = match Bundle::running()?.and_then(|bundle| bundle.defaults().reranker.as_ref()) {
        Some(reranker) => with_reranker(Cli::command(), reranker),
        None => Cli::command(),
    };
    Ok(Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit()))
}

fn id_of(command: &Command, flag: &str) -> Option<Id> {
    command.get_arguments().find(|arg| arg.get_long() == Some(flag)).map(Arg::get_id).cloned()
}

/// The `reranker` was tuned for the bundled correctors, so it is not for a command that names others.
fn with_reranker(command: Command, reranker: &'static str) -> Command {
    let command = command.mut_subcommands(|inner| with_reranker(inner, reranker));
    let Some((rerank, model)) = id_of(&command, "rerank").zip(id_of(&command, "model")) else {
        return command;
    };
    let off = Arg::new(NO_RERANK).long(NO_RERANK).action(ArgAction::SetTrue);
    // clap fills in defaults in order, and `mut_arg` moves the flag behind `--model`.
    command.arg(off.help("Do without the bundled re-ranker").conflicts_with(&rerank)).mut_arg(
        &rerank,
        |arg| {
            let arg = arg.default_value_if(NO_RERANK, "true", None);
            arg.default_value_if(model, DEFAULT_MODEL, reranker)
        },
    )
}
