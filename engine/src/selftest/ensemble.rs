//! Cases for the choice of tokens by several models together.

use emend_kernels::{Candidate, Precision, reference};

use super::{Case, Check, Inputs, difference_in_bits, error, wide, worst, worst_of};
use crate::{Device, LinearOptions, Logits, Pass, Result, Tensor, Weights};

pub(super) const CASES: &[Case] =
    &[("ensemble top_k", Check::Exact(mean)), ("ensemble top_k of copies", Check::Exact(copies))];

struct Member {
    x: Tensor,
    vocabulary: Weights,
    bias: Tensor,
}

impl Member {
    fn new(
        device: &Device,
        precision: Precision,
        [rows, tokens, depth]: [usize; 3],
    ) -> Result<Self> {
        let mut inputs = Inputs((rows * depth) as u64);
        Ok(Self {
            x: device.rows_of(&inputs.values(rows * depth, 3.0), depth)?,
            vocabulary: device.frozen(&inputs.values(tokens * depth, 1.0), depth, precision)?,
            bias: device.rows_of(&inputs.values(tokens, 1.0), tokens)?,
        })
    }

    fn logits(&self) -> Logits<'_> {
        Logits { x: &self.x, vocabulary: &self.vocabulary, bias: Some(&self.bias) }
    }

    /// By the unfused product at the same precision, since rounding reorders near ties.
    fn values(&self, device: &Device) -> Result<Vec<f32>> {
        let options = LinearOptions { bias: Some(&self.bias), ..Default::default() };
        device.product(&self.x.to_vec()?, &self.vocabulary, options)
    }
}

/// The members differ in width. The last shape has more rows than either device takes at once.
fn mean(device: &Device, precision: Precision) -> Result<f64> {
    worst_of([[1, 30, 30], [5, 1301, 24], [1027, 5, 1]], |[rows, tokens, k]| {
        let member = |depth| Member::new(device, precision, [rows, tokens, depth]);
        let members = [member(9)?, member(4)?, member(13)?];
        let [first, others @ ..] = members.each_ref().map(Member::logits);
        let best =
            Pass::inference(device, precision).ensemble_top_k(first, &others, k)?.to_vec()?;
        let logits = members.iter().map(|m| m.values(device)).collect::<Result<Vec<_>>>()?;
        Ok(worst(best.chunks(k).enumerate().map(|(row, best)| {
            let row: Vec<_> =
                logits.iter().map(|all| wide(&all[row * tokens..][..tokens])).collect();
            let log_probs = reference::log_mean_softmax(&row);
            let mut order: Vec<usize> = (0..tokens).collect();
            order.sort_by(|&a, &b| log_probs[b].total_cmp(&log_probs[a]));
            let same_tokens = best.iter().zip(&order).all(|(a, &b)| a.token as usize == b);
            let found: Vec<f32> = best.iter().map(|choice| choice.log_prob.exp()).collect();
            let expected: Vec<f64> = order[..k].iter().map(|&at| log_probs[at].exp()).collect();
            if same_tokens { error(&found, &expected) } else { f64::INFINITY }
        })))
    })
}

fn copies(device: &Device, precision: Precision) -> Result<f64> {
    let member = Member::new(device, precision, [7, 1301, 9])?;
    let choose = |others: &[Logits]| -> Result<Vec<f32>> {
        let best = Pass::inference(device, precision).ensemble_top_k(member.logits(), others, 8)?;
        let fields = |Candidate { token, log_prob }| [token as f32, log_prob];
        Ok(best.to_vec()?.into_iter().flat_map(fields).collect())
    };
    Ok(difference_in_bits(&choose(&[])?, &choose(&[member.logits(); 2])?))
}
