//! The parameters of the five algorithms. Penalties and steps apply to standardized ratings, so
//! they mean the same on any rating scale.

use crate::params::params;

params! {
    /// Probabilistic matrix factorization (Salakhutdinov and Mnih, 2008), trained by full-batch
    /// gradient descent with momentum.
    pub struct PmfParams {
        /// Factors for each user and item.
        rank: usize = 32,
        /// The most passes over the ratings.
        max_epochs: usize = 200,
        /// The step. A row's gradient is divided by its number of ratings plus the mean number.
        learning_rate: f64 = 0.5,
        /// The penalty on the factors' squared length, for each rating. `None` is `0.02 + 4 / n`
        /// but at most 0.1, where users and items have `n` ratings on average.
        l2: Option<f64> = None,
        /// The share of the last step that carries over.
        momentum: f64 = 0.8,
        /// Whether each user and item has a bias.
        biases: bool = true,
        /// Whether to stop at the lowest error on the dataset's validation rows. Without those, a
        /// tenth of the ratings is held out to find that point, and training then runs again on all.
        early_stopping: bool = true,
        /// The name of the users' column. `None` takes the first that isn't the items'.
        user: Option<String> = None,
        /// The name of the items' column. `None` takes the other one.
        item: Option<String> = None,
        /// The seed. Equal seeds give equal models on any number of threads.
        random_state: u64 = 0,
    }
}

params! {
    /// Regularized SVD (Funk, 2006; Paterek, 2007), trained by stochastic gradient descent.
    pub struct RsvdParams {
        /// Factors for each user and item.
        rank: usize = 32,
        /// The most passes over the ratings.
        max_epochs: usize = 50,
        /// The step in the first epoch.
        learning_rate: f64 = 0.04,
        /// What the step is multiplied by after each epoch. `None` is 0.9 where users and items
        /// have 150 ratings or more on average, and closer to 1 where they have fewer.
        decay: Option<f64> = None,
        /// The penalty on the factors' squared length, for each rating. `None` is `0.02 + 4 / n`
        /// but at most 0.1, where users and items have `n` ratings on average.
        l2: Option<f64> = None,
        /// Whether each user and item has a bias.
        biases: bool = true,
        /// Whether to stop at the lowest error on the dataset's validation rows. Without those, a
        /// tenth of the ratings is held out to find that point, and training then runs again on all.
        early_stopping: bool = true,
        /// The name of the users' column. `None` takes the first that isn't the items'.
        user: Option<String> = None,
        /// The name of the items' column. `None` takes the other one.
        item: Option<String> = None,
        /// The seed. Equal seeds give equal models on any number of threads.
        random_state: u64 = 0,
    }
}

params! {
    /// Additive co-clustering (Beutel, Ahmed and Smola, 2015): a sum of stencils, each of which
    /// clusters the users and the items and has one value for each pair of clusters.
    pub struct AccamsParams {
        /// The most stencils.
        n_stencils: usize = 100,
        /// Clusters of users, and of items, in a stencil: up to 255.
        n_clusters: usize = 4,
        /// The most rounds of k-means for a stencil.
        max_epochs: usize = 10,
        /// What each stencil's values are multiplied by.
        learning_rate: f64 = 0.15,
        /// How many ratings of zero each block's mean is shrunk by.
        l2: f64 = 10.0,
        /// Whether each user and item has a bias.
        biases: bool = true,
        /// Whether to stop at the lowest error on the dataset's validation rows. Without those, a
        /// tenth of the ratings is held out to find that point, and training then runs again on all.
        early_stopping: bool = true,
        /// The name of the users' column. `None` takes the first that isn't the items'.
        user: Option<String> = None,
        /// The name of the items' column. `None` takes the other one.
        item: Option<String> = None,
        /// The seed. Equal seeds give equal models on any number of threads.
        random_state: u64 = 0,
    }
}

params! {
    /// Adaptive-weight matrix factorization (after Li, Liu and Jing, 2019). It learns its own
    /// penalties.
    pub struct AwmfParams {
        /// Factors for each user and item.
        rank: usize = 32,
        /// Passes over the ratings. All are made: the step fades out over the second half.
        max_epochs: usize = 100,
        /// Adam's step, in posterior deviations of the factor unless `scaled_steps` is off.
        learning_rate: f64 = 1.0,
        /// The decay of Adam's first moment.
        beta1: f64 = 0.5,
        /// The decay of Adam's second moment.
        beta2: f64 = 0.999,
        /// Whether a step is scaled by the factor's posterior deviation. If not, it is plain Adam.
        scaled_steps: bool = true,
        /// Whether each user and item has a weight, under a Laplace prior centred on 1.
        adaptive_weights: bool = true,
        /// What the priors' means are regressed on.
        covariates: Covariates = Covariates::Auto,
        /// The name of the users' column. `None` takes the first that isn't the items'.
        user: Option<String> = None,
        /// The name of the items' column. `None` takes the other one.
        item: Option<String> = None,
        /// The seed. Equal seeds give equal models on any number of threads.
        random_state: u64 = 0,
    }
}

params! {
    /// Mixture-rank matrix factorization (after Li, Liu and Jing, 2019): boosted stages of AWMF,
    /// weighed by EM.
    pub struct MrmfParams {
        /// The rank of each stage.
        ranks: Vec<usize> = vec![2, 4, 8, 16, 32],
        /// Passes over the ratings in each stage.
        max_epochs: usize = 40,
        /// Whether EM weighs the stages. If not, each stage that is kept has weight 1.
        em: bool = true,
        /// Adam's step, in posterior deviations of the factor unless `scaled_steps` is off.
        learning_rate: f64 = 1.0,
        /// The decay of Adam's first moment.
        beta1: f64 = 0.5,
        /// The decay of Adam's second moment.
        beta2: f64 = 0.999,
        /// Whether a step is scaled by the factor's posterior deviation. If not, it is plain Adam.
        scaled_steps: bool = true,
        /// Whether each user and item has a weight, under a Laplace prior centred on 1.
        adaptive_weights: bool = true,
        /// What the priors' means are regressed on.
        covariates: Covariates = Covariates::Auto,
        /// The name of the users' column. `None` takes the first that isn't the items'.
        user: Option<String> = None,
        /// The name of the items' column. `None` takes the other one.
        item: Option<String> = None,
        /// The seed. Equal seeds give equal models on any number of threads.
        random_state: u64 = 0,
    }
}

/// What the prior mean of a user's or an item's bias and factors depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Covariates {
    /// `Patterns` from 200,000 ratings on. Below that, whichever of `Patterns` and `Counts` does
    /// better on held-out ratings.
    Auto,
    /// The number of its ratings, and up to 32 numbers that sum up which ones it has.
    Patterns,
    /// The number of its ratings.
    Counts,
    /// Nothing.
    None,
}
