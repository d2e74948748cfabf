//! From one batch's scores to its heads, relations and tags.

use emend_engine::{Pass, Result, Tensor};
use emend_models::parser::Sentence;
use emend_text::tree::{ErrorLabel, Word, best_heads, best_lemma};

use super::{Parser, Relations};

impl Parser {
    pub(super) fn annotate(
        &self,
        parts: &mut [&mut [Word]],
        sentences: &[&Sentence],
        relations: Relations,
    ) -> Result<()> {
        let (model, config) = (&self.model, self.model.config());
        let pass = &mut Pass::inference(&self.device, self.precision);
        let reading = model.read(pass, sentences)?;
        let heads = choose_heads(sentences, &model.arc_log_probs(pass, &reading)?.to_vec()?);
        let labels =
            self.choose_relations(&model.relation_scores(pass, &reading, &heads)?, relations)?;
        let scores = model.tag_scores(pass, &reading)?;
        let upos = best_in_each_row(&scores.upos, |_| true)?;
        let xpos = best_in_each_row(&scores.xpos, |_| true)?;
        let lemma_scores = scores.lemma.to_vec()?;
        let lemma_scores: Vec<&[f32]> = lemma_scores.chunks(scores.lemma.columns()).collect();

        let rows = heads.iter().enumerate().filter_map(|(row, &head)| Some((row, head?)));
        for (word, (row, head)) in parts.iter_mut().flat_map(|words| &mut **words).zip(rows) {
            word.head = head as usize;
            word.relation.clone_from(&config.relations[labels[row]]);
            word.upos.clone_from(&config.tags.upos[upos[row]]);
            word.xpos.clone_from(&config.tags.xpos[xpos[row]]);
            word.lemma = best_lemma(word, &self.lemma_rules, lemma_scores[row]);
        }
        Ok(())
    }

    /// Each row's best relation, as a place in the parser's list.
    pub(super) fn choose_relations(&self, scores: &Tensor, among: Relations) -> Result<Vec<usize>> {
        let names = &self.model.config().relations;
        best_in_each_row(scores, |index| {
            among == Relations::All || ErrorLabel::from_relation(&names[index]).is_none()
        })
    }
}

/// Each row's head in its sentence's best tree. A root's row has none.
pub(super) fn choose_heads(sentences: &[&Sentence], mut log_probs: &[f32]) -> Vec<Option<u32>> {
    let mut heads = Vec::new();
    for sentence in sentences {
        let rows = sentence.words() + 1;
        let square;
        (square, log_probs) = log_probs.split_at(rows * rows);
        let tree = best_heads(sentence.words(), |word, head| square[word * rows + head]);
        heads.push(None);
        heads.extend(tree.into_iter().map(|head| Some(head as u32)));
    }
    heads
}

fn best_in_each_row(scores: &Tensor, allowed: impl Fn(usize) -> bool) -> Result<Vec<usize>> {
    let columns: Vec<usize> = (0..scores.columns()).filter(|&column| allowed(column)).collect();
    let best = |row: &[f32]| {
        columns.iter().copied().max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0)
    };
    Ok(scores.to_vec()?.chunks(scores.columns()).map(best).collect())
}
