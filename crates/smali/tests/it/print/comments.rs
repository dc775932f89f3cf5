//! The comments that baksmali adds.

use crate::support::{extract_code_lines, format_class, format_class_with_code, reprint_class};

#[test]
fn comments_constants_that_are_likely_floating_point() {
    for line in [
        "const/high16 v0, 0x3f800000    # 1.0f",
        "const v0, 0x3dcccccd    # 0.1f",
        "const/high16 v0, 0x4f000000",
        "const v0, 0x40490fdb    # (float)Math.PI",
        "const/high16 v0, 0x7fc00000    # Float.NaN",
        "const/high16 v0, -0x800000    # Float.NEGATIVE_INFINITY",
        "const/high16 v0, -0x80000000",
        "const v0, 0x7f080001",
        "const v0, 0xf4240",
        "const/16 v0, 0x3e8",
        "const-wide/high16 v0, 0x4024000000000000L    # 10.0",
        "const-wide v0, 0x7fefffffffffffffL    # Double.MAX_VALUE",
        "const-wide v0, 0x7fffffffffffffffL",
        "const-wide/32 v0, 0x5265c00",
    ] {
        assert_eq!(extract_code_lines(&reprint_class(&format_class_with_code(line))), [line]);
    }
}

#[test]
fn comments_calls_of_synthetic_accessors() {
    let (get, put) = ("sget v0, LA;->f:I", "sput v1, LA;->f:I");
    let format_update = |steps: &str, result: &str| format!("{get}\n{steps}\n{put}\nreturn {result}");
    for (code, comment) in [
        (format!("{get}\nreturn v0"), Some("getter for: LA;->f:I")),
        (format!("{put}\nreturn v1"), Some("setter for: LA;->f:I")),
        (format!("{put}\nreturn-void"), None),
        ("invoke-static {}, LA;->m()V\nreturn-void".into(), Some("invokes: LA;->m()V")),
        (format_update("add-int/lit8 v1, v0, 1", "v1"), Some("++operator for: LA;->f:I")),
        (
            format_update("add-int/lit8 v1, v0, -1\nint-to-byte v1, v1", "v0"),
            Some("operator-- for: LA;->f:I"),
        ),
        (
            format_update("const/high16 v1, 1.0f\nsub-float v1, v0, v1", "v1"),
            Some("--operator for: LA;->f:I"),
        ),
        (format_update("add-int/lit8 v1, v0, 2", "v1"), None),
        (
            format_update("int-to-long v0, v0\nushr-long/2addr v0, v2", "v1"),
            Some(">>>= operator for: LA;->f:I"),
        ),
    ] {
        for (flags, comment) in [("synthetic", comment), ("", None)] {
            let text = reprint_class(&format!(
                "{}.method static {flags} access$0()I\n.registers 4\n{code}\n.end method",
                format_class_with_code("invoke-static {}, LA;->access$0()I")
            ));
            assert_eq!(extract_code_lines(&text)[0].strip_prefix("# "), comment, "{text}");
        }
    }
}

#[test]
fn final_field_set_by_initializer_gets_comment_or_omits_default() {
    let text = reprint_class(&format_class(
        ".field static final a:I = 0\n.field static final b:F = -0.0f\n.field static final c:I = 1
         .method static constructor <clinit>()V\n.registers 1\nsput v0, LA;->a:I\nsput v0, LA;->b:F
         return-void\n.end method",
    ));
    let fields = ".field static final a:I\n\n\
                  # The value of this static final field might be set in the static constructor\n\
                  .field static final b:F = -0.0f\n\n.field static final c:I = 0x1\n";
    assert!(text.contains(fields), "{text}");
}
