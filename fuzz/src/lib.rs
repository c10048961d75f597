//! What several targets share.

use lanelog::engines::{Dialect, Live, Stream};
use lanelog::platform::clock::Timestamp;
use lanelog::platform::env::Env;

/// Reads an engine's output in each way that a supervisor does.
pub fn read_stream(dialect: Dialect, input: &[u8]) {
    let (file, env) = (tempfile::NamedTempFile::new().unwrap(), Env::from_iter([]));
    std::fs::write(&file, input).unwrap();
    Live::new(dialect, file.path(), Timestamp::now(), &env).catch_up(drop);
    let mut observed = Stream::new(dialect, file.path()).finish(&mut |_| Ok(())).unwrap();
    dialect.ending(&mut observed, Some(1), &env);
}
