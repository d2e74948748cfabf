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

    /// `factor · x`
    pub fn scale(&mut self, x: &Tensor, factor: f32) -> Result<Tensor> {
        let every_row = self.device.indices(&Vec::from_iter(0..x.rows() as u32))?;
        self.embed(&Weights::Dense(x.clone()), &every_row, factor)
    }

    /// Zeroes whole rows and scales the rest up, if the pass is [`Pass::with_row_dropout`].
    pub fn drop_rows(&mut self, x: &Tensor) -> Result<Tensor> {
        let Some(mask) = self.row_dropout else { return Ok(x.clone()) };
        let is_kept = |&row: &u32| mask.keeps(self.rows_before + row as usize);
        let kept: Vec<u32> = (0..x.rows() as u32).filter(is_kept).collect();
        if kept.is_empty() {
            return self.device.zeros(x.shape());
        }
        let kept = self.device.indices(&kept)?;
        let rows = self.embed(&Weights::Dense(x.clone()), &kept, (1.0 - mask.rate).recip())?;
        self.sum_rows(&rows, &kept, x.rows())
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

#[cfg(test)]
mod tests {
    use crate::{Device, Isa, Pass, Precision, Result};

    #[test]
    fn rows_are_dropped_whole_at_the_given_rate_in_every_part_of_a_batch() -> Result<()> {
        let device = Device::cpu(Isa::best(), 1)?;
        let dropped = |before: usize, rows: usize| {
            let mut pass = Pass::training(&device, Precision::F32, 0.0, 0).with_row_dropout(0.2, 5);
            pass.set_rows_before(before);
            pass.drop_rows(&device.upload(&vec![4.0; 3 * rows], [rows, 3])?)?.to_vec()
        };
        let whole = dropped(0, 2000)?;
        assert!(whole.chunks(3).all(|row| row == [0.0; 3] || row == [5.0; 3]));
        assert!((350..450).contains(&whole.chunks(3).filter(|row| row[0] == 0.0).count()));
        assert_eq!(dropped(1500, 500)?, whole[4500..]);
        Ok(())
    }
}
