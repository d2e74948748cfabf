//! AdamW, in one pass over a parameter, its gradient and its two moments.

use super::{Cpu, Disjoint};
use crate::AdamW;

/// Running means of the gradient and of its square.
pub struct Moments<'a> {
    pub first: &'a mut [f32],
    pub second: &'a mut [f32],
}

impl Cpu {
    pub fn adamw(&self, adam: AdamW, gradient: &[f32], moments: Moments, weights: &mut [f32]) {
        assert_eq!(gradient.len(), weights.len());
        let (step_size, retained) = (adam.step_size(), adam.retained());
        let (first, second) = (Disjoint::new(moments.first), Disjoint::new(moments.second));
        self.for_rows(
            weights,
            1,
            #[inline(always)]
            |part, weights| {
                // SAFETY: each task has its own part.
                let moments =
                    unsafe { first.part(part.clone()).iter_mut().zip(second.part(part.clone())) };
                for ((weight, gradient), (m, v)) in
                    weights.iter_mut().zip(&gradient[part]).zip(moments)
                {
                    let g = adam.gradient_scale * gradient;
                    *m = adam.beta1 * *m + (1.0 - adam.beta1) * g;
                    *v = adam.beta2 * *v + (1.0 - adam.beta2) * g * g;
                    *weight = retained * *weight - step_size * *m / (v.sqrt() + adam.epsilon);
                }
            },
        );
    }
}
