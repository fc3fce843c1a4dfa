//! The content-addressable store: batches for small blobs, ByteStream for large ones.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;

use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::bytestream::{ReadRequest, WriteRequest};
use futures_util::future::try_join_all;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use tokio::sync::Notify;
use tonic::Code;
use tonic::transport::Channel;

use super::api::content_addressable_storage_client::ContentAddressableStorageClient;
use super::api::{self, Digest};
use super::connection::{Connection, LARGEST_MESSAGE, uuid};
use super::{Fault, SHA256, Service};

/// Blobs pass through memory whole, so larger ones stay where they are.
pub(in crate::remote) const LARGEST_BLOB: u64 = 1 << 30;
/// What a blob adds to a batch besides its bytes: its digest, its status and their framing.
const ENVELOPE: u64 = 128;
const CHUNK: u64 = 256 << 10;
/// Batches and streams at once, for one download or upload.
const TRANSFERS: usize = 64;

const MISSING: Fault = Fault::Damaged("a blob of a result is missing");
const WRONG: Fault = Fault::Damaged("a blob does not match its digest");

/// Bytes and the name that the server knows them by.
#[derive(Clone)]
pub(in crate::remote) struct Blob {
    pub digest: Digest,
    pub bytes: Arc<Vec<u8>>,
}

impl Blob {
    pub fn new(bytes: Vec<u8>) -> Self {
        let mut hash = String::with_capacity(64);
        for byte in ring::digest::digest(&ring::digest::SHA256, &bytes).as_ref() {
            let _ = write!(hash, "{byte:02x}");
        }
        Self { digest: Digest { hash, size_bytes: bytes.len() as i64 }, bytes: Arc::new(bytes) }
    }

    pub fn of(message: &impl prost::Message) -> Self {
        Self::new(message.encode_to_vec())
    }

    /// The only way in for bytes from the server.
    pub fn verified(bytes: Vec<u8>, digest: &Digest) -> Result<Self, Fault> {
        Some(Self::new(bytes)).filter(|blob| blob.digest == *digest).ok_or(WRONG)
    }
}

/// One call's worth of blobs.
enum Transfer<T> {
    Batch(Vec<T>),
    Stream(T),
}

fn pack<T>(items: Vec<T>, limit: u64, digest: impl Fn(&T) -> &Digest) -> Vec<Transfer<T>> {
    let (mut transfers, mut batch, mut filled) = (Vec::new(), Vec::new(), 0);
    for item in items {
        let weight = size(digest(&item)) + ENVELOPE;
        if weight > limit {
            transfers.push(Transfer::Stream(item));
            continue;
        }
        if filled + weight > limit {
            transfers.push(Transfer::Batch(std::mem::take(&mut batch)));
            filled = 0;
        }
        batch.push(item);
        filled += weight;
    }
    transfers.extend((!batch.is_empty()).then_some(Transfer::Batch(batch)));
    transfers
}

fn size(digest: &Digest) -> u64 {
    digest.size_bytes as u64
}

impl Connection {
    fn store(&self) -> ContentAddressableStorageClient<Channel> {
        ContentAddressableStorageClient::new(self.channel.clone())
            .max_decoding_message_size(LARGEST_MESSAGE)
    }

    fn streams(&self) -> ByteStreamClient<Channel> {
        ByteStreamClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_MESSAGE)
    }

    fn resource(&self, prefix: &str, digest: &Digest) -> String {
        let slash = if self.config.instance.is_empty() { "" } else { "/" };
        format!("{}{slash}{prefix}blobs/{}/{}", self.config.instance, digest.hash, size(digest))
    }

    /// Hands each blob that arrives whole to `sink`, once. The others are reported.
    pub(super) async fn download(&self, mut wanted: HashSet<Digest>, mut sink: impl FnMut(Blob)) {
        let empty = Blob::new(Vec::new());
        if wanted.remove(&empty.digest) {
            sink(empty);
        }
        let wanted = wanted.into_iter().filter(|digest| size(digest) <= LARGEST_BLOB).collect();
        let transfers = pack(wanted, self.batch_limit(), |digest| digest);
        let read = |transfer| async move {
            match transfer {
                Transfer::Batch(digests) => {
                    let bytes = digests.iter().map(size).sum();
                    let read = self.call(Service::Cache, bytes, || self.read_batch(&digests)).await;
                    read.unwrap_or_else(|fault| vec![Err(fault)])
                }
                Transfer::Stream(digest) => {
                    let progress = Notify::new();
                    let read = || self.read(&digest, &progress);
                    vec![self.stream(Service::Cache, size(&digest), &progress, read).await]
                }
            }
        };
        let mut arrivals = stream::iter(transfers).map(read).buffer_unordered(TRANSFERS);
        while let Some(blobs) = arrivals.next().await {
            for blob in blobs {
                match blob {
                    Ok(blob) => sink(blob),
                    Err(fault) if fault.is(Code::NotFound) => {
                        self.health.report(Service::Cache, &MISSING);
                    }
                    Err(fault) => self.health.report(Service::Cache, &fault),
                }
            }
        }
    }

    async fn read_batch(&self, digests: &[Digest]) -> Result<Vec<Result<Blob, Fault>>, Fault> {
        let request = self.request(api::BatchReadBlobsRequest {
            instance_name: self.instance(),
            digests: digests.to_vec(),
            acceptable_compressors: Vec::new(),
            digest_function: SHA256,
        });
        let mut awaited: HashSet<_> = digests.iter().collect();
        let mut blobs = Vec::new();
        for response in self.answer(self.store().batch_read_blobs(request).await)?.responses {
            let Some(digest) = response.digest.and_then(|digest| awaited.take(&digest)) else {
                continue;
            };
            match self.check(response.status.as_ref()) {
                Ok(()) => blobs.push(Blob::verified(response.data, digest)),
                Err(fault) if fault.is(Code::Unavailable) => return Err(fault),
                Err(_) => blobs.push(Err(MISSING)),
            }
        }
        blobs.extend(awaited.iter().map(|_| Err(MISSING)));
        Ok(blobs)
    }

    async fn read(&self, digest: &Digest, progress: &Notify) -> Result<Blob, Fault> {
        let resource_name = self.resource("", digest);
        let request = self.request(ReadRequest { resource_name, read_offset: 0, read_limit: 0 });
        let mut chunks = self.answer(self.streams().read(request).await)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.message().await.map_err(|status| self.fault(&status))? {
            if !chunk.data.is_empty() {
                progress.notify_one();
            }
            bytes.extend(chunk.data);
            if bytes.len() as u64 > size(digest) {
                return Err(WRONG);
            }
        }
        Blob::verified(bytes, digest)
    }

    /// Which of `digests` the server lacks.
    pub(super) async fn missing(
        &self,
        service: Service,
        digests: &[Digest],
    ) -> Result<HashSet<Digest>, Fault> {
        let ask = |digests: &[Digest]| {
            let question = api::FindMissingBlobsRequest {
                instance_name: self.instance(),
                blob_digests: digests.to_vec(),
                digest_function: SHA256,
            };
            self.call(service, digests.len() as u64 * ENVELOPE, move || {
                let request = self.request(question.clone());
                async { self.answer(self.store().find_missing_blobs(request).await) }
            })
        };
        let at_once = (self.batch_limit() / ENVELOPE).max(1) as usize;
        let calls: Vec<_> = digests.chunks(at_once).map(ask).collect();
        let answers = try_join_all(calls).await?;
        Ok(answers.into_iter().flat_map(|answer| answer.missing_blob_digests).collect())
    }

    /// Whether none of `blobs` is larger than the server takes.
    pub(super) fn accepts(&self, blobs: &[Blob]) -> bool {
        let limit = self.limit(LARGEST_BLOB, |cache| cache.max_cas_blob_size_bytes);
        blobs.iter().all(|blob| size(&blob.digest) <= limit)
    }

    /// Sends those of `blobs` that the server lacks.
    pub(super) async fn supply(&self, service: Service, blobs: &[Blob]) -> Result<(), Fault> {
        let digests: Vec<_> = blobs.iter().map(|blob| blob.digest.clone()).collect();
        let mut missing = self.missing(service, &digests).await?;
        let mut blobs = blobs.to_vec();
        blobs.retain(|blob| missing.remove(&blob.digest));
        let write = |transfer: Transfer<Blob>| async move {
            match transfer {
                Transfer::Batch(blobs) => {
                    let bytes = blobs.iter().map(|blob| size(&blob.digest)).sum();
                    self.call(service, bytes, || self.write_batch(&blobs)).await
                }
                Transfer::Stream(blob) => {
                    let progress = Arc::new(Notify::new());
                    let write = || self.write(&blob, Arc::clone(&progress));
                    self.stream(service, size(&blob.digest), &progress, write).await
                }
            }
        };
        let transfers = pack(blobs, self.batch_limit(), |blob| &blob.digest);
        let calls: Vec<_> = transfers.into_iter().map(write).collect();
        stream::iter(calls).buffer_unordered(TRANSFERS).try_collect().await
    }

    async fn write_batch(&self, blobs: &[Blob]) -> Result<(), Fault> {
        let entry = |blob: &Blob| api::batch_update_blobs_request::Request {
            digest: Some(blob.digest.clone()),
            data: blob.bytes.to_vec(),
            compressor: 0,
        };
        let request = self.request(api::BatchUpdateBlobsRequest {
            instance_name: self.instance(),
            requests: blobs.iter().map(entry).collect(),
            digest_function: SHA256,
        });
        let answer = self.answer(self.store().batch_update_blobs(request).await)?;
        answer.responses.iter().try_for_each(|response| self.check(response.status.as_ref()))
    }

    async fn write(&self, blob: &Blob, progress: Arc<Notify>) -> Result<(), Fault> {
        let name = self.resource(&format!("uploads/{}/", uuid()), &blob.digest);
        let (bytes, step) = (Arc::clone(&blob.bytes), CHUNK.min(self.batch_limit()) as usize);
        let chunks = (0..bytes.len().max(1)).step_by(step).map(move |start| {
            progress.notify_one();
            let end = bytes.len().min(start + step);
            WriteRequest {
                resource_name: name.clone(),
                write_offset: start as i64,
                finish_write: end == bytes.len(),
                data: bytes[start..end].to_vec(),
            }
        });
        let answer = self.answer(self.streams().write(self.request(stream::iter(chunks))).await)?;
        if answer.committed_size != blob.digest.size_bytes {
            return Err(Fault::Damaged("the server kept only part of a blob"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_keep_within_the_limit() {
        let digest = |size_bytes| Digest { hash: String::new(), size_bytes };
        let digests = [400, 300, 873, 100, 872].map(digest).to_vec();
        let shape = |transfer: Transfer<Digest>| match transfer {
            Transfer::Batch(digests) => Ok(digests.iter().map(size).collect::<Vec<_>>()),
            Transfer::Stream(digest) => Err(size(&digest)),
        };
        let shapes: Vec<_> = pack(digests, 1000, |digest| digest).into_iter().map(shape).collect();
        assert_eq!(shapes, [Err(873), Ok(vec![400, 300]), Ok(vec![100]), Ok(vec![872])]);
    }
}
