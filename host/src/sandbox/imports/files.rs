//! The calls of `wasi:filesystem` that use disk space. Each checks the agent's quota, and then
//! delegates to wasmtime's implementation.

use std::fs::File;
use std::path::{Component, Path};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use wasmtime::component::{Linker, LinkerInstance, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsResult, OutputStream, Pollable, StreamError, StreamResult};

use crate::model::Level;
use crate::sandbox::guest::Guest;
use crate::sandbox::log::Log;
use crate::sandbox::program::Profile;
use crate::sandbox::quota::{Change, Usage};

/// With the version that wasmtime links. Guests of any 0.2 version are given that one.
const INTERFACE: &str = "wasi:filesystem/types@0.2.12";
const MAX_WRITE: usize = 1 << 20;

type Handle = Resource<Descriptor>;

/// Puts these calls in place of wasmtime's.
pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    let mut types = linker.instance(INTERFACE)?;

    // Each is a method of `Guest` with the same parameters as in the WIT.
    macro_rules! replace {
        ($name:literal, $method:ident($($parameter:ident: $type:ty),*)) => {
            LinkerInstance::func_wrap_async(
                &mut types,
                concat!("[method]descriptor.", $name),
                |mut store, ($($parameter,)*): ($($type,)*)| {
                    Box::new(async move { for_guest(store.data_mut().$method($($parameter),*).await) })
                },
            )?
        };
    }
    replace!("write", write_file(file: Handle, bytes: Vec<u8>, offset: u64));
    replace!("write-via-stream", write_stream(file: Handle, offset: u64));
    replace!("append-via-stream", append_stream(file: Handle));
    replace!("set-size", resize(file: Handle, size: u64));
    replace!("open-at", open(folder: Handle, how: PathFlags, path: String, open: OpenFlags, flags: DescriptorFlags));
    replace!("create-directory-at", create_folder(folder: Handle, path: String));
    replace!("link-at", link(from: Handle, how: PathFlags, old: String, to: Handle, new: String));
    replace!("symlink-at", symlink(folder: Handle, target: String, path: String));
    linker.allow_shadowing(false);
    Ok(())
}

fn for_guest<T>(outcome: FsResult<T>) -> wasmtime::Result<(Result<T, ErrorCode>,)> {
    let result = match outcome {
        Ok(value) => Ok(value),
        Err(error) => Err(error.downcast()?),
    };
    Ok((result,))
}

/// An agent's quota, and the log that says when it is reached.
#[derive(Clone)]
struct LoggedQuota {
    profile: Arc<Profile>,
    log: Arc<Log>,
}

impl LoggedQuota {
    async fn admit(&self, change: Change<'_>) -> std::io::Result<tokio::sync::MutexGuard<'_, Usage>> {
        let admitted = self.profile.quota.admit(change).await;
        if admitted.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::StorageFull) {
            let limit = self.profile.settings.limits.files;
            let text = format!(
                "its writable folders would pass {limit}; `limits.files` in its settings allows more"
            );
            self.log.line(Level::Warn, &text);
        }
        admitted
    }
}

impl Guest {
    fn quota(&mut self) -> LoggedQuota {
        LoggedQuota { profile: self.profile.clone(), log: self.log().clone() }
    }

    /// Fails with the errors that wasmtime would give, so that they take precedence over a quota error.
    fn writable_file(&self, handle: &Handle) -> FsResult<Arc<File>> {
        match self.table.get(handle)? {
            Descriptor::File(file) if file.perms.write_not_permitted() => Err(ErrorCode::NotPermitted.into()),
            Descriptor::File(file) => Ok(file.file.clone()),
            Descriptor::Dir(_) => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    async fn write_file(&mut self, handle: Handle, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let quota = self.quota();
        let file = &self.writable_file(&handle)?;
        let _admitted =
            quota.admit(Change::Write { file, offset: Some(offset), length: bytes.len() as u64 }).await?;
        self.filesystem().write(handle, bytes, offset).await
    }

    async fn resize(&mut self, handle: Handle, size: u64) -> FsResult<()> {
        let quota = self.quota();
        let file = &self.writable_file(&handle)?;
        let _admitted = quota.admit(Change::Write { file, offset: Some(0), length: size }).await?;
        self.filesystem().set_size(handle, size).await
    }

    async fn write_stream(&mut self, handle: Handle, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        let file = self.writable_file(&handle)?;
        let stream = self.filesystem().write_via_stream(handle, offset)?;
        self.limited(stream, file, Some(offset))
    }

    async fn append_stream(&mut self, handle: Handle) -> FsResult<Resource<DynOutputStream>> {
        let file = self.writable_file(&handle)?;
        let stream = self.filesystem().append_via_stream(handle)?;
        self.limited(stream, file, None)
    }

    fn limited(
        &mut self,
        stream: Resource<DynOutputStream>,
        file: Arc<File>,
        offset: Option<u64>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let writer = Writer { stream: self.table.delete(stream)?, quota: self.quota(), file, offset };
        Ok(self.table.push(Box::new(LimitedStream::Ready(writer)) as DynOutputStream)?)
    }

    async fn open(
        &mut self,
        folder: Handle,
        how: PathFlags,
        path: String,
        open: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Handle> {
        // Only a new file is charged, so that an agent at its quota can still truncate an existing one.
        let is_new = open.contains(OpenFlags::CREATE)
            && self
                .filesystem()
                .stat_at(Resource::new_borrow(folder.rep()), how, path.clone())
                .await
                .is_err();
        let quota = self.quota();
        let _admitted = if is_new { Some(quota.admit(Change::NewEntry).await?) } else { None };
        self.filesystem().open_at(folder, how, path, open, flags).await
    }

    async fn create_folder(&mut self, folder: Handle, path: String) -> FsResult<()> {
        let same_folder = Resource::new_borrow(folder.rep());
        if self.filesystem().stat_at(same_folder, PathFlags::empty(), path.clone()).await.is_ok() {
            return Err(ErrorCode::Exist.into());
        }
        let quota = self.quota();
        let _admitted = quota.admit(Change::NewEntry).await?;
        self.filesystem().create_directory_at(folder, path).await
    }

    async fn link(
        &mut self,
        from: Handle,
        how: PathFlags,
        old: String,
        to: Handle,
        new: String,
    ) -> FsResult<()> {
        let quota = self.quota();
        let _admitted = quota.admit(Change::NewEntry).await?;
        self.filesystem().link_at(from, how, old, to, new).await
    }

    async fn symlink(&mut self, folder: Handle, target: String, path: String) -> FsResult<()> {
        // The agent couldn't follow such a link out of its folder, but another agent's
        // grant could resolve through it.
        if Path::new(&target).components().any(|step| step == Component::ParentDir) {
            return Err(ErrorCode::NotPermitted.into());
        }
        let quota = self.quota();
        let _admitted = quota.admit(Change::NewEntry).await?;
        self.filesystem().symlink_at(folder, target, path).await
    }
}

struct Writer {
    stream: DynOutputStream,
    quota: LoggedQuota,
    file: Arc<File>,
    /// Absent if it appends.
    offset: Option<u64>,
}

impl Writer {
    async fn write(mut self, bytes: Bytes) -> StreamResult<Self> {
        let length = bytes.len() as u64;
        let admitted =
            self.quota.admit(Change::Write { file: &self.file, offset: self.offset, length }).await;
        let admitted = admitted.map_err(|error| StreamError::LastOperationFailed(error.into()))?;
        self.stream.blocking_write_and_flush(bytes).await?;
        drop(admitted);
        Ok(Self { offset: self.offset.map(|offset| offset.saturating_add(length)), ..self })
    }
}

enum LimitedStream {
    Ready(Writer),
    Writing(BoxFuture<'static, StreamResult<Writer>>),
    Failed(StreamError),
    Closed,
}

#[async_trait::async_trait]
impl Pollable for LimitedStream {
    async fn ready(&mut self) {
        if let Self::Writing(writing) = self {
            *self = writing.await.map_or_else(Self::Failed, Self::Ready);
        }
    }
}

#[async_trait::async_trait]
impl OutputStream for LimitedStream {
    /// A guest that drops the stream waits for its last write, so that writes can't pile up.
    async fn cancel(&mut self) {
        self.ready().await;
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        match std::mem::replace(self, Self::Closed) {
            Self::Ready(writer) => {
                // Spawned, since it holds the quota's lock and must end even if the guest never polls it.
                let writing = tokio::spawn(writer.write(bytes));
                *self = Self::Writing(Box::pin(async { writing.await.map_err(|_| StreamError::Closed)? }));
                Ok(())
            }
            Self::Writing(_) => Err(StreamError::trap("a write came before the last one had ended")),
            Self::Failed(error) => Err(error),
            Self::Closed => Err(StreamError::Closed),
        }
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        match self {
            Self::Ready(_) => Ok(MAX_WRITE),
            Self::Writing(_) => Ok(0),
            Self::Failed(_) | Self::Closed => match std::mem::replace(self, Self::Closed) {
                Self::Failed(error) => Err(error),
                _ => Err(StreamError::Closed),
            },
        }
    }
}
