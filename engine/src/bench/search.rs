//! The kernels that advance a search on a GPU. An update changes the search, so one call is a whole
//! search: its start, and `length` updates with no model between them.

use std::cell::RefCell;
use std::rc::Rc;

use emend_kernels::Candidate;
use emend_kernels::cuda::{Prompt, Search, SearchSettings, Strategy};

use super::Work;
use super::setup::{Setup, bytes};
use crate::{Error, Result};

const END: u32 = 2;
/// Every row's best token. The sources never have it, so no draft is accepted.
const LIKELIEST: u32 = 4;

pub(super) fn beams(setup: &mut Setup) -> Result<Work> {
    let [_, _, beams] = setup.sizes();
    search(setup, Strategy::Beams(beams))
}

pub(super) fn drafts(setup: &mut Setup) -> Result<Work> {
    let [_, _, guesses] = setup.sizes();
    search(setup, Strategy::Draft(guesses))
}

fn search(setup: &mut Setup, strategy: Strategy) -> Result<Work> {
    let gpu = setup.device.kernels().cuda().ok_or(Error::NeedsGpu("this case"))?.clone();
    let [sentences, length] = setup.sizes();
    let shape = [sentences * strategy.width(), 2 * strategy.choices()];
    setup.expect_room(shape)?;
    (setup.held, setup.traffic, setup.waits) = (bytes(shape), length * bytes(shape), true);
    let choice = |rank| Candidate { token: LIKELIEST + rank, log_prob: -1.0 - rank as f32 };
    let row: Vec<_> = (0..strategy.choices() as u32).map(choice).collect();
    let choices = gpu.upload(&row.repeat(shape[0]))?;
    let prompt = Prompt { start: END, opening: None };
    let settings = SearchSettings { strategy, prompt, end_token: END, first_position: 0 };
    let source = [vec![LIKELIEST - 1; length], vec![END]].concat();

    let latest = Rc::new(RefCell::new(None::<Search>));
    let finished = latest.clone();
    setup.checks.add(move |_| {
        let found = finished.take().map(|search| search.results()).transpose()?;
        let is_right = |hypotheses: &Vec<_>| hypotheses.first() == Some(&vec![row[0]; length]);
        Ok(if found.is_some_and(|all| all.iter().all(is_right)) { 0.0 } else { f64::INFINITY })
    });
    Ok(Box::new(move || {
        // The last search's memory goes back to the pool first.
        latest.take();
        let search = Search::start(&gpu, settings, &vec![(&source[..], length); sentences])?;
        (0..length).try_for_each(|_| search.update(&choices))?;
        latest.replace(Some(search));
        Ok(())
    }))
}
