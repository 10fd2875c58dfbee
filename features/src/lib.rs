//! Feature extraction: tokens, topics, rating biases, latent factors, provenance and prototypes.
//! The graphs compare these features, and the dialogue asks about them.

mod biases;
mod factors;
mod popularity;
mod prototypes;
mod provenance;
mod settings;
mod text;

pub use biases::Biases;
pub use factors::{
    FactorInputs, Factorisation, RatingFactors, compute_text_factors, fold_in_text_factors,
};
pub use popularity::count_ratings;
pub use prototypes::{StarterSettings, select_prototypes};
pub use provenance::compute_provenance_features;
pub use settings::Settings;
pub use text::{
    Corpus, Document, TermFrequency, TokenCounts, analyse_documents, compute_text_features,
};
