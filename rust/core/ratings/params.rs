//! The parameters of the five algorithms. Penalties and learning rates apply to standardized
//! ratings, so they mean the same on any rating scale.

use crate::params::params;

params! {
    /// Probabilistic matrix factorization (Salakhutdinov and Mnih, 2008), trained by full-batch
    /// gradient descent with momentum.
    pub struct PmfParams {
        /// Factors for each user and item.
        rank: usize = 32,
        /// The maximum number of epochs.
        max_epochs: usize = 200,
        /// The learning rate. A row's gradient is divided by its number of ratings plus the mean
        /// number.
        learning_rate: f64 = 0.5,
        /// The L2 penalty on the factors, for each rating. `None` is `0.02 + 4 / n` but at most
        /// 0.1, where users and items have `n` ratings on average.
        l2: Option<f64> = None,
        /// The momentum: the share of the previous update that carries over.
        momentum: f64 = 0.8,
        /// Whether each user and item has a bias.
        biases: bool = true,
        /// Whether to stop early, at the lowest error on the dataset's validation rows. Without
        /// those, a tenth of the ratings is held out to find that point, and training then runs
        /// again on all.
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
        /// The maximum number of epochs.
        max_epochs: usize = 50,
        /// The learning rate of the first epoch.
        learning_rate: f64 = 0.04,
        /// The factor by which the learning rate decays after each epoch. `None` is 0.9 where users
        /// and items have 150 ratings or more on average, and closer to 1 where they have fewer.
        decay: Option<f64> = None,
        /// The L2 penalty on the factors, for each rating. `None` is `0.02 + 4 / n` but at most
        /// 0.1, where users and items have `n` ratings on average.
        l2: Option<f64> = None,
        /// Whether each user and item has a bias.
        biases: bool = true,
        /// Whether to stop early, at the lowest error on the dataset's validation rows. Without
        /// those, a tenth of the ratings is held out to find that point, and training then runs
        /// again on all.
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
        /// The maximum number of stencils.
        n_stencils: usize = 100,
        /// Clusters of users, and of items, in a stencil: up to 255.
        n_clusters: usize = 4,
        /// The maximum number of k-means iterations for a stencil.
        max_epochs: usize = 10,
        /// The learning rate, by which each stencil's values are multiplied.
        learning_rate: f64 = 0.15,
        /// The L2 penalty on each block's mean. It acts like that many extra ratings of zero.
        l2: f64 = 10.0,
        /// Whether each user and item has a bias.
        biases: bool = true,
        /// Whether to stop early, at the lowest error on the dataset's validation rows. Without
        /// those, a tenth of the ratings is held out to find that point, and training then runs
        /// again on all.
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
        /// The number of epochs. There is no early stopping: the learning rate decays linearly over
        /// the second half.
        max_epochs: usize = 100,
        /// Adam's learning rate, in posterior standard deviations of the factor unless
        /// `scaled_steps` is off.
        learning_rate: f64 = 1.0,
        /// The decay of Adam's first moment.
        beta1: f64 = 0.5,
        /// The decay of Adam's second moment.
        beta2: f64 = 0.999,
        /// Whether a step is scaled by the factor's posterior standard deviation. If not, it is
        /// plain Adam.
        scaled_steps: bool = true,
        /// Whether each user and item has a weight, under a Laplace prior centred on 1.
        adaptive_weights: bool = true,
        /// The covariates on which the prior means are regressed.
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
        ranks: Vec<usize> = vec![4, 8, 16, 32, 32],
        /// The number of epochs in each stage.
        max_epochs: usize = 24,
        /// Whether EM weighs the stages. If not, each stage that is kept has weight 1.
        em: bool = true,
        /// Adam's learning rate, in posterior standard deviations of the factor unless
        /// `scaled_steps` is off.
        learning_rate: f64 = 1.0,
        /// The decay of Adam's first moment.
        beta1: f64 = 0.5,
        /// The decay of Adam's second moment.
        beta2: f64 = 0.999,
        /// Whether a step is scaled by the factor's posterior standard deviation. If not, it is
        /// plain Adam.
        scaled_steps: bool = true,
        /// Whether each user and item has a weight, under a Laplace prior centred on 1.
        adaptive_weights: bool = true,
        /// The covariates on which the prior means are regressed.
        covariates: Covariates = Covariates::Auto,
        /// The name of the users' column. `None` takes the first that isn't the items'.
        user: Option<String> = None,
        /// The name of the items' column. `None` takes the other one.
        item: Option<String> = None,
        /// The seed. Equal seeds give equal models on any number of threads.
        random_state: u64 = 0,
    }
}

/// The covariates on which the prior mean of a user's or an item's bias and factors is regressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Covariates {
    /// `Patterns` from 200,000 ratings on. Below that, whichever of `Patterns` and `Counts` does
    /// better on held-out ratings.
    Auto,
    /// The number of its ratings, and up to 32 components of an SVD of who rated what.
    Patterns,
    /// The number of its ratings.
    Counts,
    /// No covariates.
    None,
}
