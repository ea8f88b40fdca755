//! What of an installation its tool servers are kept from.

use std::{
    env,
    path::{Path, PathBuf},
};

use visto_connect::mcp::{Confinement, Program};
use visto_store::driver::Postgres;

use super::Database;

pub(super) struct Installation<'a> {
    pub config_file: &'a Path,
    pub secret_key_file: &'a Path,
    pub database: &'a Database,
    /// Schemas and certificates that the configuration names.
    pub other_files: Vec<PathBuf>,
    /// Those that it reads secrets from.
    pub secret_files: &'a [PathBuf],
}

impl Installation<'_> {
    pub fn confinement(&self, program: &Program) -> Confinement {
        let mut confinement = Confinement { hidden: vec![absolute(self.config_file)], ..Confinement::default() };
        confinement.hidden.extend(self.secret_files.iter().map(|file| absolute(file)));
        let mut data = vec![absolute(self.secret_key_file)];
        match self.database {
            Database::Sqlite(file) => data.push(absolute(file)),
            Database::Postgres(url) => {
                // A URL that cannot be read stops the start when the database is opened.
                let access = Postgres::access(url, &program.folder).unwrap_or_default();
                confinement.hidden.extend(access.key_file);
                (confinement.sockets, confinement.ports) = (access.sockets, access.ports);
                confinement.is_database_open = !access.has_credential;
            }
        }
        // A folder goes as a whole, with its backups and whatever is put there later, unless the program needs it.
        let named = [&program.command].into_iter().chain(&program.args).map(|name| program.folder.join(name));
        let needed = [program.folder.clone(), program.working_folder.clone(), env::temp_dir()].into_iter();
        let needed: Vec<_> = needed
            .chain(env::home_dir())
            .chain(named.filter(|path| path.is_file() && !data.contains(path)))
            .map(|path| real(&path))
            .collect();
        let is_own = |folder: &&Path| {
            let folder = real(folder);
            !SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system))
                && !needed.iter().any(|path| path.starts_with(&folder))
        };
        confinement.hidden.extend(data.iter().filter_map(|file| file.parent()).filter(is_own).map(Path::to_owned));
        confinement.hidden.extend(data);
        confinement.read_only =
            self.other_files.iter().cloned().chain(own_binary()).map(|file| absolute(&file)).collect();
        confinement
    }
}

const SYSTEM_FOLDERS: [&str; 10] =
    ["/etc", "/home", "/mnt", "/opt", "/run", "/srv", "/usr", "/usr/local", "/var", "/var/lib"];

/// The file, and the name by which it was started, which may be a link.
fn own_binary() -> impl Iterator<Item = PathBuf> {
    let started_as = env::args_os().next().map(PathBuf::from).and_then(|name| match name.components().count() {
        1 => env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(&name)).find(|file| file.is_file()),
        _ => Some(name),
    });
    env::current_exe().into_iter().chain(started_as)
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
