//! The list of the stages that can be sharded, from which a worker deserialises its own.

use serde::{Deserialize, Serialize};

use super::ShardedStage;
use crate::stages::{
    families::FamiliesStage, graphs::GraphStage, search::SearchStage, similar::SimilarStage,
};

macro_rules! declare_shard_jobs {
    ($($variant:ident($stage:ty)),+ $(,)?) => {
        /// A [`ShardedStage`] that can be stored in a plan.
        #[derive(Clone, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum ShardJob {
            $($variant(Box<$stage>)),+
        }

        impl ShardJob {
            pub fn as_stage(&self) -> &dyn ShardedStage {
                match self {
                    $(Self::$variant(stage) => &**stage),+
                }
            }
        }

        $(impl From<$stage> for ShardJob {
            fn from(stage: $stage) -> Self {
                Self::$variant(Box::new(stage))
            }
        })+
    };
}

declare_shard_jobs!(
    Graph(GraphStage),
    Families(FamiliesStage),
    Similar(SimilarStage),
    Search(SearchStage)
);
