//! Reading and writing rows by index.

use crate::{Error, Indices, Pass, Result, Tensor, Weights};

impl Pass {
    /// `out[i] = scale · table[ids[i]]`
    pub fn embed(&mut self, table: &Weights, ids: &Indices, scale: f32) -> Result<Tensor> {
        let [rows, width] = table.shape();
        ids.expect_below(rows)?;
        let out = self.device.allocate([ids.count(), width])?;
        let kernels = self.device.kernels();
        match table {
            Weights::Dense(table) => kernels.embed(table, ids, scale, &out)?,
            Weights::Frozen(_) => {
                let table = table.packed(&self.device, self.precision)?;
                kernels.embed_packed(&table, ids, scale, &out)?;
            }
        }
        let trained = table.trainable().filter(|&table| self.tracks([table]));
        let Some(id) = trained.and_then(|table| table.gradient_id) else { return Ok(out) };

        let ids = ids.clone();
        Ok(self.record(out, move |d_out, gradients| {
            let d_table = gradients.sum_to_add_to(id, [rows, width])?;
            gradients.device.kernels().embed_backward(&d_out, &ids, scale, &d_table)
        }))
    }

    /// `out[groups[i]] += x[i]`, from `rows` rows of zeros. It is [`Pass::embed`] transposed, so
    /// the two share their kernels.
    pub fn sum_rows(&mut self, x: &Tensor, groups: &Indices, rows: usize) -> Result<Tensor> {
        let shape = [groups.count(), x.columns()];
        x.expect_shape("the rows to sum", shape)?;
        groups.expect_below(rows)?;
        let out = self.device.zeros([rows, x.columns()])?;
        self.device.kernels().embed_backward(x, groups, 1.0, &out)?;
        if !self.tracks([x]) {
            return Ok(out);
        }

        let (x_id, groups) = (x.gradient_id, groups.clone());
        Ok(self.record(out, move |d_out, gradients| {
            let d_x = gradients.device.allocate(shape)?;
            gradients.device.kernels().embed(&d_out, &groups, 1.0, &d_x)?;
            gradients.add(x_id, d_x)
        }))
    }

    /// `table[rows[i]] = x[i]`, in place: how a cache grows.
    pub fn scatter_rows(&mut self, x: &Tensor, rows: &Indices, table: &Tensor) -> Result<()> {
        if self.tracks([x, table]) {
            return Err(Error::NoGradient("writing to a cache"));
        }
        x.expect_shape("the rows to store", [rows.count(), table.columns()])?;
        rows.expect_below(table.rows())?;
        self.device.kernels().scatter_rows(x, rows, table)
    }
}
