//! Parses Android's API signature files, such as `api/current.txt`, in format 2.0.
//!
//! Each line is a package, a class header, a member or a closing brace, in a subset of Java's syntax. Types are
//! fully qualified, except for type variables and classes of `java.lang`.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use dexsmith_dex::AccessFlags;
use dexsmith_dex::descriptor::Primitive;

use super::api::{Class, Member, MemberKey};

const OBJECT: &str = "Ljava/lang/Object;";

/// Returns each class of the file with its descriptor.
pub fn parse(text: &str) -> Result<Vec<(String, Class)>> {
    let mut file = FileParser::default();
    for line in text.lines() {
        file.parse_line(line).with_context(|| format!("in the line `{}`", line.trim()))?;
    }
    Ok(file.classes)
}

/// The erasure of each type variable that is in scope.
type TypeVariables = HashMap<String, String>;

#[derive(Default)]
struct FileParser {
    package: String,
    classes: Vec<(String, Class)>,
    /// The type variables of each class, including those of its enclosing classes.
    type_variables: HashMap<String, TypeVariables>,
}

impl FileParser {
    fn parse_line(&mut self, line: &str) -> Result<()> {
        let tokens = tokenize(line);
        let mut parser = DeclarationParser { tokens: &tokens, type_variables: TypeVariables::new() };
        match tokens[..] {
            [] | ["}"] => {}
            ["package", name, "{"] => self.package = name.to_owned(),
            [keyword @ ("ctor" | "method" | "field" | "enum_constant"), ..] => {
                let (descriptor, class) = self.classes.last_mut().context("a member is outside any class")?;
                parser = DeclarationParser {
                    tokens: &tokens[1..],
                    type_variables: self.type_variables[descriptor].clone(),
                };
                let (key, member) = match keyword {
                    "ctor" | "method" => parser.parse_method(keyword == "ctor", descriptor, class)?,
                    _ => parser.parse_field(keyword == "enum_constant")?,
                };
                class.members.insert(key, Member { is_constant: tokens.last() == Some(&"="), ..member });
            }
            _ => {
                let (descriptor, class) = parser.parse_class(&self.package, &self.type_variables)?;
                self.type_variables.insert(descriptor.clone(), parser.type_variables);
                self.classes.push((descriptor, class));
            }
        }
        Ok(())
    }
}

/// Splits `line` into qualified names and punctuation. Omits annotations, a comment, and all that follows `=`.
fn tokenize(line: &str) -> Vec<&str> {
    let is_name_char = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '.' | '@');
    let (mut tokens, mut rest, mut argument_depth) = (Vec::new(), line.trim(), 0);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' => rest[1..].find('"').map_or(rest.len(), |index| index + 2),
            '.' if rest.starts_with("...") => 3,
            _ if is_name_char(first) => {
                let name = rest.split(|c| !is_name_char(c)).next().unwrap_or(rest);
                name.trim_end_matches("...").len()
            }
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        rest = after.trim_start();
        match token {
            "(" if argument_depth > 0 => argument_depth += 1,
            ")" if argument_depth > 0 => argument_depth -= 1,
            _ if argument_depth > 0 => {}
            "/" => break,
            "=" => return [tokens, vec![token]].concat(),
            _ if token.starts_with('@') && token != "@interface" => {
                if let Some(arguments) = after.strip_prefix('(') {
                    (rest, argument_depth) = (arguments, 1);
                }
            }
            _ => tokens.push(token),
        }
    }
    tokens
}

/// A type, in the two forms that a class file has.
#[derive(Clone)]
struct Type {
    descriptor: String,
    generic_signature: String,
}

impl Type {
    fn from_descriptor(descriptor: &str) -> Self {
        Self { descriptor: descriptor.to_owned(), generic_signature: descriptor.to_owned() }
    }

    fn is_generic(&self) -> bool {
        self.descriptor != self.generic_signature
    }
}

/// Parses the tokens of one line.
struct DeclarationParser<'t> {
    tokens: &'t [&'t str],
    type_variables: TypeVariables,
}

impl<'t> DeclarationParser<'t> {
    fn parse_class(
        &mut self,
        package: &str,
        scopes: &HashMap<String, TypeVariables>,
    ) -> Result<(String, Class)> {
        let mut access = self.parse_modifiers();
        let (keyword, descriptor) =
            (self.next_token()?, to_descriptor(&format!("{package}.{}", self.next_token()?)));
        let outer_scope = get_outer_class(&descriptor).and_then(|outer_class| scopes.get(&outer_class));
        self.type_variables = outer_scope.cloned().unwrap_or_default();
        let type_parameters = self.parse_type_parameters()?;
        let (mut extended, implemented) =
            (self.parse_supertypes("extends")?, self.parse_supertypes("implements")?);
        let mut class = Class::default();
        let implicit_superclass = match keyword {
            "class" => (extended.is_empty() && descriptor != OBJECT).then(|| Type::from_descriptor(OBJECT)),
            "interface" => {
                access |= AccessFlags::INTERFACE | AccessFlags::ABSTRACT;
                Some(Type::from_descriptor(OBJECT))
            }
            "@interface" => {
                access |= AccessFlags::INTERFACE | AccessFlags::ABSTRACT | AccessFlags::ANNOTATION;
                extended.push(Type::from_descriptor("Ljava/lang/annotation/Annotation;"));
                Some(Type::from_descriptor(OBJECT))
            }
            "enum" => {
                access |= AccessFlags::ENUM | AccessFlags::FINAL;
                class.members.extend(create_enum_methods(&descriptor));
                let generic_signature = format!("Ljava/lang/Enum<{descriptor}>;");
                Some(Type { descriptor: "Ljava/lang/Enum;".to_owned(), generic_signature })
            }
            _ => bail!("`{keyword}` does not start a class"),
        };
        self.expect("{")?;
        let supertypes = Vec::from_iter(implicit_superclass.into_iter().chain(extended).chain(implemented));
        if !type_parameters.is_empty() || supertypes.iter().any(Type::is_generic) {
            class.generic_signature = type_parameters + &join_generic_signatures(&supertypes);
        }
        class.supertypes = supertypes.into_iter().map(|supertype| supertype.descriptor).collect();
        Ok((descriptor, Class { access: Some(access), ..class }))
    }

    fn parse_supertypes(&mut self, keyword: &str) -> Result<Vec<Type>> {
        let mut supertypes = Vec::new();
        if self.accept(keyword) {
            while !matches!(self.tokens, ["{" | "implements", ..]) {
                supertypes.push(self.parse_type()?);
            }
        }
        Ok(supertypes)
    }

    fn parse_field(&mut self, is_enum_constant: bool) -> Result<(MemberKey, Member)> {
        let (mut access, ty) = (self.parse_modifiers(), self.parse_type()?);
        access.set(AccessFlags::ENUM, is_enum_constant);
        let key = MemberKey::field(self.next_token()?, &ty.descriptor);
        let generic_signature = if ty.is_generic() { ty.generic_signature } else { String::new() };
        Ok((key, Member { access: Some(access), generic_signature, ..Member::default() }))
    }

    fn parse_method(
        &mut self,
        is_constructor: bool,
        descriptor: &str,
        class: &Class,
    ) -> Result<(MemberKey, Member)> {
        let (class_access, is_default) =
            (class.access.unwrap_or_default(), self.tokens[..3].contains(&"default"));
        let mut access = self.parse_modifiers();
        if class_access.contains(AccessFlags::INTERFACE)
            && !is_default
            && !access.contains(AccessFlags::STATIC)
        {
            access |= AccessFlags::ABSTRACT;
        }
        let type_parameters = self.parse_type_parameters()?;
        let return_type = if is_constructor { Type::from_descriptor("V") } else { self.parse_type()? };
        let name = self.next_token()?;
        self.expect("(")?;
        access.set(AccessFlags::VARARGS, self.tokens.contains(&"..."));
        let parameters = if self.accept(")") { Vec::new() } else { self.parse_type_list(")")? };
        let exceptions = if self.accept("throws") { self.parse_type_list(";")? } else { Vec::new() };

        let mut member = Member { access: Some(access), ..Member::default() };
        let has_generic_exception = exceptions.iter().any(Type::is_generic);
        if !type_parameters.is_empty()
            || has_generic_exception
            || parameters.iter().chain([&return_type]).any(Type::is_generic)
        {
            let generic_exceptions = exceptions.iter().filter(|_| has_generic_exception);
            member.generic_signature = format!(
                "{type_parameters}({}){}{}",
                join_generic_signatures(&parameters),
                return_type.generic_signature,
                String::from_iter(
                    generic_exceptions.map(|exception| format!("^{}", exception.generic_signature))
                )
            );
        }
        member.exceptions = exceptions.into_iter().map(|exception| exception.descriptor).collect();
        // The constructor of an inner class takes the enclosing instance first.
        let outer_class = get_outer_class(descriptor)
            .filter(|_| is_constructor && !class_access.contains(AccessFlags::STATIC));
        let parameters =
            Vec::from_iter(outer_class.into_iter().chain(parameters.into_iter().map(|ty| ty.descriptor)));
        Ok((
            MemberKey::method(
                if is_constructor { "<init>" } else { name },
                &parameters,
                &return_type.descriptor,
            ),
            member,
        ))
    }

    fn parse_modifiers(&mut self) -> AccessFlags {
        let mut access = AccessFlags::empty();
        while let [keyword, rest @ ..] = self.tokens {
            access |= match *keyword {
                "public" => AccessFlags::PUBLIC,
                "protected" => AccessFlags::PROTECTED,
                "static" => AccessFlags::STATIC,
                "final" => AccessFlags::FINAL,
                "abstract" => AccessFlags::ABSTRACT,
                "volatile" => AccessFlags::VOLATILE,
                "transient" => AccessFlags::TRANSIENT,
                "default" => AccessFlags::empty(),
                _ => break,
            };
            self.tokens = rest;
        }
        access
    }

    /// Parses an optional `<T extends A & B, U>`, declares its variables, and returns its generic signature.
    fn parse_type_parameters(&mut self) -> Result<String> {
        if !self.accept("<") {
            return Ok(String::new());
        }
        // A bound may use a variable that is declared after it, so the first pass only declares them.
        let start = self.tokens;
        self.parse_type_parameter_list()?;
        self.tokens = start;
        self.parse_type_parameter_list()
    }

    fn parse_type_parameter_list(&mut self) -> Result<String> {
        let mut signature = String::from("<");
        loop {
            let (name, mut bounds) = (self.next_token()?, Vec::new());
            while self.accept("extends") || self.accept("&") {
                bounds.push(self.parse_type()?);
            }
            if bounds.is_empty() {
                bounds.push(Type::from_descriptor(OBJECT));
            }
            self.type_variables.insert(name.to_owned(), bounds[0].descriptor.clone());
            signature += name;
            signature.extend(bounds.iter().flat_map(|bound| [":", &bound.generic_signature]));
            if !self.accept(",") {
                return self.expect(">").map(|()| signature + ">");
            }
        }
    }

    /// Parses one or more types that are separated by commas and followed by `terminator`.
    fn parse_type_list(&mut self, terminator: &str) -> Result<Vec<Type>> {
        let mut types = vec![self.parse_type()?];
        while self.accept(",") {
            types.push(self.parse_type()?);
        }
        self.expect(terminator).map(|()| types)
    }

    fn parse_type(&mut self) -> Result<Type> {
        let mut ty = match self.next_token()? {
            "?" => return self.parse_wildcard(),
            name if let Some(primitive) = Primitive::from_java_name(name) => {
                Type::from_descriptor(primitive.descriptor)
            }
            name if let Some(erasure) = self.type_variables.get(name) => {
                Type { descriptor: erasure.clone(), generic_signature: format!("T{name};") }
            }
            name => self.parse_class_type(name)?,
        };
        while self.accept("...") || (self.accept("[") && self.accept("]")) {
            ty.descriptor.insert(0, '[');
            ty.generic_signature.insert(0, '[');
        }
        Ok(ty)
    }

    /// Parses the type arguments that follow the class `name`, and any inner class after them.
    fn parse_class_type(&mut self, name: &str) -> Result<Type> {
        let mut descriptor = to_descriptor(name).replace(';', "");
        let mut generic_signature = descriptor.clone();
        while self.accept("<") {
            generic_signature += &format!("<{}>", join_generic_signatures(&self.parse_type_list(">")?));
            if let [inner_class, rest @ ..] = self.tokens
                && inner_class.starts_with('.')
                && *inner_class != "..."
            {
                descriptor += &inner_class.replace('.', "$");
                generic_signature += inner_class;
                self.tokens = rest;
            }
        }
        Ok(Type { descriptor: descriptor + ";", generic_signature: generic_signature + ";" })
    }

    fn parse_wildcard(&mut self) -> Result<Type> {
        let generic_signature = match (self.accept("extends"), self.accept("super")) {
            (true, _) => format!("+{}", self.parse_type()?.generic_signature),
            (_, true) => format!("-{}", self.parse_type()?.generic_signature),
            _ => "*".to_owned(),
        };
        Ok(Type { descriptor: OBJECT.to_owned(), generic_signature })
    }

    fn next_token(&mut self) -> Result<&'t str> {
        self.tokens.split_off_first().copied().context("the line ends early")
    }

    /// Consumes the next token if it is `expected`.
    fn accept(&mut self, expected: &str) -> bool {
        self.tokens.first() == Some(&expected) && self.tokens.split_off_first().is_some()
    }

    fn expect(&mut self, expected: &str) -> Result<()> {
        ensure!(self.accept(expected), "expected `{expected}`, found {:?}", self.tokens.first());
        Ok(())
    }
}

/// Converts `a.b.Outer.Inner` to `La/b/Outer$Inner;`. The first capitalized part is the top-level class.
fn to_descriptor(name: &str) -> String {
    let parts = Vec::from_iter(name.split('.'));
    let (package, classes) =
        parts.split_at(parts.iter().position(|part| part.starts_with(char::is_uppercase)).unwrap_or(0));
    let package = if package.is_empty() { "java/lang".to_owned() } else { package.join("/") };
    format!("L{package}/{};", classes.join("$"))
}

fn get_outer_class(descriptor: &str) -> Option<String> {
    descriptor.rsplit_once('$').map(|(outer_class, _)| format!("{outer_class};"))
}

fn join_generic_signatures(types: &[Type]) -> String {
    types.iter().map(|ty| ty.generic_signature.as_str()).collect()
}

/// Returns `values` and `valueOf`, which a signature file omits.
fn create_enum_methods(descriptor: &str) -> [(MemberKey, Member); 2] {
    let keys = [
        MemberKey::method("values", &[""; 0], &format!("[{descriptor}")),
        MemberKey::method("valueOf", &["Ljava/lang/String;"], descriptor),
    ];
    keys.map(|key| {
        (key, Member { access: Some(AccessFlags::PUBLIC | AccessFlags::STATIC), ..Member::default() })
    })
}
