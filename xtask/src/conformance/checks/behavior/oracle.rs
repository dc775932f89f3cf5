//! Applies the probes of `fixtures/probes` to baksmali's text, to compute the trace that a patched program must
//! print.
//!
//! Each probe becomes a call of a generated static method, with no arguments or with those of the call that it
//! replaces. So this needs none of the register allocation that it is the oracle for.

use std::fmt::Write;

use crate::conformance::tree::{SmaliTree, parse_class_descriptor};

const ORACLE: &str = "Lsample/Oracle;";
const BUILDER: &str = "Ljava/lang/StringBuilder;";
const STRING: &str = "Ljava/lang/String;";
const SCRAMBLE: &str = "Lsample/Frames;->scramble(J)J";

struct Instrumenter<'a> {
    /// The names of the probes to apply.
    probes: &'a [&'a str],
    /// The smali of the generated methods.
    helpers: String,
    helper_count: usize,
}

/// Returns `classes` with `probes` applied, and with the class of the generated methods.
pub fn instrument_classes(classes: &SmaliTree, probes: &[&str]) -> SmaliTree {
    let mut instrumenter = Instrumenter { probes, helpers: String::new(), helper_count: 0 };
    let mut result = classes.clone();
    result.0.values_mut().for_each(|text| *text = instrumenter.instrument_class(text));
    let oracle = format!(".class public {ORACLE}\n.super Ljava/lang/Object;\n{}", instrumenter.helpers);
    result.0.insert("sample/Oracle.smali".to_owned(), oracle);
    result
}

impl Instrumenter<'_> {
    fn instrument_class(&mut self, text: &str) -> String {
        let (mut output, mut method) = (String::new(), String::new());
        for line in text.lines().map(str::trim) {
            let (opcode, last_operand) =
                (line.split(' ').next(), line.rsplit(' ').next().unwrap_or_default());
            let has_method_probes = self.probes.contains(&"methods");
            let replacement = match opcode.unwrap_or_default() {
                ".method" => {
                    method = format!("{}->{last_operand}", parse_class_descriptor(text));
                    None
                }
                ".registers" if has_method_probes => {
                    Some(format!("{line}\n{}", self.call_hit("entry", &method)))
                }
                opcode if opcode.starts_with("return") && has_method_probes => {
                    Some(format!("{}\n{line}", self.call_hit("exit", &method)))
                }
                opcode if opcode.starts_with("invoke-") => {
                    self.wrap_call(last_operand, &method).map(|wrapper| {
                        let suffix = if opcode.ends_with("/range") { "/range" } else { "" };
                        format!(
                            "invoke-static{suffix}{}{wrapper}",
                            &line[opcode.len()..line.len() - last_operand.len()]
                        )
                    })
                }
                _ => None,
            };
            output.extend([replacement.as_deref().unwrap_or(line), "\n"]);
        }
        output
    }

    /// Returns the static method that replaces a call of `callee` in `caller`, if a probe applies to that call.
    fn wrap_call(&mut self, callee: &str, caller: &str) -> Option<String> {
        if self.probes.contains(&"redirect") && callee == format!("{BUILDER}->append({STRING}){BUILDER}") {
            return Some(format!("Lprobe/Trace;->append({BUILDER}{STRING}){BUILDER}"));
        } else if !self.probes.contains(&"calls") {
            return None;
        }
        if callee == SCRAMBLE {
            let trace = "invoke-static {p0, p1}, Lprobe/Trace;->value(J)V";
            let call = format!("invoke-static {{p0, p1}}, {callee}\nmove-result-wide p0");
            return Some(self.add_helper("(J)J", &format!("{trace}\n{call}\n{trace}\nreturn-wide p0")));
        }
        (callee == format!("{BUILDER}->toString(){STRING}")).then(|| {
            let [before, after] = ["before", "after"].map(|event| self.call_hit(event, caller));
            let call = format!("invoke-virtual {{p0}}, {callee}\nmove-result-object p0");
            self.add_helper(
                &format!("({BUILDER}){STRING}"),
                &format!("{before}\n{call}\n{after}\nreturn-object p0"),
            )
        })
    }

    /// Returns an instruction that reports `event` in `method`.
    fn call_hit(&mut self, event: &str, method: &str) -> String {
        let body = format!(
            "const-string v0, \"{event}\"\nconst-wide v1, 0x123456789L\nconst-string v3, \"{method}\"\n\
             const/16 v4, 0x7b\ninvoke-static {{v0, v1, v2, v3, v4}}, Lprobe/Trace;->hit({STRING}J{STRING}I)V\n\
             return-void"
        );
        format!("invoke-static {{}}, {}", self.add_helper("()V", &body))
    }

    /// Generates a method with `descriptor` and `body`, and returns its reference.
    fn add_helper(&mut self, descriptor: &str, body: &str) -> String {
        self.helper_count += 1;
        let name = format!("helper{}{descriptor}", self.helper_count);
        writeln!(self.helpers, ".method public static {name}\n.locals 5\n{body}\n.end method")
            .expect("writing to a string cannot fail");
        format!("{ORACLE}->{name}")
    }
}
