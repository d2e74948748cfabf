//! A set's candidates with their features, and what each would add to the set's score.

use std::path::Path;

use anyhow::{Context, Result};
use emend_engine::Device;
use emend_text::correction::{Candidate, Correction};
use emend_text::rerank::mert::Hypothesis;
use emend_text::rerank::{self, Features};
use emend_text::score::errant::{self, Criterion};
use emend_text::score::{Counts, maxmatch};
use emend_text::{edit, m2};

use super::memo::Memo;
use crate::experiment::exam::{self, Exam};

/// One correction for each line of a set, with its candidates in the corrector's order.
pub(super) struct Lists(pub Vec<Correction>);

impl Lists {
    /// What `correct --rerank` would print with these weights.
    pub fn outputs(&self, weights: &Features) -> Vec<String> {
        let output = |line: &Correction| {
            let mut line = line.clone();
            line.sentences.iter_mut().for_each(|part| rerank::sort(&mut part.candidates, weights));
            line.corrected()
        };
        self.0.iter().map(output).collect()
    }

    /// Each line's choices, as MERT reads them.
    pub fn hypotheses(
        &self,
        exam: &Exam,
        cache: &Path,
        device: &Device,
    ) -> Result<Vec<Vec<Hypothesis>>> {
        let gold = exam.gold().context("it has no edits to tune on")?;
        let choices: Vec<Vec<(Features, String)>> = self.0.iter().map(choices).collect();
        let texts = choices
            .iter()
            .enumerate()
            .flat_map(|(line, choices)| choices.iter().map(move |(_, text)| (line, text.as_str())));
        let texts: Vec<(usize, &str)> = texts.collect();
        let by_maxmatch =
            |&(line, text): &(usize, &str)| maxmatch::by_annotator(text, &gold[line], line + 1);
        let counts = match exam.parser() {
            Some(parser) => by_errant(&texts, gold, parser, cache, device)?,
            None => texts.iter().map(by_maxmatch).collect::<Result<_, _>>()?,
        };

        // The scorers choose each annotator by the totals so far, which no single hypothesis has.
        // Here the totals of the corrector's own choices stand in.
        let firsts = texts.iter().zip(&counts).enumerate();
        let firsts = firsts.filter(|&(at, ((line, _), _))| at == 0 || texts[at - 1].0 != *line);
        let totals = firsts.fold(Counts::default(), |sum, (_, (_, one))| sum + kindest(one, sum));
        let mut counts = counts.iter().map(|by_annotator| kindest(by_annotator, totals));
        let list = |choices: &Vec<(Features, String)>| {
            let both = choices.iter().zip(&mut counts);
            both.map(|(&(features, _), counts)| Hypothesis { features, counts }).collect()
        };
        Ok(choices.iter().map(list).collect())
    }
}

/// The counts of a line that was corrected in parts cannot be shared out among them, so it is
/// taken as the corrector has it.
fn choices(line: &Correction) -> Vec<(Features, String)> {
    let [sentence] = &line.sentences[..] else {
        return vec![(Features::default(), line.corrected())];
    };
    let choice = |Candidate { edits, ranking, .. }: &Candidate| {
        let features = ranking.as_ref().map(|ranking| ranking.features).unwrap_or_default();
        (features, edit::apply(&line.source, 0..line.source.len(), edits))
    };
    sentence.candidates.iter().map(choice).collect()
}

/// The counts of the annotator who makes `totals` best.
fn kindest(by_annotator: &[Counts], totals: Counts) -> Counts {
    let is_better = |next: Counts, best: Counts| (totals + next).f() > (totals + best).f();
    let all = by_annotator.iter().copied();
    all.reduce(|best, next| if is_better(next, best) { next } else { best }).unwrap_or_default()
}

/// The counts of each of `texts`, a version of the `gold` sentence of that index, by annotator.
fn by_errant(
    texts: &[(usize, &str)],
    gold: &[m2::Sentence],
    parser: &str,
    cache: &Path,
    device: &Device,
) -> Result<Vec<Vec<Counts>>> {
    let pair = |&(line, text): &(usize, &str)| format!("{}\t{text}", gold[line].tokens.join(" "));
    let pairs: Vec<String> = texts.iter().map(pair).collect();
    let memo = Memo::<String>::open(cache, "errant", &[parser.to_owned()], 0, device)?;
    let blocks = memo.answer(&Vec::from_iter(pairs.iter().map(String::as_str)), |new| {
        exam::extract_edits(new.iter().filter_map(|pair| pair.split_once('\t')), parser, device)
    })?;
    let count = |(&(line, _), block): (&(usize, &str), String)| {
        let edits = m2::parse(block.lines().map(|line| Ok(line.to_owned())), cache)?;
        let against = |(&id, own): (&u32, &Vec<m2::Edit>)| {
            let annotators = [(id, own.clone())].into();
            let gold = m2::Sentence { tokens: gold[line].tokens.clone(), annotators };
            Ok(errant::score(&edits, &[gold], Criterion::Correction)?.total)
        };
        gold[line].annotators.iter().map(against).collect()
    };
    texts.iter().zip(blocks).map(count).collect()
}
