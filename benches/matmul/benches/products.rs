//! `x·Wᵀ` at BART-base's shapes, by emend, `rten-gemm` and `gemm`. An element is one operation.
//!
//! ```sh
//! RAYON_NUM_THREADS=2 cargo bench --manifest-path benches/matmul/Cargo.toml -- 256x
//! ```
//!
//! Whoever can pack the weights in advance does so. In int8, emend's time includes rounding the
//! input and scaling the output, and `rten-gemm`'s does not. Neither crate has bf16.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Bencher, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use emend_kernels::cpu::{Cpu, Isa};
use emend_kernels::{Epilogue, Matrix, Precision};
use rten_gemm::{GemmExecutor, GemmInT, GemmInputA, GemmInputB, GemmOptions, GemmOutT};
use rten_tensor::NdTensorView;

const ROWS: [usize; 3] = [12, 256, 1024];
/// Outputs and depth: attention's projections, the two feed-forward layers, and the vocabulary.
const WEIGHTS: [[usize; 2]; 4] = [[768, 768], [3072, 768], [768, 3072], [50265, 768]];

/// The values are small integers, which every contestant's types hold.
struct Problem {
    shape: [usize; 3],
    x: Vec<f32>,
    weights: Vec<f32>,
}

impl Problem {
    fn new(shape @ [rows, outputs, depth]: [usize; 3]) -> Self {
        let scattered = |index: usize| ((index % 65_537).pow(2) % 65_537 % 64) as f32;
        let x = (0..rows * depth).map(scattered).collect();
        let weights =
            (0..outputs * depth).map(|index| scattered(index + 999) - 31.5).map(f32::trunc);
        Self { shape, x, weights: weights.collect() }
    }

    /// Times `multiply`, once the last row of its result is seen to be right.
    fn time<T: Copy + Default + Into<f64>>(
        &self,
        bencher: &mut Bencher,
        multiply: impl Fn(&mut [T]),
    ) {
        let [rows, outputs, depth] = self.shape;
        let mut out = vec![T::default(); rows * outputs];
        multiply(&mut out);
        let x = &self.x[(rows - 1) * depth..];
        let length = |values: &[f32]| values.iter().map(|x| x * x).sum::<f32>().sqrt();
        for (&found, weights) in
            out[(rows - 1) * outputs..].iter().zip(self.weights.chunks(depth)).step_by(97)
        {
            let expected: f32 = x.iter().zip(weights).map(|(x, w)| x * w).sum();
            let tolerance = 0.1 * length(x) * length(weights) / (depth as f32).sqrt();
            assert!((found.into() as f32 - expected).abs() < tolerance, "the product is wrong");
        }
        bencher.iter(|| multiply(&mut out));
    }

    fn by_emend(&self, bencher: &mut Bencher, cpu: &Cpu, precision: Precision) {
        let [x, weights] =
            [&self.x, &self.weights].map(|values| Matrix::new(values, self.shape[2]));
        let weights = cpu.pack(weights, precision);
        self.time(bencher, |out| cpu.matmul(x, &weights, Epilogue::default(), out));
    }

    fn by_rten<X: GemmInT, W: GemmInT, Out: GemmOutT + Into<f64>>(
        &self,
        bencher: &mut Bencher,
        executor: GemmExecutor<X, W, Out>,
        as_input: fn(&f32) -> X,
        as_weight: fn(&f32) -> W,
    ) {
        let [rows, outputs, depth] = self.shape;
        let x: Vec<X> = self.x.iter().map(as_input).collect();
        let weights: Vec<W> = self.weights.iter().map(as_weight).collect();
        let weights = NdTensorView::from_data([outputs, depth], &weights[..]);
        let weights = executor.prepack_b(weights.transposed());
        self.time(bencher, |out| {
            let x = GemmInputA::Unpacked(NdTensorView::from_data([rows, depth], &x[..]));
            executor.gemm(out, x, GemmInputB::Packed(&weights), GemmOptions::default()).unwrap();
        });
    }

    fn by_gemm(&self, bencher: &mut Bencher) {
        let [rows, outputs, depth] = self.shape;
        let (threads, row_step) = (gemm::Parallelism::Rayon(0), depth as isize);
        // SAFETY: each matrix has the size that its dimensions and strides say.
        #[rustfmt::skip]
        self.time(bencher, |out: &mut [f32]| unsafe {
            gemm::gemm(
                rows, outputs, depth,
                out.as_mut_ptr(), 1, outputs as isize, false,
                self.x.as_ptr(), 1, row_step,
                self.weights.as_ptr(), row_step, 1,
                0.0, 1.0, false, false, false, threads,
            )
        });
    }
}

fn products(criterion: &mut Criterion) {
    let cpu = Cpu::new(Isa::best(), rayon::current_num_threads()).unwrap();
    for rows in ROWS {
        for [outputs, depth] in WEIGHTS {
            let problem = LazyCell::new(|| Problem::new([rows, outputs, depth]));
            let mut group = criterion.benchmark_group(format!("{rows}x{outputs}x{depth}"));
            group.throughput(Throughput::Elements((2 * rows * outputs * depth) as u64));
            group.sampling_mode(SamplingMode::Flat);
            for precision in Precision::ALL {
                let name = format!("{precision}/emend");
                group.bench_function(name, |bencher| problem.by_emend(bencher, &cpu, precision));
            }
            group.bench_function("f32/gemm", |bencher| problem.by_gemm(bencher));
            group.bench_function("f32/rten-gemm", |bencher| {
                problem.by_rten(bencher, GemmExecutor::<f32>::new(), |&x| x, |&w| w);
            });
            group.bench_function("int8/rten-gemm", |bencher| {
                let executor = GemmExecutor::<u8, i8, i32>::new();
                problem.by_rten(bencher, executor, |&x| x as u8, |&w| w as i8);
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500));
    targets = products
}
criterion_main!(benches);
