//! Gradients against finite differences, and the fast paths against plain ones.

use rand::RngExt;

use super::averaged::{AveragedModel, Scratch};
use super::batch::Batch;
use super::config::{Config, DeepConfig, WideConfig};
use super::fields::Fields;
use super::optimizer::Optimizer;
use super::step::{StepContext, Workspace};
use super::terms::Crosses;
use super::training::TrainingState;
use crate::Control;
use crate::random::stream;
use crate::sgd::{Objective, Rows};

pub(super) const FIELD_OF: [u32; 9] = [0, 0, 0, 1, 1, 2, 2, 2, 2];

/// Weighted rows in which a field has any number of features, with any values.
pub(super) fn ragged_rows(count: usize, objective: Objective) -> Rows {
    let (mut rows, mut rng) = (Rows::default(), stream(7, 0, 0));
    for row in 0..count {
        for id in 0..FIELD_OF.len() as u32 {
            if rng.random_bool(0.45) {
                rows.ids.push(id);
                rows.values.push(rng.random_range(-1.0..1.0));
            }
        }
        rows.ends.push(rows.ids.len());
        rows.targets.push((row % objective.outputs().max(2)) as f32);
        rows.weights.push(rng.random_range(0.5..1.5));
    }
    rows
}

struct Case {
    config: Config,
    fields: Fields,
    objective: Objective,
    rows: Rows,
    state: TrainingState,
}

impl Case {
    fn new(objective: Objective, rows: usize, batch_norm: bool, dropout: f32) -> Self {
        Self::with_layers(vec![18, 7], objective, rows, (batch_norm, dropout))
    }

    fn with_layers(
        hidden_layers: Vec<usize>,
        objective: Objective,
        rows: usize,
        (batch_norm, dropout): (bool, f32),
    ) -> Self {
        let crosses = Crosses { groups: vec![vec![0, 2], vec![0, 1, 2]], buckets: 8 };
        let deep = DeepConfig {
            rank: 5,
            hidden_layers,
            pairs: true,
            batch_norm,
            dropout,
            optimizer: Optimizer::Adam,
            rate: 0.01,
            l2: Some(0.0),
        };
        let config = Config {
            wide: Some(WideConfig { crosses, rate: 0.1, l1: 0.0 }),
            deep: Some(deep),
            outputs: objective.outputs(),
            batch_size: rows,
            seed: 3,
        };
        let fields = Fields::of(FIELD_OF.to_vec());
        let mut state = TrainingState::new(&config, &fields, &vec![0.1; objective.outputs()], 100);
        state.table.vectors.iter_mut().for_each(|v| *v *= 40.0);
        // With no bias, an empty row would sit on the kink of every unit.
        for layer in &mut state.tower.layers {
            layer.units.values.row_mut(0).fill(0.2);
        }
        Self { config, fields, objective, rows: ragged_rows(rows, objective), state }
    }

    /// Steps `state`, and gives the mean loss from before the step, and the gradients.
    fn step(&self, state: &mut TrainingState) -> (f64, Workspace) {
        let (control, mut work) = (Control::default(), Workspace::default());
        let context = StepContext {
            config: &self.config,
            fields: &self.fields,
            objective: self.objective,
            control: &control,
        };
        let loss = state.step(context, Batch::new(&self.rows), &mut work).unwrap();
        (loss / self.rows.len() as f64, work)
    }

    /// A wide difference may straddle a ReLU's kink and a narrow one is noisy, so one must agree.
    /// Right beside a kink, only the difference that leads away from it can.
    fn check(&self, what: &str, gradient: f32, place: impl Fn(&mut TrainingState) -> &mut f32) {
        let loss = |shift: f32| {
            let mut moved = self.state.clone();
            *place(&mut moved) += shift;
            self.step(&mut moved).0
        };
        let slope = |low: f32, high: f32| (loss(high) - loss(low)) / f64::from(high - low);
        let close = |(low, high)| {
            (slope(low, high) - f64::from(gradient)).abs() < 1e-4 + 0.01 * f64::from(gradient.abs())
        };
        let central = [1e-3, 2e-4, 5e-3, 5e-5].map(|h| (-h, h));
        let one_sided = [(0.0, 1e-3), (-1e-3, 0.0), (0.0, 3e-4), (-3e-4, 0.0)];
        assert!(
            central.into_iter().chain(one_sided).any(close),
            "{what}: {gradient} and {}",
            slope(-1e-3, 1e-3)
        );
    }

    fn check_every_gradient(&self) {
        let mut stepped = self.state.clone();
        let (_, work) = self.step(&mut stepped);
        let stride = stepped.table.stride();
        for (slot, &id) in work.touched.ids.iter().enumerate() {
            for f in 0..stepped.table.rank {
                let gradient = work.touched.gradients[slot * stride + f];
                self.check("vector", gradient, |t| &mut t.table.vectors[id as usize * stride + f]);
            }
        }
        for (index, buffers) in work.tower.iter().enumerate() {
            let (weights, units) = (&buffers.weight_gradient, &buffers.unit_gradient);
            for j in 0..weights.columns() {
                for i in (j % 4..weights.rows()).step_by(4) {
                    self.check("weight", weights.row(i)[j], |t| {
                        &mut t.tower.layers[index].weights.values.row_mut(i)[j]
                    });
                }
                for i in 0..if stepped.tower.batch_norm { 2 } else { 1 } {
                    self.check("bias or gain", units.row(i)[j], |t| {
                        &mut t.tower.layers[index].units.values.row_mut(i)[j]
                    });
                }
            }
        }
        let pair_head = &work.pair_head[0].weight_gradient;
        for (i, j) in
            (0..pair_head.rows()).flat_map(|i| (0..pair_head.columns()).map(move |j| (i, j)))
        {
            self.check("pair head", pair_head.row(i)[j], |t| {
                &mut t.pair_head.layers[0].weights.values.row_mut(i)[j]
            });
        }
        // From a weight of zero, FTRL's first step leaves the summed gradient in `z`.
        for (index, record) in stepped.linear.records.iter().enumerate().skip(self.config.outputs) {
            let gradient = record[1] / self.rows.len() as f32;
            self.check("linear", gradient, |t| &mut t.linear.records[index][0]);
        }
    }
}

const SQUARED: Objective = Objective::SquaredError { mean: 0.0, scale: 1.0 };

#[test]
fn gradients_without_batch_norm() {
    Case::new(SQUARED, 20, false, 0.0).check_every_gradient();
    Case::new(Objective::Softmax(3), 20, false, 0.3).check_every_gradient();
}

#[test]
fn gradients_through_batch_norm_and_dropout() {
    Case::new(Objective::Logistic, 24, true, 0.25).check_every_gradient();
}

#[test]
fn gradients_of_a_batch_too_small_to_normalise() {
    Case::new(Objective::Logistic, 5, true, 0.0).check_every_gradient();
}

#[test]
fn gradients_summed_over_chunks() {
    Case::new(Objective::Softmax(3), 131, true, 0.0).check_every_gradient();
}

#[test]
fn the_averaged_model_scores_as_training_did() {
    // After one chunk the running statistics are that chunk's, so folding must change nothing.
    let mut case = Case::with_layers(vec![90, 130], Objective::Softmax(3), 100, (true, 0.0));
    case.config.deep.as_mut().unwrap().rate = 0.0;
    let mut state = case.state.clone();
    let (loss, _) = case.step(&mut state);
    state.linear = case.state.linear.clone();
    let mut averaged = AveragedModel::zeros(&case.config, &case.fields);
    state.average_into(&case.config, &mut averaged);

    let (rows, mut scores) = (&case.rows, vec![0.0; 300]);
    averaged.score(
        &case.config,
        &case.fields,
        Batch::new(rows),
        &mut Scratch::default(),
        &mut scores,
    );
    let row_loss = |(i, scores): (usize, &mut [f32])| {
        case.objective.gradient(scores, rows.targets[i], rows.weights[i])
    };
    let averaged_loss: f32 = scores.chunks_mut(3).enumerate().map(row_loss).sum();
    assert!((f64::from(averaged_loss) / 100.0 - loss).abs() < 1e-5);
}

#[test]
fn a_score_is_the_fm_plus_the_mlp() {
    let mut case = Case::new(Objective::Logistic, 140, true, 0.1);
    case.config.wide.as_mut().unwrap().crosses.groups.clear();
    let (mut state, mut averaged) =
        (case.state.clone(), AveragedModel::zeros(&case.config, &case.fields));
    case.step(&mut state);
    state.average_into(&case.config, &mut averaged);
    let (rows, mut scores) = (Batch::new(&case.rows), vec![0.0; 140]);
    averaged.score(&case.config, &case.fields, rows, &mut Scratch::default(), &mut scores);

    let v = |id: usize, f: usize| averaged.vectors[id * 8 + f];
    for (row, score) in rows.iter().zip(scores) {
        let (mut expected, mut values) = (averaged.linear[0], vec![0.0f32; 15]);
        for (at, (i, x)) in row.entries().enumerate() {
            expected += averaged.linear[9 + i] * x;
            for f in 0..5 {
                values[FIELD_OF[i] as usize * 5 + f] += x * v(i, f);
                expected +=
                    row.entries().take(at).map(|(j, y)| x * y * v(i, f) * v(j, f)).sum::<f32>();
            }
        }
        for (index, layer) in averaged.mlp.layers.iter().enumerate() {
            let sum = |j: usize| {
                values.iter().enumerate().map(|(i, x)| x * layer.weights.row(i)[j]).sum::<f32>()
            };
            let floor = if index < 2 { 0.0 } else { f32::MIN };
            values =
                layer.bias.iter().enumerate().map(|(j, bias)| (bias + sum(j)).max(floor)).collect();
        }
        assert!((score - expected - values[0]).abs() < 1e-4);
    }
}
