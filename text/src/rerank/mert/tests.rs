use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Small whole numbers, so that lines are often parallel, equal, or cross at one point.
fn features() -> impl Strategy<Value = Features> {
    prop::array::uniform7(-2..=2).prop_map(|values| Features::from_array(values.map(f64::from)))
}

fn lists() -> impl Strategy<Value = Vec<Vec<Hypothesis>>> {
    let hypothesis = (features(), 0..3_usize, 0..3_usize).prop_map(|(features, correct, wrong)| {
        Hypothesis { features, counts: Counts { correct, proposed: correct + wrong, gold: 2 } }
    });
    vec(vec(hypothesis, 1..6), 1..7)
}

/// The counts at a step of `steps / scale`, in arithmetic that is exact for whole numbers.
fn at(lists: &[Vec<Hypothesis>], [from, along]: [Features; 2], steps: f64, scale: f64) -> Counts {
    let weight = |index: usize| scale * from.to_array()[index] + steps * along.to_array()[index];
    evaluate(lists, &Features::from_array(std::array::from_fn(weight)))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_line_search_matches_brute_force(lists in lists(), from in features(), along in features()) {
        // Slopes differ by at most 56, so no other crossing is within 1/4096 of one.
        let mut best = at(&lists, [from, along], 1e4, 1.0).f();
        for list in &lists {
            for (a, b) in list.iter().flat_map(|a| list.iter().map(move |b| (a, b))) {
                let rise = a.features.weigh(&from) - b.features.weigh(&from);
                let run = b.features.weigh(&along) - a.features.weigh(&along);
                for side in [-run, run].into_iter().filter(|_| run > 0.0) {
                    best = best.max(at(&lists, [from, along], 4096.0 * rise + side, 4096.0 * run).f());
                }
            }
        }
        let (step, counts) = line_search(&lists, &from, &along);
        prop_assert_eq!(counts.f(), best);
        prop_assert_eq!(at(&lists, [from, along], (step * 65536.0).round(), 65536.0), counts);
    }

    #[test]
    fn tuning_never_loses_to_the_correctors_order(lists in lists()) {
        let [tuned, own] = [tune(&lists, 0, 1), Features::CORRECTOR_ALONE];
        prop_assert!(evaluate(&lists, &tuned).f() >= evaluate(&lists, &own).f());
    }
}

#[test]
fn hidden_weights_are_recovered_and_a_seed_decides_the_result() {
    let hidden = Features::from_array([30.0, 2.0, 0.0, -1.0, 0.5, -2.0, 0.0]);
    let mut rng = Mt64::new(7);
    let list = |_| {
        // The corrector's feature is on a smaller scale, and the classifier is left out.
        let scales = [0.05, 1.0, 0.0, 1.0, 1.0, 1.0, 1.0];
        let draw = |_| scales.map(|scale| scale * f64::from(rng.next_u32() % 1000) / 1000.0);
        let all: Vec<Features> = (0..5).map(draw).map(Features::from_array).collect();
        let best = all.iter().map(|one| one.weigh(&hidden)).fold(f64::MIN, f64::max);
        let hypothesis = |features: Features| {
            let correct = usize::from(features.weigh(&hidden) == best);
            Hypothesis { features, counts: Counts { correct, proposed: 1, gold: 1 } }
        };
        all.into_iter().map(hypothesis).collect()
    };
    let lists: Vec<Vec<Hypothesis>> = (0..60).map(list).collect();
    let tuned = tune(&lists, 6, 1);
    assert!(evaluate(&lists, &Features::CORRECTOR_ALONE).f() < 0.6);
    assert!(evaluate(&lists, &tuned).f() > 0.9, "{tuned:?}");
    assert_eq!((tuned, tuned.classifier), (tune(&lists, 6, 1), 0.0));
}
