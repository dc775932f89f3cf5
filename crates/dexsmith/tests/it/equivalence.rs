//! `diff` is empty exactly when `merge` accepts both copies of each class.

use dexsmith::dex::AccessFlags;
use dexsmith::diff::DiffOptions;
use dexsmith::{App, EditOptions, Patch, VerifyMode};
use fastrand::Rng;

use crate::generator::{Config, Program, assemble_dex, generate_program};

/// Similar pieces of code. Each inner list has equivalent variants, and no two lists are equivalent. `#` becomes a
/// number that is unique in the method, and the text after `|` goes to the end of the method.
type Snippet = &'static [&'static [&'static str]];

const SNIPPETS: &[Snippet] = &[
    &[
        &["const/4 v0, 1", "const/16 v0, 1", "const v0, 1"],
        &["const/4 v0, 2"],
        &["const/4 v1, 1"],
        &["const-wide/16 v0, 1"],
    ],
    &[&["const/high16 v0, 0x10000", "const v0, 0x10000"], &["const v0, 0x10001"]],
    &[
        &["const-wide/16 v0, -1", "const-wide/32 v0, -1", "const-wide v0, -1L"],
        &["const-wide v0, 0xffffffffL"],
    ],
    &[&["const-string v0, \"a\"", "const-string/jumbo v0, \"a\""], &["const-string v0, \"b\""]],
    &[&["move v0, v1", "move/from16 v0, v1", "move/16 v0, v1"], &["move v1, v0"], &["move-object v0, v1"]],
    &[&["sub-int/2addr v0, v1", "sub-int v0, v0, v1"], &["sub-int v0, v1, v0"], &["sub-long/2addr v0, v1"]],
    &[
        &["rsub-int/lit8 v0, v1, 2", "rsub-int v0, v1, 2"],
        &["add-int/lit8 v0, v1, 2", "add-int/lit16 v0, v1, 2"],
        &["add-int v0, v1, v2"],
    ],
    &[
        // This range passes from a local register to a parameter register.
        &["invoke-static {v3, p0}, Lx/X;->f(II)V", "invoke-static/range {v3 .. p0}, Lx/X;->f(II)V"],
        &["invoke-static {p0, v3}, Lx/X;->f(II)V"],
        &["invoke-static {v3, p0}, Lx/X;->f(IF)V"],
        &["invoke-static {v3, p0}, Lx/Y;->f(II)V"],
    ],
    &[
        &["goto :a#\nnop\n:a#", "goto/16 :b#\nnop\n:b#", "goto/32 :a#\nnop\n:a#"],
        &["goto :a#\n:a#\nnop"],
        &["goto :start\nnop", "goto/32 :start\nnop"],
    ],
    &[
        &[".line 1\nconst/4 v0, 0", ".line 1\nconst v0, 0"],
        &[".line 2\nconst/4 v0, 0"],
        &["const/4 v0, 0\n.line 1"],
    ],
    &[
        &[".line 3\n.local v0, \"i\":I\nneg-int v0, v0", ".local v0, \"i\":I\n.line 3\nneg-int v0, v0"],
        &[".line 3\n.local v0, \"j\":I\nneg-int v0, v0"],
    ],
    &[
        &["packed-switch v0, :t#\n:a#|:t#\n.packed-switch 1\n:a#\n:start\n.end packed-switch"],
        &["packed-switch v0, :t#\n:a#|:t#\n.packed-switch 2\n:a#\n:start\n.end packed-switch"],
        &["packed-switch v0, :t#\n:a#|:t#\n.packed-switch 1\n:start\n:a#\n.end packed-switch"],
    ],
    &[
        &["fill-array-data v0, :t#|:t#\n.array-data 1\n1t\n0t\n.end array-data"],
        &["fill-array-data v0, :t#|:t#\n.array-data 1\n2t\n0t\n.end array-data"],
        &["fill-array-data v0, :t#|:t#\n.array-data 2\n1s\n.end array-data"],
    ],
    &[
        &[
            ":a#\nthrow v0\nthrow v1\n:c#\n.catch Lx/E; {:a# .. :c#} :c#\nnot-int v0, v0",
            ":a#\nthrow v0\n:b#\nthrow v1\n:c#\n.catch Lx/E; {:a# .. :b#} :c#\n.catch Lx/E; {:b# .. :c#} :c#\nnot-int v0, v0",
        ],
        &[":a#\nthrow v0\n:b#\nthrow v1\n:c#\n.catch Lx/E; {:a# .. :b#} :c#\nnot-int v0, v0"],
        &[":a#\nthrow v0\nthrow v1\n:c#\n.catch Lx/E; {:a# .. :c#} :start\nnot-int v0, v0"],
        &[":a#\nthrow v0\nthrow v1\n:c#\n.catchall {:a# .. :c#} :c#\nnot-int v0, v0"],
    ],
    &[
        &[
            "invoke-custom {}, a#(\"run\", ()V, 1)@Lx/X;->link()V\ninvoke-custom {}, a#(\"run\", ()V, 1)@Lx/X;->link()V",
            "invoke-custom/range {}, b#(\"run\", ()V, 1)@Lx/X;->link()V\ninvoke-custom {}, b#(\"run\", ()V, 1)@Lx/X;->link()V",
        ],
        &[
            "invoke-custom {}, a#(\"run\", ()V, 1)@Lx/X;->link()V\ninvoke-custom {}, b#(\"run\", ()V, 1)@Lx/X;->link()V",
        ],
        &[
            "invoke-custom {}, a#(\"run\", ()V, 2)@Lx/X;->link()V\ninvoke-custom {}, a#(\"run\", ()V, 2)@Lx/X;->link()V",
        ],
    ],
];

/// Declarations in the format of a [`Snippet`].
const DECLARATIONS: &[Snippet] = &[
    &[&[".field static value:F", ".field static value:F = 0.0f"], &[".field static value:F = -0.0f"]],
    &[
        &[
            ".annotation runtime Lx/A;\na = 1\nb = {\"c\"}\n.end annotation",
            ".annotation runtime Lx/A;\nb = {\"c\"}\na = 1\n.end annotation",
        ],
        &[".annotation runtime Lx/A;\na = 1\nb = {\"d\"}\n.end annotation"],
        &[".annotation runtime Lx/A;\na = 1L\nb = {\"c\"}\n.end annotation"],
        &[".annotation build Lx/A;\na = 1\nb = {\"c\"}\n.end annotation"],
    ],
];

/// A generated program, plus a class that is made of snippets.
#[derive(Clone)]
struct Model {
    program: Program,
    /// Each declaration and each piece of code, with the index of its selected list of variants.
    snippets: Vec<(Snippet, usize)>,
}

impl Model {
    fn generate(seed: u64, rng: &mut Rng) -> Self {
        let code = Vec::from_iter((0..rng.usize(1..12)).map(|_| SNIPPETS[rng.usize(..SNIPPETS.len())]));
        let snippets = DECLARATIONS.iter().chain(&code).map(|&snippet| (snippet, rng.usize(..snippet.len())));
        Self { snippets: snippets.collect(), program: generate_program(seed, Config::VALID) }
    }

    /// Makes one change that is not equivalent.
    fn mutate(&mut self, rng: &mut Rng) {
        let class = rng.choice(&mut self.program.classes).unwrap();
        match rng.usize(..10) {
            0 => class.access.toggle(AccessFlags::PUBLIC),
            1 if class.members.pop().is_some() => {}
            2 if class.callers.pop().is_some() => {}
            _ => {
                let (snippet, selected) = rng.choice(&mut self.snippets).unwrap();
                *selected = (*selected + rng.usize(1..snippet.len())) % snippet.len();
            }
        }
    }

    /// Builds the model with random variants, a random order of payloads, and random DEX files for the classes.
    fn build_app(&self, rng: &mut Rng) -> App {
        let mut pieces = self.snippets.iter().enumerate().map(|(index, &(snippet, selected))| {
            rng.choice(snippet[selected]).unwrap().replace('#', &index.to_string()) + "\n"
        });
        let declarations = String::from_iter(pieces.by_ref().take(DECLARATIONS.len()));
        let (mut code, mut payloads) = (String::new(), Vec::new());
        for piece in pieces {
            let (instructions, payload) = piece.split_once('|').unwrap_or((&piece, ""));
            code.extend([instructions, "\n"]);
            payloads.push(payload.to_owned());
        }
        rng.shuffle(&mut payloads);
        let snippet_class = format!(
            ".class Lx/Snippets;\n.super Ljava/lang/Object;\n.method static run(I)V\n.locals 4\n\
             :start\nmove v0, p0\n{code}return-void\n{}.end method\n{declarations}",
            payloads.concat()
        );
        let mut texts = [snippet_class, String::new()];
        self.program.classes.iter().for_each(|class| texts[rng.usize(..2)] += &class.to_string());
        let files = texts.iter().filter(|text| !text.is_empty()).map(|text| assemble_dex(text));
        let entries = Vec::from_iter(["classes.dex", "classes2.dex"].into_iter().zip(files));
        App::from_bytes("generated.jar", dexsmith_apk::testing::build_zip(&entries)).unwrap()
    }
}

/// Returns two builds of one model, and whether the second is mutated.
fn generate_apps(seed: u64) -> (App, App, bool) {
    let mut rng = Rng::with_seed(seed);
    let mut model = Model::generate(seed, &mut rng);
    let (old, is_mutated) = (model.build_app(&mut rng), rng.bool());
    if is_mutated {
        model.mutate(&mut rng);
    }
    (old, model.build_app(&mut rng), is_mutated)
}

#[test]
fn diff_is_empty_exactly_when_merge_accepts_both_copies() {
    for seed in 0..400 {
        let (old, new, is_mutated) = generate_apps(seed);
        let differences = old.diff(&new, &DiffOptions::default()).unwrap().differences;
        assert_eq!(differences.len(), usize::from(is_mutated), "seed {seed}: {differences:#?}");
        assert!(
            differences.iter().all(|difference| !difference.diff.is_empty()),
            "seed {seed}: {differences:#?}"
        );
        let merge_error =
            App::merge(&[&old, &new], &EditOptions::default().with_verify(VerifyMode::Skip)).err();
        assert_eq!(merge_error.is_some(), is_mutated, "seed {seed}: {merge_error:?}");
    }
}

#[test]
fn patch_from_diff_reproduces_the_new_code_with_its_widths() {
    let options = DiffOptions::default().with_patch(true);
    for seed in 0..100 {
        let (mut app, new, _) = generate_apps(seed);
        let patch = app.diff(&new, &options).unwrap().patch;
        if !patch.is_empty() {
            let parsed = Patch::parse("diff.smali", &patch).unwrap();
            app.apply(&parsed, &EditOptions::default().with_verify(VerifyMode::Skip)).unwrap();
        }
        assert_eq!(app.diff(&new, &options).unwrap().differences, [], "seed {seed}:\n{patch}");
    }
}
