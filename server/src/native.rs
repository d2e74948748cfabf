//! emend's own JSON API, which `openapi.json` describes. Offsets count UTF-8 bytes.

use std::ops::Range;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use emend_text::edit::{Edit, Unchecked};
use emend_text::tree::{Tree, conll, svg};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::explain::explain;
use crate::queue::{Answer, Task};
use crate::reply::{self, Refusal};
use crate::{App, body};

/// A tree takes a hundred times the memory of its text.
const LONGEST_PARSED_TEXT: usize = 50_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CorrectRequest {
    text: String,
    #[serde(default)]
    types: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    source: &'a str,
    corrected: String,
    edits: Vec<ExplainedEdit>,
    unchecked: &'a [Unchecked],
    sentences: Vec<&'a Range<usize>>,
}

#[derive(Serialize)]
struct ExplainedEdit {
    #[serde(flatten)]
    edit: Edit,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

pub async fn correct(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    app.access.check_key(&headers, None)?;
    let CorrectRequest { text, types } = body::read_json(&app, body).await?;
    let Answer { correction, .. } = app.queue.ask(text, Task::Correct { types }).await?;
    let explained = |edit| ExplainedEdit { message: types.then(|| explain(&edit).message), edit };
    Ok(reply::json(&Report {
        source: &correction.source,
        corrected: correction.corrected(),
        edits: correction.edits().into_iter().map(explained).collect(),
        unchecked: &correction.unchecked,
        sentences: correction.sentences.iter().map(|sentence| &sentence.span).collect(),
    }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ParseRequest {
    text: String,
    #[serde(default)]
    format: Format,
    error_labels: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Conllu,
    Svg,
}

pub async fn parse(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    app.access.check_key(&headers, None)?;
    let ParseRequest { text, format, error_labels } = body::read_json(&app, body).await?;
    if !app.has_parser {
        let message = "this server has no parser; start it with --parser";
        return Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, message));
    } else if text.len() > LONGEST_PARSED_TEXT {
        return Err(Refusal::too_long("a text to parse", LONGEST_PARSED_TEXT));
    }
    let task = Task::Parse { error_labels: error_labels.unwrap_or(true) };
    let (spans, trees): (Vec<_>, Vec<_>) =
        app.queue.ask(text, task).await?.trees.into_iter().unzip();
    let mut out = Vec::new();
    let (media_type, written) = match format {
        Format::Json => {
            let sentences = Vec::from_iter(spans.iter().zip(&trees).map(sentence));
            return Ok(reply::json(&json!({ "sentences": sentences })));
        }
        Format::Conllu => {
            let written = trees.iter().try_for_each(|tree| conll::write(&mut out, tree));
            ("text/plain; charset=utf-8", written)
        }
        Format::Svg => ("image/svg+xml", svg::write(&mut out, &trees)),
    };
    written.map_err(|_| Refusal::internal())?;
    Ok(([(CONTENT_TYPE, media_type)], out).into_response())
}

fn sentence((span, tree): (&Range<usize>, &Tree)) -> Value {
    let words = tree.words.iter().map(|word| {
        json!({
            "form": word.form,
            "lemma": word.lemma,
            "upos": word.upos,
            "xpos": word.xpos,
            "head": word.head,
            "relation": word.relation,
        })
    });
    json!({ "start": span.start, "end": span.end, "words": Value::from_iter(words) })
}
