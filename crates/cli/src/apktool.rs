//! Translates Apktool's command line, for an executable that is invoked as `apktool`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Parser;
use dexsmith::{App, Error, Result};

/// Apktool's commands, run by dexsmith
#[derive(Debug, Parser)]
#[command(name = "apktool", version)]
pub struct Apktool {
    #[command(subcommand)]
    command: Command,
    /// Directory of the installed frameworks [default: Apktool's]
    #[arg(short = 'p', long, global = true, value_name = "DIR")]
    frame_path: Option<PathBuf>,
    /// Use the frameworks with this tag
    #[arg(short = 't', long, alias = "tag", global = true, value_name = "TAG")]
    frame_tag: Option<String>,
    /// Number of threads
    #[arg(short, long, global = true, value_name = "N")]
    jobs: Option<OsString>,
    /// Lowest API level that must be able to load the output
    #[arg(long, global = true, value_name = "LEVEL")]
    api_level: Option<OsString>,
    /// Accepted for compatibility; these flags have no effect
    #[arg(short, long, short_alias = 'v', alias = "verbose", global = true, action = clap::ArgAction::Count)]
    quiet: u8,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Decode an APK
    #[command(visible_alias = "d")]
    Decode {
        apk: PathBuf,
        /// Output directory [default: the APK's name without its extension]
        #[arg(short, long, value_name = "DIR")]
        output: Option<PathBuf>,
        /// Replace an existing tree
        #[arg(short, long)]
        force: bool,
        /// Do not disassemble the code
        #[arg(short = 's', long)]
        no_src: bool,
        /// Do not decode the resources
        #[arg(short = 'r', long)]
        no_res: bool,
        /// Omit debug information
        #[arg(short = 'b', long)]
        no_debug_info: bool,
        /// Accepted for compatibility; these flags have no effect
        #[arg(short = 'k', long, short_alias = 'm', action = clap::ArgAction::Count)]
        #[arg(aliases = ["match-original", "only-main-classes", "no-assets", "ignore-raw-values"])]
        keep_broken_res: u8,
    },
    /// Build a tree to an unsigned APK
    #[command(visible_alias = "b")]
    Build {
        #[arg(default_value = ".")]
        directory: PathBuf,
        /// Output path [default: DIRECTORY/dist/ and the original's file name]
        #[arg(short, long, value_name = "APK")]
        output: Option<PathBuf>,
        /// Make the app debuggable
        #[arg(short, long, alias = "debug")]
        debuggable: bool,
        /// Trust user-installed certificate authorities
        #[arg(short, long)]
        net_sec_conf: bool,
        /// Keep the original signatures
        #[arg(short, long)]
        copy_original: bool,
        /// Accepted for compatibility; these flags have no effect
        #[arg(short, long, aliases = ["force-all", "use-aapt2", "use-aapt1", "no-crunch"], action = clap::ArgAction::Count)]
        force: u8,
        #[arg(short, long, hide = true)]
        aapt: Option<OsString>,
    },
    /// Install a framework APK for later commands
    #[command(visible_alias = "if")]
    InstallFramework { apk: PathBuf },
}

impl Apktool {
    /// Parses `args`, in which two options may have one hyphen and a long name.
    pub fn parse_args(args: &[OsString]) -> Result<Self, clap::Error> {
        Self::try_parse_from(args.iter().map(|arg| match arg.to_str() {
            Some("-api") => "--api-level".into(),
            Some("-nc") => "--no-crunch".into(),
            Some("-version" | "version") if args.len() == 2 => "--version".into(),
            _ => arg.clone(),
        }))
    }

    /// Returns the equivalent arguments of dexsmith, or `None` if the command is complete.
    pub fn translate(self) -> Result<Option<Vec<OsString>>> {
        let (mut args, frameworks) = (vec![OsString::from("dexsmith")], self.list_frameworks());
        let (name, input, output, flags) = match self.command {
            Command::InstallFramework { ref apk } => return self.install_framework(apk).map(|()| None),
            Command::Decode { apk, output, force, no_src, no_res, no_debug_info, .. } => {
                let is_apk = dexsmith_fs::has_extension(&apk, "apk");
                let default =
                    || if is_apk { apk.with_extension("") } else { apk.with_added_extension("out") };
                let output = output.unwrap_or_else(|| default().file_name().unwrap_or_default().into());
                let flags = [
                    ("--force", force),
                    ("--no-src", no_src),
                    ("--no-res", no_res),
                    ("--no-debug-info", no_debug_info),
                ];
                ("decode", apk, output, flags)
            }
            Command::Build { directory, output, debuggable, net_sec_conf, copy_original, .. } => {
                let output = output.map_or_else(|| App::find_default_build_path(&directory), Ok)?;
                let flags = [
                    ("--debuggable", debuggable),
                    ("--trust-user-certs", net_sec_conf),
                    ("--keep-signature", copy_original),
                    ("--no-sign", !copy_original),
                ];
                ("build", directory, output, flags)
            }
        };
        args.push(name.into());
        args.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.into()));
        let options = [
            ("--output=", Some(output.into())),
            ("--jobs=", self.jobs),
            ("--api=", self.api_level.filter(|_| name == "build")),
        ];
        let options =
            options.into_iter().chain(frameworks.into_iter().map(|path| ("--framework=", Some(path.into()))));
        args.extend(options.filter_map(|(option, value)| Some(OsString::from_iter([option.into(), value?]))));
        args.extend(["--".into(), input.into()]);
        Ok(Some(args))
    }

    fn find_framework_directory(&self) -> Option<PathBuf> {
        let data_directory = || match std::env::consts::OS {
            "macos" => Some(std::env::home_dir()?.join("Library")),
            "windows" => Some(std::env::home_dir()?.join("AppData/Local")),
            _ => std::env::var_os("XDG_DATA_HOME")
                .map(PathBuf::from)
                .or_else(|| Some(std::env::home_dir()?.join(".local/share"))),
        };
        self.frame_path.clone().or_else(|| Some(data_directory()?.join("apktool/framework")))
    }

    fn format_framework_name(package_id: u32, tag: Option<&String>) -> String {
        tag.map_or_else(|| format!("{package_id}.apk"), |tag| format!("{package_id}-{tag}.apk"))
    }

    /// Returns the installed framework of each package ID: the one with the tag, or else the one without.
    fn list_frameworks(&self) -> Vec<PathBuf> {
        let Some(directory) = self.find_framework_directory().filter(|directory| directory.is_dir()) else {
            return Vec::new();
        };
        let find_framework = |package_id| {
            let paths = [self.frame_tag.as_ref(), None]
                .map(|tag| directory.join(Self::format_framework_name(package_id, tag)));
            paths.into_iter().find(|path| path.is_file())
        };
        (1..=0xff).filter_map(find_framework).collect()
    }

    fn install_framework(&self, apk: &Path) -> Result<()> {
        let package_id = App::open(apk)?.list_resources()?.first().map(|resource| resource.id >> 24);
        let package_id = package_id
            .ok_or_else(|| Error::invalid_operation("a framework needs resources").in_file(apk.display()))?;
        let directory = self
            .find_framework_directory()
            .ok_or_else(|| Error::invalid_operation("there is no home directory; pass --frame-path"))?;
        let path = directory.join(Self::format_framework_name(package_id, self.frame_tag.as_ref()));
        dexsmith_fs::write_file(path, &dexsmith_fs::read_file(apk)?)
    }
}
