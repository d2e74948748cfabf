//! The LanguageTool HTTP API, version 2, as its clients use it.

mod document;
mod form;
mod report;
mod underline;

use std::collections::HashSet;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use document::Document;
use emend_text::correction::Correction;
use emend_text::edit::Edit;
use emend_text::language::Language;
use form::Form;
use serde_json::{Value, json};

use crate::explain::explain;
use crate::queue::Task;
use crate::reply::{self, Refusal};
use crate::{App, body};

/// The parameters beside the text are kept while a request waits.
const LONGEST_SETTINGS: usize = 64 * 1024;

/// A language's code and name.
type Variant = (&'static str, &'static str);

/// The first is the default. All are corrected alike, since a word keeps its region's spelling.
fn variants(language: Language) -> &'static [Variant] {
    match language {
        Language::English => &[
            ("en-US", "English (US)"),
            ("en-GB", "English (GB)"),
            ("en-AU", "English (Australian)"),
            ("en-CA", "English (Canadian)"),
            ("en-NZ", "English (New Zealand)"),
            ("en-ZA", "English (South African)"),
            ("en", "English"),
        ],
        Language::Chinese => &[("zh-CN", "Chinese"), ("zh", "Chinese")],
    }
}

pub async fn languages(State(app): State<Arc<App>>) -> Response {
    let entry =
        |(code, name): &Variant| json!({ "name": name, "code": code[..2], "longCode": code });
    reply::json(&Value::from_iter(variants(app.language).iter().map(entry)))
}

pub async fn max_text_length(State(app): State<Arc<App>>) -> String {
    app.limits.text_bytes.to_string()
}

pub async fn info() -> Response {
    reply::json(&json!({ "software": report::software() }))
}

pub async fn health(State(app): State<Arc<App>>) -> Response {
    match app.fault.get() {
        Some(_) => Refusal::device_fault().into_plain_text(),
        None => "OK".into_response(),
    }
}

pub async fn check(State(app): State<Arc<App>>, request: Request) -> Response {
    try_check(&app, request).await.unwrap_or_else(Refusal::into_plain_text)
}

async fn try_check(app: &App, request: Request) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let query = head.uri.query().unwrap_or_default();
    let mut form = Form::parse([query.as_bytes(), &body::read(app, body).await?])?;
    app.access.check_key(&head.headers, form.get("apiKey"))?;
    let variant = choose_variant(&form, variants(app.language))?;
    let limit = app.limits.text_bytes;
    let document = match (form.take("text"), form.take("data")) {
        (Some(text), None) => Document::from_text(text, limit)?,
        (None, Some(data)) => Document::from_json(&data, limit)?,
        _ => return Err(Refusal::malformed("exactly one of `text` and `data` is required")),
    };
    if form.bytes() > LONGEST_SETTINGS {
        return Err(Refusal::too_long("the rest of the form", LONGEST_SETTINGS));
    }
    // A client that asks for checks across sentences asks apart for all the others.
    let correction = match form.get("mode") {
        Some("textLevelOnly") => Correction::default(),
        _ => app.queue.ask(document.text.clone(), Task::Correct { types: true }).await?.correction,
    };
    let rules = Rules::new(&form);
    let underlines = underline::all(&correction, &document, |edit| rules.include(edit));
    Ok(report::write(variant, &document, &correction, &underlines))
}

fn choose_variant(form: &Form, variants: &[Variant]) -> Result<Variant, Refusal> {
    let find = |code: &str| variants.iter().find(|one| one.0.eq_ignore_ascii_case(code)).copied();
    match form.get("language") {
        None => Err(Refusal::malformed("`language` is required")),
        Some("auto") => Ok(form.list("preferredVariants").find_map(find).unwrap_or(variants[0])),
        Some(code) => find(code).ok_or_else(|| {
            let codes = Vec::from_iter(variants.iter().map(|one| one.0)).join(", ");
            Refusal::malformed(format!("`language` must be auto or one of {codes}"))
        }),
    }
}

/// The rules and categories that a client has switched on or off.
struct Rules<'a> {
    enabled_rules: HashSet<&'a str>,
    disabled_rules: HashSet<&'a str>,
    enabled_categories: HashSet<&'a str>,
    disabled_categories: HashSet<&'a str>,
    enabled_only: bool,
}

impl<'a> Rules<'a> {
    fn new(form: &'a Form) -> Self {
        Self {
            enabled_rules: form.list("enabledRules").collect(),
            disabled_rules: form.list("disabledRules").collect(),
            enabled_categories: form.list("enabledCategories").collect(),
            disabled_categories: form.list("disabledCategories").collect(),
            enabled_only: matches!(form.get("enabledOnly"), Some("true" | "yes")),
        }
    }

    /// What is said of a rule outweighs what is said of its category.
    fn include(&self, edit: &Edit) -> bool {
        let explanation = explain(edit);
        let (rule, category) = (explanation.rule.as_str(), explanation.category.id);
        let is_category_on = !self.disabled_categories.contains(category)
            && (!self.enabled_only || self.enabled_categories.contains(category));
        self.enabled_rules.contains(rule) || (is_category_on && !self.disabled_rules.contains(rule))
    }
}
