//! From one batch's scores to its heads, relations and tags.

use emend_engine::{Pass, Result, Tensor};
use emend_text::tree::{ErrorLabel, best_heads, best_lemma};

use super::{Parser, Part, Relations};

impl Parser {
    pub(super) fn annotate(&self, parts: &mut [Part], relations: Relations) -> Result<()> {
        let (model, config) = (&self.model, self.model.config());
        let pass = &mut Pass::inference(&self.device, self.precision);
        let sentences: Vec<_> = parts.iter().map(|part| &part.sentence).collect();
        let reading = model.read(pass, &sentences)?;
        let heads = choose_heads(parts, &model.arc_log_probs(pass, &reading)?.to_vec()?);

        let allowed = |index: usize| {
            relations == Relations::All
                || ErrorLabel::from_relation(&config.relations[index]).is_none()
        };
        let labels = best_in_each_row(&model.relation_scores(pass, &reading, &heads)?, allowed)?;
        let scores = model.tag_scores(pass, &reading)?;
        let upos = best_in_each_row(&scores.upos, |_| true)?;
        let xpos = best_in_each_row(&scores.xpos, |_| true)?;
        let lemma_scores = scores.lemma.to_vec()?;
        let lemma_scores: Vec<&[f32]> = lemma_scores.chunks(scores.lemma.columns()).collect();

        let rows = heads.iter().enumerate().filter_map(|(row, &head)| Some((row, head?)));
        for (word, (row, head)) in parts.iter_mut().flat_map(|part| &mut *part.words).zip(rows) {
            word.head = head as usize;
            word.relation.clone_from(&config.relations[labels[row]]);
            word.upos.clone_from(&config.tags.upos[upos[row]]);
            word.xpos.clone_from(&config.tags.xpos[xpos[row]]);
            word.lemma = best_lemma(word, &self.lemma_rules, lemma_scores[row]);
        }
        Ok(())
    }
}

/// Each row's head in its sentence's best tree. A root's row has none.
fn choose_heads(parts: &mut [Part], mut log_probs: &[f32]) -> Vec<Option<u32>> {
    let mut heads = Vec::new();
    for part in parts {
        let rows = part.words.len() + 1;
        let square;
        (square, log_probs) = log_probs.split_at(rows * rows);
        let tree = best_heads(part.words.len(), |word, head| square[word * rows + head]);
        heads.push(None);
        heads.extend(tree.into_iter().map(|head| Some(head as u32)));
        if let Some(probabilities) = &mut part.arc_probabilities {
            *probabilities = square.iter().map(|log_prob| log_prob.exp()).collect();
        }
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
