//! A deep forest is fitted, saved and served through the public interface alone.

use std::ops::ControlFlow;

use factorwood::cascade::{CrfScannerParams, DeepForestParams, MultiGrainedScannerParams};
use factorwood::{
    Column, Control, Data, Dataset, Encoding, Error, Examples, Model, SaveOptions, Scratch, Task,
    Value,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const LEN: usize = 40;

/// Noise with a peak or a trough somewhere.
fn signals(rows: usize, seed: u64) -> (Vec<f64>, Vec<bool>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut x: Vec<f64> = (0..rows * LEN).map(|_| rng.random_range(-1.0..1.0)).collect();
    let y: Vec<bool> = (0..rows).map(|_| rng.random()).collect();
    for (row, &peak) in x.chunks_mut(LEN).zip(&y) {
        row[rng.random_range(5..LEN - 5)] += if peak { 4.0 } else { -4.0 };
    }
    (x, y)
}

fn dataset<'a>(x: &'a [f64], y: &[bool]) -> Dataset<'a> {
    let examples = Examples::new(Data::dense(x, LEN).unwrap(), Column::bools(y.iter().copied()));
    Dataset::new(examples, Task::Classification, &Encoding::default()).unwrap()
}

#[test]
fn a_saved_model_scores_raw_rows_with_both_scanners() {
    let ((x, y), (new_x, new_y)) = (signals(500, 0), signals(100, 1));
    let crf = CrfScannerParams::default().window(vec![5]).n_centers(Some(16));
    let grains = MultiGrainedScannerParams::default().windows(vec![vec![4]]).n_estimators(3);
    let params =
        DeepForestParams::default().n_estimators(20).scanner(vec![crf.into(), grains.into()]);
    let fitted = params.fit(&dataset(&x, &y)).unwrap();
    let scores = fitted.predict(&Data::dense(&new_x, LEN).unwrap()).unwrap();
    let right = scores.chunks(2).zip(&new_y).filter(|(p, peak)| (p[1] > 0.5) == **peak).count();
    assert!(right >= 95, "{right} of 100");

    let bytes = Model::from(fitted).to_bytes(&SaveOptions::default()).unwrap();
    let model = Model::from_bytes(&bytes).unwrap();
    let names: Vec<String> = (0..LEN).map(|j| format!("x{j}")).collect();
    let (mut scratch, mut out) = (Scratch::default(), [0.0; 2]);
    for (row, expected) in new_x.chunks(LEN).zip(scores.chunks(2)) {
        let row: Vec<(&str, Value)> =
            names.iter().zip(row).map(|(name, &x)| (&name[..], x.into())).collect();
        model.score_row(&row, &mut scratch, &mut out).unwrap();
        assert_eq!(out, expected);
    }
}

#[test]
fn a_fit_can_be_cancelled() {
    let (x, y) = signals(100, 0);
    let stop = |_: Option<&factorwood::Progress>| ControlFlow::Break(());
    let result = DeepForestParams::default().fit_with(&dataset(&x, &y), &Control::new(&stop));
    assert!(matches!(result, Err(Error::Cancelled)));
}
