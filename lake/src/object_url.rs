//! URLs of objects in S3, Google Cloud Storage and Azure Blob Storage, and the clients for them.

use std::{
    fmt,
    sync::{Arc, LazyLock},
    time::Duration,
};

use guru_schema::redact::{redact_credentials, redact_url};
use object_store::{
    ObjectStore, RetryConfig, aws::AmazonS3Builder, azure::MicrosoftAzureBuilder,
    gcp::GoogleCloudStorageBuilder, path::Path as ObjectKey,
};
use tokio::runtime::{Builder, Runtime};

use crate::{Error, Result};

const MAX_RETRIES: usize = 6;
/// After this time a request fails with a retryable error, and the job scheduler retries the run.
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .expect("cannot start the Tokio runtime for object stores")
});

/// An object store's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// Amazon S3 or a compatible store, configured by the `AWS_*` variables.
    S3,
    /// Google Cloud Storage, configured by the `GOOGLE_*` variables.
    Gcs,
    /// Azure Blob Storage, configured by the `AZURE_*` variables.
    Azure,
}

impl Provider {
    /// Returns the provider whose scheme `url` starts with.
    pub(crate) fn from_url(url: &str) -> Option<Self> {
        let (scheme, _) = url.split_once("://")?;
        [Self::S3, Self::Gcs, Self::Azure].into_iter().find(|provider| provider.scheme() == scheme)
    }

    fn scheme(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Gcs => "gs",
            Self::Azure => "az",
        }
    }

    /// The environment variable that overrides the endpoint.
    pub(crate) fn endpoint_variable(self) -> &'static str {
        match self {
            Self::S3 => "AWS_ENDPOINT_URL",
            Self::Gcs => "GOOGLE_BASE_URL",
            Self::Azure => "AZURE_STORAGE_ENDPOINT",
        }
    }

    /// The environment variables that usually hold the credentials.
    pub(crate) fn credential_variables(self) -> &'static str {
        match self {
            Self::S3 => "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            Self::Gcs => "GOOGLE_APPLICATION_CREDENTIALS",
            Self::Azure => "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
        }
    }
}

/// An object or a prefix: `s3://bucket/key`, `gs://bucket/key` or `az://container/key`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectUrl {
    /// The store's API, from the URL's scheme.
    pub provider: Provider,
    /// The name of the bucket or container.
    pub bucket: String,
    /// The key or key prefix, verbatim and without leading or trailing slashes. Convert it with
    /// `Path::parse`, since `Path::from` would percent-encode it.
    pub key: String,
}

impl ObjectUrl {
    /// Parses `text`, or returns `None` if it does not have an object store's scheme.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let Some(provider) = Provider::from_url(text) else { return Ok(None) };
        let bucket_and_key = &text[provider.scheme().len() + "://".len()..];
        let (bucket, key) = bucket_and_key.split_once('/').unwrap_or((bucket_and_key, ""));
        if bucket.contains([':', '@']) || redact_credentials(text) != text {
            return Err(Error::CredentialsInUrl { url: redact_url(text), provider });
        }
        match ObjectKey::parse(key.trim_matches('/')) {
            Ok(key) if !bucket.is_empty() => {
                Ok(Some(Self { provider, bucket: bucket.into(), key: key.into() }))
            }
            _ => Err(Error::InvalidObjectUrl(text.into())),
        }
    }

    /// Creates a client of the whole bucket, configured by the provider's environment variables.
    /// Run its requests with [`Self::block_on`].
    pub fn open_bucket(&self) -> Result<Arc<dyn ObjectStore>> {
        self.build_client().map_err(|error| Error::from_remote_store(self, &error))
    }

    /// Blocks on `request` to this URL's bucket. A transient failure gives a
    /// [retryable](Error::is_retryable) error.
    pub fn block_on<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        RUNTIME.block_on(request).map_err(|error| Error::from_remote_store(self, &error))
    }

    fn build_client(&self) -> object_store::Result<Arc<dyn ObjectStore>> {
        let bucket = &self.bucket;
        let retry = RetryConfig {
            max_retries: MAX_RETRIES,
            retry_timeout: RETRY_TIMEOUT,
            ..RetryConfig::default()
        };
        Ok(match self.provider {
            Provider::S3 => {
                let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
                Arc::new(builder.with_retry(retry).build()?)
            }
            Provider::Gcs => {
                let builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket);
                Arc::new(builder.with_retry(retry).build()?)
            }
            Provider::Azure => {
                let builder = MicrosoftAzureBuilder::from_env().with_container_name(bucket);
                Arc::new(builder.with_retry(retry).build()?)
            }
        })
    }
}

impl fmt::Display for ObjectUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}/{}", self.provider.scheme(), self.bucket, self.key)
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn key_is_verbatim_for_each_scheme() {
        for text in ["s3://films/ciné/day=*/?.csv", "gs://films/a/b", "az://films/"] {
            let url = ObjectUrl::parse(text).unwrap().unwrap();
            assert_eq!(url.bucket, "films");
            assert_eq!(url.to_string(), text);
        }
        assert_eq!(ObjectUrl::parse("https://example.org/a.csv").unwrap(), None);
        assert_eq!(ObjectUrl::parse("s3/a.csv").unwrap(), None);
    }

    #[test]
    fn credentials_and_invalid_keys_are_rejected() {
        for text in ["gs://ann:hunter2@films/a", "az://films/a?sv=2024&sig=hunter2"] {
            let error = ObjectUrl::parse(text).unwrap_err();
            assert_matches!(error, Error::CredentialsInUrl { .. });
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
        for text in ["gs://", "az://films/a/../b", "s3://films/a//b"] {
            assert_matches!(ObjectUrl::parse(text), Err(Error::InvalidObjectUrl(_)), "{text}");
        }
    }
}
