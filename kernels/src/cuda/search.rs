//! A search whose state stays on the device. `kernels/cuda/search.cuh` explains the layout.

use bytemuck::{Pod, Zeroable};

use super::launch::{Argument, Arguments, Grid};
use super::{Cuda, Memory, Result};
use crate::{Candidate, Span};

const MAX_BEAMS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Greedy search, which reads the last token and this many guessed ones in each step.
    Draft(usize),
    /// Beam search with this many beams.
    Beams(usize),
}

impl Strategy {
    /// Decoder rows for each sentence.
    pub fn width(self) -> usize {
        match self {
            Self::Draft(guesses) => 1 + guesses,
            Self::Beams(beams) => beams,
        }
    }

    /// Choices that an update needs for each row.
    pub fn choices(self) -> usize {
        match self {
            Self::Draft(_) => 1,
            Self::Beams(beams) => 2 * beams,
        }
    }

    fn hypotheses(self) -> usize {
        match self {
            Self::Draft(_) => 1,
            Self::Beams(beams) => beams,
        }
    }
}

/// What every output starts with.
#[derive(Clone, Copy, Debug)]
pub struct Prompt {
    pub start: u32,
    /// A token that opens sources too, such as BART's `<s>`.
    pub opening: Option<u32>,
}

impl Prompt {
    pub fn tokens(self) -> Vec<u32> {
        std::iter::once(self.start).chain(self.opening).collect()
    }

    pub fn length(self) -> usize {
        1 + usize::from(self.opening.is_some())
    }

    /// A source as a draft: from the prompt's last token on, and without the end token. Nothing
    /// follows that, so it is never read.
    pub fn draft(self, framed_source: &[u32]) -> Vec<u32> {
        let start = self.opening.is_none().then_some(self.start);
        [start.as_slice(), &framed_source[..framed_source.len() - 1]].concat()
    }
}

#[derive(Clone, Copy)]
pub struct SearchSettings {
    pub strategy: Strategy,
    pub prompt: Prompt,
    pub end_token: u32,
    /// The model's number for the first position.
    pub first_position: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Node {
    choice: Candidate,
    parent: i32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Sentence {
    first_source: u32,
    source_length: u32,
    limit: u32,
    length: u32,
    cached: u32,
    place: u32,
    live: u32,
    ended: u32,
}

/// What the decoder reads in a step. Each update rewrites it in place.
pub struct DecoderInputs {
    pub tokens: Memory,
    pub positions: Memory,
    /// The cache row that each token's key and value go to.
    pub new_rows: Memory,
    pub key_rows: Memory,
    pub spans: Memory,
    /// The most queries, and the most keys, that a span can have.
    pub longest: [usize; 2],
}

pub struct Search {
    cuda: Cuda,
    settings: SearchSettings,
    count: usize,
    sentences: Memory,
    sources: Memory,
    nodes: Memory,
    endings: Memory,
    totals: Memory,
    inputs: DecoderInputs,
}

impl Argument for Search {
    fn write(&self, to: &mut Arguments) {
        let Self { sentences, sources, nodes, endings, totals, .. } = self;
        let DecoderInputs { tokens, positions, new_rows, key_rows, spans, longest } = &self.inputs;
        let SearchSettings { strategy, prompt, end_token, first_position } = &self.settings;
        let (width, capacity) = (strategy.width(), &longest[1]);
        let state = [sentences, sources, nodes, endings, totals];
        let inputs = [tokens, positions, new_rows, key_rows, spans];
        let prompt = [prompt.start, prompt.opening.unwrap_or(0)];
        let [start, opening] = &prompt;
        to.structure(&[
            &state,
            &inputs,
            &width,
            capacity,
            start,
            opening,
            end_token,
            first_position,
        ]);
    }
}

fn words<T>(count: usize) -> usize {
    count * size_of::<T>() / size_of::<u32>()
}

impl Search {
    /// Takes each framed source, with the most tokens that the decoder may read for it.
    pub fn start(
        cuda: &Cuda,
        settings: SearchSettings,
        sources: &[(&[u32], usize)],
    ) -> Result<Self> {
        let (strategy, prompt) = (settings.strategy, settings.prompt.length());
        assert!((1..=MAX_BEAMS).contains(&strategy.hypotheses()));
        let (mut tokens, mut sentences, mut longest_limit) = (Vec::<u32>::new(), Vec::new(), 0);
        for &(source, limit) in sources {
            assert!(source.len() >= prompt && limit >= prompt);
            let draft = settings.prompt.draft(source);
            sentences.push(Sentence {
                first_source: tokens.len() as u32,
                source_length: draft.len() as u32,
                limit: limit as u32,
                length: prompt as u32,
                place: 1,
                live: 1,
                ..Sentence::default()
            });
            tokens.extend(draft);
            longest_limit = longest_limit.max(limit);
        }
        let (count, rows) = (sources.len(), sources.len() * strategy.width());
        let hypotheses = count * strategy.hypotheses();
        // A draft may run past the limit.
        let queries = strategy.width() / strategy.hypotheses();
        let capacity = longest_limit + queries;
        let search = Self {
            cuda: cuda.clone(),
            settings,
            count,
            sentences: cuda.upload(&sentences)?,
            sources: cuda.upload(&tokens)?,
            nodes: cuda.allocate(words::<Node>(hypotheses * capacity))?,
            endings: cuda.allocate(words::<Node>(2 * rows))?,
            totals: cuda.allocate(rows)?,
            inputs: DecoderInputs {
                tokens: cuda.allocate(rows)?,
                positions: cuda.allocate(rows)?,
                new_rows: cuda.allocate(rows)?,
                key_rows: cuda.allocate(hypotheses * capacity)?,
                spans: cuda.allocate(words::<Span>(hypotheses))?,
                longest: [queries, capacity],
            },
        };
        search.launch(None)?;
        Ok(search)
    }

    pub fn inputs(&self) -> &DecoderInputs {
        &self.inputs
    }

    /// Rows that the key/value cache must have.
    pub fn cache_rows(&self) -> usize {
        self.inputs.key_rows.words()
    }

    fn launch(&self, choices: Option<&Memory>) -> Result<()> {
        let kernel = match self.settings.strategy {
            Strategy::Draft(_) => "draft_update",
            Strategy::Beams(_) => "beam_update",
        };
        self.cuda.launch(kernel, Grid::line(self.count), &[self, &choices])
    }

    /// Takes [`Strategy::choices`] candidates for each decoder row, and prepares the next step.
    pub fn update(&self, choices: &Memory) -> Result<()> {
        let count = self.inputs.tokens.words() * self.settings.strategy.choices();
        assert_eq!(choices.words(), words::<Candidate>(count));
        self.launch(Some(choices))
    }

    pub fn is_over(&self) -> Result<bool> {
        Ok(self.sentences.download::<Sentence>()?.iter().all(|sentence| sentence.live == 0))
    }

    /// Each sentence's hypotheses without the prompt, in the order in which they ended.
    pub fn results(&self) -> Result<Vec<Vec<Vec<Candidate>>>> {
        let nodes: Vec<Node> = self.nodes.download()?;
        let endings: Vec<Node> = self.endings.download()?;
        let hypothesis = |last: &Node| {
            let parent = |node: &&Node| nodes.get(usize::try_from(node.parent).ok()?);
            let line: Vec<&Node> = std::iter::successors(Some(last), parent).collect();
            line.iter().rev().skip(self.settings.prompt.length()).map(|node| node.choice).collect()
        };
        let sentences: Vec<Sentence> = self.sentences.download()?;
        let endings = sentences.iter().zip(endings.chunks(2 * self.settings.strategy.width()));
        Ok(endings
            .map(|(sentence, own)| own[..sentence.ended as usize].iter().map(hypothesis).collect())
            .collect())
    }
}
