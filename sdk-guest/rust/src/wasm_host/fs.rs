//! WASI's preopened directories.

use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags,
};

use crate::fs::Problem;

/// The most that crosses the sandbox wall in one call.
const BLOCK: usize = 64 * 1024;

pub struct Directory(Descriptor);

pub fn granted() -> Vec<(Directory, String)> {
    preopens::get_directories().into_iter().map(|(descriptor, root)| (Directory(descriptor), root)).collect()
}

impl Directory {
    pub fn read(&self, path: &str) -> Result<Vec<u8>, Problem> {
        let file = self.open(path, OpenFlags::empty(), DescriptorFlags::READ)?;
        let stat = file.stat()?;
        if stat.type_ == DescriptorType::Directory {
            return Err(Problem::IsDirectory);
        }
        let mut contents = Vec::with_capacity(stat.size.try_into().unwrap_or_default());
        loop {
            let (block, ended) = file.read(BLOCK as u64, contents.len() as u64)?;
            contents.extend(block);
            if ended {
                return Ok(contents);
            }
        }
    }

    pub fn write(&self, path: &str, contents: &[u8]) -> Result<(), Problem> {
        for (end, _) in path.match_indices('/') {
            match self.0.create_directory_at(&path[..end]) {
                Ok(()) | Err(ErrorCode::Exist) => {}
                Err(code) => return Err(code.into()),
            }
        }
        let file = self.open(path, OpenFlags::CREATE | OpenFlags::TRUNCATE, DescriptorFlags::WRITE)?;
        let mut written = 0;
        while written < contents.len() {
            let end = contents.len().min(written + BLOCK);
            written += file.write(&contents[written..end], written as u64)? as usize;
        }
        Ok(())
    }

    pub fn list(&self, path: &str) -> Result<Vec<String>, Problem> {
        let directory = self.open(path, OpenFlags::DIRECTORY, DescriptorFlags::READ)?;
        let entries = directory.read_directory()?;
        let mut names = Vec::new();
        while let Some(entry) = entries.read_directory_entry()? {
            names.push(if entry.type_ == DescriptorType::Directory { entry.name + "/" } else { entry.name });
        }
        Ok(names)
    }

    pub fn remove_file(&self, path: &str) -> Result<(), Problem> {
        Ok(self.0.unlink_file_at(path)?)
    }

    fn open(&self, path: &str, how: OpenFlags, access: DescriptorFlags) -> Result<Descriptor, ErrorCode> {
        self.0.open_at(PathFlags::SYMLINK_FOLLOW, path, how, access)
    }
}

impl From<ErrorCode> for Problem {
    fn from(code: ErrorCode) -> Self {
        match code {
            ErrorCode::NotPermitted | ErrorCode::ReadOnly => Self::NotPermitted,
            ErrorCode::NoEntry => Self::Missing,
            ErrorCode::IsDirectory => Self::IsDirectory,
            ErrorCode::NotDirectory => Self::NotDirectory,
            ErrorCode::Access => Self::Other("the gateway's user has no permission for it"),
            other => Self::Other(other.name()),
        }
    }
}
