//! Parses generic signatures (JVMS 4.7.9.1), which a DEX stores in `dalvik.annotation.Signature` annotations.
//!
//! The parser is lenient where compilers for other JVM languages are: any type is accepted in any position,
//! such as a primitive as a type argument.
//!
//! ```
//! use dexsmith_dex::Mutf8;
//! use dexsmith_dex::descriptor::signature::{Signature, Type};
//!
//! let signature = Signature::parse(Mutf8::new(b"<T:Ljava/lang/Object;>(TT;)Ljava/util/List<TT;>;")).unwrap();
//! assert_eq!(signature.type_parameters[0].name, "T");
//! let Some(Type::Class(segments)) = signature.types().last() else { panic!() };
//! assert_eq!(segments[0].name, "java/util/List");
//! ```

use std::ops::Range;

use super::{Primitive, split_array};
use crate::Mutf8;
use crate::limits::MAX_SIGNATURE_DEPTH;

/// The generic signature of a class, a field or a method.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signature<'a> {
    /// The type parameters that the class or method declares.
    pub type_parameters: Vec<TypeParameter<'a>>,
    /// The part after the type parameters.
    pub body: SignatureBody<'a>,
}

/// The types of a [`Signature`] after its type parameters.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SignatureBody<'a> {
    /// A field's type, or a class's superclass followed by its interfaces. The syntax does not distinguish them.
    Types(Vec<Type<'a>>),
    /// A method's prototype.
    Method {
        /// The parameter types.
        parameters: Vec<Type<'a>>,
        /// The return type.
        return_type: Type<'a>,
        /// The types in the `throws` clause.
        exceptions: Vec<Type<'a>>,
    },
}

/// The declaration of a type variable, such as `T extends Number & Comparable<T>`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TypeParameter<'a> {
    /// The variable's name.
    pub name: Mutf8<'a>,
    /// The class bound, if there is one, followed by the interface bounds.
    pub bounds: Vec<Type<'a>>,
}

/// A type in a generic signature.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Type<'a> {
    /// A primitive type or `void`.
    Primitive(&'static Primitive),
    /// A reference to a type variable.
    Variable(Mutf8<'a>),
    /// A class, with one segment for the outermost class and one for each `.Inner` suffix. Never empty.
    Class(Vec<ClassSegment<'a>>),
    /// An array.
    Array {
        /// The number of dimensions.
        dimensions: usize,
        /// The type without any dimensions.
        element: Box<Self>,
    },
    /// The wildcard `?`.
    Wildcard,
    /// The wildcard `? extends T`.
    Extends(Box<Self>),
    /// The wildcard `? super T`.
    Super(Box<Self>),
}

/// One segment of a class type such as `a/Outer<TT;>.Inner<TU;>`, which denotes the class `a/Outer$Inner`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClassSegment<'a> {
    /// An internal name in the first segment, and a simple name in the others.
    pub name: Mutf8<'a>,
    /// The byte range of `name` in the signature.
    pub name_range: Range<usize>,
    /// The type arguments.
    pub arguments: Vec<Type<'a>>,
}

impl<'a> Signature<'a> {
    /// Parses `text`. Returns `None` if it is malformed or nested more than 128 levels deep.
    pub fn parse(text: Mutf8<'a>) -> Option<Self> {
        let mut parser = Parser { text: text.as_bytes(), offset: 0 };
        let type_parameters = parser.parse_list(b'<', b'>', Parser::parse_type_parameter)?;
        let body = parser.parse_body()?;
        parser.peek().is_none().then_some(Self { type_parameters, body })
    }

    /// Iterates over the top-level types in source order, starting with the bounds of the type parameters.
    pub fn types(&self) -> impl Iterator<Item = &Type<'a>> {
        let lists = match &self.body {
            SignatureBody::Types(types) => [&types[..], &[], &[]],
            SignatureBody::Method { parameters, return_type, exceptions } => {
                [&parameters[..], std::slice::from_ref(return_type), exceptions]
            }
        };
        self.type_parameters.iter().flat_map(|parameter| &parameter.bounds).chain(lists.into_iter().flatten())
    }
}

struct Parser<'a> {
    text: &'a [u8],
    offset: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<u8> {
        self.text.get(self.offset).copied()
    }

    /// Advances past `byte` if it is next, and returns whether it was.
    fn consume(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.offset += usize::from(is_next);
        is_next
    }

    /// Parses the items between `open` and `close`. The list is empty if `open` is not next.
    fn parse_list<T>(
        &mut self,
        open: u8,
        close: u8,
        parse_item: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut items = Vec::new();
        if self.consume(open) {
            while !self.consume(close) {
                items.push(parse_item(self)?);
            }
        }
        Some(items)
    }

    fn parse_name(&mut self) -> Option<Mutf8<'a>> {
        let remaining = &self.text[self.offset..];
        let length = remaining.iter().position(|byte| matches!(byte, b';' | b'<' | b'>' | b'.' | b':'))?;
        self.offset += length;
        (length > 0).then(|| Mutf8::new(&remaining[..length]))
    }

    fn parse_type_parameter(&mut self) -> Option<TypeParameter<'a>> {
        let (name, mut bounds) = (self.parse_name()?, Vec::new());
        while self.consume(b':') {
            if !matches!(self.peek()?, b':' | b'>') {
                bounds.push(self.parse_type(0)?);
            }
        }
        Some(TypeParameter { name, bounds })
    }

    fn parse_body(&mut self) -> Option<SignatureBody<'a>> {
        let mut types = Vec::new();
        if self.peek()? != b'(' {
            while self.peek().is_some() {
                types.push(self.parse_type(0)?);
            }
            return Some(SignatureBody::Types(types));
        }
        let parameters = self.parse_list(b'(', b')', |parser| parser.parse_type(0))?;
        let return_type = self.parse_type(0)?;
        while self.consume(b'^') {
            types.push(self.parse_type(0)?);
        }
        Some(SignatureBody::Method { parameters, return_type, exceptions: types })
    }

    /// Parses a type that is nested inside `depth` other types.
    fn parse_type(&mut self, depth: usize) -> Option<Type<'a>> {
        let first = self.peek().filter(|_| depth < MAX_SIGNATURE_DEPTH)?;
        self.offset += 1;
        Some(match first {
            b'L' => Type::Class(self.parse_class_segments(depth)?),
            b'T' => Type::Variable(self.parse_name().filter(|_| self.consume(b';'))?),
            b'*' => Type::Wildcard,
            b'+' => Type::Extends(Box::new(self.parse_type(depth + 1)?)),
            b'-' => Type::Super(Box::new(self.parse_type(depth + 1)?)),
            b'[' => {
                let (inner_dimensions, _) = split_array(Mutf8::new(&self.text[self.offset..]));
                self.offset += inner_dimensions;
                Type::Array {
                    dimensions: 1 + inner_dimensions,
                    element: Box::new(self.parse_type(depth + 1)?),
                }
            }
            _ => Type::Primitive(Primitive::from_descriptor(Mutf8::new(&[first]))?),
        })
    }

    fn parse_class_segments(&mut self, depth: usize) -> Option<Vec<ClassSegment<'a>>> {
        let mut segments = Vec::with_capacity(1);
        while segments.len() < MAX_SIGNATURE_DEPTH {
            let (start, name) = (self.offset, self.parse_name()?);
            let name_range = start..self.offset;
            let arguments = self.parse_list(b'<', b'>', |parser| parser.parse_type(depth + 1))?;
            segments.push(ClassSegment { name, name_range, arguments });
            if !self.consume(b'.') {
                return self.consume(b';').then_some(segments);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn parse(text: &str) -> Option<Signature<'_>> {
        Signature::parse(Mutf8::new(text.as_bytes()))
    }

    #[test]
    fn parses_a_method_signature() {
        let text = "<K::La/I<TK;>;:La/J;>([[TK;I)La/Outer<*+[I>.Inner<-TK;>;^TE;";
        let signature = parse(text).unwrap();
        assert_eq!(signature.type_parameters[0].bounds.len(), 2);
        assert_eq!(signature.types().count(), 6);
        let SignatureBody::Method { parameters, return_type: Type::Class(segments), exceptions } =
            signature.body
        else {
            panic!("expected a method that returns a class");
        };
        assert_matches!(parameters[..], [Type::Array { dimensions: 2, .. }, Type::Primitive(_)]);
        assert_matches!(segments[0].arguments[..], [Type::Wildcard, Type::Extends(_)]);
        assert_eq!(&text[segments[1].name_range.clone()], "Inner");
        assert_eq!(exceptions, [Type::Variable(Mutf8::new(b"E"))]);
    }

    #[test]
    fn rejects_malformed_signatures() {
        for text in ["", "La", "L;", "La<;", "La.;", "TT", "(I", "()", "()VV", "<T:La;", "<:>V", "[", "Q"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn limits_the_nesting_depth() {
        let nested = |depth| format!("{}I{}", "La<".repeat(depth), ">;".repeat(depth));
        assert!(parse(&nested(MAX_SIGNATURE_DEPTH - 1)).is_some());
        for text in [nested(100_000), "+".repeat(100_000), format!("La{};", ".b".repeat(100_000))] {
            assert_eq!(parse(&text), None);
        }
    }
}
