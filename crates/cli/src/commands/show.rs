use std::io::{self, Write};
use std::path::PathBuf;

use dexsmith::resources::Resource;
use dexsmith::{App, Result, Selector};
use dexsmith_base::escape_control_chars;

use crate::console::write_json_line;
use crate::style::SmaliArgs;
use crate::{Console, ExitStatus};

/// Print a class or a member as smali, or a resource or an XML entry as XML
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The app or DEX
    input: PathBuf,
    /// A selector such as com.example.Gate.isOpen, 'Lcom/example/Gate;->isOpen()Z' or @string/app_name, in which *
    /// is a wildcard; or an entry such as res/layout/main.xml
    selector: String,
    #[command(flatten)]
    style: SmaliArgs,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let selector = self.selector.as_str();
        // A class in smali syntax ends with a semicolon, and one in Java syntax has no slash.
        let is_xml_path = selector.ends_with(".xml") && selector.contains('/') && !selector.contains(';');
        console.with_app(&self.input, |app| match selector {
            _ if selector.starts_with(['@', '?']) => show_resources(app, selector, console),
            _ if is_xml_path || selector.contains('.') && app.has_file(selector) => {
                let xml = app.show_xml(selector)?;
                let result = serde_json::json!({ "entry": selector, "xml": xml });
                console.print_result(&result, |out| out.write_all(xml.as_bytes()))
            }
            _ => self.show_code(app, console),
        })?;
        Ok(ExitStatus::Success)
    }

    fn show_code(&self, app: &App, console: &Console) -> Result<()> {
        let (selector, style) = (self.selector.parse::<Selector>()?, self.style.to_smali_options()?);
        let spans_classes = selector.exact_classes().is_none();
        let mut last_class = None;
        console.write_stdout(|out| {
            app.show(&selector, &style, |item| {
                if console.is_json {
                    return Ok(write_json_line(&mut *out, &item)?);
                }
                if last_class.is_some() {
                    writeln!(out)?;
                }
                // A member's smali does not include its class name, so print it as a comment.
                if spans_classes && item.kind != "class" && last_class.as_ref() != Some(&item.class) {
                    writeln!(out, "# {}", item.class)?;
                }
                last_class = Some(item.class);
                Ok(out.write_all(item.smali.as_bytes())?)
            })
        })
    }
}

fn show_resources(app: &App, selector: &str, console: &Console) -> Result<()> {
    let resources = app.show_resources(&selector.parse()?)?;
    console.write_stdout(|out| {
        Ok(resources.iter().try_for_each(|resource| match console.is_json {
            true => write_json_line(&mut *out, resource),
            false => write_resource(out, resource),
        })?)
    })
}

fn write_resource(out: &mut impl Write, resource: &Resource) -> io::Result<()> {
    let api_level = resource.api_level.map(|level| format!(", since API level {level}")).unwrap_or_default();
    writeln!(out, "{} ({:#010x}{api_level})", escape_control_chars(&resource.reference), resource.id)?;
    for value in &resource.values {
        write!(out, "    {}: ", if value.config.is_empty() { "default" } else { &value.config })?;
        let mut lines = value.xml.as_deref().unwrap_or_default().lines();
        match value.value.as_ref().filter(|_| value.is_file) {
            Some(path) => {
                writeln!(out, "{}", escape_control_chars(path))?;
                // Omit the XML declaration.
                lines.skip(1).try_for_each(|line| writeln!(out, "        {line}"))?;
            }
            None => {
                writeln!(out, "{}", lines.next().unwrap_or_default())?;
                lines.try_for_each(|line| writeln!(out, "    {line}"))?;
            }
        }
    }
    Ok(())
}
