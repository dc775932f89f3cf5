//! The benchmark's jobs, their baselines and their targets.
//!
//! A job is a command line. `&&` separates steps, and a word that starts with `$` is a variable of the
//! [`BenchEnvironment`].
//!
//! [`BenchEnvironment`]: super::environment::BenchEnvironment

/// One comparison.
pub struct Row {
    /// The name that `--only` selects.
    pub name: &'static str,
    pub title: &'static str,
    pub command_line: &'static str,
    pub baseline: Baseline,
    pub target: Target,
    /// The peak memory limit of dexsmith's job, in MiB.
    pub memory_limit_mib: Option<u32>,
    /// A lower bound: the unavoidable copying, hashing and compression, on one core.
    pub floor: Option<&'static str>,
    pub is_in_chart: bool,
}

/// The job to compare with: another tool, or another dexsmith command.
#[derive(Clone, Copy)]
pub struct Baseline {
    pub name: &'static str,
    pub command_line: &'static str,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times as fast as the baseline.
    Speedup(f64),
    /// At most this many times the baseline's time.
    Cost(f64),
}

use Target::{Cost, Speedup};

const PATCH: Baseline = create_baseline("`patch`", "dexsmith patch $dex $largest-dex.smali -o out.dex");
const PATCH_APK: Baseline =
    create_baseline("the command", "dexsmith patch $app $largest-dex.smali -o out.apk");
const DISASSEMBLE: Baseline = create_baseline("no flag", "dexsmith d $dex -o out");
const FIND: Baseline = create_baseline("the command", "dexsmith find $app --string http -l");
const BAKSMALI: Baseline = create_baseline("baksmali", "baksmali d $dex -o out");
const BAKSMALI_ONE_CLASS: Baseline =
    create_baseline("baksmali `--classes`", "baksmali d $dex --classes $class -o out");
const DEXDUMP: Baseline = create_baseline("`dexdump -c`", "dexdump -c $dex");
const APKTOOL: Baseline = create_baseline(
    "Apktool + apksigner",
    "apktool d -r $app -p frameworks -o tree && apktool b tree -p frameworks -o out.apk \
     && apksigner sign --key $key --cert $certificate out.apk",
);

const HASH_COMMAND: &str = "openssl sha1 $dex";
const INFLATE_COMMAND: &str = "libdeflate-gunzip -c $code.gz";

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    create_row("patch", "Patch the DEX", PATCH.command_line, create_baseline("droidsaw-dex", "droidsaw-rewrite $dex out.dex"), Speedup(8.0))
        .with_memory_limit(70).with_floor("openssl sha1 $dex && cp $dex out.dex").with_chart(),
    create_row("disassemble", "Disassemble the DEX", DISASSEMBLE.command_line, BAKSMALI, Speedup(20.0))
        .with_memory_limit(80).with_floor("cp -r $tree out").with_chart(),
    create_row("assemble", "Assemble the DEX", "dexsmith a $tree -o out.dex", create_baseline("smali", "smali a --api 26 $tree -o out.dex"), Speedup(30.0))
        .with_memory_limit(200).with_floor("find $tree -type f -exec cat {} +").with_chart(),
    create_row("apk", "Patch and sign the APK", "dexsmith patch $app $largest-dex.smali --key $key --cert $certificate -o out.apk", APKTOOL, Speedup(80.0))
        .with_memory_limit(140).with_floor("libdeflate-gunzip -c $dex.gz && libdeflate-gzip -1 -c $dex && openssl sha256 $app").with_chart(),
    create_row("decode", "Decode ApiDemos", "dexsmith decode $demos -o out", create_baseline("Apktool 3", "java -jar $apktool d $demos -p $frameworks -o out"), Speedup(30.0))
        .with_memory_limit(120).with_floor("cp -r $demos-tree out"),
    create_row("build", "Build ApiDemos after an edit, and sign it", "dexsmith build $demos-tree --key $key --cert $certificate -o out.apk",
        create_baseline("Apktool 3, unsigned", "java -jar $apktool b -f $apktool-tree -p $frameworks -o out.apk"), Speedup(50.0)).with_memory_limit(200),
    create_row("info", "`info` on the DEX", "dexsmith info $dex", BAKSMALI_ONE_CLASS, Speedup(20.0)).with_memory_limit(30).with_floor(HASH_COMMAND),
    create_row("show", "Show one class", "dexsmith show $dex $class", BAKSMALI_ONE_CLASS, Speedup(20.0)).with_memory_limit(30).with_chart(),

    create_row("structure", "Check the DEX's structure", "dexsmith verify --structure $dex", DEXDUMP, Speedup(3.0))
        .with_memory_limit(60).with_floor(HASH_COMMAND).with_chart(),
    create_row("verify", "Verify every method too", "dexsmith verify $dex", DEXDUMP, Cost(2.0)).with_memory_limit(80),

    create_row("find-string", "Find a string in the APK", FIND.command_line, create_baseline("dexllm", "python $peers.py dexllm:string $app http"), Speedup(5.0))
        .with_memory_limit(70).with_floor(INFLATE_COMMAND).with_chart(),
    create_row("find-calls", "Find a method's callers", "dexsmith find $app --calls $callee -l", create_baseline("dexllm", "python $peers.py dexllm:calls $app $callee"), Speedup(5.0))
        .with_memory_limit(70).with_floor(INFLATE_COMMAND),
    create_row("fingerprint", "Patch the APK by 8 fingerprints", "dexsmith patch $app $by-fingerprint.smali -o out.apk",
        create_baseline("by name, and one `find`", "dexsmith patch $app $by-name.smali -o out.apk && dexsmith find $app --string http -l"), Cost(1.0)),
    create_row("diff", "`diff` of two releases", "dexsmith diff $older $app", create_baseline("disassembling one", "dexsmith d $app -o out"), Cost(1.0)),
    create_row("probe", "Probe every method of the APK", "dexsmith patch $app $probe.smali -o out.apk", BAKSMALI, Cost(1.0)),

    create_flag_row("`disassemble -l`", "dexsmith d $dex -o out -l"),
    create_flag_row("`disassemble --sl`", "dexsmith d $dex -o out --sl"),
    create_flag_row("`disassemble --offsets`", "dexsmith d $dex -o out --offsets"),
    create_flag_row("`disassemble --ir`", "dexsmith d $dex -o out --ir"),
    create_flag_row("`disassemble --di false`", "dexsmith d $dex -o out --di false"),
    create_flag_row("`disassemble --ac false`", "dexsmith d $dex -o out --ac false"),
    create_flag_row("`disassemble --pr false`", "dexsmith d $dex -o out --pr false"),
    create_flag_row("`disassemble --rr`", "dexsmith d $dex -o out --rr R $public.xml"),
    create_row("registers", "`disassemble -r ARGS,DEST`", "dexsmith d $dex -o out -r ARGS,DEST", create_baseline("baksmali", "baksmali d $dex -o out -r ARGS,DEST -b $empty"), Speedup(20.0)),

    create_row("merge", "`merge` the DEX", "dexsmith merge $dex $tiny -o out.dex", PATCH, Cost(3.0)),
    create_row("extract", "`extract` a package with `--with-deps`", "dexsmith extract $dex com.google.* --with-deps -o out.dex", PATCH, Cost(3.0)),
    create_row("rename", "`rename` every class", "dexsmith rename $dex --mapping $mapping --reverse -o out.dex", PATCH, Cost(3.0)),
    create_row("rename", "`rename` every class and member", "dexsmith rename $dex --mapping $full-mapping --reverse -o out.dex", PATCH, Cost(3.0)),
    create_row("strip", "`strip` the DEX", "dexsmith strip $dex -o out.dex", PATCH, Cost(3.0)),

    create_row("python-methods", "Python: list every method", "python $python_bench.py methods $app", create_baseline("Androguard", "python $peers.py androguard:methods $app"), Speedup(30.0)).with_chart(),
    create_row("python-callers", "Python: find a method's callers", "python $python_bench.py callers $app $callee", create_baseline("Androguard", "python $peers.py androguard:callers $app $callee"), Speedup(200.0)),
    create_row("python-instructions", "Python: walk every instruction", "python $python_bench.py instructions $app", create_baseline("Androguard", "python $peers.py androguard:instructions $app"), Speedup(10.0)),
    create_row("python-find", "Python: `find`", "python $python_bench.py find $app http", FIND, Cost(1.1)),
    create_row("python-patch", "Python: `patch` and `save`", "python $python_bench.py patch $app $largest-dex.smali", PATCH_APK, Cost(1.1)),
    create_row("python-threads", "Python: scan two apps on two threads", "python $python_bench.py scan-at-once $app $older", create_baseline("one thread", "python $python_bench.py scan-in-turn $app $older"), Speedup(1.7)),
    create_row("python-scan", "Python: `scan` on Dask, for each app and core", "python $python_bench.py scan $app", create_baseline("`find` on one core", "dexsmith find $app --regex https?:// -j 1"), Cost(2.0)),
];

/// The jobs of `--scaling`. `$out` has the extension of `$app`.
pub const SCALING: &[(&str, &str)] = &[
    ("info", "dexsmith info $app"),
    ("list", "dexsmith list methods $app"),
    ("show", "dexsmith show $app $method"),
    ("find", "dexsmith find $app --calls $callee"),
    ("graph", "dexsmith graph $app $method -o out.svg"),
    ("diff", "dexsmith diff $app $patched"),
    ("verify --structure", "dexsmith verify --structure $app"),
    ("verify", "dexsmith verify $app"),
    ("dump", "dexsmith dump $app"),
    ("repair", "dexsmith repair $app -o $out"),
    ("disassemble", "dexsmith d $app -o out"),
    ("assemble", "dexsmith a $app-tree -o out.jar"),
    ("assemble --into", "dexsmith a $app-tree --into $app -o $out"),
    ("patch", "dexsmith patch $app $front.smali -o $out"),
    ("patch, every method", "dexsmith patch $app $probe.smali -o $out"),
    ("merge", "dexsmith merge $app -o out.jar"),
    ("extract", "dexsmith extract $app * -o out.jar"),
    ("rename", "dexsmith rename $app --mapping $mapping --reverse -o $out"),
    ("strip", "dexsmith strip $app -o $out"),
];

/// The jobs of `--scaling` that require an APK.
pub const SCALING_APK: &[(&str, &str)] =
    &[("manifest", "dexsmith manifest $app"), ("sign", "dexsmith sign $app -o $out")];

const fn create_baseline(name: &'static str, job: &'static str) -> Baseline {
    Baseline { name, command_line: job }
}

const fn create_row(
    name: &'static str,
    title: &'static str,
    job: &'static str,
    baseline: Baseline,
    target: Target,
) -> Row {
    Row {
        name,
        title,
        command_line: job,
        baseline,
        target,
        memory_limit_mib: None,
        floor: None,
        is_in_chart: false,
    }
}

const fn create_flag_row(title: &'static str, job: &'static str) -> Row {
    create_row("flags", title, job, DISASSEMBLE, Cost(1.5))
}

impl Row {
    const fn with_memory_limit(self, mebibytes: u32) -> Self {
        Self { memory_limit_mib: Some(mebibytes), ..self }
    }

    const fn with_floor(self, job: &'static str) -> Self {
        Self { floor: Some(job), ..self }
    }

    const fn with_chart(self) -> Self {
        Self { is_in_chart: true, ..self }
    }

    /// Returns true if the row's job or its baseline's job contains `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.command_line.contains(text) || self.baseline.command_line.contains(text)
    }
}
