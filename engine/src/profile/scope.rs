//! Named stretches of one thread's time, which nest.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::time::Instant;

use emend_kernels::cuda::Nvtx;

use super::trace::{Category, Slice, Track};
use super::{Clock, Work, gpu, is_on, record, workers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Label {
    name: &'static str,
    number: Option<usize>,
}

impl From<&'static str> for Label {
    fn from(name: &'static str) -> Self {
        Self { name, number: None }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        self.number.map_or(Ok(()), |number| write!(f, " {number}"))
    }
}

struct Open {
    label: Label,
    category: Category,
    work: Work,
    nvtx: Option<Nvtx>,
    start: Instant,
}

thread_local! {
    /// Outermost first.
    static OPEN: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

/// A slice of the trace, which ends when this is dropped.
#[must_use = "the scope ends when it is dropped"]
pub struct Scope {
    is_recorded: bool,
    on_this_thread: PhantomData<*const ()>,
}

/// Names the rest of the enclosing block: `let _scope = profile::scope("encoder");`
#[inline]
pub fn scope(name: &'static str) -> Scope {
    Scope::labelled(name.into())
}

/// As [`scope`], for one of a series: `layer 3`.
#[inline]
pub fn numbered(name: &'static str, number: usize) -> Scope {
    Scope::labelled(Label { name, number: Some(number) })
}

/// How many scopes this thread has open.
pub(crate) fn depth() -> usize {
    if is_on() { OPEN.with_borrow(Vec::len) } else { 0 }
}

impl Scope {
    #[inline]
    fn labelled(label: Label) -> Self {
        Self::after(|| open(label, Category::Scope, Work::default()))
    }

    pub(super) fn of_kernel(name: &'static str, work: Work, category: Category) -> Self {
        Self::after(|| open(name.into(), category, work))
    }

    #[inline]
    fn after(open: impl FnOnce()) -> Self {
        Self { is_recorded: is_on().then(open).is_some(), on_this_thread: PhantomData }
    }

    /// Adds a size to what the trace says about the scope, which must be the innermost.
    #[inline]
    pub fn with(self, name: &'static str, size: usize) -> Self {
        if self.is_recorded {
            let add = |scope: &mut Open| scope.work = scope.work.with(name, size);
            OPEN.with_borrow_mut(|open| open.last_mut().map(add));
        }
        self
    }
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        if self.is_recorded {
            close();
        }
    }
}

#[cold]
fn open(label: Label, category: Category, work: Work) {
    let nvtx = gpu::open_range(label);
    let scope = Open { label, category, work, nvtx, start: Instant::now() };
    OPEN.with_borrow_mut(|open| open.push(scope));
}

#[cold]
fn close() {
    let end = Instant::now();
    let Some(Open { label, category, work, nvtx, start }) = OPEN.with_borrow_mut(Vec::pop) else {
        return;
    };
    nvtx.into_iter().for_each(Nvtx::pop);
    // A server may now sit idle until it is killed, so its last request has to reach the file.
    let may_rest = category == Category::Scope && depth() == 0;
    if may_rest {
        gpu::collect();
    }
    record(|recorder| {
        let slice = Slice { label, category, work, start, end };
        recorder.trace.add(&Track::of_this_thread(), &slice);
        workers::report(&slice, &mut recorder.trace);
        if category == Category::Kernel {
            recorder.summary.add(Clock::Cpu, label.name, end - start, work);
        }
        if may_rest {
            recorder.trace.flush();
        }
    });
}

/// The scopes that were open when an operation was recorded on a tape.
pub(crate) struct Path(Vec<Label>);

impl Path {
    /// Leaves out the outermost `depth` scopes.
    pub fn below(depth: usize) -> Self {
        let labels = |open: &Vec<Open>| open.iter().skip(depth).map(|scope| scope.label).collect();
        Self(if is_on() { OPEN.with_borrow(labels) } else { Vec::new() })
    }
}

/// Opens the forward pass's scopes again, so that a gradient's kernels lie inside their layer.
#[derive(Default)]
pub(crate) struct Retraced(Vec<(Label, Scope)>);

impl Retraced {
    pub fn move_to(&mut self, Path(path): &Path) {
        let shared = self.0.iter().zip(path).take_while(|((open, _), next)| open == *next).count();
        self.0.truncate(shared);
        self.0.extend(path[shared..].iter().map(|&label| (label, Scope::labelled(label))));
    }
}
