//! Parsing for DepGCN: no tags, but every arc's probability.

use std::ops::Range;

use anyhow::Result;
use emend_engine::Pass;
use emend_engine::profile;
use emend_models::parser::Sentence;
use emend_models::syntax::{Parse, ParsedWord};

use super::annotate::choose_heads;
use super::{Parser, Relations};

/// Later words count as part of the last. A corrector's 200 tokens hold more only as rows of marks.
const MOST_WORDS: usize = 256;

impl Parser {
    /// Splits each sentence of raw text into words, and parses it.
    pub fn parse_for_graphs(&self, texts: &[&str]) -> Result<Vec<Parse>> {
        let _scope = profile::scope("parse").with("sentences", texts.len());
        let (mut spans, mut sentences) = (Vec::new(), Vec::new());
        for text in texts {
            let mut words = self.language().tokenize(text);
            words.truncate(MOST_WORDS);
            let forms: Vec<&str> = words.iter().map(|word| &text[word.clone()]).collect();
            sentences.push(Sentence::new(&self.pieces, &forms)?);
            spans.push(words);
        }
        let mut parses = Vec::with_capacity(texts.len());
        self.in_batches(&sentences, |batch, sentences| {
            parses.extend(self.parse_batch(&spans[batch], sentences)?);
            Ok(())
        })?;
        Ok(parses)
    }

    fn parse_batch(
        &self,
        spans: &[Vec<Range<usize>>],
        sentences: &[&Sentence],
    ) -> emend_engine::Result<Vec<Parse>> {
        let pass = &mut Pass::inference(&self.device, self.precision);
        let reading = self.model.read(pass, sentences)?;
        let log_probs = self.model.arc_log_probs(pass, &reading)?.to_vec()?;
        let heads = choose_heads(sentences, &log_probs);
        let scores = self.model.relation_scores(pass, &reading, &heads)?;
        let relations = self.choose_relations(&scores, Relations::All)?;
        let ordinary = self.choose_relations(&scores, Relations::Ordinary)?;

        let mut word_rows = heads.iter().enumerate().filter_map(|(row, &head)| Some((row, head?)));
        let mut log_probs = &log_probs[..];
        let parse = |spans: &Vec<Range<usize>>| {
            let words = spans.iter().zip(&mut word_rows).map(|(span, (row, head))| ParsedWord {
                start: span.start as u32,
                head,
                relation: relations[row] as u32,
                ordinary_relation: ordinary[row] as u32,
            });
            let rows = spans.len() + 1;
            let square;
            (square, log_probs) = log_probs.split_at(rows * rows);
            Parse::new(words.collect(), square[rows..].iter().map(|log_prob| log_prob.exp()))
        };
        Ok(spans.iter().map(parse).collect())
    }
}
