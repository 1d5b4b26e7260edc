//! The rating models, through the public interface.

use std::ops::ControlFlow;

use factorwood::ratings::{
    AccamsParams, AwmfParams, MrmfParams, PmfParams, Ranking, RatingModel, RecommendOptions,
    RsvdParams,
};
use factorwood::{
    Column, Control, Data, Dataset, Encoding, Error, Examples, Model, Progress, SaveOptions,
    Scratch, Task,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Users like the items of their own parity: 4 against 2, with noise of deviation 0.29.
struct Ratings {
    users: Vec<i64>,
    items: Vec<i64>,
    values: Vec<f64>,
}

impl Ratings {
    fn new(users: std::ops::Range<i64>, count: usize, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let users: Vec<_> = (0..count).map(|_| rng.random_range(users.clone())).collect();
        let items: Vec<_> = (0..count).map(|_| rng.random_range(0..150)).collect();
        let rate = |(user, item): (&i64, &i64)| {
            4.0 - 2.0 * ((user + item) % 2) as f64 + rng.random_range(-0.5..0.5)
        };
        Self { values: users.iter().zip(&items).map(rate).collect(), users, items }
    }

    fn data(&self) -> Data<'_> {
        Data::table([
            ("user", Column::integers(&self.users)),
            ("item", Column::integers(&self.items)),
        ])
        .unwrap()
    }

    fn examples(&self) -> Examples<'_> {
        Examples::new(self.data(), Column::floats(&self.values))
    }

    fn dataset(&self) -> Dataset<'_> {
        Dataset::new(self.examples(), Task::Regression, &Encoding::default()).unwrap()
    }

    fn rmse(&self, model: &RatingModel) -> f64 {
        let predicted = model.predict(&self.data()).unwrap();
        let squares: f64 = predicted.iter().zip(&self.values).map(|(a, b)| (a - b).powi(2)).sum();
        (squares / predicted.len() as f64).sqrt()
    }
}

fn all_five(rows: &Dataset<'_>, control: &Control<'_>) -> [factorwood::Result<RatingModel>; 5] {
    [
        PmfParams::default().rank(4).max_epochs(40).learning_rate(2.0).fit_with(rows, control),
        RsvdParams::default().rank(4).max_epochs(10).fit_with(rows, control),
        AccamsParams::default().n_stencils(20).fit_with(rows, control),
        AwmfParams::default().rank(4).max_epochs(15).fit_with(rows, control),
        MrmfParams::default().ranks(vec![2, 4]).max_epochs(15).fit_with(rows, control),
    ]
}

#[test]
fn any_number_of_threads_gives_the_same_file() {
    let ratings = Ratings::new(0..400, 20_000, 0);
    let files = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let models = pool.install(|| all_five(&ratings.dataset(), &Control::default()));
        models.map(|model| Model::from(model.unwrap()).to_bytes(&SaveOptions::default()).unwrap())
    };
    assert!(files(1) == files(3));
}

#[test]
fn a_loaded_model_predicts_recommends_and_folds_in() {
    let (train, test) = (Ratings::new(0..200, 6000, 0), Ratings::new(0..200, 1000, 1));
    let (joined, later) = (Ratings::new(200..220, 500, 2), Ratings::new(200..220, 500, 3));
    for fitted in all_five(&train.dataset(), &Control::default()).map(Result::unwrap) {
        let expected = fitted.predict(&test.data()).unwrap();
        let bytes = Model::from(fitted).to_bytes(&SaveOptions::default()).unwrap();
        let loaded = Model::from_bytes(&bytes).unwrap();
        let model: &RatingModel = loaded.downcast().unwrap();
        assert_eq!(model.predict(&test.data()).unwrap(), expected);
        assert!(test.rmse(model) < 0.4, "{model:?}: {}", test.rmse(model));

        let (row, mut out) =
            ([("item", test.items[0].into()), ("user", test.users[0].into())], [0.0]);
        model.score_row(&row, &mut Scratch::default(), &mut out).unwrap();
        assert_eq!(out[0], expected[0]);

        let options = RecommendOptions::default().n(5);
        let lists = model.recommend(&["7", "nobody"], &options).unwrap();
        assert_eq!((lists[0].len(), lists[1].len()), (5, 5));
        for (item, _) in &lists[0] {
            let item: i64 = item.parse().unwrap();
            assert!(
                item % 2 == 1
                    && !train.users.iter().zip(&train.items).any(|pair| pair == (&7, &item))
            );
        }
        let few = options.clone().candidates(Some(vec!["2".into(), "3".into(), "none".into()]));
        let lists = model.recommend(&["7"], &few.exclude_seen(false).by(Ranking::Rating)).unwrap();
        assert_eq!(lists[0].iter().map(|hit| hit.0).collect::<Vec<_>>(), ["3", "2"]);

        let similar = model.similar_items(&["4", "none"], &options).unwrap();
        assert!(
            similar[0]
                .iter()
                .all(|(item, _)| *item != "4" && item.parse::<i64>().unwrap() % 2 == 0)
        );
        assert_eq!((similar[0].len(), similar[1].len()), (5, 0));

        let grown = model.fold_in(joined.examples()).unwrap();
        assert_eq!(grown.predict(&test.data()).unwrap(), expected);
        assert!(
            later.rmse(model) > 1.0 && later.rmse(&grown) < 0.45,
            "{model:?}: {}",
            later.rmse(&grown)
        );
    }
}

#[test]
fn a_fit_can_be_cancelled() {
    let stop = |progress: Option<&Progress>| {
        progress.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    };
    for result in all_five(&Ratings::new(0..50, 500, 0).dataset(), &Control::new(&stop)) {
        assert!(matches!(result, Err(Error::Cancelled)));
    }
}

#[test]
fn the_dataset_must_be_two_columns_of_ids() {
    let ids = || Column::integers(vec![1, 2, 2]);
    let refusal = |columns: &[&str], params: RsvdParams| {
        let data = Data::table(columns.iter().map(|name| (name, ids()))).unwrap();
        let examples = Examples::new(data, Column::floats(vec![3.0, 4.0, 5.0]));
        let rows = Dataset::new(examples, Task::Regression, &Encoding::default()).unwrap();
        params.fit(&rows).unwrap_err().to_string()
    };
    assert!(refusal(&["user", "item", "age"], RsvdParams::default()).contains("FMRegressor"));
    assert!(
        refusal(&["user", "price"], RsvdParams::default()).contains("\"price\" must hold one id")
    );
    assert!(
        refusal(&["user", "item"], RsvdParams::default().user(Some("who".into())))
            .contains("\"who\"")
    );
}
