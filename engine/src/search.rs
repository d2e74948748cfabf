//! A search that runs on a GPU from start to end.
//!
//! The host only asks after each step whether every sentence is over. The CPU has no use for this:
//! it has no launches to save, and gains more by dropping sentences from its batch as they end.

use emend_kernels::Candidate;
use emend_kernels::cuda::{self, Cuda, Memory, SearchSettings};

use crate::buffer::Buffer;
use crate::profile::{self, Work};
use crate::{AttentionPlan, Choices, Device, Error, Indices, Result};

/// What a decoder with a key/value cache reads in one step.
pub struct DecoderInputs {
    pub tokens: Indices,
    pub positions: Indices,
    /// The cache row that each token's key and value go to.
    pub new_rows: Indices,
    pub own_plan: AttentionPlan,
}

pub struct DeviceSearch {
    cuda: Cuda,
    state: cuda::Search,
    inputs: DecoderInputs,
}

impl DeviceSearch {
    /// Takes each framed source, with the most tokens that the decoder may read for it.
    pub fn start(
        device: &Device,
        settings: SearchSettings,
        sources: &[(&[u32], usize)],
    ) -> Result<Self> {
        let cuda = device.kernels().cuda().ok_or(Error::NeedsGpu("a search on the device"))?;
        let state = cuda::Search::start(cuda, settings, sources)?;
        let prompt = settings.prompt.tokens();
        let given = sources.iter().flat_map(|(source, _)| *source).chain(&prompt);
        // The tokens that join these come from the model, so it can embed them.
        let token_end = given.max().map_or(0, |&largest| largest as usize + 1);
        let longest_limit = sources.iter().map(|&(_, limit)| limit).max().unwrap_or(0);

        let raw = state.inputs();
        let indices =
            |memory: &Memory, end| Indices::new(Buffer::Cuda(memory.clone()), memory.words(), end);
        let inputs = DecoderInputs {
            tokens: indices(&raw.tokens, token_end),
            positions: indices(&raw.positions, settings.first_position as usize + longest_limit),
            new_rows: indices(&raw.new_rows, state.cache_rows()),
            own_plan: AttentionPlan {
                spans: Buffer::Cuda(raw.spans.clone()),
                causal: true,
                key_rows: Some(indices(&raw.key_rows, state.cache_rows())),
                queries: raw.tokens.words(),
                keys: state.cache_rows(),
                longest: raw.longest,
                each_key_once: false,
            },
        };
        Ok(Self { cuda: cuda.clone(), state, inputs })
    }

    /// Rows that the key/value cache must have.
    pub fn cache_rows(&self) -> usize {
        self.state.cache_rows()
    }

    /// Returns each sentence's hypotheses in the order in which they ended. `step` is recorded
    /// and replayed, so it must do the same each time and copy nothing to or from the host.
    pub fn run(
        self,
        mut step: impl FnMut(&DecoderInputs) -> Result<Choices>,
    ) -> Result<Vec<Vec<Vec<Candidate>>>> {
        if profile::is_on() {
            self.run_kernel_by_kernel(step)?;
        } else {
            self.cuda.repeat::<Error>(
                || Ok(self.state.update(step(&self.inputs)?.buffer.memory())?),
                || self.state.is_over(),
            )?;
        }
        Ok(self.state.results()?)
    }

    /// For the profiler, to which a replayed graph would be one opaque slice.
    fn run_kernel_by_kernel(
        &self,
        mut step: impl FnMut(&DecoderInputs) -> Result<Choices>,
    ) -> Result<()> {
        let work = Work::default().with("rows", self.inputs.tokens.count());
        loop {
            let _scope = profile::scope("step");
            let choices = step(&self.inputs)?;
            let update = || self.state.update(choices.buffer.memory());
            profile::kernel(Some(&self.cuda), "search_update", work, update)?;
            if self.state.is_over()? {
                return Ok(());
            }
        }
    }
}
