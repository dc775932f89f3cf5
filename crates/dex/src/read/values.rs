//! Views of encoded values. They enforce [`MAX_VALUE_DEPTH`], so a caller that recurses into `children` cannot overflow the stack.

use dexsmith_base::LocalBudget;

use crate::limits::MAX_VALUE_DEPTH;
use crate::{Cursor, DexFile, Error, MethodHandleIdx, ProtoIdx, Result, StringIdx, Value, ValueOff};

/// One encoded value: a static field's initial value, an array item or an annotation element.
#[derive(Debug, Clone, Copy)]
pub struct EncodedValue<'a> {
    /// The element name, if the parent is an annotation.
    pub name: Option<StringIdx>,
    /// The file offset of `token`.
    pub offset: usize,
    /// A scalar, or the header of an array or annotation.
    pub token: Value,
    /// The items of an array or the elements of an annotation. Empty for a scalar.
    pub children: EncodedValues<'a>,
}

/// A lazily decoded sequence of values: the items of an array or call site, or the elements of an annotation.
#[derive(Debug, Clone, Copy)]
pub struct EncodedValues<'a> {
    cursor: Cursor<'a>,
    remaining_count: u32,
    has_names: bool,
    /// The number of values that enclose the sequence.
    depth: u8,
}

/// The values of a call site, split by role.
#[derive(Debug, Clone, Copy)]
pub struct CallSite<'a> {
    /// The handle of the bootstrap method.
    pub bootstrap: MethodHandleIdx,
    /// The name of the method to link.
    pub name: StringIdx,
    /// The prototype of the method to link.
    pub method_type: ProtoIdx,
    /// The additional arguments of the bootstrap method.
    pub arguments: EncodedValues<'a>,
}

impl<'a> DexFile<'a> {
    /// Reads the encoded value at `offset`.
    #[inline]
    pub fn value(&self, offset: ValueOff) -> Result<EncodedValue<'a>> {
        EncodedValue::read(self.cursor(offset.get()))
    }
}

impl<'a> EncodedValue<'a> {
    /// Reads the top-level value at `cursor`.
    #[inline]
    pub fn read(cursor: Cursor<'a>) -> Result<Self> {
        EncodedValues::array(cursor, 1).read_next()
    }

    /// Passes the value's token and then all nested tokens to `visit`, and charges their size to `budget`.
    pub fn walk(mut self, budget: &mut LocalBudget<'_>, mut visit: impl FnMut(Value)) -> Result<()> {
        visit(self.token);
        self.children.walk_from(self.offset, budget, &mut visit)
    }

    /// Advances `cursor` past the value at it, including its children.
    pub fn skip(cursor: &mut Cursor<'a>) -> Result<()> {
        let mut children = Self::read(*cursor)?.children;
        children.skip_remaining().map(|()| *cursor = children.cursor)
    }

    /// Fails if an array or annotation inside `depth` other values would exceed [`MAX_VALUE_DEPTH`]. `offset` is
    /// the location of its first child. Only code that decodes tokens itself needs this.
    #[inline]
    pub fn check_depth(depth: usize, offset: usize) -> Result<()> {
        if depth >= MAX_VALUE_DEPTH {
            return Err(Error::malformed_at(
                offset,
                format_args!("values nest more than {MAX_VALUE_DEPTH} deep"),
            ));
        }
        Ok(())
    }
}

impl<'a> EncodedValues<'a> {
    /// Views the `len` top-level values at `cursor`.
    #[inline]
    pub fn array(cursor: Cursor<'a>, len: u32) -> Self {
        Self { cursor, remaining_count: len, has_names: false, depth: 0 }
    }

    /// Views the `len` elements of a top-level annotation at `cursor`.
    #[inline]
    pub fn elements(cursor: Cursor<'a>, len: u32) -> Self {
        Self { has_names: true, ..Self::array(cursor, len) }
    }

    /// The number of values that have not been visited.
    #[inline]
    pub fn len(&self) -> usize {
        self.remaining_count as usize
    }

    /// Whether all values have been visited.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.remaining_count == 0
    }

    /// The file offset of the next value, or of the end of the sequence.
    #[inline]
    pub fn offset(&self) -> usize {
        self.cursor.offset()
    }

    /// Passes each remaining value to `visit`, which may recurse into its `children`. Children that `visit` does
    /// not consume are skipped, so each byte is decoded once.
    #[inline]
    pub fn try_for_each<E: From<Error>>(
        &mut self,
        mut visit: impl FnMut(&mut EncodedValue<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        while !self.is_empty() {
            let mut value = self.read_next()?;
            visit(&mut value)?;
            self.advance_past(&mut value.children)?;
        }
        Ok(())
    }

    /// Returns the next value, and advances past it and its children. For recursive traversals, use
    /// [`try_for_each`](Self::try_for_each), which does not decode the children twice.
    pub fn next_value(&mut self) -> Result<Option<EncodedValue<'a>>> {
        if self.is_empty() {
            return Ok(None);
        }
        let value = self.read_next()?;
        self.advance_past(&mut { value.children }).map(|()| Some(value))
    }

    /// Passes every token at any depth to `visit` in stored order, and charges their size to `budget`.
    pub fn walk(mut self, budget: &mut LocalBudget<'_>, mut visit: impl FnMut(Value)) -> Result<()> {
        self.walk_from(self.offset(), budget, &mut visit)
    }

    /// Visits all tokens, and charges the bytes read since the offset `start`, even if a value is malformed.
    fn walk_from(
        &mut self,
        start: usize,
        budget: &mut LocalBudget<'_>,
        visit: &mut impl FnMut(Value),
    ) -> Result<()> {
        let result = self.visit_tokens(visit);
        budget.charge(self.offset() - start).and(result)
    }

    fn visit_tokens(&mut self, visit: &mut impl FnMut(Value)) -> Result<()> {
        while !self.is_empty() {
            let EncodedValue { token, mut children, .. } = self.read_next()?;
            visit(token);
            if !children.is_empty() {
                let result = children.visit_tokens(visit);
                self.cursor = children.cursor;
                result?;
            }
        }
        Ok(())
    }

    fn skip_remaining(&mut self) -> Result<()> {
        self.visit_tokens(&mut |_| ())
    }

    #[inline(always)]
    fn advance_past(&mut self, children: &mut Self) -> Result<()> {
        if !children.is_empty() {
            children.skip_remaining()?;
        }
        self.cursor = children.cursor;
        Ok(())
    }

    /// Reads the next name and token, and leaves the cursor at the token's first child.
    #[inline(always)]
    fn read_next(&mut self) -> Result<EncodedValue<'a>> {
        self.remaining_count -= 1;
        let name = if self.has_names { Some(StringIdx(self.cursor.read_uleb()?)) } else { None };
        let (offset, token) = (self.offset(), Value::read(&mut self.cursor)?);
        let mut children = Self::array(self.cursor, 0);
        if let Value::Array { len } | Value::Annotation { len, .. } = token {
            EncodedValue::check_depth(self.depth.into(), self.offset())?;
            let has_names = matches!(token, Value::Annotation { .. });
            children = Self { remaining_count: len, has_names, depth: self.depth + 1, ..children };
        }
        Ok(EncodedValue { name, offset, token, children })
    }
}

impl<'a> CallSite<'a> {
    /// Splits a call site's `values`. Returns `None` unless they start with a method handle, a string and a method
    /// type.
    pub fn parse(mut values: EncodedValues<'a>) -> Option<Self> {
        if values.len() < 3 {
            return None;
        }
        let mut next_token = || values.read_next().ok().map(|value| value.token);
        let (Value::MethodHandle(bootstrap), Value::String(name), Value::MethodType(method_type)) =
            (next_token()?, next_token()?, next_token()?)
        else {
            return None;
        };
        Some(Self { bootstrap, name, method_type, arguments: values })
    }
}
