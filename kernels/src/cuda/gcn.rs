//! The graph convolution of DepGCN.

use super::launch::{Argument, Arguments, Grid};
use super::strips::TILE_COLUMNS;
use super::{Cuda, Memory, Result, Strips};
use crate::{Activation, Direction};

/// A [`FactorisedGraph`](crate::FactorisedGraph) on the device, and what all messages share.
#[derive(Clone, Copy)]
pub struct Gcn<'a> {
    pub strips: Strips<'a>,
    pub soft: &'a Memory,
    pub edges: &'a Memory,
    pub starts: &'a Memory,
    pub width: usize,
    pub activation: Option<Activation>,
}

impl Argument for Gcn<'_> {
    fn write(&self, to: &mut Arguments) {
        let Self { strips, soft, edges, starts, width, activation } = self;
        assert_eq!(soft.words(), strips.pairs);
        to.structure(&[strips.list, *soft, *edges, *starts, &strips.rows, width, activation]);
    }
}

impl Gcn<'_> {
    fn labels(&self) -> usize {
        self.starts.words() - 2 * self.strips.rows - 1
    }

    /// U and T, or their gradients.
    fn check(&self, tables: [&Memory; 2]) {
        let rows = [self.strips.rows, self.labels()];
        assert_eq!(tables.map(Memory::words), rows.map(|rows| rows * self.width));
    }
}

impl Cuda {
    /// Each direction has its U and T. `out` is overwritten with the sum.
    pub fn gcn(
        &self,
        gcn: Gcn,
        from_heads: [&Memory; 2],
        from_dependents: Option<[&Memory; 2]>,
        out: &Memory,
    ) -> Result<()> {
        [from_heads].into_iter().chain(from_dependents).for_each(|tables| gcn.check(tables));
        assert_eq!(out.words(), from_heads[0].words());
        let [nodes, labels] = from_dependents.map_or([None; 2], |tables| tables.map(Some));
        self.launch(
            "gcn",
            gcn.strips.grid(gcn.width, 1),
            &[&gcn, &from_heads, &nodes, &labels, out],
        )
    }

    /// Overwrites the gradients of one direction's U and T.
    pub fn gcn_backward(
        &self,
        gcn: Gcn,
        direction: Direction,
        tables: [&Memory; 2],
        d_out: &Memory,
        [d_nodes, d_labels]: [&Memory; 2],
    ) -> Result<()> {
        [tables, [d_nodes, d_labels]].into_iter().for_each(|tables| gcn.check(tables));
        assert_eq!(d_out.words(), d_nodes.words());
        let (way, strips) = (direction as u32, gcn.strips.count());
        let strip_sums = self.allocate(strips * gcn.width)?;
        self.launch(
            "gcn_backward",
            gcn.strips.grid(gcn.width, 1),
            &[&gcn, &way, &tables, d_out, d_nodes, &strip_sums],
        )?;
        self.launch(
            "gcn_table_backward",
            Grid::Blocks([gcn.labels(), gcn.width.div_ceil(TILE_COLUMNS), 1]),
            &[&gcn, &way, &tables, d_out, &strip_sums, &strips, d_labels],
        )
    }
}
