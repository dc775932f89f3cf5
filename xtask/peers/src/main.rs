//! `droidsaw-rewrite INPUT OUT`: parses and re-emits a DEX, the minimum work for droidsaw-dex to patch it.

use std::error::Error;
use std::{env, fs};

use droidsaw_dex::DexFile;
use droidsaw_dex::emit_dex::emit_dex;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let [input, output] = &args[..] else { return Err("usage: droidsaw-rewrite INPUT OUT".into()) };
    let dex = DexFile::parse(&fs::read(input)?, None)?;
    Ok(fs::write(output, emit_dex(&dex)?)?)
}
